// SPDX-License-Identifier: GPL-2.0-only

//! The kernel tree under test. Nothing here, or anywhere else, writes into it.

mod applied;
mod checkout;
pub mod git;
pub mod index;
mod locate;
pub mod package;
mod patch;
pub mod reports;
mod walk;

pub use applied::{MERGED, git_alone};
pub use patch::Patch;

use crate::host::cache::{Cache, Key};
use crate::model::subject::{Description, series_of};
use checkout::Checkout;
use git::Repository;
use index::Index;
use locate::version;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Why there is no tree to test.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not the top of a Linux kernel tree: {why}", .path.display())]
    NotAKernel { path: PathBuf, why: String },
    #[error(transparent)]
    Tools(#[from] crate::kernel::tools::Error),
    #[error("cannot read the kernel source: {0}")]
    Io(io::Error),
}

// With `#[from]` it would be the source too, and a chain of causes would show it twice.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Where a tree comes from.
#[derive(Clone, Debug)]
pub enum Origin {
    Package(package::Version),
    /// The user's files, as they are.
    Tree(PathBuf),
    Commit {
        repository: Repository,
        id: String,
        patches: Vec<Patch>,
    },
    /// Another tree with these patches on top, in their order.
    Applied(Box<Origin>, Vec<Patch>),
}

impl Origin {
    /// The user's tree at `path`.
    pub fn tree(path: &Path) -> Result<Self, Error> {
        version(path)?;
        Ok(Self::Tree(path.canonicalize()?))
    }

    /// The tree that we are in, else the default package.
    pub fn here() -> Result<Self, Error> {
        let top = locate::tree_around(&std::env::current_dir()?)?;
        Ok(top.map_or_else(|| Self::Package(package::Version::default()), Self::Tree))
    }

    /// This with `patches` on top.
    pub fn with(&self, patches: &[Patch]) -> Self {
        match patches {
            [] => self.clone(),
            _ => Self::Applied(self.clone().into(), patches.into()),
        }
    }

    pub fn repository(&self) -> io::Result<Repository> {
        match self {
            Self::Package(_) => Err(io::Error::other(
                "commits need a kernel tree under git: go into one, or name one with --tree",
            )),
            Self::Tree(top) => Repository::open(top),
            Self::Commit { repository, .. } => Ok(repository.clone()),
            Self::Applied(..) => Err(io::Error::other("--apply makes a tree that has no commits")),
        }
    }

    /// The options that select it.
    pub fn options(&self) -> Vec<String> {
        let path = |option: &str, path: &Path| [option.into(), path.display().to_string()];
        match self {
            Self::Package(version) if *version == package::Version::default() => Vec::new(),
            Self::Package(version) => vec!["--kernel".into(), version.to_string()],
            Self::Tree(top) => path("--tree", top).into(),
            Self::Applied(base, patches) => {
                let patches = patches
                    .iter()
                    .flat_map(|patch| path("--apply", &patch.path));
                base.options().into_iter().chain(patches).collect()
            }
            Self::Commit {
                repository,
                id,
                patches,
            } => {
                let patches = patches
                    .iter()
                    .flat_map(|patch| path("--patch", &patch.path));
                path("--tree", &repository.top)
                    .into_iter()
                    .chain(["--commit".into(), format!("{id:.12}")])
                    .chain(patches)
                    .collect()
            }
        }
    }
}

/// A file's name, with its kind and contents if it exists.
type File = (String, Option<(index::Kind, Vec<u8>)>);

/// A tree, as it was when it was read.
#[derive(Clone)]
pub struct Source {
    pub description: Description,
    /// Where its files are.
    pub top: PathBuf,
    index_file: PathBuf,
    index: OnceLock<Index>,
    /// Files whose contents are not those on disk. `None` stands for one that is removed.
    edits: BTreeMap<String, Option<Arc<[u8]>>>,
    /// Keeps the files of a commit in place.
    _checkout: Option<Arc<Checkout>>,
}

