// SPDX-License-Identifier: GPL-2.0-only

//! Where a run's logs and results go.

use crate::cli::TestArgs;
use crate::host::cache::Cache;
use crate::host::files;
use crate::report;
use anyhow::{Context, Result};
use serde::Serialize;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;

const RESULTS: &str = "results.json";

pub struct Output {
    pub dir: PathBuf,
    json: Option<(PathBuf, File)>,
    _lock: File,
}

impl Output {
    /// Opens everything now, so that a bad path costs no build. Results of an earlier run go, so
    /// that a green one cannot be taken for this run's.
    pub fn create(cache: &Cache, args: &TestArgs) -> Result<Self> {
        let dir = match &args.output {
            Some(dir) => std::path::absolute(dir)?,
            None => crate::commands::workbench::new_run_dir(cache),
        };
        let open = || -> io::Result<File> {
            fs::create_dir_all(&dir)?;
            let lock = File::open(&dir)?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                return Err(io::Error::other("another run is writing there"));
            }
            tempfile::tempfile_in(&dir)?;
            files::remove(&dir.join(crate::coverage::LCOV))?;
            files::remove(&dir.join(RESULTS)).map(|()| lock)
        };
        let lock = open().with_context(|| format!("cannot use {} for output", dir.display()))?;
        let create = |path: &PathBuf| {
            Ok::<_, io::Error>((path.clone(), File::create(path).map_err(files::at(path))?))
        };
        Ok(Self {
            json: args
                .json
                .as_ref()
                .map(create)
                .transpose()
                .context("--json")?,
            dir,
            _lock: lock,
        })
    }

    /// The folder for one kernel's logs, without those of an earlier run.
    pub fn logs(&self, kernel: &str) -> io::Result<PathBuf> {
        let dir = self.dir.join(kernel);
        fs::create_dir_all(&dir).map_err(files::at(&dir))?;
        let ours = |name: &str| {
            name == "config"
                || name.ends_with(".log")
                    && ["build", "guest-", "kvm"]
                        .iter()
                        .any(|start| name.starts_with(start))
        };
        for old in files::children(&dir).filter(|path| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(ours)
        }) {
            fs::remove_file(old)?;
        }
        Ok(dir)
    }

    /// Saves unfinished results.
    pub fn save_progress(&self, results: &impl Serialize) -> io::Result<()> {
        files::write_atomically(&self.dir.join(RESULTS), &report::json(results)?)
    }

    pub fn save(&self, results: &impl Serialize) -> io::Result<()> {
        let bytes = report::json(results)?;
        let theirs = self
            .json
            .iter()
            .try_for_each(|(path, file)| { file }.write_all(&bytes).map_err(files::at(path)));
        files::write_atomically(&self.dir.join(RESULTS), &bytes).and(theirs)
    }
}
