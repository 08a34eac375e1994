// SPDX-License-Identifier: GPL-2.0-only

//! The files of `--script`.

use crate::harness::fixture::subtest;
use crate::programs::{self, Adopted, Crashes};
use crate::tests::prelude::*;
use rdmatest_protocol::session::Manager;

tests! {
    "script.user" { sides: ["native"], seconds: 600 }
    run {
        // Ordinary use of the machine's devices causes these.
        logs: [
            "* speed is unknown, defaulting to 1000",
            "*: enabling connected mode will cause multicast packet drops",
            "*: mtu > * will cause multicast packet drops.",
        ],
    }
}

/// The exit codes for a skip of kselftest, of Automake and of `git bisect run`.
const SKIPS: [i32; 3] = [4, 77, 125];

/// Each script exits with 0, on the machine that `exec` has by default.
fn run(adopted: &Adopted) -> Result<()> {
    programs::session::add_devices(2, Manager::BuiltIn)?;
    let mut skips = 0;
    for script in &adopted.paths {
        let crashes = Crashes::watch()?;
        let (status, said) = programs::output_of(
            programs::command(script, "").current_dir(script.parent().context("no folder")?),
        )?;
        print!("{said}");
        subtest(
            &script.file_stem().unwrap_or_default().to_string_lossy(),
            || {
                if status.code().is_some_and(|code| SKIPS.contains(&code)) {
                    skips += 1;
                    return Err(
                        Skip(said.lines().last().map_or(status.to_string(), String::from)).into(),
                    );
                }
                verdict((!status.success()).then(|| programs::failure("the script", status)))
                    .and(crashes.expect_none())
            },
        );
    }
    match skips == adopted.paths.len() {
        true => Err(Skip("every script has skipped itself".into()).into()),
        false => Ok(()),
    }
}
