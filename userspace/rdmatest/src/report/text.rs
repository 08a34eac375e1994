// SPDX-License-Identifier: GPL-2.0-only

//! The report on standard output: what was tested, what did not pass, and the counts.

use crate::host::text::printable;
use crate::model::catalogue::Manifests;
use crate::model::known_issues::KnownIssues;
use crate::model::results::{Exit, Results, Status, TestResult};
use std::fmt::{self, Write};
use std::path::Path;

/// Lines of a kernel report that are shown. The results and the console log keep all of it.
const MAX_QUOTED_LINES: usize = 120;
const MAX_OTHER_FINDINGS: usize = 10;

/// `output` is the folder of the logs, if there is one.
pub fn render(results: &Results, known: &KnownIssues, output: Option<&Path>) -> String {
    let mut text = String::new();
    let mut write = || {
        super::subject::write_subject(&mut text, results)?;
        if let Some(comparison) = &results.comparison {
            super::changes::write(&mut text, comparison)?;
        } else {
            failures(&mut text, results)?;
            errors(&mut text, results)?;
            expected(&mut text, results, known)?;
            figures(&mut text, results)?;
            table(&mut text, results)?;
        }
        results
            .coverage
            .iter()
            .try_for_each(|summary| super::coverage::table(&mut text, summary))?;
        writeln!(text)?;
        output
            .iter()
            .try_for_each(|output| writeln!(text, "Logs and results: {}", output.display()))?;
        writeln!(
            text,
            "{}{}",
            super::subject::scope(results),
            closing_line(results)
        )
    };
    write().expect("a String takes any text");
    printable(&text)
}

/// `text` with its further lines set in, so that none can pass for a line of ours.
pub(super) fn indented(text: &str) -> String {
    text.replace('\n', "\n    ")
}

/// The results with `status`, in groups that share `key`, in the order of their first members.
pub(super) fn grouped<'a, K: Ord>(
    results: &'a Results,
    status: &[Status],
    key: impl Fn(&'a TestResult) -> K,
) -> Vec<Vec<&'a TestResult>> {
    let mut places = std::collections::BTreeMap::new();
    let mut groups: Vec<Vec<&TestResult>> = Vec::new();
    for result in results
        .results
        .iter()
        .filter(|result| status.contains(&result.status))
    {
        let place = *places.entry(key(result)).or_insert(groups.len());
        groups.resize(groups.len().max(place + 1), Vec::new());
        groups[place].push(result);
    }
    groups
}

fn kernel_of(result: &TestResult) -> String {
    format!("{} {}", result.target, result.flavour)
}

pub(super) fn failures(text: &mut String, results: &Results) -> fmt::Result {
    for group in grouped(results, &[Status::Fail], |result| {
        (
            kernel_of(result),
            result.side,
            &result.name,
            &result.signature,
        )
    }) {
        let first = group[0];
        write!(
            text,
            "\nFAIL {} ({} {})",
            first.name,
            kernel_of(first),
            first.side
        )?;
        if group.len() > 1 || first.iteration > 1 {
            write!(
                text,
                ", in {} of its runs, first in run {}",
                group.len(),
                first.iteration
            )?;
        }
        details(text, first)?;
    }
    Ok(())
}

pub(super) fn errors(text: &mut String, results: &Results) -> fmt::Result {
    for group in grouped(results, &[Status::Error], |result| {
        (kernel_of(result), &result.message)
    }) {
        match group[..] {
            [only] => write!(
                text,
                "\nERROR {} ({} {})",
                only.name,
                kernel_of(only),
                only.side
            )?,
            _ => write!(
                text,
                "\nERROR {} ({})",
                crate::host::text::counted(group.len(), "test"),
                kernel_of(group[0])
            )?,
        }
        details(text, group[0])?;
    }
    Ok(())
}

/// Every line is indented, so that nothing that a guest wrote can pass for a line of ours.
pub(super) fn details(text: &mut String, result: &TestResult) -> fmt::Result {
    writeln!(text, "\n  {}", indented(&result.message))?;
    let others = result
        .findings
        .iter()
        .filter(|finding| finding.message != result.message);
    for finding in others.take(MAX_OTHER_FINDINGS) {
        writeln!(text, "  also: {}", indented(&finding.message))?;
        writeln!(
            text,
            "    with the signature: {}",
            indented(&finding.signature)
        )?;
    }
    let failed = result.status == Status::Fail;
    let labelled = [
        (
            "signature:",
            Some(result.signature.clone()).filter(|_| failed),
        ),
        (
            "guards:",
            Some(result.guards.clone()).filter(|guards| failed && !guards.is_empty()),
        ),
        (
            "console:",
            result.log.as_ref().map(|log| log.display().to_string()),
        ),
        (
            "packets:",
            result
                .captures
                .iter()
                .map(|file| file.display().to_string())
                .reduce(|all, file| all + " " + &file),
        ),
        ("again:", result.rerun.clone()),
        ("replay:", result.replay.clone()),
    ];
    for (label, value) in labelled {
        value.map_or(Ok(()), |value| {
            writeln!(text, "  {label:<11}{}", indented(&value))
        })?;
    }
    for (index, frame) in result.stack.iter().enumerate() {
        writeln!(
            text,
            "  {:<11}{}",
            if index == 0 { "stack:" } else { "" },
            indented(&frame.to_string())
        )?;
    }
    for lines in [&result.output, &result.report] {
        lines
            .iter()
            .take(MAX_QUOTED_LINES)
            .try_for_each(|line| writeln!(text, "  | {}", line.replace('\n', "\n  | ")))?;
        if lines.len() > MAX_QUOTED_LINES {
            writeln!(
                text,
                "  | ... and {} more lines",
                lines.len() - MAX_QUOTED_LINES
            )?;
        }
    }
    Ok(())
}

