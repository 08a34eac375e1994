// SPDX-License-Identifier: GPL-2.0-only

//! The guest's modules and configuration, where a distribution's programs look for them.

use crate::sys::{self, module};
use anyhow::Result;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Lays out `/lib/modules` and `/boot` in the host's root, for a kernel with this `config`.
pub fn install_modules(config: &str) -> Result<()> {
    let release = sys::read_text("/proc/sys/kernel/osrelease")?;
    let to = Path::new("/lib/modules").join(&release);
    for dir in [&to.join("kernel"), Path::new("/boot")] {
        fs::create_dir_all(dir)?;
    }
    fs::write(format!("/boot/config-{release}"), config)?;
    let from = format!("/proc/self/fd/{}", module::folder().as_raw_fd());
    for name in sys::list(&from)?.iter() {
        fs::copy(format!("{from}/{name}"), to.join("kernel").join(name))?;
    }
    let built_in = ["dummy", "tun", "veth"].into_iter().filter(|name| {
        config
            .lines()
            .any(|line| line == format!("CONFIG_{}=y", name.to_uppercase()))
    });
    fs::write(
        to.join("modules.builtin"),
        built_in
            .clone()
            .map(|name| format!("kernel/{name}.ko\n"))
            .collect::<String>(),
    )?;
    fs::write(
        to.join("modules.builtin.modinfo"),
        built_in
            .map(|name| format!("{name}.license=GPL\0"))
            .collect::<String>(),
    )?;
    fs::write(to.join("modules.order"), "")?;
    // Without kmod there is no modprobe to need the index.
    let _ = super::run("depmod", "");
    let nodes = sys::read_text(to.join("modules.devname")).unwrap_or_default();
    nodes.lines().try_for_each(make_node)
}

/// Makes the node of a line such as `tun net/tun c10:200`, whose opening loads that module.
fn make_node(line: &str) -> Result<()> {
    let [_, name, number] = line.split(' ').collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    let Some((major, minor)) = number
        .strip_prefix('c')
        .and_then(|rest| rest.split_once(':'))
    else {
        return Ok(());
    };
    let path = Path::new("/dev").join(name);
    if path.exists() {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let device = rustix::fs::makedev(major.parse()?, minor.parse()?);
    Ok(rustix::fs::mknodat(
        rustix::fs::CWD,
        path,
        rustix::fs::FileType::CharacterDevice,
        0o666.into(),
        device,
    )?)
}
