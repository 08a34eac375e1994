// SPDX-License-Identifier: GPL-2.0-only

//! The binding layer over system calls. What a test asks of the RDMA stack goes through the executor instead.

mod errno;

pub mod kernel_log;
mod mapping;
pub mod module;
pub mod namespace;
pub mod netlink;
pub mod packet;
pub mod process;
pub mod raw_io;
pub mod scheduler;
pub mod signal;
pub mod socket;

pub use errno::{Errno, signal_name};
pub use mapping::{Mapping, use_common_addresses};

use anyhow::{Context, Result};
use std::fmt::Display;
use std::io::Write;
use std::path::Path;

/// Reads a file such as a sysfs attribute, without its last line end.
pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let mut text = std::fs::read_to_string(path)
        .map_err(Errno::from)
        .with_context(|| format!("read {}", path.display()))?;
    text.truncate(text.trim_end_matches('\n').len());
    Ok(text)
}

/// Writes `value` to an existing file in one call.
pub fn try_write_text(path: impl AsRef<Path>, value: impl Display) -> Result<(), Errno> {
    write_bytes(path, value.to_string().as_bytes())
}

pub fn write_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Errno> {
    let mut file = std::fs::File::options().write(true).open(path)?;
    Ok(file.write_all(bytes)?)
}

/// [`try_write_text`] for a write that should work.
pub fn write_text(path: impl AsRef<Path>, value: impl Display) -> Result<()> {
    try_write_text(&path, value).with_context(|| format!("write {}", path.as_ref().display()))
}

/// The names in a directory, sorted.
pub fn names_in(path: impl AsRef<Path>) -> Result<Vec<String>, Errno> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(path)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}

/// [`names_in`] for a directory that should be there.
pub fn list(path: impl AsRef<Path>) -> Result<Vec<String>> {
    names_in(&path).with_context(|| format!("list {}", path.as_ref().display()))
}

/// Whether the kernel's `.config` has this option built in.
pub fn kernel_has(option: &str) -> Result<bool> {
    let line = format!("CONFIG_{option}=y");
    Ok(read_text(rdmatest_protocol::paths::CONFIG)?
        .lines()
        .any(|own| own == line))
}

/// A sysctl or a like setting, which gets its old value back when this is dropped.
#[must_use]
pub struct Setting {
    path: String,
    before: String,
}

impl Setting {
    pub fn change(path: &str, value: impl Display) -> Result<Self> {
        let before = read_text(path)?;
        write_text(path, value).map(|()| Self {
            path: path.into(),
            before,
        })
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        write_text(&self.path, &self.before).expect("a setting's old value");
    }
}

pub const CONFIGFS: &str = "/sys/kernel/config";

/// Does nothing if it is mounted already, or if the kernel has none.
pub fn mount_configfs() -> Result<()> {
    match rustix::mount::mount(
        "configfs",
        CONFIGFS,
        "configfs",
        rustix::mount::MountFlags::empty(),
        None,
    ) {
        Ok(()) | Err(rustix::io::Errno::BUSY | rustix::io::Errno::NOENT) => Ok(()),
        Err(error) => Err(error).context("mount configfs"),
    }
}
