// SPDX-License-Identifier: GPL-2.0-only

//! The files that options name for reports.

use super::{junit, kcidb, ktap, summary};
use crate::cli::Formats;
use crate::host::files;
use crate::results::Results;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Refuses to write over a file that the command reads.
pub fn spare(path: &Path, inputs: &[&Path]) -> io::Result<()> {
    if inputs.iter().any(|input| files::is_same(input, path)) {
        return Err(files::at(path)(io::Error::other(
            "this command reads that file, and would overwrite it",
        )));
    }
    Ok(())
}

/// It is emptied at once, so that a bad path costs no build, and an older report never passes for this one.
pub struct Destination {
    path: PathBuf,
    file: File,
}

impl Destination {
    pub fn open(
        option: &'static str,
        path: Option<&Path>,
        inputs: &[&Path],
    ) -> Result<Option<Self>> {
        let open = |path: &Path| {
            spare(path, inputs)?;
            Ok::<_, io::Error>(Self {
                path: path.into(),
                file: File::create(path).map_err(files::at(path))?,
            })
        };
        path.map(open).transpose().context(option)
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut writer = BufWriter::new(&self.file);
        fill(&mut writer)
            .and_then(|()| writer.flush())
            .map_err(files::at(&self.path))
    }
}

type Render = Box<dyn Fn(&mut dyn Write, &Results) -> io::Result<()>>;

/// Those of [`Formats`].
pub struct Files(Vec<(Destination, Render)>);

impl Files {
    pub fn open(formats: &Formats, inputs: &[&Path]) -> Result<Self> {
        let origin = formats.kcidb_origin.clone();
        let all: [(_, _, Render); 4] = [
            ("--ktap", &formats.ktap, Box::new(ktap::write)),
            ("--junit", &formats.junit, Box::new(junit::write)),
            (
                "--kcidb",
                &formats.kcidb,
                Box::new(move |to, results| kcidb::write(to, results, &origin)),
            ),
            ("--summary", &formats.summary, Box::new(summary::write)),
        ];
        let mut files: Vec<(Destination, Render)> = Vec::new();
        for (option, path, render) in all {
            let Some(new) = Destination::open(option, path.as_deref(), inputs)? else {
                continue;
            };
            anyhow::ensure!(
                !files
                    .iter()
                    .any(|(other, _)| files::is_same(&other.path, &new.path)),
                "{option}: {} is named for two reports",
                new.path.display()
            );
            files.push((new, render));
        }
        Ok(Self(files))
    }

    /// Tries every one, and returns the first error.
    pub fn write(&self, results: &Results) -> io::Result<()> {
        let written: Vec<_> = self
            .0
            .iter()
            .map(|(file, render)| file.write(|to| render(to, results)))
            .collect();
        written.into_iter().collect()
    }
}
