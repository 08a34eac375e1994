// SPDX-License-Identifier: GPL-2.0-only

//! The tests that a series brings along.

use crate::host::files;
use crate::kernel::source::Source;
use crate::kernel::source::index::Kind;
use crate::model::rdma_code::OWN_TESTS;
use crate::runner::Given;
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[derive(Default)]
pub struct Brought {
    pub tests: Vec<Given>,
    /// A sentence for the reply about each test that cannot run.
    pub left_out: Vec<String>,
}

/// Copies those of the changed `names` that are in [`OWN_TESTS`] from the series' last tree to `to`.
///
/// A compiler would read any file of the host that a stranger's C program includes, so that needs `is_trusted`.
pub fn copy(
    last: impl FnOnce() -> std::io::Result<Source>,
    names: &BTreeSet<String>,
    to: &Path,
    is_trusted: bool,
) -> Result<Brought> {
    let own = Vec::from_iter(
        names
            .iter()
            .filter_map(|name| Some((name, name.strip_prefix(OWN_TESTS)?))),
    );
    if own.is_empty() {
        return Ok(Brought::default());
    }
    let source = last()?;
    let mut left_out = Vec::new();
    fs::create_dir_all(to).map_err(files::at(to))?;
    for (name, file) in own.into_iter().filter(|(_, file)| !file.contains('/')) {
        let kind = source.index()?.get(name).map(|content| content.kind);
        let Some(kind) = kind.filter(|&kind| kind != Kind::Symlink) else {
            continue;
        };
        let (path, bytes) = (to.join(file), source.read(name, kind)?);
        if Given::is_c(&path, &bytes) && !is_trusted {
            left_out.push(format!(
                "The test {name} was not run, since a series' C program needs --no-sandbox"
            ));
            continue;
        }
        fs::write(&path, bytes).map_err(files::at(&path))?;
        if kind == Kind::Executable {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(Brought {
        tests: Given::in_folder(to)?,
        left_out,
    })
}
