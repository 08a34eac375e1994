// SPDX-License-Identifier: GPL-2.0-only

//! Operations on files by their paths, as in sysfs, and on modules.

use super::{execute, step};
use crate::sys::{Errno, module};
use anyhow::{Context, Result};
use rdmatest_ops::Op;
use std::fmt::Display;

/// With its last line end.
pub fn try_read(path: impl Display) -> Result<String, Errno> {
    let bytes = execute(Op::ReadFile {
        path: path.to_string(),
    })
    .into_bytes()?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Without its last line end.
pub fn read(path: impl Display) -> Result<String> {
    let text = try_read(&path).with_context(|| format!("read {path}"))?;
    Ok(text.trim_end_matches('\n').into())
}

fn writing(path: impl Display, value: impl Display) -> Op {
    Op::WriteFile {
        path: path.to_string(),
        text: value.to_string().into(),
    }
}

/// Writes `value` to an existing file in one call.
pub fn try_write(path: impl Display, value: impl Display) -> Result<(), Errno> {
    execute(writing(path, value)).result?;
    Ok(())
}

/// [`try_write`] for a write that should work.
pub fn write(path: impl Display, value: impl Display) -> Result<()> {
    try_write(&path, value).with_context(|| format!("write {path}"))
}

/// [`try_write`] as a step.
pub fn request(path: impl Display, value: impl Display) -> Result<(), Errno> {
    step(writing(path, value)).result?;
    Ok(())
}

/// The names in a folder, sorted.
pub fn list(path: impl Display) -> Result<Vec<String>> {
    let reply = execute(Op::List {
        path: path.to_string(),
    })
    .ok();
    let names = reply.with_context(|| format!("list {path}"))?.data;
    Ok(Vec::from_iter(
        names
            .iter()
            .map(|name| String::from_utf8_lossy(&name.bytes).into()),
    ))
}

pub struct Stat {
    pub mode: u32,
    pub rdev: u64,
}

pub fn stat(path: impl Display) -> Result<Stat, Errno> {
    let data = execute(Op::Stat {
        path: path.to_string(),
    })
    .ok()?
    .data
    .remove(0);
    Ok(Stat {
        mode: data.get("mode").unwrap_or_default(),
        rdev: data.get("rdev").unwrap_or_default(),
    })
}

pub fn exists(path: impl Display) -> Result<bool, Errno> {
    match stat(path) {
        Err(Errno::ENOENT) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Loads `name`, whose dependencies must be loaded.
pub fn load_module(name: &str, parameters: &str) -> Result<()> {
    let op = Op::LoadModule {
        name: name.into(),
        parameters: parameters.into(),
    };
    execute(op).result.with_context(|| format!("load {name}"))?;
    Ok(())
}

/// Unloads `name`, which nothing may be using.
pub fn unload_module(name: &str) -> Result<()> {
    execute(Op::UnloadModule { name: name.into() })
        .result
        .with_context(|| format!("unload {name}"))?;
    Ok(())
}

/// Modules that one test needs, and that would change what other tests see.
#[must_use]
#[derive(Default)]
pub struct Loaded(Vec<String>);

impl Loaded {
    /// Loads each of `names` in order, and the last with `parameters`.
    pub fn all(names: &[&str], parameters: &str) -> Result<Self> {
        let mut loaded = Self::default();
        for name in names {
            loaded.add(
                name,
                if Some(name) == names.last() {
                    parameters
                } else {
                    ""
                },
            )?;
        }
        Ok(loaded)
    }

    /// Loads a module after those that it needs, unless it is loaded already.
    pub fn add(&mut self, name: &str, parameters: &str) -> Result<()> {
        if module::is_loaded(name) {
            return Ok(());
        }
        for needed in module::needed_by(name) {
            self.add(&needed, "")?;
        }
        load_module(name, parameters)?;
        self.0.push(name.into());
        Ok(())
    }

    /// In the order in which they can be unloaded.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().rev().map(String::as_str)
    }

    pub fn unload(self) -> Result<()> {
        self.names().try_for_each(unload_module)
    }
}

pub fn link(target: impl Display, path: impl Display) -> Result<(), Errno> {
    step(Op::Link {
        target: target.to_string(),
        path: path.to_string(),
    })
    .result
    .map(drop)
}

pub fn mount(source: &str, path: &str, kind: &str, options: &str) -> Result<(), Errno> {
    let [source, path, kind, options] = [source, path, kind, options].map(String::from);
    step(Op::Mount {
        source,
        path,
        kind,
        options,
    })
    .result
    .map(drop)
}

/// Does nothing if nothing is mounted there.
pub fn unmount(path: &str) -> Result<()> {
    match execute(Op::Unmount { path: path.into() }).result {
        Ok(_) | Err(Errno::EINVAL | Errno::ENOENT) => Ok(()),
        Err(errno) => Err(errno).context("unmount"),
    }
}

pub fn make_folder(path: impl Display) -> Result<(), Errno> {
    step(Op::MakeFolder {
        path: path.to_string(),
    })
    .result
    .map(drop)
}

pub fn remove_folder(path: impl Display) -> Result<(), Errno> {
    step(Op::RemoveFolder {
        path: path.to_string(),
    })
    .result
    .map(drop)
}
