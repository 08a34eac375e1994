// SPDX-License-Identifier: GPL-2.0-only

//! Kernel modules from the initramfs.

use super::Errno;
use anyhow::{Context, Result};
use rdmatest_protocol::paths;
use std::ffi::CString;
use std::fs::File;

/// Loads `name`, whose dependencies must be loaded.
pub fn load(name: &str, parameters: &str) -> Result<()> {
    let path = format!("{}/{name}.ko", paths::MODULES);
    let file = File::open(&path).context(path)?;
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

/// Modules that one test needs, and that would change what other tests see.
#[must_use]
pub struct Loaded(&'static [&'static str]);

impl Loaded {
    /// Loads `names` in order, the last with `parameters`.
    pub fn all(names: &'static [&'static str], parameters: &str) -> Result<Self> {
        names.iter().try_for_each(|name| {
            load(
                name,
                if Some(name) == names.last() {
                    parameters
                } else {
                    ""
                },
            )
        })?;
        Ok(Self(names))
    }

    pub fn unload(self) -> Result<()> {
        self.0.iter().rev().try_for_each(|name| unload(name))
    }
}
