// SPDX-License-Identifier: GPL-2.0-only

//! The process of a running machine.

use super::clock::Clock;
use super::monitor::{Console, Ending};
use super::{Boot, Machine};
use crate::host::cpus::Pinned;
use crate::host::process::{self, Group};
use crate::host::{files, interrupt, text};
use rustix::process::{Pid, Signal};
use std::fs::File;
use std::io::{self, LineWriter, Read, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A machine that stays stopped for longer is given up.
const MAX_STOP: Duration = Duration::from_secs(120);
/// Lines of standard error that are kept.
const MAX_SAID: usize = 100;
/// A guest would notice a full pipe, and then no longer repeat itself.
const PIPE_SIZE: usize = 1 << 20;

/// Interrupts the watch of one guest.
#[derive(Clone, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// QEMU writes a console byte by byte. Waking for each would take the CPU from the guests.
struct Batched(ChildStdout);

impl Read for Batched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        if (1..buffer.len() / 2).contains(&len) {
            std::thread::sleep(Duration::from_millis(3));
        }
        Ok(len)
    }
}

pub(super) struct Process {
    machine: Arc<dyn Machine>,
    process: Group,
    console: Receiver<String>,
    errors: Receiver<String>,
    /// The first lines of the machine's own.
    said: Vec<String>,
    log: LineWriter<File>,
    stopper: Stopper,
    clock: Clock,
    deterministic: bool,
    is_debugged: bool,
    _pinned: Option<Pinned>,
}

impl Process {
    /// `dir` is the guest's own folder, with its initramfs.
    pub fn start(
        machine: Arc<dyn Machine>,
        boot: &Boot<'_>,
        dir: &Path,
        log: &Path,
    ) -> io::Result<Self> {
        let words = machine.command_line(boot);
        let mut log = LineWriter::new(File::create(log).map_err(files::at(log))?);
        writeln!(
            log,
            "$ {}",
            text::shell_command(words.iter().map(|word| word.to_string_lossy()))
        )?;

        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .current_dir(dir)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        machine.prepare(boot, &mut command)?;
        if let Some(sandbox) = boot.sandbox {
            sandbox.confine(&mut command, &machine.access(boot, dir))?;
        }
        let mut process = Group::spawn(&mut command, Signal::KILL)?;
        // It also works on any CPU.
        let pin = || Pinned::new(Pid::from_child(&process.child)).ok();
        let pinned = machine.wants_one_cpu().then(pin).flatten();
        let console = process.child.stdout.take().expect("piped");
        // The usual size will do while we keep up.
        let _ = rustix::pipe::fcntl_setpipe_size(&console, PIPE_SIZE);
        let errors = process::lines(process.child.stderr.take().expect("piped"));
        Ok(Self {
            clock: Clock::of(process.child.id()),
            process,
            console: process::lines(Batched(console)),
            errors,
            said: Vec::new(),
            log,
            machine,
            _pinned: pinned,
            stopper: Stopper::default(),
            deterministic: boot.engine.is_deterministic(),
            is_debugged: boot.debugger.is_some(),
        })
    }

    pub fn id(&self) -> u32 {
        self.process.child.id()
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    fn note_error(&mut self, line: String) {
        if self.said.len() < MAX_SAID {
            self.said.push(line);
        }
    }

    fn why_it_ended(&mut self) -> Ending {
        let status = self.process.wait();
        while let Ok(line) = self.errors.recv_timeout(Duration::from_secs(1)) {
            self.note_error(line);
        }
        self.log_what_it_said();
        match status {
            Ok(status) => self.machine.ending(status, &self.said),
            Err(_) if interrupt::requested() => Ending::Interrupted,
            Err(error) => Ending::HostFailed(format!("{} was lost: {error}", self.machine.name())),
        }
    }

    /// Only at its end, since these lines would come between the console's at random.
    fn log_what_it_said(&mut self) {
        for line in &self.said {
            let _ = writeln!(self.log, "{}", text::printable(line));
        }
    }

    fn stopped_by(&mut self, failure: &str) -> Ending {
        self.log_what_it_said();
        let name = self.machine.name();
        Ending::HostFailed(format!("{name} stopped the guest: {failure}"))
    }
}

impl Console for Process {
    fn line(&mut self, deadline: Instant) -> Result<String, Ending> {
        loop {
            if interrupt::requested() || self.stopper.0.load(Ordering::Relaxed) {
                return Err(Ending::Interrupted);
            }
            let is_over = self.now() >= deadline;
            match self.console.recv_timeout(interrupt::LATENCY) {
                Ok(line) => {
                    let logged = writeln!(self.log, "{}", text::printable(&line));
                    if self.machine.is_host_failure_on_console(&line) {
                        return Err(self.stopped_by(&line));
                    }
                    return logged.map(|()| line).map_err(|error| {
                        Ending::HostFailed(format!("cannot write the console log: {error}"))
                    });
                }
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
                Err(RecvTimeoutError::Timeout) => {
                    while let Ok(line) = self.errors.try_recv() {
                        self.note_error(line);
                    }
                    if self.clock.stopped_for() > MAX_STOP && !self.is_debugged {
                        return Err(Ending::HostFailed(format!(
                            "the host kept {} stopped for {} s",
                            self.machine.name(),
                            MAX_STOP.as_secs()
                        )));
                    }
                    let is_failure = |line: &&String| self.machine.is_host_failure(line);
                    if let Some(failure) = self.said.iter().find(is_failure).cloned() {
                        return Err(self.stopped_by(&failure));
                    }
                    if is_over {
                        return Err(Ending::TimedOut);
                    }
                }
            }
        }
    }

    fn now(&mut self) -> Instant {
        self.clock.now()
    }

    fn was_paused(&mut self) -> bool {
        self.clock.was_paused() && !self.deterministic
    }

    fn sysrq(&mut self, key: u8) {
        self.machine.sysrq(&mut self.process.child, key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::target::{Flavour, Target};
    use crate::runner::vm::Engine;

    #[test]
    fn a_guest_that_kvm_cannot_run_has_not_hung() {
        for failure in [
            "error: kvm run failed Bad address",
            "KVM internal error. Suberror: 1",
            "KVM: entry failed, hardware error 0x80000021",
        ] {
            let script = format!("printf '%s\\n' 'another complaint' '{failure}' >&2; read never");
            let mut machine = Target::named("x86_64").qemu().unwrap().clone();
            machine.program = "sh".into();
            machine.arguments = vec!["-c".into(), script];
            let boot = Boot {
                flavour: Flavour::Fast,
                image: "image".into(),
                engine: Engine::Kvm,
                cpus: 1,
                kmemleak: false,
                warns_in_detail: false,
                coverage: None,
                programs: None,
                shared: Vec::new(),
                writable: Vec::new(),
                memory: None,
                sandbox: None,
                streams: None,
                last_arguments: &[],
                debugger: None,
            };
            let log = tempfile::NamedTempFile::new().unwrap();
            let mut qemu =
                Process::start(Arc::new(machine), &boot, Path::new("/"), log.path()).unwrap();
            let deadline = qemu.now() + Duration::from_secs(30);
            let why = format!("QEMU stopped the guest: {failure}");
            assert_eq!(qemu.line(deadline), Err(Ending::HostFailed(why)));
        }
    }
}
