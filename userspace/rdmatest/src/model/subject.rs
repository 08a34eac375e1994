// SPDX-License-Identifier: GPL-2.0-only

//! What was tested: a tree, and the compilers that built it.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;

/// What a report says about the tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub path: PathBuf,
    /// From the top Makefile, such as `7.3.8`.
    pub version: String,
    /// Its name and version, for the packaged source.
    pub package: Option<String>,
    pub commit: Option<String>,
    /// Whether tracked files differ from `commit`.
    pub dirty: Option<bool>,
    /// The files of `--patch` and `--apply` that were applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<PathBuf>,
    /// The hash of every source file.
    pub content: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// As the kernel cites a commit.
impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12} (\"{}\")", self.id, self.subject)
    }
}

/// The compilers of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Versions {
    /// bindgen and the guest driver use it, whatever compiles the kernel.
    pub clang: String,
    pub rustc: String,
    pub bindgen: String,
    /// The kernel's C compiler, if `--make CC=` names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cc: Option<String>,
}

impl Versions {
    /// The compiler of the kernel's C code.
    pub fn c_compiler(&self) -> &str {
        self.cc.as_ref().unwrap_or(&self.clang)
    }
}

/// The first two numbers of a kernel's version or release.
pub fn series_of(version: &str) -> String {
    version
        .split(|c: char| !c.is_ascii_digit())
        .take(2)
        .collect::<Vec<_>>()
        .join(".")
}