impl Source {
    /// Drop the source of one commit before opening that of the next, since they share a work tree.
    pub fn open(cache: &Cache, origin: &Origin, offline: bool) -> Result<Self, Error> {
        match origin {
            Origin::Package(version) => package::open(cache, version, offline),
            Origin::Applied(base, patches) => {
                Ok(Self::open(cache, base, offline)?.with_patches(cache, patches)?)
            }
            Origin::Tree(top) => std::thread::scope(|scope| {
                let git = scope.spawn(|| {
                    let repository = Repository::open(top).ok()?;
                    Some((repository.resolve("HEAD").ok(), repository.is_dirty().ok()))
                });
                let mut source = Self::scan(
                    top,
                    cache.path(
                        "trees",
                        Key::default().with(top.as_os_str().as_encoded_bytes()),
                    ),
                    &reports::within(cache, top),
                )?;
                (source.description.commit, source.description.dirty) = git
                    .join()
                    .expect("asking git does not panic")
                    .unwrap_or_default();
                Ok(source)
            }),
            Origin::Commit {
                repository,
                id,
                patches,
            } => {
                let checkout = Checkout::of(cache, repository, id, patches)?;
                let source = Self::scan(&checkout.tree(), checkout.index_file(), &[])?;
                let description = Description {
                    path: repository.top.clone(),
                    commit: Some(id.clone()),
                    dirty: Some(!checkout.patches.is_empty()),
                    patches: checkout.patches.clone(),
                    ..source.description
                };
                Ok(Self {
                    description,
                    _checkout: Some(checkout.into()),
                    ..source
                })
            }
        }
    }

    fn scan(top: &Path, index_file: PathBuf, left_out: &[PathBuf]) -> Result<Self, Error> {
        let version = version(top)?;
        let index = Index::refresh(top, &index_file, left_out)?;
        // If a .gitignore hid the code under test, no edit to it would ever be built.
        if !index
            .files()
            .any(|(name, _)| name.starts_with("drivers/infiniband/core/"))
        {
            return Err(Error::NotAKernel {
                path: top.into(),
                why: "a .gitignore hides drivers/infiniband/core".into(),
            });
        }
        let description = Description {
            path: top.into(),
            version,
            package: None,
            commit: None,
            dirty: None,
            patches: Vec::new(),
            content: index.content(),
        };
        Ok(Self {
            description,
            top: top.into(),
            index_file,
            index: index.into(),
            edits: BTreeMap::new(),
            _checkout: None,
        })
    }

    /// This tree with other contents for one file. The edit stays in memory.
    pub fn edited(&self, name: &str, bytes: Vec<u8>) -> io::Result<Self> {
        let kind = self.index()?.get(name).map(|content| content.kind);
        let kind = kind.filter(|&kind| kind != index::Kind::Symlink);
        let kind =
            kind.ok_or_else(|| io::Error::other(format!("{name} is no source file of this tree")))?;
        let mut edited = self.clone();
        edited.set_files([(name.into(), Some((kind, bytes)))])?;
        edited.hashed()
    }

    /// Replaces, adds or removes each of `files`. [`Source::hashed`] must follow.
    fn set_files(&mut self, files: impl IntoIterator<Item = File>) -> io::Result<()> {
        self.index()?;
        let index = self.index.get_mut().expect("it has just been read");
        for (name, file) in files {
            let content = file
                .as_ref()
                .map(|(kind, bytes)| index::Content::of(*kind, bytes));
            index.set(&name, content);
            self.edits.insert(name, file.map(|(_, bytes)| bytes.into()));
        }
        Ok(())
    }

    /// With the hash of its files as they are now. That takes as long as applying several patches.
    fn hashed(mut self) -> io::Result<Self> {
        self.description.content = self.index()?.content();
        Ok(self)
    }

    /// The contents of a file, or `None` if the tree has none of that name.
    pub fn file(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let content = self.index()?.get(name);
        content
            .map(|content| self.read(name, content.kind))
            .transpose()
    }

    /// The contents of a file of its index.
    pub fn read(&self, name: &str, kind: index::Kind) -> io::Result<Vec<u8>> {
        match self.edits.get(name) {
            Some(Some(bytes)) => Ok(bytes.to_vec()),
            _ => index::read(&self.top.join(name), kind),
        }
    }

    /// Such as `7.3`. Trees of one series differ little, so they share a mirror.
    pub fn series(&self) -> String {
        series_of(&self.description.version)
    }

    /// Its files. For the packaged source they are only read when something has to be built.
    pub fn index(&self) -> io::Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = Index::refresh(&self.top, &self.index_file, &[])?;
        if index.content() != self.description.content {
            return Err(package::condemn(&self.top));
        }
        Ok(self.index.get_or_init(|| index))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_gives_its_reason_once() {
        let reason = || io::Error::other("the reason");
        let of_tools = crate::kernel::tools::Error::from(reason());
        for error in [Error::from(reason()), Error::from(of_tools)] {
            let chain = format!("{:#}", anyhow::Error::from(error));
            assert_eq!(chain.matches("the reason").count(), 1, "{chain}");
        }
    }
}
