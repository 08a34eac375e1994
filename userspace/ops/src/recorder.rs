// SPDX-License-Identifier: GPL-2.0-only

//! Writes operations and their answers down, one to a line.
//!
//! A line has columns between tabs. The first is the operation with its arguments, and each other is
//! `FIELD=VALUE` for a field of the answer. Fields that are zero are left out.

use crate::symbols::Symbols;
use crate::{Data, Kind, Op, Placement, UNWRITTEN, Value};
use std::fmt::Write;

/// A test that makes more operations repeats itself.
const MAX_TRACE_LEN: usize = 256 << 10;
/// Of more bytes than this, only the first few and a checksum are kept.
const MAX_BYTES: usize = 24;
const MAX_TEXT_LEN: usize = 200;
/// What the stack shows in files. The rest of sysfs, procfs and debugfs only serves the tests.
const SYSFS_CLASSES: &str = "/class/";

static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

#[derive(Default)]
pub struct Recorder {
    trace: String,
    symbols: Symbols,
}

/// A place in a trace.
#[derive(Clone, Copy, Default)]
pub struct Position {
    trace: usize,
    symbols: usize,
}

impl Recorder {
    pub fn trace(&self) -> &str {
        &self.trace
    }

    pub fn position(&self) -> Position {
        Position {
            trace: self.trace.len(),
            symbols: self.symbols.known.len(),
        }
    }

    /// Forgets all that has been recorded since `position`.
    pub fn rewind(&mut self, position: Position) {
        self.trace.truncate(position.trace);
        self.symbols.known.truncate(position.symbols);
    }

    /// Addresses in this memory are written as offsets from now on.
    pub fn add_mapping(&mut self, start: u64, len: usize) {
        self.symbols.mappings.push((start, len));
    }

    /// Adds an operation. Its `result` is what the system call has returned, or the name of an errno.
    pub fn record(&mut self, op: &Op, result: Result<usize, &str>, outputs: &[Data]) {
        let start = self.position();
        if self.trace.len() > MAX_TRACE_LEN || !self.write_request(op) {
            return self.rewind(start);
        }
        let _ = match result {
            Ok(0) => Ok(()),
            Ok(value) => write!(self.trace, "\treturned={value}"),
            Err(errno) => write!(self.trace, "\terrno={errno}"),
        };
        for output in outputs.iter().filter(|_| result.is_ok()) {
            output.visit_output(&mut |name, kind, value| self.write_field("\t", name, kind, value));
        }
        self.trace.push('\n');
    }

    /// Returns `false` for an operation whose answer says nothing about the stack.
    fn write_request(&mut self, op: &Op) -> bool {
        match op {
            Op::Open { path, .. } => return self.write_path("open", path, "/infiniband/"),
            Op::Write { call, .. } | Op::Read { call, .. } | Op::Ioctl { call, .. } => {
                self.write_call(call.name, [&call.argument].into_iter().chain(&call.buffers));
                if call.placement != Placement::Usual {
                    let _ = write!(self.trace, " {:?}", call.placement);
                }
            }
            // How long a wait has taken is a matter of timing.
            Op::Poll { timeout, .. } if timeout.is_none_or(|time| !time.is_zero()) => return false,
            Op::Poll { events, .. } => self.write_text("poll", &format!("{events:#x}")),
            Op::Mmap { .. } => self.write_call("mmap", []),
            Op::Store { name: "index", .. } => return false,
            Op::Store { name, data, .. }
            | Op::Send {
                name, packet: data, ..
            } => self.write_call(name, [data]),
            Op::Load { name, address, .. } => {
                self.write_call(name, []);
                // A queue's entries are told apart by their order, wherever in the ring they lie.
                if *name == "memory" {
                    self.write_field(" ", "at", Kind::Address, Value::Number(*address, 8));
                }
            }
            Op::Receive { name, .. } => self.write_call(name, []),
            Op::Netlink {
                name, body, kind, ..
            } => self.write_call(name, [&Data::from_bytes("", *kind, &body[..])]),
            Op::ReadFile { path } => return self.write_path("read", path, SYSFS_CLASSES),
            Op::List { path } => return self.write_path("list", path, SYSFS_CLASSES),
            Op::Stat { path } => return self.write_path("stat", path, SYSFS_CLASSES),
            Op::MakeFolder { path } => return self.write_path("mkdir", path, "/config/"),
            Op::RemoveFolder { path } => return self.write_path("rmdir", path, "/config/"),
            Op::Link { path, .. } => return self.write_path("ln", path, "/config/"),
            Op::Unlink { path } => return self.write_path("rm", path, "/config/"),
            Op::Mount { kind, options, .. } => {
                self.write_text("mount", &format!("{kind} {options}"))
            }
            Op::Unmount { path } => self.write_text("umount", path),
            Op::Transfer {
                is_write,
                offset,
                len,
                ..
            } => self.write_text(
                if *is_write { "pwrite" } else { "pread" },
                &format!("offset={offset} len={len}"),
            ),
            Op::Sync { .. } => self.write_call("fsync", []),
            Op::Message {
                is_send,
                flags,
                len,
                control,
                ..
            } => {
                self.write_text(
                    if *is_send { "sendmsg" } else { "recvmsg" },
                    &format!("flags={flags:#x} len={len}"),
                );
                self.write_call("", [control]);
            }
            Op::WriteFile { path, text } => {
                let is_recorded = self.write_path("write", path, SYSFS_CLASSES);
                self.write_field(" ", "text", Kind::Text, Value::Bytes(text));
                return is_recorded;
            }
            // The simulator is ours.
            Op::Control(_) => return false,
            Op::LoadModule { name, parameters } => {
                self.write_text("insmod", &format!("{name} {parameters}"))
            }
            Op::UnloadModule { name } => self.write_text("rmmod", name),
            Op::Allocate { .. }
            | Op::Unmap { .. }
            | Op::Close { .. }
            | Op::Socket { .. }
            | Op::OnSocket { .. }
            | Op::Namespace { .. }
            | Op::Wait(_) => return false,
        }
        true
    }

