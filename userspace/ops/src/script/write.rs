// SPDX-License-Identifier: GPL-2.0-only

//! From an operation to its line.

use super::{SymbolOf, data, values};
use crate::uapi::genetlink::NETLINK_GENERIC;
use crate::{Call, Data, Kind, Op, Placement, SocketCall, Space, Value, Via};
use std::fmt::Display;

/// A path that starts so leads through one of the process's files.
pub(super) const THROUGH_FILE: &str = "/proc/self/fd/";

struct Line<'a> {
    text: String,
    symbol_of: SymbolOf<'a>,
}

impl Line<'_> {
    fn word(&mut self, word: impl Display) -> &mut Self {
        self.text += &format!(" {word}");
        self
    }

    /// A label for readers, as one word.
    fn name(&mut self, name: &str) -> &mut Self {
        self.word(if name.is_empty() {
            "-".into()
        } else {
            name.replace(' ', "_")
        })
    }

    fn number(&mut self, name: &str, kind: Kind, number: u64) -> &mut Self {
        let value = values::write(kind, Value::Number(number, 8), self.symbol_of);
        self.word(format_args!("{name}={value}"))
    }

    fn plain(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.word(format_args!("{name}={value}"))
    }

    fn flags(&mut self, name: &str, flags: u32) -> &mut Self {
        self.number(name, Kind::Flags, flags.into())
    }

    fn file(&mut self, fd: i32) -> &mut Self {
        self.number("fd", Kind::Ref(Space::File), fd.cast_unsigned().into())
    }

    fn text(&mut self, name: &str, text: impl AsRef<[u8]>) -> &mut Self {
        self.plain(name, values::quoted(text.as_ref()))
    }

    fn path(&mut self, path: &str) -> &mut Self {
        let through = path
            .strip_prefix(THROUGH_FILE)
            .and_then(|rest| rest.split_once('/'));
        match through.and_then(|(fd, rest)| Some((fd.parse().ok()?, rest))) {
            Some((fd, rest)) => self.file(fd).text("path", rest),
            None => self.text("path", path),
        }
    }

    fn data(&mut self, data: &Data) -> &mut Self {
        data::write(&mut self.text, data, self.symbol_of);
        self
    }

    fn call(&mut self, call: &Call) -> &mut Self {
        match call.placement {
            Placement::Usual => &mut *self,
            Placement::Null => self.plain("null", 1),
            Placement::CutOffAt(len) => self.plain("cut_off_at", len),
            Placement::ReadOnly => self.plain("read_only", 1),
        };
        self.data(&call.argument);
        for buffer in &call.buffers {
            self.word("|").data(buffer);
        }
        self
    }

    /// A family of generic netlink gets another number each time that its module is loaded.
    fn message_type(&mut self, protocol: i32, nlmsg_type: u16) -> &mut Self {
        let kind = if protocol == NETLINK_GENERIC {
            Kind::Ref(Space::Family)
        } else {
            Kind::Plain
        };
        self.number("nlmsg_type", kind, nlmsg_type.into())
    }

    fn interface(&mut self, ifindex: u32) -> &mut Self {
        self.number("ifindex", Kind::Ref(Space::Interface), ifindex.into())
    }

    fn via(&mut self, via: &Via) -> &mut Self {
        match via {
            Via::Tcp => self.plain("via", "tcp"),
            Via::Mpa { has_crc } => self.plain("via", "mpa").plain("crc", u8::from(*has_crc)),
            Via::Udp => self.plain("via", "udp"),
            Via::Ping(to) => self.plain("via", "ping").text("to", to.to_string()),
            Via::Link { ifindex } => self.plain("via", "link").interface(*ifindex),
            Via::Roce(envelope) => self
                .plain("via", "roce")
                .interface(envelope.ifindex)
                .plain("ethernet", values::hex(&envelope.ethernet))
                .text("from", envelope.datagram.source.to_string())
                .text("to", envelope.datagram.destination.to_string())
                .plain("traffic_class", envelope.datagram.traffic_class)
                .plain("hop_limit", envelope.datagram.hop_limit)
                .plain("icrc_backwards", u8::from(envelope.has_icrc_backwards)),
        }
    }
}

