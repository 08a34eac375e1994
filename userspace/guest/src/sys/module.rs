// SPDX-License-Identifier: GPL-2.0-only

//! Kernel modules from the initramfs.

use super::Errno;
use anyhow::{Context, Result};
use rdmatest_protocol::paths;
use rustix::fs::{Mode, OFlags, openat};
use rustix::system::{delete_module, finit_module};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::ops::Range;

/// The folder of the modules. It is opened once, so that it stays in reach after a change of root.
pub fn folder() -> &'static File {
    static FOLDER: std::sync::OnceLock<File> = std::sync::OnceLock::new();
    FOLDER.get_or_init(|| File::open(paths::MODULES).expect("the folder of the modules"))
}

/// Loads `name`, whose dependencies must be loaded.
pub fn insert(name: &str, parameters: &str) -> Result<(), Errno> {
    let file = openat(
        folder(),
        format!("{name}.ko"),
        OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let parameters = CString::new(parameters).map_err(|_| Errno::EINVAL)?;
    Ok(finit_module(file, &parameters, 0)?)
}

/// [`insert`] for a module that should load.
pub fn load(name: &str, parameters: &str) -> Result<()> {
    insert(name, parameters).with_context(|| format!("load {name}"))
}

/// Unloads `name`, which nothing may be using.
pub fn remove(name: &str) -> Result<(), Errno> {
    let name = CString::new(name).map_err(|_| Errno::EINVAL)?;
    Ok(delete_module(&name, libc::O_NONBLOCK)?)
}

/// The modules that `name` uses itself.
pub fn needed_by(name: &str) -> Vec<String> {
    static ALL: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    let all = ALL.get_or_init(|| super::read_text(paths::DEPENDENCIES).unwrap_or_default());
    let own = all
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    own.flat_map(str::split_whitespace)
        .map(String::from)
        .collect()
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

/// Where a module is in the kernel's memory. Its code comes first.
pub fn addresses(name: &str) -> anyhow::Result<Range<u64>> {
    let modules = super::read_text("/proc/modules")?;
    let columns = modules
        .lines()
        .map(|line| line.split(' ').collect::<Vec<_>>())
        .find(|columns| columns[0] == name)
        .with_context(|| format!("no {name}"))?;
    let start = u64::from_str_radix(columns[5].trim_start_matches("0x"), 16)?;
    Ok(start..start + columns[1].parse::<u64>()?)
}

/// The name of each function of a module, by how far from the module's start it begins.
pub fn functions(name: &str) -> anyhow::Result<BTreeMap<u64, String>> {
    let (module, suffix) = (addresses(name)?, format!("[{name}]"));
    let function = |line: &str| {
        let [address, "t" | "T", name] =
            Vec::from_iter(line.strip_suffix(&suffix)?.split_whitespace())[..]
        else {
            return None;
        };
        let address = u64::from_str_radix(address, 16).ok()?;
        module
            .contains(&address)
            .then(|| (address - module.start, name.into()))
    };
    Ok(super::read_text("/proc/kallsyms")?
        .lines()
        .filter_map(function)
        .collect())
}
