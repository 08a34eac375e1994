// SPDX-License-Identifier: GPL-2.0-only

//! Where a run's logs and results go.

use crate::cli::TestArgs;
use crate::host::cache::Cache;
use crate::host::files;
use crate::report::{self, Destination};
use crate::target::Flavour;
use anyhow::{Context, Result};
use serde::Serialize;
use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const RESULTS: &str = "results.json";

pub struct Output {
    pub dir: PathBuf,
    json: Option<Destination>,
    _lock: File,
}

impl Output {
    /// Opens everything now, so that a bad path costs no build. Results of an earlier run go, so
    /// that a green one cannot be taken for this run's. The files of `inputs` stay.
    pub fn create(cache: &Cache, args: &TestArgs, inputs: &[&Path]) -> Result<Self> {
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
            report::spare(&dir.join(RESULTS), inputs)?;
            files::remove(&dir.join(crate::coverage::LCOV))?;
            files::remove(&dir.join(RESULTS)).map(|()| lock)
        };
        let lock = open().with_context(|| format!("cannot use {} for output", dir.display()))?;
        Ok(Self {
            json: Destination::open("--json", args.json.as_deref(), inputs)?,
            dir,
            _lock: lock,
        })
    }

    pub fn logs(&self) -> Logs {
        Logs(self.dir.clone())
    }

    /// Saves unfinished results.
    pub fn save_progress(&self, results: &impl Serialize) -> io::Result<()> {
        files::replace(&self.dir.join(RESULTS), |file| report::json(file, results))
    }

    pub fn save(&self, results: &impl Serialize) -> io::Result<()> {
        let theirs = self
            .json
            .iter()
            .try_for_each(|json| json.write(|file| report::json(file, results)));
        self.save_progress(results).and(theirs)
    }
}

/// A place in the output folder.
pub struct Logs(pub PathBuf);

impl Logs {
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
}
