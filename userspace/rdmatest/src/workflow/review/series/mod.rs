// SPDX-License-Identifier: GPL-2.0-only

//! The patches to review. b4 finds them in a thread, and any other input is taken as it is.

mod b4;
mod mail;
mod mailbox;

pub use mail::Address;
pub(super) use mail::Mail;

use crate::host::files;
use crate::kernel::source::git::Repository;
use crate::kernel::source::{Origin, Patch};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// Of all the input together, after decompression.
const MAX_MIB: u64 = Patch::MAX_MIB;
/// Mails, files or commits.
const MAX_MAILS: usize = 2000;

pub(super) struct Series {
    /// The mail to answer: the cover letter, or else the first patch.
    pub head: Mail,
    /// Each with its diff.
    pub patches: Vec<(Mail, Vec<u8>)>,
}

/// Where a series is.
pub(super) enum Input {
    Stdin,
    File(PathBuf),
    Folder(PathBuf),
    Range {
        repository: Repository,
        base: String,
        tip: String,
    },
}

impl Input {
    /// What the user means by `path`, which may be a range of the commits of `origin`.
    pub fn find(path: &Path, origin: &Origin) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Stdin);
        }
        let range = path
            .to_str()
            .and_then(|text| text.split_once(".."))
            .filter(|(from, _)| !path.exists() && !from.is_empty() && !from.ends_with('/'));
        let Some((from, to)) = range else {
            return Ok(match path.metadata()?.is_dir() {
                true => Self::Folder(path.into()),
                false => Self::File(path.into()),
            });
        };
        let repository = origin.repository().context("it is no file")?;
        Ok(Self::Range {
            base: repository.resolve(from)?,
            tip: repository.resolve(if to.is_empty() { "HEAD" } else { to })?,
            repository,
        })
    }

    /// `get_b4` is called if there is a thread to read.
    pub fn read(&self, get_b4: impl FnOnce() -> Result<()>) -> Result<Series> {
        let (paths, are_patches) = match self {
            Self::Range {
                repository,
                base,
                tip,
            } => return Series::of_commits(repository, base, tip),
            Self::Stdin => (vec![None], false),
            Self::File(path) => (vec![Some(path.clone())], false),
            Self::Folder(dir) => {
                let (paths, are_patches) = contents(dir);
                (paths.into_iter().map(Some).collect(), are_patches)
            }
        };
        let mails = mailbox::read(&paths)?;
        let is_plain_diff = matches!(&mails[..], [only] if !mail::is_mail(only));
        if are_patches || is_plain_diff || mails.is_empty() {
            return Series::of_patches(mails);
        }
        get_b4()?;
        b4::choose(&mails)
    }
}

/// The files of a folder in the order of their names, and whether they are all patches and not saved mail.
fn contents(dir: &Path) -> (Vec<PathBuf>, bool) {
    let with_ending = |endings: &'static [&str]| {
        files::children(dir).filter(move |path| {
            endings
                .iter()
                .any(|own| path.extension() == Some(own.as_ref()))
        })
    };
    let mut paths = Vec::from_iter(with_ending(&["eml", "mbox", "mbx"]));
    paths.extend(
        ["cur", "new"]
            .iter()
            .flat_map(|name| files::children(dir.join(name))),
    );
    let are_patches = paths.is_empty();
    paths.extend(with_ending(&["patch", "diff"]));
    paths.retain(|path| !path.is_dir());
    paths.sort();
    (paths, are_patches)
}

impl Series {
    fn new(cover: Option<Mail>, patches: Vec<(Mail, Vec<u8>)>) -> Result<Self> {
        let (first, _) = patches.first().context("it has no patch")?;
        let mut head = cover.unwrap_or_else(|| first.clone());
        for (mail, _) in &patches {
            head.add(mail);
        }
        Ok(Self { head, patches })
    }

    /// All of `files`, in their order. The first may be a cover letter.
    fn of_patches(files: Vec<Vec<u8>>) -> Result<Self> {
        let (mut cover, mut patches) = (None, Vec::new());
        for (index, file) in files.iter().enumerate() {
            let mail = Mail::parse(file);
            match mail::diff_in(file)? {
                Some(diff) => patches.push((mail, diff)),
                None if index == 0 => cover = Some(mail),
                None => anyhow::bail!("file {}, {:?}, has no diff", index + 1, mail.subject),
            }
        }
        Self::new(cover, patches)
    }

    fn of_commits(repository: &Repository, base: &str, tip: &str) -> Result<Self> {
        let ids = repository.line(base, tip)?;
        ensure!(
            ids.len() <= MAX_MAILS,
            "it has more than {MAX_MAILS} commits"
        );
        let (mut patches, mut len) = (Vec::new(), 0);
        for (number, id) in (1..).zip(&ids) {
            let diff = repository.diff(id)?;
            len += diff.len() as u64;
            ensure!(len <= MAX_MIB << 20, "it is larger than {MAX_MIB} MiB");
            let mail = Mail {
                subject: format!(
                    "[PATCH {number}/{}] {}",
                    ids.len(),
                    repository.describe(id)?.subject
                ),
                from: Vec::from_iter(Address::new(None, &repository.author(id)?)),
                base: Some(base.into()),
                ..Mail::default()
            };
            if !diff.is_empty() {
                patches.push((mail, diff));
            }
        }
        Self::new(None, patches)
    }
}
