// SPDX-License-Identifier: GPL-2.0-only

//! From the words of a line to its operation.

use super::write::THROUGH_FILE;
use super::{NumberOf, data, values};
use crate::roce::{Datagram, Envelope};
use crate::uapi::padded;
use crate::{Call, Data, Kind, Op, Placement, SocketCall, Via};
use std::cell::RefCell;
use std::net::IpAddr;
use std::time::Duration;

struct Line<'a> {
    name: &'a str,
    /// The `NAME=VALUE` words that have not been asked for yet.
    arguments: RefCell<Vec<(&'a str, &'a str)>>,
    /// From the first part of data on.
    rest: &'a [&'a str],
    number_of: NumberOf<'a>,
}

impl<'a> Line<'a> {
    fn take(&self, name: &str) -> Option<&'a str> {
        let mut arguments = self.arguments.borrow_mut();
        let at = arguments.iter().position(|(own, _)| *own == name)?;
        Some(arguments.remove(at).1)
    }

    fn optional(&self, name: &str) -> Result<Option<u64>, String> {
        let number = |word| values::number(Kind::Plain, word, self.number_of);
        self.take(name).map(number).transpose()
    }

    /// One that is left out is zero.
    fn number(&self, name: &str) -> Result<u64, String> {
        Ok(self.optional(name)?.unwrap_or_default())
    }

    fn int(&self, name: &str) -> Result<i32, String> {
        Ok(self.number(name)? as i32)
    }

    fn len(&self, name: &str) -> Result<usize, String> {
        Ok(self.number(name)?.min(data::MAX_LEN) as usize)
    }

    fn bytes(&self, name: &str) -> Result<Vec<u8>, String> {
        let bytes = self.take(name).and_then(values::bytes);
        bytes.ok_or_else(|| format!("expected {name}=\"...\""))?
    }

    fn text(&self, name: &str) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes(name)?).into())
    }

    fn ip(&self, name: &str) -> Result<IpAddr, String> {
        self.text(name)?
            .parse()
            .map_err(|error| format!("{name}: {error}"))
    }

    fn path(&self) -> Result<String, String> {
        let through = self
            .optional("fd")?
            .map(|fd| format!("{THROUGH_FILE}{}/", fd as i32));
        Ok(through.unwrap_or_default() + &self.text("path")?)
    }

    fn kind(&self) -> Result<Kind, String> {
        values::kind_named(self.take("kind").unwrap_or_default())
    }

    fn data(&self) -> Result<Data, String> {
        data::read(self.rest, self.number_of)
    }

    fn call(&self) -> Result<Call, String> {
        let mut all = self
            .rest
            .split(|word| *word == "|")
            .map(|words| data::read(words, self.number_of));
        let argument = all.next().transpose()?.unwrap_or_default();
        let placement = match (
            self.number("null")?,
            self.number("read_only")?,
            self.optional("cut_off_at")?,
        ) {
            (1.., ..) => Placement::Null,
            (_, 1.., _) => Placement::ReadOnly,
            (.., Some(len)) => Placement::CutOffAt(argument.len().min(len as usize)),
            _ => Placement::Usual,
        };
        Ok(Call {
            name: values::intern(self.name),
            argument,
            buffers: all.collect::<Result<_, _>>()?,
            placement,
        })
    }

    fn via(&self) -> Result<Via, String> {
        Ok(match self.take("via").unwrap_or_default() {
            "tcp" => Via::Tcp,
            "mpa" => Via::Mpa {
                has_crc: self.number("crc")? != 0,
            },
            "udp" => Via::Udp,
            "ping" => Via::Ping(self.ip("to")?),
            "link" => Via::Link {
                ifindex: self.number("ifindex")? as u32,
            },
            "roce" => {
                let (source, destination) = (self.ip("from")?, self.ip("to")?);
                if source.is_ipv4() != destination.is_ipv4() {
                    return Err("`from` and `to` are of two families".into());
                }
                Via::Roce(Envelope {
                    ifindex: self.number("ifindex")? as u32,
                    ethernet: padded(&self.bytes("ethernet")?),
                    datagram: Datagram {
                        source,
                        destination,
                        traffic_class: self.number("traffic_class")? as u8,
                        hop_limit: self.number("hop_limit")? as u8,
                        transport: Vec::new(),
                    },
                    has_icrc_backwards: self.number("icrc_backwards")? != 0,
                })
            }
            other => return Err(format!("unknown way to send {other:?}")),
        })
    }

    fn on_socket(&self, call: SocketCall) -> Result<Op, String> {
        Ok(Op::OnSocket {
            fd: self.int("fd")?,
            call,
            data: self.data()?,
        })
    }

    fn op(&self, verb: &str) -> Result<Op, String> {
        let (fd, name) = (|| self.int("fd"), values::intern(self.name));
        Ok(match verb {
            "open" => Op::Open {
                path: self.path()?,
                flags: self.int("flags")?,
            },
            "write" => Op::Write {
                fd: fd()?,
                call: self.call()?,
            },
            "read" => Op::Read {
                fd: fd()?,
                call: self.call()?,
            },
            "ioctl" => Op::Ioctl {
                fd: fd()?,
                request: self.number("request")? as u32,
                call: self.call()?,
            },
            "poll" => Op::Poll {
                fd: fd()?,
                events: self.number("events")? as i16,
                timeout: self.int("ms")?.try_into().ok().map(Duration::from_millis),
            },
            "mmap" => Op::Mmap {
                fd: fd()?,
                offset: self.number("offset")?,
                len: self.len("len")?,
            },
            "store" => Op::Store {
                name,
                address: self.number("address")?,
                data: self.data()?,
                valid_at: self.optional("valid_at")?.map(|at| at as usize),
            },
            "load" => Op::Load {
                name,
                address: self.number("address")?,
                room: self.data()?,
            },
            "netlink" => Op::Netlink {
                name,
                protocol: self.int("protocol")?,
                nlmsg_type: self.number("nlmsg_type")? as u16,
                nlmsg_flags: self.number("nlmsg_flags")? as u16,
                body: self.data()?.bytes,
                kind: self.kind()?,
            },
            "send" => Op::Send {
                fd: fd()?,
                name,
                packet: self.data()?,
                via: self.via()?,
            },
            "receive" => Op::Receive {
                fd: fd()?,
                name,
                len: self.len("len")?,
                flags: self.int("flags")?,
                kind: self.kind()?,
            },
            "cat" => Op::ReadFile { path: self.path()? },
            "echo" => Op::WriteFile {
                path: self.path()?,
                text: self.bytes("text")?,
            },
            "ls" => Op::List { path: self.path()? },
            "stat" => Op::Stat { path: self.path()? },
            "mkdir" => Op::MakeFolder { path: self.path()? },
            "rmdir" => Op::RemoveFolder { path: self.path()? },
            "ln" => Op::Link {
                target: self.text("target")?,
                path: self.path()?,
            },
            "rm" => Op::Unlink { path: self.path()? },
            "mount" => Op::Mount {
                source: self.text("source")?,
                path: self.path()?,
                kind: self.text("type")?,
                options: self.text("options")?,
            },
            "umount" => Op::Unmount { path: self.path()? },
            "pwrite" | "pread" => Op::Transfer {
                fd: fd()?,
                is_write: verb == "pwrite",
                offset: self.number("offset")?,
                address: self.number("address")?,
                len: self.len("len")?,
            },
            "fsync" => Op::Sync { fd: fd()? },
            "sendmsg" | "recvmsg" => {
                let Call {
                    argument,
                    mut buffers,
                    ..
                } = self.call()?;
                Op::Message {
                    fd: fd()?,
                    is_send: verb == "sendmsg",
                    flags: self.int("flags")?,
                    address: self.number("address")?,
                    len: self.len("len")?,
                    peer: argument,
                    control: buffers.pop().unwrap_or_default(),
                    is_control_bad: self.number("bad_control")? != 0,
                }
            }
            "control" => Op::Control(self.text("text")?),
            "insmod" => Op::LoadModule {
                name: name.into(),
                parameters: self.text("parameters")?,
            },
            "rmmod" => Op::UnloadModule { name: name.into() },
            "allocate" => Op::Allocate {
                len: self.len("len")?,
            },
            "unmap" => Op::Unmap {
                address: self.number("address")?,
            },
            "close" => Op::Close { fd: fd()? },
            "socket" => Op::Socket {
                domain: self.int("domain")?,
                kind: self.int("type")?,
                protocol: self.int("protocol")?,
            },
            "bind" => self.on_socket(SocketCall::Bind)?,
            "connect" => self.on_socket(SocketCall::Connect)?,
            "listen" => self.on_socket(SocketCall::Listen)?,
            "accept" => self.on_socket(SocketCall::Accept)?,
            "getsockname" => self.on_socket(SocketCall::GetName)?,
            "setsockopt" => self.on_socket(SocketCall::SetOption {
                level: self.int("level")?,
                name: self.int("name")?,
            })?,
            "getsockopt" => self.on_socket(SocketCall::GetOption {
                level: self.int("level")?,
                name: self.int("name")?,
            })?,
            "shutdown" => self.on_socket(SocketCall::Shutdown {
                how: self.int("how")?,
            })?,
            "namespace" => Op::Namespace {
                is_new: self.number("new")? != 0,
            },
            "wait" => Op::Wait(Duration::from_micros(self.number("us")?)),
            _ => return Err(format!("unknown operation {verb:?}")),
        })
    }
}

/// The inverse of [`write`](super::write).
pub fn read(words: &[&str], number_of: NumberOf<'_>) -> Result<Op, String> {
    let (verb, words) = words.split_first().ok_or("an empty line")?;
    let end = words
        .iter()
        .position(|word| data::is_head(word) || *word == "|");
    let (mut arguments, rest) = words.split_at(end.unwrap_or(words.len()));
    let mut name = "";
    if let [first, others @ ..] = arguments
        && !first.contains('=')
    {
        (name, arguments) = (first, others);
    }
    let pairs = arguments
        .iter()
        .map(|word| word.split_once('=').unwrap_or((word, "")));
    let line = Line {
        name,
        arguments: RefCell::new(pairs.collect()),
        rest,
        number_of,
    };
    let op = line.op(verb)?;
    match line.arguments.take().first() {
        Some((name, _)) => Err(format!("{verb} takes no {name:?}")),
        None => Ok(op),
    }
}
