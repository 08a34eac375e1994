// SPDX-License-Identifier: GPL-2.0-only

//! The default kernel source, from Debian's archive.

use super::index::Index;
use super::{Description, Error, Source};
use crate::host::cache::Cache;
use crate::host::progress::Step;
use crate::host::{files, process};
use crate::tools::Requirement;
use crate::tools::debian::{self, Scripts};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

pub const NAME: &str = "linux-source-7.3";
/// If this leaves the archive, the newest of the series runs, and the report names it.
const VERSION: &str = "7.3.8";
const SUITE: &str = "trixie-backports";

/// Where it is once it has been fetched.
pub fn location(cache: &Cache) -> PathBuf {
    cache.path("sources", format_args!("{NAME}_{VERSION}"))
}

pub(super) fn open(cache: &Cache, offline: bool) -> Result<Source, Error> {
    let entry = location(cache);
    if !entry.exists() {
        debian::may_fetch(
            format!("a kernel tree (name one with --tree; the default is Debian's {NAME})"),
            offline,
        )?;
        let _lock = cache.lock("sources", NAME)?;
        if !entry.exists() {
            let xz: Vec<_> = [Requirement::program("xz", "xz-utils")]
                .into_iter()
                .filter(|xz| !xz.present)
                .collect();
            debian::install(cache, &xz, offline)?;
            cache.publish(&entry, |dir| fetch(cache, dir))?;
        }
    }
    let read = |name| {
        let path = entry.join(name);
        fs::read_to_string(&path).map_err(files::at(&path))
    };
    let path = entry.join("tree");
    let description = Description {
        version: super::version(&path)?,
        package: Some(read("package")?),
        commit: None,
        dirty: None,
        content: read("content")?,
        path,
    };
    Ok(Source {
        description,
        index_file: entry.join("index"),
        index: Default::default(),
        edits: Default::default(),
    })
}

fn fetch(cache: &Cache, dir: &Path) -> io::Result<()> {
    let step = Step::start(format_args!(
        "unpacking Debian's {NAME} {VERSION} from {SUITE} into the cache"
    ));
    let log = cache.path("sources", "set-up.log");
    let (scripts, package, tree) = (Scripts::extract(cache)?, cache.scratch()?, dir.join("tree"));

    let mut download = scripts.command("debian");
    download
        .args(["--suite", SUITE, "unpack-one"])
        .arg(package.path())
        .args([NAME, VERSION]);
    process::run_logged(download, &step, &log)?;
    let version = fs::read_to_string(package.path().join("version"))?;
    if !version.starts_with(&format!("{VERSION}-")) {
        step.note(format_args!(
            "{VERSION} has left the archive, so this is {}",
            version.trim()
        ));
    }

    fs::create_dir(&tree)?;
    let mut tar = Command::new("tar");
    tar.args([
        "--extract",
        "--no-same-owner",
        "--strip-components=1",
        "--file",
    ]);
    tar.arg(package.path().join(format!("usr/src/{NAME}.tar.xz")))
        .arg("--directory")
        .arg(&tree);
    process::run_logged(tar, &step, &log)?;
    drop(step);

    fs::write(dir.join("package"), format!("{NAME} {}", version.trim()))?;
    fs::write(
        dir.join("content"),
        Index::refresh(&tree, &dir.join("index"))?.content(),
    )
}
