// SPDX-License-Identifier: GPL-2.0-only

//! `source`: a copy of a packaged kernel source, to edit and to pass to `--tree`.

use crate::host::cache::Cache;
use crate::host::progress::{self, Step};
use crate::host::{files, process};
use crate::kernel::source::package::Version;
use crate::kernel::source::{Origin, Source};
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::Path;
use std::process::Command;

pub fn run(dir: &Path, version: Version, offline: bool) -> Result<()> {
    if dir.exists() && (!dir.is_dir() || files::children(dir).next().is_some()) {
        bail!("{} exists and is not an empty folder", dir.display());
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let cache = Cache::open()?;
    let source = Source::open(&cache, &Origin::Package(version), offline)?.description;

    let step = Step::start(format_args!("copying Linux {}", source.version));
    let mut copy = Command::new("cp");
    copy.args([
        "--archive",
        "--no-preserve=ownership",
        "--reflink=auto",
        "--no-target-directory",
    ]);
    copy.arg(&source.path).arg(std::path::absolute(dir)?);
    if let Err(error) = process::run_logged(copy, &step, &cache.path("sources", "set-up.log")) {
        // Half a tree must not look like a whole one. The folder was empty before.
        files::children(dir).try_for_each(|path| files::remove(&path))?;
        return Err(error.into());
    }
    drop(step);
    progress::note(format_args!(
        "{} is the top of Linux {}",
        dir.display(),
        source.version
    ));
    Ok(())
}
