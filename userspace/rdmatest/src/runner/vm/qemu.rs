// SPDX-License-Identifier: GPL-2.0-only

//! The QEMU process.

use super::monitor::{Console, Ending};
use crate::host::process::{self, Group};
use crate::host::{files, interrupt, text};
use crate::model::target::{Flavour, Machine, SysRq};
use crate::protocol::session::{HOST_SHARE, TOOLS_SHARE};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

const COMMAND_LINE: &[&str] = &[
    // Records and warnings share the console, and each line shows who wrote it.
    "printk.devkmsg=on printk.time=1 loglevel=5 console_msg_format=syslog log_buf_len=1M",
    // A dead kernel ends QEMU, and one that hangs can still be asked why.
    "panic=-1 oops=panic sysrq_always_enabled",
    // By default KASAN reports once, so a known issue would hide every later fault.
    "kasan_multi_shot=1",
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
    pub cpus: u8,
    /// Whether kmemleak stays on, if the kernel has it.
    pub kmemleak: bool,
    /// The file that takes what the guest sends for `--coverage`.
    pub coverage: Option<PathBuf>,
    /// Shares the host's root read-only, and this folder of further programs.
    pub programs: Option<PathBuf>,
    /// The socket that takes the streams of `exec`.
    pub streams: Option<PathBuf>,
}

impl Boot<'_> {
    /// QEMU and its arguments. `-nodefaults` leaves the guest with no network device.
    pub fn command_line(&self, initramfs: &Path, kernel_arguments: &[&str]) -> Vec<OsString> {
        let memory = match self.flavour {
            Flavour::Fast if self.programs.is_none() => "256M",
            Flavour::Fast => "1G",
            Flavour::Debug if self.programs.is_none() => "768M",
            Flavour::Debug => "2G",
        };
        let append = [
            &[self.machine.command_line.as_str()],
            COMMAND_LINE,
            (!self.kmemleak).then_some("kmemleak=off").as_slice(),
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
                "-smp",
                &self.cpus.to_string(),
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
        for (tag, dir) in self
            .programs
            .iter()
            .flat_map(|tools| [(HOST_SHARE, Path::new("/")), (TOOLS_SHARE, tools)])
        {
            let share = with_path(
                &format!("local,id={tag},security_model=none,readonly=on,multidevs=remap"),
                dir,
            );
            words.extend([
                "-fsdev".into(),
                share,
                "-device".into(),
                format!("virtio-9p-pci,fsdev={tag},mount_tag={tag}").into(),
            ]);
        }
        let ports = [
            ("socket,id=streams", &self.streams),
            ("file,id=streams", &self.coverage),
        ];
        if let Some(port) = ports
            .into_iter()
            .find_map(|(options, path)| Some(with_path(options, path.as_ref()?)))
        {
            words.extend(["-chardev".into(), port]);
            words.extend(
                [
                    "-device",
                    "virtio-serial-pci",
                    "-device",
                    "virtserialport,chardev=streams",
                ]
                .map(OsString::from),
            );
        }
        words.extend([
            "-kernel".into(),
            self.image.clone().into(),
            "-initrd".into(),
            initramfs.into(),
        ]);
        words
    }
}

/// `options` and a path, in which QEMU wants each comma twice.
fn with_path(options: &str, path: &Path) -> OsString {
    let pieces: Vec<&[u8]> = path
        .as_os_str()
        .as_bytes()
        .split(|&byte| byte == b',')
        .collect();
    OsString::from_vec([options.as_bytes(), b",path=", &pieces.join(&b",,"[..])].concat())
}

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

/// A running QEMU.
pub(super) struct Qemu {
    process: Group,
    console: Receiver<String>,
    errors: Receiver<String>,
    /// What QEMU itself has said, other than warnings.
    complaint: Option<String>,
    log: BufWriter<File>,
    sysrq: SysRq,
    stopper: Stopper,
    last_look: Instant,
    suspended: Duration,
    /// Whether QEMU is stopped, as far as we have heard.
    stopped: bool,
    paused: bool,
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
        let console = process::lines(Batched(process.child.stdout.take().expect("piped")));
        let errors = process::lines(process.child.stderr.take().expect("piped"));
        Ok(Self {
            process,
            console,
            errors,
            complaint: None,
            log,
            sysrq: boot.machine.sysrq,
            stopper: Stopper::default(),
            last_look: Instant::now(),
            suspended: Duration::ZERO,
            stopped: false,
            paused: false,
        })
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    fn note_error(&mut self, line: String) {
        let _ = writeln!(self.log, "{}", text::printable(&line));
        if !line.contains("warning:") {
            self.complaint.get_or_insert(line);
        }
    }

    fn note_stops(&mut self) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
        if let Ok(Some(change)) = waitid(WaitId::Pid(Pid::from_child(&self.process.child)), options)
        {
            self.stopped = change.stopped();
            self.paused = true;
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
                Ending::HostFailed(format!("QEMU ended ({status}): {complaint}"))
            }
            (Ok(status), _) if status.success() => Ending::Stopped,
            (Ok(status), _) => Ending::HostFailed(format!("QEMU ended ({status})")),
            (Err(error), _) => Ending::HostFailed(format!("QEMU was lost: {error}")),
        }
    }
}

impl Console for Qemu {
    fn line(&mut self, deadline: Instant) -> Result<String, Ending> {
        loop {
            if interrupt::requested() || self.stopper.0.load(Ordering::Relaxed) {
                return Err(Ending::Interrupted);
            }
            let left = deadline.saturating_duration_since(self.now());
            match self.console.recv_timeout(left.min(interrupt::LATENCY)) {
                Ok(line) => {
                    let logged = writeln!(self.log, "{}", text::printable(&line));
                    return logged.map(|()| line).map_err(|error| {
                        Ending::HostFailed(format!("cannot write the console log: {error}"))
                    });
                }
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_it_ended()),
                Err(RecvTimeoutError::Timeout) => {
                    while let Ok(line) = self.errors.try_recv() {
                        self.note_error(line);
                    }
                    let _ = self.log.flush();
                    self.note_stops();
                    // After these QEMU pauses the guest and waits for ever.
                    if let Some(complaint) = self
                        .complaint
                        .as_ref()
                        .filter(|line| line.starts_with("KVM"))
                    {
                        return Err(Ending::HostFailed(format!(
                            "QEMU stopped the guest: {complaint}"
                        )));
                    }
                    if left.is_zero() {
                        return Err(Ending::TimedOut);
                    }
                }
            }
        }
    }

    fn now(&mut self) -> Instant {
        // A watch looks at the clock many times a second, unless it is not running at all.
        let before = std::mem::replace(&mut self.last_look, Instant::now());
        let gap = self.last_look - before;
        if gap > Duration::from_secs(2) {
            self.suspended += gap;
            self.paused = true;
        }
        self.last_look - self.suspended
    }

    fn was_paused(&mut self) -> bool {
        self.note_stops();
        std::mem::replace(&mut self.paused, self.stopped)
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
