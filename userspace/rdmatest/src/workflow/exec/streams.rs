// SPDX-License-Identifier: GPL-2.0-only

//! Our standard streams, joined to those of the command in the guest.

use crate::protocol::session::{Frame, TerminalSize};
use crate::runner::vm::{Guest, Stopper};
use rustix::fs::fstat;
use rustix::termios::{self, OptionalActions, Termios};
use std::io::{self, ErrorKind, IsTerminal, Write, stderr, stdin, stdout};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

pub fn has_terminal() -> bool {
    stdin().is_terminal() && stdout().is_terminal()
}

pub fn terminal_size() -> TerminalSize {
    termios::tcgetwinsize(stdout()).map_or((24, 80), |size| (size.ws_row, size.ws_col))
}

/// A command's output past this is not logged.
const MAX_LOGGED: usize = 16 << 20;

/// What the streams are joined to.
pub enum Ends {
    Ours,
    /// Ours, with a terminal in the guest.
    Terminal,
    /// No input, and a file for the output.
    Log(std::fs::File),
}

impl Ends {
    /// Whether both outputs go to one place, where their order shows.
    pub fn are_one_file(&self) -> bool {
        let id = |file: rustix::fs::Stat| (file.st_dev, file.st_ino);
        !matches!(self, Self::Ours) || fstat(stdout()).map(id) == fstat(stderr()).map(id)
    }
}

/// How the streams ended.
pub enum Ended {
    /// With the command's exit code.
    Exit(u8),
    /// Nobody reads our output any more, as after `| head`.
    ReaderGone,
    /// The guest went first.
    Cut,
}

/// Passes keys such as Ctrl-C on to the guest's terminal while it lives.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let saved = termios::tcgetattr(stdin())?;
        let mut raw = saved.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(saved))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }
}

pub struct Streams {
    output: JoinHandle<io::Result<Ended>>,
    _raw: Option<RawMode>,
}

impl Streams {
    pub fn start(socket: UnixStream, ends: Ends, guest: Stopper) -> io::Result<Self> {
        let raw = matches!(ends, Ends::Terminal)
            .then(RawMode::enter)
            .transpose()?;
        let output = std::thread::spawn(move || {
            let ended = pass_output(socket, ends);
            if !matches!(ended, Ok(Ended::Exit(_) | Ended::Cut)) {
                guest.stop();
            }
            ended
        });
        Ok(Self { output, _raw: raw })
    }

    /// Ends the guest, and waits until all of its output is written. The guest waits for our
    /// acknowledgement of the exit code, so one that ended in order has nothing left to say.
    pub fn finish(self, guest: Guest) -> io::Result<Ended> {
        drop(guest);
        while !self.output.is_finished() {
            crate::host::interrupt::check()?;
            std::thread::sleep(Duration::from_millis(2));
        }
        self.output.join().expect("pass_output does not panic")
    }
}

fn pass_output(mut socket: UnixStream, mut ends: Ends) -> io::Result<Ended> {
    let sender = Arc::new(Mutex::new(socket.try_clone()?));
    let mut logged = 0;
    loop {
        let written = match (Frame::read(&mut socket), &mut ends) {
            (Ok(Frame::Started), Ends::Log(_)) => Frame::StdinEnd.write(&mut socket),
            (Ok(Frame::Started), ends) => {
                pass_input(&sender, matches!(ends, Ends::Terminal));
                Ok(())
            }
            (Ok(Frame::Stdout(bytes) | Frame::Stderr(bytes)), Ends::Log(file)) => {
                logged += bytes.len();
                file.write_all(if logged > MAX_LOGGED { &[] } else { &bytes })
            }
            (Ok(Frame::Stdout(bytes)), _) => {
                stdout().write_all(&bytes).and_then(|()| stdout().flush())
            }
            (Ok(Frame::Stderr(bytes)), _) => stderr().write_all(&bytes),
            (Ok(Frame::Exit(code)), _) => {
                return socket
                    .shutdown(std::net::Shutdown::Both)
                    .map(|()| Ended::Exit(code));
            }
            _ => return Ok(Ended::Cut),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Ended::ReaderGone),
            result => result?,
        }
    }
}

/// These threads end with the process, since a read of standard input cannot be called off.
fn pass_input(socket: &Arc<Mutex<UnixStream>>, terminal: bool) {
    let sender = |socket: &Arc<Mutex<UnixStream>>| {
        let socket = Arc::clone(socket);
        move |frame: Frame| frame.write(&mut *socket.lock().unwrap())
    };
    let send = sender(socket);
    std::thread::spawn(move || {
        Frame::pump(stdin(), Frame::Stdin, &send).and_then(|()| send(Frame::StdinEnd))
    });
    if terminal {
        let send = sender(socket);
        std::thread::spawn(move || -> io::Result<()> {
            let mut known = None;
            loop {
                let size = terminal_size();
                if known.replace(size) != Some(size) {
                    send(Frame::Resize(size))?;
                }
                std::thread::sleep(Duration::from_millis(250));
            }
        });
    }
}