    /// Only the end of a path is kept, since its start may lead through a descriptor.
    fn write_path(&mut self, name: &str, path: &str, start: &str) -> bool {
        let Some(at) = path.find(start) else {
            return false;
        };
        self.write_text(name, &path[at + 1..]);
        true
    }

    fn write_text(&mut self, name: &str, text: &str) {
        let _ = write!(self.trace, "{name} {}", text.escape_default());
    }

    fn write_call<'a>(&mut self, name: &str, inputs: impl IntoIterator<Item = &'a Data>) {
        self.trace += name;
        for input in inputs {
            input.visit_input(&mut |name, kind, value| self.write_field(" ", name, kind, value));
        }
    }

    fn write_field(&mut self, separator: &str, name: &str, kind: Kind, value: Value<'_>) {
        let is_named = matches!(kind, Kind::New(_) | Kind::Ref(_));
        let is_left_out = match value {
            Value::Number(0, _) => !is_named,
            Value::Number(number, size) => {
                matches!(kind, Kind::Pointer) && number == filled(0xff, size)
            }
            Value::Bytes(bytes) => bytes.iter().all(|&byte| byte == 0),
        };
        if is_left_out {
            return;
        }
        let start = self.trace.len();
        self.trace.extend([separator, name, "="]);
        match value {
            Value::Number(number, size) => self.write_number(kind, number, size),
            Value::Bytes(bytes) => self.write_bytes(kind, bytes),
        }
        if self.trace.ends_with("=0") {
            self.trace.truncate(start);
        }
    }

    fn write_number(&mut self, kind: Kind, number: u64, size: usize) {
        let text = &mut self.trace;
        let _ = match kind {
            _ if size >= 4 && number == filled(UNWRITTEN, size) => write!(text, "unwritten"),
            Kind::New(space) => return self.symbols.write(text, space, number, true),
            Kind::Ref(space) => return self.symbols.write(text, space, number, false),
            Kind::Echo(space) => return self.symbols.write_known(text, space, number),
            Kind::Pointer | Kind::Address => return self.symbols.write_address(text, number),
            Kind::Enum(names) => match names.name(number) {
                Some(name) => write!(text, "{name}"),
                None => write!(text, "{number}"),
            },
            Kind::Signed => write!(text, "{}", number as i32),
            Kind::Plain if number <= 0xffff => write!(text, "{number}"),
            _ => write!(text, "{number:#x}"),
        };
    }

    fn write_bytes(&mut self, kind: Kind, bytes: &[u8]) {
        let end = bytes
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |at| at + 1);
        let used = &bytes[..end];
        let text = &mut self.trace;
        let _ = match kind {
            Kind::New(space) | Kind::Ref(space) => {
                return self
                    .symbols
                    .write(text, space, CRC.checksum(bytes).into(), false);
            }
            Kind::Text if used.len() <= MAX_TEXT_LEN => {
                write!(
                    text,
                    "\"{}\"",
                    used.strip_suffix(b"\n").unwrap_or(used).escape_ascii()
                )
            }
            _ if used.len() <= MAX_BYTES => return write_hex(text, used),
            _ => {
                write_hex(text, &used[..4]);
                write!(text, "...({end}_bytes,crc_{:08x})", CRC.checksum(used))
            }
        };
    }
}

/// The number whose `size` bytes are all `byte`.
fn filled(byte: u8, size: usize) -> u64 {
    u64::from_ne_bytes([byte; 8]) >> (64 - 8 * size)
}

fn write_hex(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        let _ = write!(text, "{byte:02x}");
    }
}
