// SPDX-License-Identifier: GPL-2.0-only

//! The RDMA programs that guests run beside the host's own.
//!
//! They are unpacked into the cache, not installed: the opensm package would start a subnet
//! manager on whatever real fabric the host is plugged into.

use super::Error;
use super::debian::{self, Scripts};
use crate::host::cache::{Cache, Key, ledger};
use crate::host::progress::Step;
use crate::host::{files, process};
use crate::model::catalogue::Suite;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A folder with nothing in it, for a guest that has to do with the host's programs alone.
pub fn none(cache: &Cache) -> io::Result<PathBuf> {
    let dir = cache.path("tools", "no-programs");
    fs::create_dir_all(&dir).map(|()| dir)
}

/// A folder to lay under the host's root, so that the programs of `suites` are all there.
pub fn set_up<'a>(
    cache: &Cache,
    suites: impl Iterator<Item = &'a Suite>,
    offline: bool,
) -> Result<PathBuf, Error> {
    // An absolute path replaces the folder that it is joined to.
    let installed = |program: &str| {
        ["/usr/sbin", "/usr/bin", "/sbin", "/bin"]
            .iter()
            .any(|dir| Path::new(dir).join(program).exists())
    };
    let absent = suites
        .flat_map(|suite| &suite.programs)
        .filter(|(_, program)| !installed(program));
    let missing = Vec::from_iter(BTreeSet::from_iter(
        absent.map(|(package, _)| package.as_str()),
    ));
    if missing.is_empty() {
        return Ok(none(cache)?);
    }
    let names = missing.join(" ");
    let entry = cache.path(
        "tools",
        format_args!(
            "programs-{}",
            Key::default()
                .with(&names)
                .with(debian::codename().unwrap_or_default())
        ),
    );
    let _lock = cache.lock("tools", "programs")?;
    ledger::remove_if_damaged(&entry)?;
    if !entry.exists() {
        debian::may_fetch(&names, offline)?;
        let step = Step::start(format_args!(
            "unpacking into the cache, for guests: {names}"
        ));
        let scripts = Scripts::extract(cache)?;
        cache.publish(&entry, |dir| {
            let mut unpack = scripts.command("debian");
            unpack.arg("unpack").arg(dir).args(&missing);
            process::run_logged(unpack, &step, &cache.path("tools", "set-up.log"))?;
            merge_usr(dir)
        })?;
        ledger::record(&entry)?;
    }
    Ok(entry)
}

/// On the host these folders are links into `/usr`, which would hide ours.
fn merge_usr(root: &Path) -> io::Result<()> {
    for path in ["bin", "sbin", "lib"]
        .into_iter()
        .flat_map(|dir| files::walk(&root.join(dir)))
        .collect::<Vec<_>>()
    {
        let to = root
            .join("usr")
            .join(path.strip_prefix(root).map_err(io::Error::other)?);
        if !to.exists() {
            fs::create_dir_all(to.parent().unwrap_or(root))?;
            fs::rename(&path, to)?;
        }
    }
    Ok(())
}
