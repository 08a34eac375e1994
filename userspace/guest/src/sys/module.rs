// SPDX-License-Identifier: GPL-2.0-only

//! Kernel modules from the initramfs.

use super::Errno;
use anyhow::{Context, Result};
use rdmatest_protocol::paths;
use std::ffi::CString;
use std::fs::File;

/// The folder of the modules. It is opened once, so that it stays in reach after a change of root.
pub fn folder() -> &'static File {
    static FOLDER: std::sync::OnceLock<File> = std::sync::OnceLock::new();
    FOLDER.get_or_init(|| File::open(paths::MODULES).expect("the folder of the modules"))
}

fn open(name: &str) -> Result<File> {
    let file = rustix::fs::openat(
        folder(),
        format!("{name}.ko"),
        rustix::fs::OFlags::CLOEXEC,
        rustix::fs::Mode::empty(),
    );
    Ok(file.with_context(|| format!("open {name}.ko"))?.into())
}

/// Loads `name`, whose dependencies must be loaded.
pub fn load(name: &str, parameters: &str) -> Result<()> {
    let file = open(name)?;
    rustix::system::finit_module(file, &CString::new(parameters)?, 0)
        .map_err(Errno::from)
        .with_context(|| format!("load {name}"))
}

/// Unloads `name`, which nothing may be using.
pub fn unload(name: &str) -> Result<()> {
    rustix::system::delete_module(&CString::new(name)?, libc::O_NONBLOCK)
        .map_err(Errno::from)
        .with_context(|| format!("unload {name}"))
}

pub fn is_loaded(name: &str) -> bool {
    std::path::Path::new(&format!("/sys/module/{name}/initstate")).exists()
}

/// The loaded modules, each before those that it needs.
pub fn loaded() -> Result<Vec<String>> {
    Ok(super::read_text("/proc/modules")?
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.0.into()))
        .collect())
}

/// Modules that one test needs, and that would change what other tests see.
#[must_use]
pub struct Loaded(Vec<&'static str>);

impl Loaded {
    /// Loads those of `names` that are not loaded yet, in order, and the last with `parameters`.
    pub fn all(names: &[&'static str], parameters: &str) -> Result<Self> {
        let missing: Vec<&str> = names
            .iter()
            .copied()
            .filter(|name| !is_loaded(name))
            .collect();
        missing.iter().try_for_each(|name| {
            load(
                name,
                if Some(name) == names.last() {
                    parameters
                } else {
                    ""
                },
            )
        })?;
        Ok(Self(missing))
    }

    pub fn unload(self) -> Result<()> {
        self.0.iter().rev().try_for_each(|name| unload(name))
    }
}
