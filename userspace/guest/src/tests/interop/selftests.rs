// SPDX-License-Identifier: GPL-2.0-only

//! The tree's own `tools/testing/selftests/rdma`.

use crate::harness::fixture::{Fixture, subtest};
use crate::programs::{self, WithPrograms};
use crate::sys::module;
use crate::tests::prelude::*;
use rdmatest_protocol::{Job, paths};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

tests! {
    "interop.selftests" {
        devices: ["rxe"], sides: ["native"], seconds: 600, modules: ["ib_uverbs", "rdma_ucm"],
        manual_modules: ["tun"], files: ["tools/testing/selftests/rdma"],
        log_sets: ["rxe_no_qp1"],
        // This comes as the interface under a device goes.
        logs: ["infiniband *: ib_query_port failed (-19)"],
    }
    rdma {}
}

/// The exit code with which a kselftest skips itself.
const KSFT_SKIP: i32 = 4;

/// What the scripts need to know, read before the root changes.
struct Kernel {
    tree: PathBuf,
    config: String,
    modules: Vec<String>,
}

impl Fixture for Kernel {
    fn set_up(_: &Job) -> Result<Self> {
        Ok(Self {
            tree: std::ffi::OsString::from_vec(fs::read(paths::TREE)?).into(),
            config: sys::read_text(paths::CONFIG)?,
            modules: module::loaded()?,
        })
    }

    /// The scripts unload what later tests need.
    fn tear_down(self) -> Result<()> {
        self.restore_modules()
    }
}

impl Kernel {
    fn restore_modules(&self) -> Result<()> {
        for name in self
            .modules
            .iter()
            .rev()
            .filter(|name| !module::is_loaded(name))
        {
            files::load_module(name, "")?;
        }
        Ok(())
    }
}

/// Every script of the tree's RDMA selftests passes. One that skips itself has not.
fn rdma(WithPrograms(kernel, _): &WithPrograms<Kernel>) -> Result<()> {
    programs::install_modules(&kernel.config)?;
    let dir = kernel.tree.join("tools/testing/selftests/rdma");
    let makefile = sys::read_text(dir.join("Makefile"))?;
    let scripts: Vec<&str> = makefile
        .split_whitespace()
        .filter(|word| word.ends_with(".sh"))
        .collect();
    expect_that("some scripts", !scripts.is_empty(), "none")?;
    let mut failed = Vec::new();
    for script in scripts {
        // One script counts on its being loaded on demand.
        programs::run("modprobe", "tun")?;
        let (status, said) = programs::try_run("bash", &[dir.join(script).as_os_str()])?;
        observe(script, status);
        if !status.success() {
            println!("{script}: {status}\n{said}");
            failed.push(script);
        }
        subtest(script.trim_end_matches(".sh"), || match status.code() {
            Some(KSFT_SKIP) => Err(Skip(said.lines().last().unwrap_or(script).into()).into()),
            code => expect_eq("exit code", code, Some(0)),
        });
        wait::until_idle()?;
        kernel.restore_modules()?;
    }
    verdict((!failed.is_empty()).then(|| {
        Failure::new(
            format!("failed: {}", failed.join(" ")),
            format!(
                "expected every script to pass, but not {}",
                failed.join(", ")
            ),
        )
    }))
}
