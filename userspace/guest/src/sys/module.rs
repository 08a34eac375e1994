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
