// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's log, at every level.

use super::{Setting, read_text, write_text};
use anyhow::Result;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

/// What the kernel has logged since this was opened.
pub struct KernelLog(File);

impl KernelLog {
    pub fn open() -> Result<Self> {
        let mut file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open("/dev/kmsg")?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self(file))
    }

    /// The messages that have not been read yet.
    pub fn read(&mut self) -> Result<Vec<String>> {
        let mut messages = Vec::new();
        let mut buffer = [0; 8192];
        loop {
            match self.0.read(&mut buffer) {
                Ok(len) => messages.extend(
                    String::from_utf8_lossy(&buffer[..len])
                        .split_once(';')
                        .map(|(_, text)| text.trim_end().into()),
                ),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(messages),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Whether the kernel has printed a WARN, an oops or a report of KASAN.
pub fn has_report() -> Result<bool> {
    const BAD_PAGE_DIE_WARN: u64 = 1 << 5 | 1 << 7 | 1 << 9;
    let taints: u64 = read_text("/proc/sys/kernel/tainted")?.parse()?;
    Ok(taints & BAD_PAGE_DIE_WARN != 0)
}

/// SysRq-t: every task with its stack, and every work item that is pending or running.
pub fn task_dump() -> Result<Vec<String>> {
    // Much of the dump has no level of its own. At debug level it stays off the console.
    const LEVELS: &str = "/proc/sys/kernel/printk";
    let _quiet = Setting::change(
        LEVELS,
        format_args!(
            "{} 7",
            read_text(LEVELS)?
                .split_whitespace()
                .next()
                .unwrap_or_default()
        ),
    )?;
    let mut log = KernelLog::open()?;
    write_text("/proc/sysrq-trigger", "t")?;
    log.read()
}
