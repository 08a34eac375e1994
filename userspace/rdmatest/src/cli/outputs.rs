// SPDX-License-Identifier: GPL-2.0-only

//! The files and the folder that a command is told to write.
//!
//! A command claims them before it does anything else. So a bad path costs no build, and whatever
//! ends the command, an older green report never passes for its own. Only a report of ours is emptied
//! that early. Any other file stays whole until the new report is ready.

use super::options::{Formats, KernelArgs, ResultArgs};
use crate::host::{files, interrupt};
use crate::kernel::source::reports;
use crate::model::results::Results;
use crate::report::{html, is_report, junit, kcidb, ktap, summary};
use crate::runner::{Logs, RESULTS, coverage};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The paths of one command.
#[derive(Default)]
pub struct Paths<'a> {
    folder: Option<&'a Path>,
    /// Each with its option.
    outputs: Vec<(&'static str, &'a Path)>,
    inputs: Vec<&'a Path>,
}

impl<'a> Paths<'a> {
    /// Those of a command that runs tests.
    pub fn of(kernel: &'a KernelArgs, results: &'a ResultArgs) -> Self {
        let paths = Self {
            folder: results.output.as_deref(),
            ..Self::default()
        };
        paths
            .writing("--json", results.json.as_deref())
            .reading(kernel.inputs())
            .reading(&results.known_issues)
    }

    pub fn writing(mut self, option: &'static str, path: Option<&'a Path>) -> Self {
        self.outputs.extend(path.map(|path| (option, path)));
        self
    }

    pub fn writing_all(self, formats: &'a Formats) -> Self {
        self.writing("--ktap", formats.ktap.as_deref())
            .writing("--junit", formats.junit.as_deref())
            .writing("--kcidb", formats.kcidb.as_deref())
            .writing("--summary", formats.summary.as_deref())
            .writing("--html", formats.html.as_deref())
    }

    pub fn reading<P: AsRef<Path> + ?Sized + 'a>(
        mut self,
        paths: impl IntoIterator<Item = &'a P>,
    ) -> Self {
        self.inputs.extend(paths.into_iter().map(P::as_ref));
        self
    }

    /// Refuses each output that would do harm, or that cannot be made. This changes no file.
    pub fn check(&self) -> Result<()> {
        if let Some(folder) = self.folder {
            self.check_folder(folder)
                .with_context(|| cannot_use(folder))?;
        }
        for (index, (option, _)) in self.outputs.iter().enumerate() {
            self.check_file(index).context(*option)?;
        }
        Ok(())
    }

    /// Opens the outputs. Older reports in them go first, even if one of the outputs is refused.
    pub fn claim(&self) -> Result<Outputs> {
        let lock = self.folder.map(lock).transpose();
        let folder = self.folder.unwrap_or(Path::new(""));
        // The files too may be that run's.
        if lock
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            return Err(anyhow!("another run is writing there").context(cannot_use(folder)));
        }
        let cleared = self.clear_older_reports();
        let lock = lock.with_context(|| cannot_use(folder))?;
        self.check()?;
        cleared?;
        self.folder.map(reports::set_aside).transpose()?;

        let mut opened = Vec::new();
        for &(option, path) in &self.outputs {
            reports::set_aside(path)?;
            let open = || File::options().create(true).append(true).open(path);
            let file = interrupt::exit_during(open)
                .map_err(files::at(path))
                .context(option)?;
            opened.push((option, path.into(), file));
        }
        Ok(Outputs {
            files: opened,
            _lock: lock,
        })
    }

    /// Refuses an input, a file in a folder that is one, and the kernel's source.
    fn spare(&self, output: &Path) -> io::Result<()> {
        let is_ours = is_report(output);
        let is_theirs = !is_ours && output.metadata().is_ok_and(|file| file.len() > 0);
        for input in &self.inputs {
            files::spare(output, input)?;
            if is_theirs && files::resolve(output).starts_with(files::resolve(input)) {
                files::spare(output, output)?;
            }
        }
        reports::spare_source(output, is_ours)
    }

    fn check_folder(&self, folder: &Path) -> io::Result<()> {
        reports::spare_source(folder, false)?;
        self.spare(&folder.join(RESULTS))?;
        for input in &self.inputs {
            files::spare(&folder.join(coverage::LCOV), input)?;
            if Logs::would_write(folder, input) {
                files::spare(input, input)?;
            }
        }
        Ok(())
    }

    fn check_file(&self, index: usize) -> Result<()> {
        let (option, path) = self.outputs[index];
        self.spare(path)?;
        // The folder's results are the JSON, so those two may be one file.
        let is_taken = |folder: &Path| {
            files::is_same(path, &folder.join(RESULTS)) && option != "--json"
                || files::is_same(path, &folder.join(coverage::LCOV))
                || Logs::would_write(folder, path)
        };
        let is_twice = self.outputs[..index]
            .iter()
            .any(|(_, other)| files::is_same(path, other));
        ensure!(
            !is_twice && !self.folder.is_some_and(is_taken),
            "{} is named for two reports",
            path.display()
        );
        let resolved = files::resolve(path);
        let parent = resolved.parent().unwrap_or(&resolved);
        let will_be_made = |folder| files::resolve(folder).starts_with(parent);
        if !self.folder.is_some_and(will_be_made) {
            parent.metadata().map_err(files::at(path))?;
        }
        Ok(())
    }

    /// Tries every one that is no input, and returns the first error.
    fn clear_older_reports(&self) -> io::Result<()> {
        let is_older = |path: &Path| is_report(path) && self.spare(path).is_ok();
        let mut cleared = Ok(());
        if let Some(folder) = self.folder.filter(|folder| is_older(&folder.join(RESULTS))) {
            cleared = files::remove(&folder.join(RESULTS));
            // Nothing in it shows who wrote it, so it goes only with the results beside it.
            let lcov = folder.join(coverage::LCOV);
            if self
                .inputs
                .iter()
                .all(|input| !files::is_same(&lcov, input))
            {
                cleared = cleared.and(files::remove(&lcov));
            }
        }
        for (_, path) in self.outputs.iter().filter(|(_, path)| is_older(path)) {
            cleared = cleared.and(fs::write(path, "").map_err(files::at(path)));
        }
        cleared
    }
}

