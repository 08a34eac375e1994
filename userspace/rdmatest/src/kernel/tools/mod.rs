// SPDX-License-Identifier: GPL-2.0-only

//! The host's tools: finding them, and getting those that are missing.

pub mod debian;
mod distribution;
mod packages;
pub mod programs;
mod rust;
mod tool;

pub use packages::{Llvm, Requirement, requirements, requirements_of_review};
pub use rust::{BINDGEN_VERSION, MIN_RUST, find_bindgen, find_rust};
pub use tool::Tool;

use crate::host::cache::{Cache, Key};
use crate::host::sandbox::Sandbox;
use crate::host::{files, process};
use crate::model::subject::Versions;
use crate::model::target::Target;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, io};

/// Why the host is not ready.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this host lacks {what}, and {why}")]
    Missing { what: String, why: &'static str },
    #[error("cannot set this host up: {0}")]
    Io(io::Error),
}

// With `#[from]` it would be the source too, and a chain of causes would show it twice.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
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
    /// Where the tools run, if the tree is not trusted.
    pub sandbox: Option<Arc<Sandbox>>,
}

impl Toolchain {
    /// Installs the distribution's packages that `targets` need. That may ask for a password.
    pub fn install_packages(cache: &Cache, targets: &[Target], offline: bool) -> Result<(), Error> {
        provide(cache, || requirements(&Llvm::find(), targets), offline)
    }

    /// Finds the tools once the packages are there, and gets Rust and bindgen if they are missing.
    pub fn set_up(cache: &Cache, offline: bool) -> Result<Self, Error> {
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
            cc: None,
        };
        Ok(Self {
            llvm,
            rust_bin,
            bindgen,
            versions,
            offline,
            sandbox: None,
        })
    }

    /// Records the true version of each compiler that one of make's `variables` replaces.
    pub fn note_replacements(&mut self, variables: &[String]) -> io::Result<()> {
        let version = |name: &str| {
            let is_set = variables
                .iter()
                .any(|variable| variable.starts_with(&format!("{name}=")));
            // The value may use other variables, so make has to expand it.
            let make = self
                .command("make")
                .args(["--silent", "--file=/dev/null"])
                .args(variables)
                .arg(format!("--eval=version: ; $({name}) --version"));
            let said = is_set.then(|| make.output()).transpose()?;
            Ok::<_, io::Error>(said.map(|said| said.lines().take(1).collect::<String>()))
        };
        let versions = self.versions.clone();
        self.versions = Versions {
            cc: version("CC")?,
            rustc: version("RUSTC")?.unwrap_or(versions.rustc),
            bindgen: version("BINDGEN")?.unwrap_or(versions.bindgen),
            ..versions
        };
        Ok(())
    }

    /// A command that sees these tools and nothing else of the user's environment: a stray
    /// `KCFLAGS` or `ARCH` would change a build without changing its key.
    pub fn command(&self, program: impl AsRef<Path>) -> Tool<'_> {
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
        Tool::new(command, self.sandbox.as_deref())
    }

    /// A sandbox in which these tools work, with the QEMU of `targets` and the programs in make's `variables`.
    pub fn new_sandbox(
        &self,
        cache: &Cache,
        targets: &[Target],
        variables: &[String],
    ) -> io::Result<Sandbox> {
        let needs = requirements(&self.llvm, targets);
        let values = variables
            .iter()
            .filter_map(|variable| variable.split_once('='));
        let named = values.flat_map(|(_, value)| value.split_whitespace());
        let names = needs.iter().map(|need| need.what.as_str()).chain(named);
        let mut programs = Vec::from_iter(names.filter_map(files::which));
        programs.extend([self.bindgen.clone(), self.rust_bin.join("rustc")]);

        // Our own Rust has its files in `usr`, beside `bin`.
        let mut folders = vec![cache.path("tools", "rust")];
        let libraries = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        folders.extend(env::split_paths(&libraries).filter(|dir| dir.is_absolute()));
        let lld = files::which(&self.llvm.program("ld.lld")).unwrap_or_default();
        Sandbox::new(cache, &programs, &folders, &lld)
    }

    /// Whether this Rust comes with its standard library built for `target`.
    pub fn has_library_for(&self, target: &str) -> bool {
        let mut rustc = Command::new(self.rust_bin.join("rustc"));
        rustc.args(["--print", "target-libdir", "--target", target]);
        process::output(&mut rustc).is_ok_and(|folder| Path::new(&folder).is_dir())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_that_make_is_given_is_the_one_recorded() {
        let mut tools = Toolchain {
            llvm: Llvm::find(),
            rust_bin: "/bin".into(),
            bindgen: "/bin/bindgen".into(),
            versions: Versions {
                clang: "clang 19".into(),
                rustc: "rustc 1".into(),
                bindgen: "bindgen 0".into(),
                cc: None,
            },
            offline: true,
            sandbox: None,
        };
        tools.note_replacements(&["KCFLAGS=-O1".into()]).unwrap();
        assert_eq!(tools.versions.c_compiler(), "clang 19");
        tools
            .note_replacements(&["NAME=gcc".into(), "CC=echo $(NAME) 12".into()])
            .unwrap();
        assert_eq!(tools.versions.c_compiler(), "gcc 12 --version");
    }
}
