// SPDX-License-Identifier: GPL-2.0-only

//! The report of `bisect`, and of `bisect-step`.

use super::text::{details, indented};
use crate::host::text::printable;
use crate::model::results::Results;
use crate::workflow::bisect::{Bisection, Mark};
use std::fmt::{self, Write};
use std::path::Path;

pub fn render(found: &Bisection, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, found, output).expect("a String takes any text");
    printable(&text)
}

/// What `bisect-step` saw in its last run.
pub fn render_step(results: &Results, output: &Path) -> String {
    let mut text = String::new();
    let mut write = || {
        super::subject::tree_and_compilers(
            &mut text,
            results.tree.as_ref(),
            results.compilers.as_ref(),
        )?;
        super::text::failures(&mut text, results)?;
        super::text::errors(&mut text, results)?;
        writeln!(text, "\nLogs and results: {}", output.display())
    };
    write().expect("a String takes any text");
    printable(&text)
}

fn write(text: &mut String, found: &Bisection, output: &Path) -> fmt::Result {
    super::subject::tree_and_compilers(text, Some(&found.tree), Some(&found.compilers))?;
    writeln!(text)?;
    for step in &found.steps {
        let (mark, why) = match &step.mark {
            Mark::Good => ("good", String::new()),
            Mark::Bad => ("bad", String::new()),
            Mark::Skip(why) => ("skip", format!(": {}", indented(why))),
        };
        writeln!(
            text,
            "{mark:<4} {:>8} {:>5.0} s  {}{why}",
            crate::host::text::counted(step.runs as usize, "run"),
            step.seconds,
            step.commit
        )?;
    }
    write!(
        text,
        "\nFAIL {}, in {} of {} runs on bad commits",
        found.failure.id(),
        found.odds.failures,
        found.odds.runs
    )?;
    details(text, &found.failure)?;
    writeln!(text, "\nLogs and results: {}\n", output.display())?;
    if let [culprit] = &found.suspects[..] {
        return writeln!(text, "Fixes: {culprit}");
    }
    writeln!(
        text,
        "Skipped commits leave a range. It came with one of these {}:",
        found.suspects.len()
    )?;
    found
        .suspects
        .iter()
        .try_for_each(|commit| writeln!(text, "  {commit}"))
}