fn cannot_use(folder: &Path) -> String {
    format!("cannot use {} for output", folder.display())
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::open(folder)?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    tempfile::tempfile_in(folder).map(|_| lock)
}

/// Empties the older reports of a `run` whose `words` could not be parsed. Any other word may be an input.
pub fn clear_after_usage_error(words: &[OsString]) {
    const OPTIONS: [&str; 7] = [
        "--output",
        "--json",
        "--ktap",
        "--junit",
        "--kcidb",
        "--summary",
        "--html",
    ];
    let is_option = |word: &[u8]| word.starts_with(b"-");
    let parts = words.iter().flat_map(|word| {
        let pieces = if is_option(word.as_bytes()) { 2 } else { 1 };
        word.as_bytes().splitn(pieces, |&byte| byte == b'=')
    });
    let mut paths = Paths::default();
    let mut option = None;
    for part in parts {
        let path = Path::new(std::ffi::OsStr::from_bytes(part));
        match option.take().filter(|_| !is_option(part)) {
            Some("--output") => paths.folder = Some(path).filter(|folder| folder.exists()),
            Some(option) => paths = paths.writing(option, Some(path).filter(|file| file.is_file())),
            None => {
                option = OPTIONS.into_iter().find(|option| option.as_bytes() == part);
                paths.inputs.push(path);
            }
        }
    }
    // The usage error is the one to report.
    let _ = paths.claim();
}

/// What [`Paths::claim`] has opened.
pub struct Outputs {
    files: Vec<(&'static str, PathBuf, File)>,
    _lock: Option<File>,
}

impl Outputs {
    /// Fills the file of `option`, if the user named one.
    pub fn write(
        &self,
        option: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some((_, path, file)) = self.files.iter().find(|(own, ..)| *own == option) else {
            return Ok(());
        };
        let mut report = Vec::new();
        let write = || {
            fill(&mut report)?;
            if file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            (&*file).write_all(&report)
        };
        write().map_err(files::at(path))
    }

    pub fn write_json(&self, found: &impl serde::Serialize) -> io::Result<()> {
        self.write("--json", |to| files::json(to, found))
    }

    /// Tries every format, and returns the first error.
    pub fn write_all(&self, results: &Results, formats: &Formats) -> io::Result<()> {
        self.write_json(results)
            .and(self.write("--ktap", |to| ktap::write(to, results)))
            .and(self.write("--junit", |to| junit::write(to, results)))
            .and(self.write("--kcidb", |to| {
                kcidb::write(to, results, &formats.kcidb_origin)
            }))
            .and(self.write("--summary", |to| summary::write(to, results)))
            .and(self.write("--html", |to| html::write(to, results, None)))
    }
}
