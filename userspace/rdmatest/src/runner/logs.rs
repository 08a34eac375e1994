// SPDX-License-Identifier: GPL-2.0-only

//! Where a run's logs and results go.

use crate::host::cache::Cache;
use crate::host::files;
use crate::model::target::Flavour;
use serde::Serialize;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The name of a command's own results in its folder.
pub const RESULTS: &str = "results.json";

/// A folder for logs and results.
#[derive(Clone)]
pub struct Logs(pub PathBuf);

impl Logs {
    /// The `chosen` folder, or a new one in the cache.
    pub fn create(cache: &Cache, chosen: Option<&Path>) -> io::Result<Self> {
        let now = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
        let name = format!("{}-{:04x}", now.replace(['-', ':'], ""), fastrand::u16(..));
        let dir = chosen.map_or_else(|| Ok(cache.path("runs", name)), std::path::absolute)?;
        fs::create_dir_all(&dir).map_err(files::at(&dir))?;
        Ok(Self(dir))
    }

    /// Whether a run whose logs go to `folder` may write or remove `path` as one of them.
    pub fn would_write(folder: &Path, path: &Path) -> bool {
        let path = files::resolve(path);
        let below = path.strip_prefix(files::resolve(folder));
        // A review keeps each patch as `diff`.
        (is_log(&path) || path.ends_with("diff"))
            && below.is_ok_and(|below| below.components().count() > 1)
    }

    /// Replaces its [`RESULTS`].
    pub fn save(&self, results: &impl Serialize) -> io::Result<()> {
        files::replace(&self.0.join(RESULTS), |file| files::json(file, results))
    }

    pub fn below(&self, name: impl Display) -> Self {
        Self(self.0.join(name.to_string()))
    }

    pub fn of_kernel(&self, target: &str, flavour: Flavour) -> io::Result<PathBuf> {
        self.below(format_args!("{target}-{flavour}")).fresh()
    }

    /// Makes the folder, without the logs of an earlier run.
    pub fn fresh(self) -> io::Result<PathBuf> {
        let Self(dir) = self;
        fs::create_dir_all(&dir).map_err(files::at(&dir))?;
        for old in files::children(&dir).filter(|path| is_log(path)) {
            fs::remove_file(old)?;
        }
        Ok(dir)
    }
}

fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_guest = |number: &str| number == "first" || number.parse::<u32>().is_ok();
    ["config", "build.log", "kvm.log", "kvm.tcg.log"].contains(&&*name)
        || name.ends_with(".fabric.pcap")
        || name.ends_with(".wire.pcap")
        || name
            .strip_prefix("guest-")
            .and_then(|rest| rest.strip_suffix(".log"))
            .is_some_and(is_guest)
}
