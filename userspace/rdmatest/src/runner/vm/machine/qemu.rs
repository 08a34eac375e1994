// SPDX-License-Identifier: GPL-2.0-only

//! QEMU, with KVM or without.

use super::Machine;
use crate::host::cache::Cache;
use crate::host::files;
use crate::host::sandbox::Access;
use crate::kernel::tools;
use crate::model::target::{Flavour, Qemu, SysRq};
use crate::protocol::session::{HOST_SHARE, TOOLS_SHARE, writable_share};
use crate::runner::vm::{Boot, Ending, Engine, INITRAMFS};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

/// Each instruction takes 4 ns, and an idle guest jumps to its next timer.
const ICOUNT: &str = "shift=2,sleep=off";
/// While QEMU records, its main loop and its CPU take turns. Otherwise the main loop can make
/// that jump before the CPU has counted its last instructions.
const RECORD: &str = "rr=record,rrfile=/dev/null";
const GDB_SOCKET: &str = "gdb";

/// QEMU refuses to record several CPUs, and under a recording gdb's steps would enter interrupts.
fn icount(boot: &Boot<'_>) -> String {
    match (boot.cpus, &boot.debugger) {
        (1, None) => format!("{ICOUNT},{RECORD}"),
        _ => ICOUNT.into(),
    }
}

/// In MiB.
fn memory(boot: &Boot<'_>) -> u32 {
    boot.memory.unwrap_or(match boot.flavour {
        Flavour::Fast if boot.programs.is_none() => 256,
        Flavour::Fast => 1024,
        Flavour::Debug if boot.programs.is_none() => 768,
        Flavour::Debug => 2048,
    })
}

impl Qemu {
    fn kernel_arguments(&self, boot: &Boot<'_>) -> Vec<String> {
        let mut arguments = vec![self.command_line.clone()];
        arguments.extend(boot.kernel_arguments().into_iter().map(String::from));
        if boot.engine.is_deterministic() {
            let more = self.deterministic.clone();
            arguments.extend(more.command_line);
            arguments.extend(more.command_line_of_one_cpu.filter(|_| boot.cpus == 1));
        }
        // The host's programs time themselves, and tests do better with a clock that a busy host slows.
        if boot.engine == Engine::RealTime && boot.programs.is_some() {
            arguments.extend(self.counter_argument());
        }
        // QEMU 7.2 can abort if one emulated CPU moves a PCI device while another runs. So init
        // starts the others.
        if boot.engine == Engine::RealTime && boot.cpus > 1 && boot.programs.is_some() {
            arguments.push("maxcpus=1".into());
        }
        arguments.extend(boot.last_arguments.iter().map(|&last| last.into()));
        arguments
    }
}

impl Machine for Qemu {
    fn name(&self) -> &'static str {
        "QEMU"
    }

    fn accel(&self, engine: Engine) -> &'static str {
        if engine == Engine::Kvm { "kvm" } else { "tcg" }
    }

    fn version(&self, cache: &Cache) -> String {
        let program = files::which(&self.program).unwrap_or_default();
        // A QEMU that cannot even say that will fail its guests too.
        tools::version(cache, &program).unwrap_or_default()
    }

    /// Without a recording, its main loop races the CPUs.
    fn repeats_itself(&self, cpus: u8) -> bool {
        cpus == 1
    }

    fn wants_one_cpu(&self) -> bool {
        false
    }

    /// `-nodefaults` leaves the guest with no network device.
    fn command_line(&self, boot: &Boot<'_>) -> Vec<OsString> {
        let mut words: Vec<OsString> = vec![self.program.as_str().into()];
        words.extend(self.arguments.iter().map(OsString::from));
        words.extend(
            [
                "-accel",
                self.accel(boot.engine),
                "-m",
                &format!("{}M", memory(boot)),
                // SeaBIOS's MP table lists one CPU of each socket.
                "-smp",
                &format!("{0},sockets={0}", boot.cpus),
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
                &self.kernel_arguments(boot).join(" "),
            ]
            .map(OsString::from),
        );
        if let Engine::Deterministic(seed) = boot.engine {
            words.extend(["-icount".into(), icount(boot).into()]);
            words.extend(["-rtc", "base=2020-01-01,clock=vm"].map(OsString::from));
            words.extend(self.deterministic.arguments.iter().map(OsString::from));
            words.extend(["-seed".into(), seed.to_string().into()]);
        }
        let read_only = (boot.programs.iter())
            .flat_map(|tools| [(HOST_SHARE, Path::new("/")), (TOOLS_SHARE, tools)])
            .map(|(tag, dir)| (tag.to_owned(), dir, "on"));
        let writable = (boot.writable.iter().enumerate())
            .map(|(index, dir)| (writable_share(index), dir.as_path(), "off"));
        for (tag, dir, is_read_only) in read_only.chain(writable) {
            let share = with_path(
                &format!(
                    "local,id={tag},security_model=none,readonly={is_read_only},multidevs=remap"
                ),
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
            ("socket,id=streams", &boot.streams),
            ("file,id=streams", &boot.coverage),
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
        if let Some(dir) = &boot.debugger {
            words.extend([
                "-chardev".into(),
                with_path("socket,id=gdb,server=on,wait=off", &dir.join(GDB_SOCKET)),
            ]);
            words.extend(["-gdb", "chardev:gdb", "-S"].map(OsString::from));
        }
        words.extend(["-kernel".into(), boot.image.clone().into()]);
        words.extend(["-initrd".into(), INITRAMFS.into()]);
        words
    }

    fn prepare(&self, boot: &Boot<'_>, command: &mut Command) -> io::Result<()> {
        command.stdin(Stdio::piped());
        // A sandbox's rule needs its file to exist.
        boot.coverage
            .as_ref()
            .map(File::create)
            .transpose()
            .map(drop)
    }

    fn access(&self, boot: &Boot<'_>, dir: &Path) -> Access {
        let mut access = boot.access(dir);
        access.write.extend(boot.coverage.clone());
        if boot.engine == Engine::Kvm {
            access.write.push("/dev/kvm".into());
        }
        if let Some(programs) = &boot.programs {
            access.read.push(programs.clone());
            access.read.extend(boot.shared.iter().cloned());
            // QEMU opens the top of a share as a folder, and Landlock's rights hold for all below it.
            access.list.push("/".into());
        }
        access
    }

    fn sysrq(&self, process: &mut Child, key: u8) {
        let prefix: &[u8] = match self.sysrq {
            SysRq::Break => b"\x01b",
            SysRq::ControlO => b"\x0f",
        };
        if let Some(input) = &mut process.stdin {
            let _ = input.write_all(&[prefix, &[key]].concat());
        }
    }

    /// QEMU then pauses the guest for good.
    fn is_host_failure(&self, line: &str) -> bool {
        line.starts_with("KVM") || line.contains("kvm run failed")
    }

    /// QEMU exits with 0 when its guest resets, but on SIGTERM too. Then it says so.
    fn ending(&self, status: ExitStatus, said: &[String]) -> Ending {
        match said.iter().find(|line| !line.contains("warning:")) {
            Some(complaint) if !status.success() || complaint.contains("terminating on signal") => {
                Ending::HostFailed(format!("QEMU ended ({status}): {complaint}"))
            }
            _ if status.success() => Ending::Stopped,
            _ => Ending::HostFailed(format!("QEMU ended ({status})")),
        }
    }

    fn attach(&self, boot: &Boot<'_>, _: u32) -> String {
        let dir = boot.debugger.clone().unwrap_or_default();
        format!("target remote {}\n", dir.join(GDB_SOCKET).display())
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
