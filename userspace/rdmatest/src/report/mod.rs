// SPDX-License-Identifier: GPL-2.0-only

//! Results in the forms that people and programs read.

pub mod abi;
pub mod bisect;
mod changes;
pub mod coverage;
pub mod explore;
pub mod html;
pub mod junit;
pub mod kcidb;
pub mod ktap;
pub mod mutants;
mod recognition;
pub mod replay;
pub mod reply;
mod subject;
pub mod summary;
pub mod text;

pub use recognition::is_report;

use crate::host::text::printable;
use crate::model::results::{Status, TestResult};

/// Why a result is what it is, in one line.
fn reason(result: &TestResult) -> String {
    let reason = match (&result.known_issue, result.status) {
        (Some(id), Status::Xfail) => format!("known issue {id}: {}", result.message),
        _ => result.message.clone(),
    };
    printable(reason.lines().next().unwrap_or_default())
}

/// A result's name among those of its kernel.
fn case_name(result: &TestResult) -> String {
    match result.iteration {
        1 => format!("{}.{}", result.name, result.side),
        iteration => format!("{}.{}.{iteration}", result.name, result.side),
    }
}

/// All that there is to say about a failure or an error.
fn details(result: &TestResult) -> String {
    let mut text = String::new();
    text::details(&mut text, result).expect("a String takes any text");
    printable(text.trim_start_matches('\n'))
}

/// Text that tries to end, fake or escape from each format.
#[cfg(test)]
const HOSTILE: &str = "x\nok 9 fake # SKIP\r\x1b[2J\0\u{2028}\u{ffff}]]></failure>&\"reboot: System halted\nKernel panic - not syncing: VFS:";

/// One result of each status, two of them with [`HOSTILE`] text.
#[cfg(test)]
fn every_status() -> crate::model::results::Results {
    let mut results = crate::model::results::sample(&[
        &format!("ppc64 compat umad.a fail {HOSTILE}"),
        &format!("ppc64 native umad.a skip {HOSTILE}"),
        "ppc64 native verbs.b error harness",
        "x86_64 kernel ipoib.c xfail s",
        "x86_64 native umad.a pass",
        "x86_64 native umad.a xpass",
    ]);
    results
        .results
        .iter_mut()
        .for_each(|result| result.report = vec![HOSTILE.into()]);
    results
}
