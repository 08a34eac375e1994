// SPDX-License-Identifier: GPL-2.0-only

//! The QEMU process.

use super::monitor::{Console, Ending};
use crate::host::process::{self, Group};
use crate::host::{files, interrupt, text};
use crate::target::{Flavour, Machine, SysRq};
use rustix::process::Signal;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

const COMMAND_LINE: &[&str] = &[
    // Records and warnings share the console, and each line shows who wrote it.
    "printk.devkmsg=on loglevel=5 console_msg_format=syslog log_buf_len=1M",
    // A dead kernel ends QEMU, and one that hangs can still be asked why.
    "panic=-1 oops=panic sysrq_always_enabled",
    // The host keeps every deadline. A guest that a busy host starves must not report a stall.
    "rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.hung_task_timeout_secs=0",
    "rcupdate.rcu_expedited=1 kunit.enable=1 kunit.autorun=0",
];

/// How to boot one kernel.
#[derive(Clone)]
pub struct Boot<'a> {
    pub machine: &'a Machine,
    pub flavour: Flavour,
    pub image: PathBuf,
    pub kvm: bool,
}

impl Boot<'_> {
    /// QEMU and its arguments. `-nodefaults` leaves the guest with no network device.
    pub fn command_line(&self, initramfs: &Path, kernel_arguments: &[&str]) -> Vec<OsString> {
        let memory = match self.flavour {
            Flavour::Fast => "256M",
            Flavour::Debug => "768M",
        };
        let append = [
            &[self.machine.command_line.as_str()],
            COMMAND_LINE,
            kernel_arguments,
        ]
        .concat()
        .join(" ");
        let mut words: Vec<OsString> = vec![self.machine.qemu.as_str().into()];
        words.extend(self.machine.arguments.iter().map(OsString::from));
        words.extend(
            [
                "-accel",
                if self.kvm { "kvm" } else { "tcg" },
                "-m",
                memory,
                "-nodefaults",
                "-no-user-config",
                "-no-reboot",
                "-display",
                "none",
                // Only a multiplexed device can send a break.
                "-chardev",
                "stdio,id=console,mux=on,signal=off",
                "-serial",
                "chardev:console",
                "-append",
                &append,
            ]
            .map(OsString::from),
        );
        words.extend([
            "-kernel".into(),
            self.image.clone().into(),
            "-initrd".into(),
            initramfs.into(),
        ]);
        words
    }
}

/// A running QEMU.
pub(super) struct Qemu {
    process: Group,
    console: Receiver<String>,
    errors: Receiver<String>,
    /// What QEMU itself has said, other than warnings.
    complaint: Option<String>,
    log: BufWriter<File>,
    sysrq: SysRq,
}

impl Qemu {
    pub fn start(boot: &Boot<'_>, initramfs: &Path, log: &Path) -> io::Result<Self> {
        let words = boot.command_line(initramfs, &[]);
        let mut log = BufWriter::new(File::create(log).map_err(files::at(log))?);
        writeln!(
            log,
            "$ {}",
            text::shell_command(words.iter().map(|word| word.to_string_lossy()))
        )?;

        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = Group::spawn(&mut command, Signal::KILL)?;
        let console = process::lines(process.child.stdout.take().expect("piped"));
        let errors = process::lines(process.child.stderr.take().expect("piped"));
        Ok(Self {
            process,
            console,
            errors,
            complaint: None,
            log,
            sysrq: boot.machine.sysrq,
        })
    }

    fn note_error(&mut self, line: String) {
        let _ = writeln!(self.log, "{}", text::printable(&line));
        if !line.contains("warning:") {
            self.complaint.get_or_insert(line);
        }
    }

    /// QEMU exits with 0 when its guest resets, but on SIGTERM too. Then it says so.
    fn why_it_ended(&mut self) -> Ending {
        let status = self.process.child.wait();
        while let Ok(line) = self.errors.recv_timeout(Duration::from_secs(1)) {
            self.note_error(line);
        }
        match (status, &self.complaint) {
            (Ok(status), Some(complaint))
                if !status.success() || complaint.contains("terminating on signal") =>
            {
                Ending::Lost(format!("QEMU ended ({status}): {complaint}"))
            }
            (Ok(status), _) if status.success() => Ending::Stopped,
            (Ok(status), _) => Ending::Lost(format!("QEMU ended ({status})")),
            (Err(error), _) => Ending::Lost(format!("QEMU was lost: {error}")),
        }
    }
}

impl Console for Qemu {
    fn line(&mut self, deadline: Instant) -> Result<String, Ending> {
        loop {
            if interrupt::requested() {
                return Err(Ending::Interrupted);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            match self.console.recv_timeout(left.min(interrupt::LATENCY)) {
                Ok(line) => {
                    let logged = writeln!(self.log, "{}", text::printable(&line));
                    return logged.map(|()| line).map_err(|error| {
                        Ending::Lost(format!("cannot write the console log: {error}"))
                    });
                }
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
                Err(RecvTimeoutError::Timeout) => {
                    while let Ok(line) = self.errors.try_recv() {
                        self.note_error(line);
                    }
                    let _ = self.log.flush();
                    // After these QEMU pauses the guest and waits for ever.
                    if let Some(complaint) = self
                        .complaint
                        .as_ref()
                        .filter(|line| line.starts_with("KVM"))
                    {
                        return Err(Ending::Lost(format!("QEMU stopped the guest: {complaint}")));
                    }
                    if left.is_zero() {
                        return Err(Ending::TimedOut);
                    }
                }
            }
        }
    }

    fn sysrq(&mut self, key: u8) {
        let prefix: &[u8] = match self.sysrq {
            SysRq::Break => b"\x01b",
            SysRq::ControlO => b"\x0f",
        };
        if let Some(input) = &mut self.process.child.stdin {
            let _ = input.write_all(&[prefix, &[key]].concat());
        }
    }
}
