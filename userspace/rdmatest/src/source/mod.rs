// SPDX-License-Identifier: GPL-2.0-only

//! The kernel tree under test. Nothing here, or anywhere else, writes into it.

pub mod index;
pub mod package;
mod walk;

use crate::host::cache::{Cache, Key};
use crate::host::process;
use index::Index;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io};

/// Why there is no tree to test.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not the top of a Linux kernel tree: {why}", .path.display())]
    NotAKernel { path: PathBuf, why: String },
    #[error(transparent)]
    Tools(#[from] crate::tools::Error),
    #[error("cannot read the kernel source: {0}")]
    Io(#[from] io::Error),
}

/// What a report says about the tree.
#[derive(Clone, Debug, Serialize)]
pub struct Description {
    pub path: PathBuf,
    /// From the top Makefile, such as `7.3.8`.
    pub version: String,
    /// Its name and version, for the packaged source.
    pub package: Option<String>,
    pub commit: Option<String>,
    /// Whether tracked files differ from `commit`.
    pub dirty: Option<bool>,
    /// The hash of every source file.
    pub content: String,
}

/// A tree, as it was when it was read.
pub struct Source {
    pub description: Description,
    index_file: PathBuf,
    index: OnceLock<Index>,
    /// Files whose contents are not those on disk.
    edits: BTreeMap<String, Vec<u8>>,
}

/// The user's tree: the one named, else the one that we are in. `None` means the packaged source.
pub fn locate(named: Option<&Path>) -> Result<Option<PathBuf>, Error> {
    let Some(path) = named else {
        return Ok(std::env::current_dir()?
            .ancestors()
            .find(|dir| version(dir).is_ok())
            .map(Path::to_owned));
    };
    version(path)?;
    Ok(Some(path.canonicalize()?))
}

impl Source {
    /// Reads the user's `tree`, or gets the packaged source.
    pub fn open(cache: &Cache, tree: Option<&Path>, offline: bool) -> Result<Self, Error> {
        let Some(path) = tree else {
            return package::open(cache, offline);
        };
        let index_file = cache.path(
            "trees",
            Key::default().with(path.as_os_str().as_encoded_bytes()),
        );
        let (index, (commit, dirty)) = std::thread::scope(|scope| {
            let git = scope.spawn(|| git_state(path));
            (
                Index::refresh(path, &index_file),
                git.join().expect("git_state does not panic"),
            )
        });
        let index = index?;
        // If a .gitignore hid the code under test, no edit to it would ever be built.
        if !index
            .files()
            .any(|(name, _)| name.starts_with("drivers/infiniband/core/"))
        {
            return Err(Error::NotAKernel {
                path: path.into(),
                why: "a .gitignore hides drivers/infiniband/core".into(),
            });
        }
        let description = Description {
            path: path.into(),
            version: version(path)?,
            package: None,
            commit,
            dirty,
            content: index.content(),
        };
        Ok(Self {
            description,
            index_file,
            index: index.into(),
            edits: BTreeMap::new(),
        })
    }

    /// This tree with other contents for one file. The edit stays in memory.
    pub fn edited(&self, name: &str, bytes: Vec<u8>) -> io::Result<Self> {
        let (mut index, mut edits) = (self.index()?.clone(), self.edits.clone());
        if !index.replace(name, &bytes) {
            return Err(io::Error::other(format!(
                "{name} is no source file of this tree"
            )));
        }
        edits.insert(name.into(), bytes);
        Ok(Self {
            description: Description {
                content: index.content(),
                ..self.description.clone()
            },
            index_file: self.index_file.clone(),
            index: index.into(),
            edits,
        })
    }

    /// The contents of a file of its index.
    pub fn read(&self, name: &str, kind: index::Kind) -> io::Result<Vec<u8>> {
        self.edits.get(name).map_or_else(
            || index::read(&self.description.path.join(name), kind),
            |bytes| Ok(bytes.clone()),
        )
    }

    /// Such as `7.3`. Trees of one series differ little, so they share a mirror.
    pub fn series(&self) -> String {
        self.description
            .version
            .split('.')
            .take(2)
            .collect::<Vec<_>>()
            .join(".")
    }

    /// Its files. For the packaged source they are only read when something has to be built.
    pub fn index(&self) -> io::Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = Index::refresh(&self.description.path, &self.index_file)?;
        if index.content() != self.description.content {
            return Err(io::Error::other(format!(
                "{} has been edited; remove its parent folder",
                self.description.path.display()
            )));
        }
        Ok(self.index.get_or_init(|| index))
    }
}

/// The tree's version, which only a kernel tree has.
fn version(path: &Path) -> Result<String, Error> {
    let refuse = |why: String| Error::NotAKernel {
        path: path.into(),
        why,
    };
    fs::read_dir(path).map_err(|error| refuse(error.to_string()))?;
    for needed in ["Kconfig", "Kbuild", "Makefile", "drivers/infiniband"] {
        if !path.join(needed).exists() {
            return Err(refuse(format!("it has no {needed}")));
        }
    }
    let makefile = String::from_utf8_lossy(&fs::read(path.join("Makefile"))?).into_owned();
    let value = |name| {
        makefile.lines().find_map(|line| {
            Some(
                line.strip_prefix(name)?
                    .trim_start()
                    .strip_prefix('=')?
                    .trim(),
            )
        })
    };
    let number = |name| -> Result<u32, Error> {
        value(name)
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| refuse(format!("its Makefile sets no {name}")))
    };
    Ok(format!(
        "{}.{}.{}{}",
        number("VERSION")?,
        number("PATCHLEVEL")?,
        number("SUBLEVEL")?,
        value("EXTRAVERSION").unwrap_or_default()
    ))
}

fn git_state(tree: &Path) -> (Option<String>, Option<bool>) {
    if !tree.join(".git").exists() {
        return (None, None);
    }
    let git = |args: &[&str]| {
        let mut command = Command::new("git");
        // A hook's variables would name another repository, and `status` would rewrite the index.
        command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE")
            .env_remove("GIT_INDEX_FILE");
        process::output(
            command
                .arg("--no-optional-locks")
                .arg("-C")
                .arg(tree)
                .args(args),
        )
        .ok()
    };
    let dirty =
        git(&["status", "--porcelain", "--untracked-files=no"]).map(|changes| !changes.is_empty());
    (git(&["rev-parse", "--verify", "HEAD"]), dirty)
}
