// SPDX-License-Identifier: GPL-2.0-only

//! The host's tools: finding them, and getting those that are missing.

pub mod debian;
mod packages;
pub mod programs;
mod rust;

pub use packages::{Llvm, Requirement, requirements};
pub use rust::{BINDGEN_VERSION, MIN_RUST, find_bindgen, find_rust};

use crate::host::cache::{Cache, Key};
use crate::host::{files, process};
use crate::target::Target;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

/// Why the host is not ready.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this host lacks {what}, and {why}")]
    Missing { what: String, why: &'static str },
    #[error("cannot set this host up: {0}")]
    Io(#[from] io::Error),
}

/// The compilers of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Versions {
    pub clang: String,
    pub rustc: String,
    pub bindgen: String,
}

/// Everything that a build runs.
#[derive(Clone)]
pub struct Toolchain {
    pub llvm: Llvm,
    pub rust_bin: PathBuf,
    pub bindgen: PathBuf,
    pub versions: Versions,
    /// Whether Cargo may download.
    pub offline: bool,
}

impl Toolchain {
    /// Finds the tools for `targets`, after getting what is missing.
    pub fn set_up(cache: &Cache, targets: &[Target], offline: bool) -> Result<Self, Error> {
        provide(cache, || requirements(&Llvm::find(), targets), offline)?;
        let llvm = Llvm::find();
        let rust_bin = rust::set_up_rust(cache, offline)?;
        let bindgen = rust::set_up_bindgen(cache, &rust_bin, offline)?;
        let versions = Versions {
            clang: version(
                cache,
                &files::which(&llvm.program("clang")).unwrap_or_default(),
            )?,
            rustc: version(cache, &rust_bin.join("rustc"))?,
            bindgen: version(cache, &bindgen)?,
        };
        Ok(Self {
            llvm,
            rust_bin,
            bindgen,
            versions,
            offline,
        })
    }

    /// A command that sees these tools and nothing else of the user's environment: a stray
    /// `KCFLAGS` or `ARCH` would change a build without changing its key.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let own = [
            self.rust_bin.as_path(),
            self.bindgen.parent().unwrap_or(&self.rust_bin),
        ];
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .env("PATH", path_with(&own))
            .env("LC_ALL", "C");
        command.envs(
            env::vars_os().filter(|(name, _)| {
                name == "HOME" || name == "TMPDIR" || name == "LD_LIBRARY_PATH"
            }),
        );
        command.envs(
            self.llvm
                .libclang()
                .map(|library| ("LIBCLANG_PATH", library)),
        );
        command
    }

    /// Cargo, with the user's registry settings and none of their build settings.
    pub fn cargo(&self) -> Command {
        rust::cargo(&self.rust_bin, self.offline)
    }
}

/// Installs those of `needs` that are missing.
pub fn provide(
    cache: &Cache,
    needs: impl Fn() -> Vec<Requirement>,
    offline: bool,
) -> Result<(), Error> {
    let missing =
        || -> Vec<Requirement> { needs().into_iter().filter(|need| !need.present).collect() };
    if missing().is_empty() {
        return Ok(());
    }
    let _lock = cache.lock("tools", "packages")?;
    debian::install(cache, &missing(), offline)?;
    missing().first().map_or(Ok(()), |need| {
        Err(Error::Missing {
            what: need.to_string(),
            why: "installing that did not bring it",
        })
    })
}

fn path_with(dirs: &[&Path]) -> OsString {
    let mut path = OsString::new();
    for dir in dirs {
        path.extend([dir.as_os_str(), ":".as_ref()]);
    }
    path.extend(env::var_os("PATH"));
    path
}

/// The first line of `program --version`, asked once for each installation.
pub fn version(cache: &Cache, program: &Path) -> io::Result<String> {
    let key = Key::default().with("version").with_program(program);
    if let Some(version) = cache.recall(&key) {
        return Ok(version);
    }
    let output = process::output(Command::new(program).arg("--version"))?;
    let version = output.lines().next().unwrap_or_default();
    cache.remember(&key, version)?;
    Ok(version.into())
}