/// Without the symbols that it binds.
pub fn write(op: &Op, symbol_of: SymbolOf<'_>) -> String {
    let mut line = Line {
        text: String::new(),
        symbol_of,
    };
    match op {
        Op::Open { path, flags } => line.word("open").path(path).flags("flags", *flags as u32),
        Op::Write { fd, call } => line.word("write").name(call.name).file(*fd).call(call),
        Op::Read { fd, call } => line.word("read").name(call.name).file(*fd).call(call),
        Op::Ioctl { fd, request, call } => line
            .word("ioctl")
            .name(call.name)
            .file(*fd)
            .flags("request", *request)
            .call(call),
        Op::Poll {
            fd,
            events,
            timeout,
        } => {
            let ms = timeout.map_or(-1, |time| time.as_millis() as i64);
            line.word("poll")
                .file(*fd)
                .flags("events", *events as u32)
                .plain("ms", ms)
        }
        Op::Mmap { fd, offset, len } => line
            .word("mmap")
            .file(*fd)
            .number("offset", Kind::Ref(Space::Offset), *offset)
            .plain("len", len),
        Op::Store {
            name,
            address,
            data,
            valid_at,
        } => {
            line.word("store")
                .name(name)
                .number("address", Kind::Address, *address);
            match valid_at {
                Some(at) => line.plain("valid_at", at).data(data),
                None => line.data(data),
            }
        }
        Op::Load {
            name,
            address,
            room,
        } => line
            .word("load")
            .name(name)
            .number("address", Kind::Address, *address)
            .data(room),
        Op::Netlink {
            name,
            protocol,
            nlmsg_type,
            nlmsg_flags,
            body,
            kind,
        } => line
            .word("netlink")
            .name(name)
            .plain("protocol", protocol)
            .message_type(*protocol, *nlmsg_type)
            .flags("nlmsg_flags", (*nlmsg_flags).into())
            .plain("kind", values::kind_name(*kind))
            .data(&Data::from_bytes("", *kind, &body[..])),
        Op::Send {
            fd,
            name,
            packet,
            via,
        } => line.word("send").name(name).file(*fd).via(via).data(packet),
        Op::Receive {
            fd,
            name,
            len,
            flags,
            kind,
        } => line
            .word("receive")
            .name(name)
            .file(*fd)
            .plain("len", len)
            .flags("flags", *flags as u32)
            .plain("kind", values::kind_name(*kind)),
        Op::ReadFile { path } => line.word("cat").path(path),
        Op::WriteFile { path, text } => line.word("echo").path(path).text("text", text),
        Op::List { path } => line.word("ls").path(path),
        Op::Stat { path } => line.word("stat").path(path),
        Op::MakeFolder { path } => line.word("mkdir").path(path),
        Op::RemoveFolder { path } => line.word("rmdir").path(path),
        Op::Link { target, path } => line.word("ln").path(path).text("target", target),
        Op::Unlink { path } => line.word("rm").path(path),
        Op::Mount {
            source,
            path,
            kind,
            options,
        } => line
            .word("mount")
            .path(path)
            .text("source", source)
            .text("type", kind)
            .text("options", options),
        Op::Unmount { path } => line.word("umount").path(path),
        Op::Transfer {
            fd,
            is_write,
            offset,
            address,
            len,
        } => line
            .word(if *is_write { "pwrite" } else { "pread" })
            .file(*fd)
            .plain("offset", offset)
            .number("address", Kind::Address, *address)
            .plain("len", len),
        Op::Sync { fd } => line.word("fsync").file(*fd),
        Op::Message {
            fd,
            is_send,
            flags,
            address,
            len,
            peer,
            control,
            is_control_bad,
        } => {
            line.word(if *is_send { "sendmsg" } else { "recvmsg" })
                .file(*fd)
                .flags("flags", *flags as u32)
                .number("address", Kind::Address, *address)
                .plain("len", len);
            if *is_control_bad {
                line.plain("bad_control", 1);
            }
            line.data(peer).word("|").data(control)
        }
        Op::Control(text) => line.word("control").text("text", text),
        Op::LoadModule { name, parameters } => line
            .word("insmod")
            .name(name)
            .text("parameters", parameters),
        Op::UnloadModule { name } => line.word("rmmod").name(name),
        Op::Allocate { len } => line.word("allocate").plain("len", len),
        Op::Unmap { address } => line
            .word("unmap")
            .number("address", Kind::Address, *address),
        Op::Close { fd } => line.word("close").file(*fd),
        Op::Socket {
            domain,
            kind,
            protocol,
        } => line
            .word("socket")
            .plain("domain", domain)
            .plain("type", kind)
            .plain("protocol", protocol),
        Op::OnSocket { fd, call, data } => {
            match call {
                SocketCall::Bind => line.word("bind"),
                SocketCall::Connect => line.word("connect"),
                SocketCall::Listen => line.word("listen"),
                SocketCall::Accept => line.word("accept"),
                SocketCall::GetName => line.word("getsockname"),
                SocketCall::SetOption { level, name } => line
                    .word("setsockopt")
                    .plain("level", level)
                    .plain("name", name),
                SocketCall::GetOption { level, name } => line
                    .word("getsockopt")
                    .plain("level", level)
                    .plain("name", name),
                SocketCall::Shutdown { how } => line.word("shutdown").plain("how", how),
            };
            line.file(*fd).data(data)
        }
        Op::Namespace { is_new } => line.word("namespace").plain("new", u8::from(*is_new)),
        Op::Wait(time) => line.word("wait").plain("us", time.as_micros()),
    };
    line.text.split_off(1)
}
