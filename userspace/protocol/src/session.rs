// SPDX-License-Identifier: GPL-2.0-only

//! `exec` and `shell`: the command that goes in, and the frames that carry its streams.
//!
//! The streams take a virtio port, since the console is slow and not binary-safe.

use super::Malformed;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;

/// The test name of the job that runs the session.
pub const JOB: &str = "session";
/// The 9p tag of the host's root.
pub const HOST_SHARE: &str = "host";
/// The 9p tag of the programs that we unpack, which show where the host has none.
pub const TOOLS_SHARE: &str = "tools";

/// The 9p tag of an entry of [`Session::writable`].
pub fn writable_share(index: usize) -> String {
    format!("writable{index}")
}

/// The host's folders that a guest sees although it has its own `/dev` and `/run`.
pub const SHOWN: [&str; 3] = ["/dev/shm", "/run/media", "/run/user"];

const MAX_DATA: usize = 32 * 1024;

/// Who runs the fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    /// The simulator's own.
    BuiltIn,
    /// Started before the command.
    OpenSm,
    /// Ports wait in Init.
    None,
}

/// Rows and columns.
pub type TerminalSize = (u16, u16);

/// One command and its guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// How many simulated adapters there are.
    pub adapters: u8,
    /// Who brings their ports up.
    pub manager: Manager,
    /// With a terminal, standard error is part of standard output.
    pub terminal: Option<TerminalSize>,
    /// Where it starts.
    pub directory: OsString,
    /// The folders in which it changes the host's files.
    pub writable: Vec<OsString>,
    /// Its variables.
    pub environment: Vec<(OsString, OsString)>,
    /// The program, then its arguments.
    pub arguments: Vec<OsString>,
}

impl Session {
    /// Fields that each end in a NUL, which none of them can hold.
    pub fn encode(&self) -> Vec<u8> {
        let (rows, columns) = self.terminal.unwrap_or_default();
        let numbers = [
            self.adapters.into(),
            self.manager as usize,
            self.terminal.is_some().into(),
            rows.into(),
            columns.into(),
            self.writable.len(),
            self.environment.len(),
        ];
        let variables = self
            .environment
            .iter()
            .flat_map(|(name, value)| [name, value]);
        let texts = [&self.directory]
            .into_iter()
            .chain(&self.writable)
            .chain(variables)
            .chain(&self.arguments)
            .cloned();
        let fields = numbers
            .into_iter()
            .map(|number| number.to_string().into())
            .chain(texts);
        fields
            .flat_map(|field: OsString| field.into_vec().into_iter().chain([0]))
            .collect()
    }

    /// The inverse of [`Session::encode`].
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        Self::try_decode(bytes).ok_or(Malformed("not a session"))
    }

    fn try_decode(bytes: &[u8]) -> Option<Self> {
        let mut fields = bytes
            .strip_suffix(&[0])?
            .split(|&byte| byte == 0)
            .map(|field| OsString::from_vec(field.into()));
        let mut number = || fields.next()?.to_str()?.parse::<u16>().ok();
        let adapters = number()?.try_into().ok()?;
        let manager =
            *[Manager::BuiltIn, Manager::OpenSm, Manager::None].get(usize::from(number()?))?;
        let has_terminal = number()? != 0;
        let size = (number()?, number()?);
        let (folders, variables) = (number()?, number()?);
        Some(Self {
            adapters,
            manager,
            terminal: has_terminal.then_some(size),
            directory: fields.next()?,
            writable: (0..folders).map(|_| fields.next()).collect::<Option<_>>()?,
            environment: (0..variables)
                .map(|_| Some((fields.next()?, fields.next()?)))
                .collect::<Option<_>>()?,
            arguments: fields.collect(),
        })
    }
}

/// One message on the port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The command runs. The guest would drop input that came sooner.
    Started,
    /// For its standard input.
    Stdin(Vec<u8>),
    /// The end of that.
    StdinEnd,
    /// Its terminal has a new size.
    Resize(TerminalSize),
    /// From its standard output.
    Stdout(Vec<u8>),
    /// From its standard error.
    Stderr(Vec<u8>),
    /// Its exit code, after all of its output.
    Exit(u8),
}

impl Frame {
    /// Writes a kind, a length and the data in one call.
    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        let (kind, data): (u8, &[u8]) = match self {
            Self::Started => (0, &[]),
            Self::Stdin(data) => (1, data),
            Self::StdinEnd => (2, &[]),
            Self::Resize((rows, columns)) => {
                (3, &[rows.to_be_bytes(), columns.to_be_bytes()].concat())
            }
            Self::Stdout(data) => (4, data),
            Self::Stderr(data) => (5, data),
            Self::Exit(code) => (6, &[*code]),
        };
        let len = u16::try_from(data.len()).map_err(io::Error::other)?;
        to.write_all(&[&[kind][..], &len.to_be_bytes(), data].concat())
    }

    /// The inverse of [`Frame::write`].
    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut head = [0; 3];
        from.read_exact(&mut head)?;
        let mut data = vec![0; u16::from_be_bytes([head[1], head[2]]).into()];
        from.read_exact(&mut data)?;
        Ok(match (head[0], &data[..]) {
            (0, []) => Self::Started,
            (1, _) => Self::Stdin(data),
            (2, []) => Self::StdinEnd,
            (3, &[a, b, c, d]) => {
                Self::Resize((u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])))
            }
            (4, _) => Self::Stdout(data),
            (5, _) => Self::Stderr(data),
            (6, &[code]) => Self::Exit(code),
            _ => return Err(io::Error::other(Malformed("not a frame"))),
        })
    }

    /// Sends all of `stream` as frames. A read error ends it too, as a terminal's last read does.
    pub fn pump(
        mut stream: impl Read,
        frame: fn(Vec<u8>) -> Self,
        mut send: impl FnMut(Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut buffer = vec![0; MAX_DATA];
        loop {
            match stream.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return Ok(()),
                Ok(len) => send(frame(buffer[..len].into()))?,
            }
        }
    }
}
