// SPDX-License-Identifier: GPL-2.0-only

//! The report of `bisect`, and of `bisect-step`.

use super::text::{details, indented};
use crate::bisect::{Finding, Mark};
use crate::host::text::printable;
use crate::results::Results;
use std::fmt::{self, Write};
use std::path::Path;

pub fn render(finding: &Finding, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, finding, output).expect("a String takes any text");
    printable(&text)
}

/// What `bisect-step` saw in its last run.
pub fn render_step(results: &Results, output: &Path) -> String {
    let mut text = String::new();
    let mut write = || {
        super::text::tree_and_compilers(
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

fn write(text: &mut String, finding: &Finding, output: &Path) -> fmt::Result {
    super::text::tree_and_compilers(text, Some(&finding.tree), Some(&finding.compilers))?;
    writeln!(text)?;
    for step in &finding.steps {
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
        finding.failure.id(),
        finding.odds.failures,
        finding.odds.runs
    )?;
    details(text, &finding.failure)?;
    writeln!(text, "\nLogs and results: {}\n", output.display())?;
    if let [culprit] = &finding.suspects[..] {
        return writeln!(text, "Fixes: {culprit}");
    }
    writeln!(
        text,
        "Skipped commits leave a range. It came with one of these {}:",
        finding.suspects.len()
    )?;
    finding
        .suspects
        .iter()
        .try_for_each(|commit| writeln!(text, "  {commit}"))
}