fn expected(text: &mut String, results: &Results, known: &KnownIssues) -> fmt::Result {
    for status in [Status::Xfail, Status::Xpass, Status::Skip] {
        for group in grouped(results, &[status], |result| {
            result.known_issue.as_ref().unwrap_or(&result.message)
        }) {
            let mut kernels: Vec<String> = group.iter().copied().map(kernel_of).collect();
            kernels.dedup();
            let first = group[0];
            let reason = first.known_issue.as_ref().unwrap_or(&first.message);
            writeln!(
                text,
                "\n{} {} ({}): {}",
                status.name().to_uppercase(),
                crate::host::text::counted(group.len(), "test"),
                kernels.join(", "),
                indented(reason)
            )?;
            first
                .known_issue
                .iter()
                .flat_map(|id| known.describe(id))
                .try_for_each(|line| writeln!(text, "  {}", line.replace('\n', "\n  ")))?;
        }
    }
    Ok(())
}

/// What the tests of some suites have measured.
fn figures(text: &mut String, results: &Results) -> fmt::Result {
    let shown = results.results.iter().filter(|result| {
        result.status == Status::Pass
            && Manifests::suite(result.suite()).is_some_and(|suite| suite.show_output)
            && !result.output.is_empty()
    });
    for result in shown {
        writeln!(
            text,
            "\nPASS {} ({} {})",
            result.name,
            kernel_of(result),
            result.side
        )?;
        result
            .output
            .iter()
            .try_for_each(|line| writeln!(text, "  | {}", line.replace('\n', "\n  | ")))?;
    }
    Ok(())
}

fn table(text: &mut String, results: &Results) -> fmt::Result {
    write!(text, "\n{:<8}{:<9}{:<7}", "target", "flavour", "side")?;
    Status::ALL
        .iter()
        .try_for_each(|status| write!(text, "{:>7}", status.name()))?;
    for kernel in grouped(results, &Status::ALL, kernel_of) {
        for side in crate::protocol::Side::ALL
            .into_iter()
            .filter(|&side| kernel.iter().any(|result| result.side == side))
        {
            write!(
                text,
                "\n{:<8}{:<9}{side:<7}",
                kernel[0].target, kernel[0].flavour
            )?;
            for status in Status::ALL {
                write!(
                    text,
                    "{:>7}",
                    kernel
                        .iter()
                        .filter(|result| (result.side, result.status) == (side, status))
                        .count()
                )?;
            }
        }
    }
    writeln!(text)
}

pub(super) fn closing_line(results: &Results) -> String {
    let count = |status| results.count(status);
    let verdict = match results.exit() {
        Exit::Green => "GREEN",
        Exit::Failed if count(Status::Fail) == 0 && results.comparison.is_none() => {
            "RED under --strict"
        }
        Exit::Failed => "RED",
        Exit::NoVerdict => "NO VERDICT",
    };
    if let Some(comparison) = &results.comparison {
        return format!(
            "{verdict} against the base: {}",
            super::changes::counts(comparison)
        );
    }
    let shown = Status::ALL
        .into_iter()
        .filter(|&status| matches!(status, Status::Pass | Status::Fail) || count(status) > 0);
    let counts: Vec<String> = shown
        .map(|status| format!("{} {}", count(status), status.name()))
        .collect();
    format!("{verdict}: {}", counts.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::finding::{Finding, Kind};
    use crate::model::results::sample;

    #[test]
    fn a_guest_can_neither_fake_a_line_nor_drive_the_terminal() {
        let hostile = "x\nGREEN: 1 pass\r\x1b[2J";
        let mut results = sample(&[&format!("x86_64 native umad.a fail {hostile}")]);
        results.results[0].output = vec![hostile.into()];
        results.results[0].findings = vec![Finding::new(
            Kind::Check,
            hostile,
            format!("other {hostile}"),
        )];

        let text = render(&results, &KnownIssues::default(), None);
        assert!(
            !text.contains(['\r', '\x1b']) && !text.contains("\nGREEN"),
            "{text}"
        );
        assert!(text.ends_with("\nRED: 0 pass, 1 fail\n"), "{text}");
    }
}
