// SPDX-License-Identifier: GPL-2.0-only

//! Records a whole interface of the kernel, so that `abi-diff` sees what comes and goes.

use super::check::observe;
use crate::executor::files;
use anyhow::Result;
use rdmatest_ops::netlink;
use std::collections::BTreeMap;

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The permissions of each attribute in a folder of sysfs.
pub fn sysfs_modes(dir: &str) -> Result<BTreeMap<String, u32>> {
    let mut modes = BTreeMap::new();
    for name in files::list(dir)? {
        let mode = files::stat(format!("{dir}/{name}"))?.mode;
        if mode & libc::S_IFMT == libc::S_IFREG {
            modes.insert(name, mode & 0o777);
        }
    }
    Ok(modes)
}

pub fn observe_modes(title: &str, modes: &BTreeMap<String, u32>) {
    modes.iter().for_each(|(name, mode)| {
        observe(
            format_args!("{title}.{name}.mode"),
            format_args!("{mode:04o}"),
        )
    });
}

/// Records netlink attributes by their numbers.
pub fn observe_netlink(title: &str, attributes: &[u8]) {
    netlink::attributes(attributes)
        .for_each(|(kind, value)| observe(format_args!("{title}.{kind}"), hex(value)));
}
