// SPDX-License-Identifier: GPL-2.0-only

//! Kernel sources from Debian's archive.

use super::index::Index;
use super::{Error, Source};
use crate::host::cache::{Cache, bound};
use crate::host::progress::{self, Step};
use crate::host::{files, process};
use crate::kernel::tools::Requirement;
use crate::kernel::tools::debian::{self, Scripts};
use crate::model::subject::{Description, series_of};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::{fmt, fs, io};

/// Each series, by the release that the suite is tried on and by Debian's suite. The first is the default.
const SERIES: &[(&str, &str)] = &[
    ("7.3.8", "trixie-backports"),
    ("7.2.12", "trixie-backports"),
    ("6.12.122", "bookworm"),
    ("6.1.195", "bookworm"),
];

/// The value of `--kernel`.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub release: String,
    pub suite: &'static str,
    /// The user named this release. Otherwise the newest of the series will do once it has left the archive.
    exact: bool,
}

impl Default for Version {
    fn default() -> Self {
        Self {
            release: SERIES[0].0.into(),
            suite: SERIES[0].1,
            exact: false,
        }
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_number =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let found = SERIES.iter().find_map(|&(release, suite)| {
            match text.strip_prefix(&series_of(release))? {
                "" => Some(Self {
                    release: release.into(),
                    suite,
                    exact: false,
                }),
                rest => rest.strip_prefix('.').is_some_and(is_number).then(|| Self {
                    release: text.into(),
                    suite,
                    exact: true,
                }),
            }
        });
        let known: Vec<String> = SERIES
            .iter()
            .map(|(release, _)| series_of(release))
            .collect();
        found.ok_or_else(|| {
            format!(
                "expected one of the series {}, or a release of one, such as 7.3.4",
                known.join(", ")
            )
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&if self.exact {
            self.release.clone()
        } else {
            series_of(&self.release)
        })
    }
}

impl Version {
    pub fn package(&self) -> String {
        format!("linux-source-{}", series_of(&self.release))
    }

    /// Where it is once it has been fetched.
    pub fn location(&self, cache: &Cache) -> PathBuf {
        cache.path(
            "sources",
            format_args!("{}_{}", self.package(), self.release),
        )
    }

    /// Whether Debian's version `got` is this release. If not, and no other will do, an error.
    fn is(&self, got: &str) -> io::Result<bool> {
        match got.starts_with(&format!("{}-", self.release)) {
            false if self.exact => Err(io::Error::other(format!(
                "Debian's archive has no Linux {self}; its newest of that series is {got}"
            ))),
            same => Ok(same),
        }
    }
}

/// Whether `entry` looks whole. The tree's files are checked only when something reads them.
fn is_usable(entry: &Path, name: &str) -> bool {
    let read = |file| fs::read_to_string(entry.join(file)).unwrap_or_default();
    read("package").starts_with(&format!("{name} "))
        && !read("content").is_empty()
        && super::locate::is_tree(&entry.join("tree"))
}

/// Has the next run unpack the source at `top` again, and returns the error that ends this one.
pub(super) fn condemn(top: &Path) -> io::Error {
    let why = "this copy of the packaged source is damaged; the next run unpacks it again";
    files::remove(&top.with_file_name("content"))
        .err()
        .unwrap_or_else(|| files::at(top)(io::Error::other(why)))
}

pub(super) fn open(cache: &Cache, version: &Version, offline: bool) -> Result<Source, Error> {
    let entry = version.location(cache);
    let name = version.package();
    if !is_usable(&entry, &name) {
        debian::may_fetch(
            format!("a kernel tree (name one with --tree, or let it fetch Debian's {name})"),
            offline,
        )?;
        let _lock = cache.lock("sources", &name)?;
        if !is_usable(&entry, &name) {
            crate::kernel::tools::provide(
                cache,
                || vec![Requirement::program("xz", "xz-utils")],
                offline,
            )?;
            cache.publish(&entry, |dir| fetch(cache, version, dir))?;
        }
    }
    bound::mark_used(&entry);
    let read = |name| {
        let path = entry.join(name);
        fs::read_to_string(&path).map_err(files::at(&path))
    };
    let top = entry.join("tree");
    let package = read("package")?;
    version.is(package.rsplit(' ').next().unwrap_or_default())?;
    let description = Description {
        version: super::version(&top)?,
        package: Some(package),
        commit: None,
        dirty: None,
        patches: Vec::new(),
        content: read("content")?,
        path: top.clone(),
    };
    Ok(Source {
        description,
        top,
        index_file: entry.join("index"),
        index: Default::default(),
        edits: Default::default(),
        _checkout: None,
    })
}

fn fetch(cache: &Cache, version: &Version, dir: &Path) -> io::Result<()> {
    let (name, Version { release, suite, .. }) = (version.package(), version);
    let step = Step::start(format_args!(
        "unpacking Debian's {name} {release} from {suite} into the cache"
    ));
    let log = cache.path("sources", "set-up.log");
    let scripts = Scripts::extract(cache)?;
    let package = cache.scratch()?;
    let tree = dir.join("tree");

    let mut download = scripts.command("debian");
    download
        .args(["--suite", suite, "unpack-one"])
        .arg(package.path())
        .args([&name, release]);
    process::run_logged(download, &step, &log)?;
    let got = fs::read_to_string(package.path().join("version"))?;
    if !version.is(got.trim())? {
        progress::note(format_args!(
            "{release} has left the archive, so this is {}",
            got.trim()
        ));
    }

    fs::create_dir(&tree)?;
    let mut tar = Command::new("tar");
    tar.args([
        "--extract",
        "--no-same-owner",
        "--strip-components=1",
        "--file",
    ]);
    tar.arg(package.path().join(format!("usr/src/{name}.tar.xz")))
        .arg("--directory")
        .arg(&tree);
    process::run_logged(tar, &step, &log)?;
    drop(step);

    fs::write(dir.join("package"), format!("{name} {}", got.trim()))?;
    fs::write(
        dir.join("content"),
        Index::refresh(&tree, &dir.join("index"), &[])?.content(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_a_series_or_one_of_its_releases() {
        for (text, package) in [
            ("7.3", "7.3"),
            ("7.3.4", "7.3"),
            ("6.1", "6.1"),
            ("6.12", "6.12"),
            ("6.12.5", "6.12"),
        ] {
            let version: Version = text.parse().unwrap();
            assert_eq!(
                (version.to_string(), version.package()),
                (text.into(), format!("linux-source-{package}"))
            );
        }
        for text in ["", "7", "7.30", "6.13", "7.3.", "7.3.x", "7.3.4/.."] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn no_other_release_stands_in_for_a_named_one() {
        assert!(!Version::default().is("7.3.80-1").unwrap());
        assert!("7.3.8".parse::<Version>().unwrap().is("7.3.80-1").is_err());
    }
}
