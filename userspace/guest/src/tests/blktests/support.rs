// SPDX-License-Identifier: GPL-2.0-only

//! One group, run by blktests' own `check`.

use crate::harness::fixture::subtest;
use crate::programs::{self, Adopted};
use crate::tests::prelude::*;

/// It is in the guest's memory, and so are the disk images in it.
const RESULTS: &str = "/run/blktests";

/// Makes each case of `group` a subtest. `settings` are blktests' variables.
pub fn check(adopted: &Adopted, group: &str, settings: &[(&str, &str)]) -> Result<()> {
    let checkout = adopted.paths.first().context("no folder")?;
    // It makes its own link for each case.
    crate::clients::nldev::delete(&adopted.device())?;
    let mut check = programs::command(
        checkout.join("check"),
        &format!("--config /dev/null --output {RESULTS} {group}"),
    );
    check.current_dir(checkout).envs(settings.iter().copied());
    check.envs((adopted.kind == "rxe").then_some(("USE_RXE", "1")));
    let prefix = format!("{group}/");
    let (status, said) = programs::output_of(&mut check)?;

    // A case's line ends with its outcome, and indented lines after it say more.
    let mut cases: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    for line in said.lines() {
        let outcome = line
            .strip_suffix(']')
            .and_then(|line| line.rsplit_once('['));
        match (line.strip_prefix(&prefix).zip(outcome), cases.last_mut()) {
            (Some((name, (_, outcome))), _) => {
                cases.push((name.split(' ').next().unwrap_or(name), outcome, Vec::new()))
            }
            (None, Some((.., more))) if line.starts_with(' ') && !line.contains("runtime") => {
                more.push(line.trim())
            }
            _ => {}
        }
    }
    if let Some((.., why)) = cases.first()
        && cases.iter().all(|(_, outcome, _)| *outcome == "not run")
    {
        return Err(Skip(why.join("; ")).into());
    }
    for (name, outcome, more) in &cases {
        subtest(name, || match *outcome {
            "not run" => Err(Skip(more.join("; ")).into()),
            outcome => expect_eq("outcome", outcome, "passed").with_context(|| more.join("; ")),
        });
    }
    let has_failed = cases.iter().any(|(_, outcome, _)| *outcome == "failed");
    let is_stray = |line: &&str| !line.starts_with(&prefix) && !line.starts_with(' ');
    expect_that(
        "an exit code that fits the cases",
        !cases.is_empty() && status.code() == Some(has_failed.into()),
        (status, said.lines().rfind(is_stray)),
    )
}
