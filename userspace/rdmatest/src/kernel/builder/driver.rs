// SPDX-License-Identifier: GPL-2.0-only

//! The guest driver, one static binary for each kind of process.

use super::Error;
use crate::host::cache::{Cache, Key, ledger};
use crate::host::embedded;
use crate::host::process;
use crate::host::progress::Step;
use crate::kernel::tools::Toolchain;
use crate::model::target::Abi;
use std::path::{Path, PathBuf};
use std::{fs, io};

const SOURCES: &[&str] = &[
    "userspace/guest/",
    "userspace/ops/",
    "userspace/protocol/",
    "rust-modules/ib-wire/",
];

pub struct Drivers<'a> {
    pub cache: &'a Cache,
    pub tools: &'a Toolchain,
    pub jobs: usize,
    pub log: &'a Path,
}

impl Drivers<'_> {
    pub fn find_or_build(&self, abi: &Abi) -> Result<PathBuf, Error> {
        let key = Key::default()
            .with(format!(
                "{abi:?} {} {}",
                self.tools.versions.clang, self.tools.versions.rustc
            ))
            .with(include_str!("driver.rs"));
        let entry = self
            .cache
            .path("drivers", embedded::extend_key(key, SOURCES));
        self.cache
            .find_or_make(
                &entry,
                || self.cache.lock("guest", &abi.rust_target),
                |_, dir| self.build_driver(abi, &dir.join("driver")),
            )
            .map_err(Error::of(Error::Driver))?;
        Ok(entry.join("driver"))
    }

    fn build_driver(&self, abi: &Abi, to: &Path) -> io::Result<()> {
        let step = Step::start(format_args!(
            "building the guest driver for {}",
            abi.rust_target
        ));
        let own = self.cache.path("guest", &abi.rust_target);
        let sources = own.join("sources");
        let output = own.join("target");
        embedded::extract(SOURCES, &sources)?;
        // Cargo does not miss a file that a build script wrote, so none of its output can stay.
        ledger::remove_if_damaged(&output)?;
        let flags = [
            format!("-Clinker={}", self.tools.llvm.program("clang")),
            format!("-Clink-arg=--target={}", abi.triple),
            format!("-Clink-arg=-fuse-ld={}", abi.linker()),
            "-Ctarget-feature=+crt-static".into(),
            "-Crelocation-model=static".into(),
        ];
        let mut cargo = self.tools.cargo();
        cargo.current_dir(sources.join("userspace/guest"));
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .args(["build", "--release", "--locked"]);
        // No distribution ships a standard library for all of these targets, so most have to be built.
        if !self.tools.has_library_for(&abi.rust_target) {
            cargo
                .env("RUSTC_BOOTSTRAP", "1")
                .args(["-Zbuild-std=std,panic_abort", "-Zbuild-std-features="]);
        }
        cargo
            .args([
                "--target",
                &abi.rust_target,
                "--jobs",
                &self.jobs.to_string(),
                "--target-dir",
            ])
            .arg(&output);
        let built = process::run_logged(cargo, &step, self.log);
        built.and(ledger::record(&output))?;
        fs::copy(
            output.join(&abi.rust_target).join("release/rdmatest-guest"),
            to,
        )
        .map(drop)
    }
}
