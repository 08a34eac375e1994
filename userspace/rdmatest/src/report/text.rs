// SPDX-License-Identifier: GPL-2.0-only

//! The report on standard output: what was tested, what did not pass, and the counts.

use crate::host::text::{counted, printable};
use crate::model::catalogue::Manifests;
use crate::model::known_issues::KnownIssues;
use crate::model::results::{Exit, Results, Status, TestResult};
use std::fmt::{self, Write};
use std::path::Path;

/// Lines of a kernel report that are shown. The results and the console log keep all of it.
const MAX_QUOTED_LINES: usize = 120;
const MAX_OTHER_FINDINGS: usize = 10;

/// `output` is the folder of the logs, if there is one. With `known`, each issue that has shown is described.
pub fn render(results: &Results, known: Option<&KnownIssues>, output: Option<&Path>) -> String {
    let mut text = String::new();
    let mut write = || {
        super::subject::write_subject(&mut text, results)?;
        if let Some(comparison) = &results.comparison {
            super::changes::write(&mut text, comparison)?;
        } else {
            failures(&mut text, results)?;
            errors(&mut text, results)?;
            xpasses(&mut text, results)?;
            skips(&mut text, results)?;
            figures(&mut text, results)?;
            xfails(&mut text, results, known)?;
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
                counted(group.len(), "test"),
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
            "issue:",
            result.related_issue.as_ref().map(ToString::to_string),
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
    if result.signature != "hang" || result.blocked.is_empty() {
        for (index, frame) in result.stack.iter().enumerate() {
            let label = if index == 0 { "stack:" } else { "" };
            writeln!(text, "  {label:<11}{}", indented(&frame.to_string()))?;
        }
    }
    for blocked in &result.blocked {
        let whose = if blocked.of_test { "the test's " } else { "" };
        writeln!(
            text,
            "  {:<11}{whose}{}",
            "blocked:",
            indented(&blocked.task)
        )?;
        for frame in &blocked.stack {
            writeln!(text, "  {:<13}{}", "", indented(&frame.to_string()))?;
        }
    }
    // The dump of all tasks would only repeat the blocked ones.
    let is_dump = |line: &String| !result.blocked.is_empty() && line.starts_with("sysrq: ");
    let mut report = result
        .report
        .split(is_dump)
        .next()
        .unwrap_or_default()
        .to_vec();
    // A panic prints the fabric's last packets, which seldom concern a test on another device.
    report.retain(|line| result.name.ends_with(".sim") || !line.starts_with("ibdevsim: packet "));
    for lines in [&result.output, &report] {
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

/// Such as `SKIP 2 tests (ppc32 fast)`.
fn heading(group: &[&TestResult]) -> String {
    let mut kernels: Vec<String> = group.iter().copied().map(kernel_of).collect();
    kernels.dedup();
    let status = group[0].status.name().to_uppercase();
    format!(
        "{status} {} ({})",
        counted(group.len(), "test"),
        kernels.join(", ")
    )
}

fn skips(text: &mut String, results: &Results) -> fmt::Result {
    let groups = grouped(results, &[Status::Skip], |result| &result.message);
    if !groups.is_empty() {
        writeln!(text)?;
    }
    for group in groups {
        writeln!(text, "{}: {}", heading(&group), indented(&group[0].message))?;
    }
    Ok(())
}

/// One line for each test that a known issue expects to fail, and that has passed.
pub(super) fn xpass_lines(results: &Results) -> Vec<String> {
    let groups = grouped(results, &[Status::Xpass], TestResult::id);
    let line = |first: &TestResult| format!("XPASS {}: {}", first.id(), super::reason(first));
    Vec::from_iter(groups.iter().map(|group| line(group[0])))
}

fn xpasses(text: &mut String, results: &Results) -> fmt::Result {
    let lines = xpass_lines(results);
    if !lines.is_empty() {
        writeln!(text, "\n{}", lines.join("\n"))?;
    }
    Ok(())
}

fn xfails(text: &mut String, results: &Results, known: Option<&KnownIssues>) -> fmt::Result {
    let groups = grouped(results, &[Status::Xfail], |result| &result.known_issue);
    let Some(known) = known else {
        if !groups.is_empty() {
            let tests = counted(results.count(Status::Xfail), "test");
            let issues = counted(groups.len(), "known issue");
            writeln!(text, "\nXFAIL {tests}, for {issues}; --verbose lists them")?;
        }
        return Ok(());
    };
    for group in groups {
        let id = group[0].known_issue.as_deref().unwrap_or_default();
        writeln!(text, "\n{}: {}", heading(&group), indented(id))?;
        if let Ok(issue) = known.named(id) {
            text.push_str(&super::known_issues::describe(issue));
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
    fn a_green_run_has_one_line_for_all_its_known_issues() {
        let mut results = sample(&["x86_64 native umad.a xfail s"; 50]);
        for (number, result) in results.results.iter_mut().enumerate() {
            result.known_issue = Some(format!("issue-{}", number / 2));
        }
        let text = render(&results, None, None);
        assert!(
            text.contains("XFAIL 50 tests, for 25 known issues") && text.lines().count() < 24,
            "{text}"
        );
        assert!(render(&results, Some(&KnownIssues::default()), None).contains("issue-24"));
    }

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

        let text = render(&results, None, None);
        assert!(
            !text.contains(['\r', '\x1b']) && !text.contains("\nGREEN"),
            "{text}"
        );
        assert!(text.ends_with("\nRED: 0 pass, 1 fail\n"), "{text}");
    }
}
