// SPDX-License-Identifier: GPL-2.0-only

//! Getting packages, through the scripts in `ci/setup` that `ci/rdmatest` uses too.

use super::distribution::release_field;
use super::{Error, Requirement};
use crate::host::cache::Cache;
use crate::host::embedded;
use crate::host::{files, interrupt, progress};
use std::io;
use std::path::PathBuf;
use std::process::Command;

/// The release's name, if this is Debian.
pub fn codename() -> Option<String> {
    (release_field("ID")? == "debian")
        .then(|| release_field("VERSION_CODENAME").unwrap_or("sid".into()))
}

/// Whether apt is there to get Debian's packages.
pub fn has_apt() -> bool {
    codename().is_some() && files::which("apt-get").is_some()
}

/// Refuses to get `what` where we cannot or may not.
pub fn may_fetch(what: impl ToString, offline: bool) -> Result<(), Error> {
    let why = match codename() {
        None => "only on Debian can rdmatest get that itself",
        Some(_) if !has_apt() => "apt-get is not on the PATH",
        Some(_) if offline => "--offline forbids getting that",
        Some(_) => return Ok(()),
    };
    Err(Error::Missing {
        what: what.to_string(),
        why,
    })
}

/// A copy of `ci/setup`.
pub struct Scripts(tempfile::TempDir);

impl Scripts {
    pub fn extract(cache: &Cache) -> io::Result<Self> {
        let dir = cache.scratch()?;
        embedded::extract(&["ci/setup/"], dir.path())?;
        Ok(Self(dir))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("ci/setup").join(name)
    }

    /// The command that runs one of them.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new("bash");
        command.arg(self.path(name));
        command
    }
}

/// Installs the packages of `missing`, system-wide.
pub(super) fn install(cache: &Cache, missing: &[Requirement], offline: bool) -> Result<(), Error> {
    if missing.is_empty() {
        return Ok(());
    }
    let what = missing
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    may_fetch(&what, offline)?;
    let root = rustix::process::geteuid().is_root();
    if !root && files::which("sudo").is_none() {
        return Err(Error::Missing {
            what,
            why: "installing needs root or sudo",
        });
    }

    let mut packages: Vec<&str> = missing.iter().map(|need| need.package.as_str()).collect();
    packages.sort_unstable();
    packages.dedup();
    // Debian 12's own QEMU is 7.2, and the machines are tried on 10.
    let old_qemu = codename().as_deref() == Some("bookworm");
    let (backports, plain): (Vec<_>, Vec<_>) = packages
        .into_iter()
        .partition(|name| old_qemu && name.starts_with("qemu-"));

    let scripts = Scripts::extract(cache)?;
    for (suite, packages) in [
        (&[][..], plain),
        (&["--suite", "bookworm-backports"][..], backports),
    ] {
        if packages.is_empty() {
            continue;
        }
        let from = suite
            .last()
            .map_or(String::new(), |suite| format!(" from {suite}"));
        progress::note(format_args!(
            "installing{from}{}: {}",
            if root { "" } else { " with sudo" },
            packages.join(" ")
        ));
        // In the foreground: sudo may ask for a password, and dpkg must not be cut off.
        let mut command = Command::new(if root { "env" } else { "sudo" });
        command
            .arg("bash")
            .arg(scripts.path("debian"))
            .args(suite)
            .arg("install")
            .args(&packages);
        let status = command.status()?;
        interrupt::check()?;
        if !status.success() {
            return Err(
                io::Error::other(format!("apt could not install {}", packages.join(" "))).into(),
            );
        }
    }
    Ok(())
}
