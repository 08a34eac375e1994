// SPDX-License-Identifier: GPL-2.0-only

//! The files and the folder that a command is told to write.
//!
//! A command claims them before it does anything else. So a bad path costs no build, and whatever
//! ends the command, an older green report never passes for its own.

use super::options::{Formats, KernelArgs, ResultArgs};
use crate::host::{files, interrupt};
use crate::kernel::source::reports;
use crate::model::results::Results;
use crate::report::{html, junit, kcidb, ktap, summary};
use crate::runner::{Logs, RESULTS, coverage};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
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

    /// Empties every output that is no input, even if one of them is refused.
    pub fn claim(&self) -> Result<Outputs> {
        let context = || {
            format!(
                "cannot use {} for output",
                self.folder.unwrap_or(Path::new("")).display()
            )
        };
        let lock = self.folder.map(lock).transpose();
        // The files too may be that run's.
        if lock
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            return Err(anyhow!("another run is writing there").context(context()));
        }
        let cleared = self.folder.map_or(Ok(()), |folder| self.clear(folder));
        let opened = Vec::from_iter((0..self.outputs.len()).map(|index| self.open(index)));
        Ok(Outputs {
            _lock: lock
                .and_then(|lock| cleared.map(|()| lock))
                .with_context(context)?,
            files: opened.into_iter().collect::<Result<_>>()?,
        })
    }

    fn spare_inputs(&self, output: &Path) -> io::Result<()> {
        self.inputs
            .iter()
            .try_for_each(|input| files::spare(output, input))
    }

    fn clear(&self, folder: &Path) -> io::Result<()> {
        reports::set_aside(folder)?;
        for file in [RESULTS, coverage::LCOV].map(|name| folder.join(name)) {
            self.spare_inputs(&file)
                .and_then(|()| files::remove(&file))?;
        }
        let mut logs = self
            .inputs
            .iter()
            .filter(|input| Logs::would_write(folder, input));
        logs.try_for_each(|input| files::spare(input, input))
    }

    fn open(&self, index: usize) -> Result<(&'static str, PathBuf, File)> {
        let (option, path) = self.outputs[index];
        let open = || {
            self.spare_inputs(path)?;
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
            reports::set_aside(path)?;
            let file = interrupt::exit_during(|| File::create(path)).map_err(files::at(path))?;
            Ok((option, path.into(), file))
        };
        open().context(option)
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let lock = File::open(folder)?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    tempfile::tempfile_in(folder).map(|_| lock)
}

/// Empties the outputs of a `run` or `replay` whose `words` could not be parsed. Any other word may be an input.
pub fn clear_after_usage_error(words: &[OsString]) {
    const OPTIONS: [&str; 8] = [
        "--output",
        "--json",
        "--ktap",
        "--junit",
        "--kcidb",
        "--summary",
        "--html",
        "--reply",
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
        let mut writer = BufWriter::new(file);
        fill(&mut writer)
            .and_then(|()| writer.flush())
            .map_err(files::at(path))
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
