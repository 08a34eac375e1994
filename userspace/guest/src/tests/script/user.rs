// SPDX-License-Identifier: GPL-2.0-only

//! The files of `--script`.

use crate::harness::check::HarnessError;
use crate::harness::fixture::subtest;
use crate::programs::{self, Adopted, Crashes, LACKS_A_PROGRAM};
use crate::tests::prelude::*;
use rdmatest_protocol::session::Manager;
use std::path::Path;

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
    let mut no_verdict = None;
    for script in &adopted.paths {
        let name = script.file_stem().unwrap_or_default().to_string_lossy();
        subtest(&name, || {
            run_script(script).inspect_err(|error| {
                skips += usize::from(error.is::<Skip>());
                if error.is::<HarnessError>() {
                    no_verdict.get_or_insert(HarnessError(format!("{name}: {error}")));
                }
            })
        });
    }
    if let Some(error) = no_verdict {
        return Err(error.into());
    }
    if skips == adopted.paths.len() {
        return Err(Skip("every script has skipped itself".into()).into());
    }
    Ok(())
}

fn run_script(script: &Path) -> Result<()> {
    let crashes = Crashes::watch().map_err(|error| HarnessError(format!("{error:#}")))?;
    let folder = script.parent().unwrap_or(script);
    let (status, said) = programs::output_of(programs::command(script, "").current_dir(folder))?;
    print!("{said}");
    let last_words = said.lines().last().map_or(status.to_string(), String::from);
    match status.code() {
        Some(code) if SKIPS.contains(&code) => Err(Skip(last_words).into()),
        Some(code) if LACKS_A_PROGRAM.contains(&code) => Err(HarnessError(format!(
            "the script cannot run a program (exit code {code}): {last_words}"
        ))
        .into()),
        _ => {
            verdict((!status.success()).then(|| programs::failure("the script", status)))?;
            crashes.expect_none()
        }
    }
}
