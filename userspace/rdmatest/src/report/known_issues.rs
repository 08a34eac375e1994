// SPDX-License-Identifier: GPL-2.0-only

//! What `known-issues` prints, and what other reports say about one.

use super::text::indented;
use crate::host::text::printable;
use crate::model::known_issues::{Issue, Trigger};
use crate::model::results::{Exit, Results};
use crate::workflow::known_issues::{Checked, Presence};
use std::fmt::{self, Write};
use std::path::Path;

/// What the file says about an issue, each line set in.
pub(super) fn describe(issue: &Issue) -> String {
    let entry = &issue.entry;
    let trigger = entry.trigger.map(|trigger| match trigger {
        Trigger::Peer => "a peer, so report it in private".to_owned(),
        Trigger::User => "an unprivileged user, so report it in private".to_owned(),
    });
    let labelled = [
        ("at fault", entry.function.clone()),
        ("trigger", trigger),
        ("tests", Some(entry.tests.join(" "))),
        ("patch", entry.patch.clone()),
    ];
    let labelled = labelled
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)));
    let lines = labelled
        .chain(issue.limits())
        .map(|(label, value)| format!("{label}: {value}"));
    let lines = entry.summary.clone().into_iter().chain(lines);
    String::from_iter(lines.map(|line| format!("  {}\n", indented(&line))))
}

pub fn list(issues: &[&Issue]) -> String {
    let entries = issues
        .iter()
        .map(|issue| format!("{}\n{}", indented(issue.id()), describe(issue)));
    printable(&String::from_iter(entries))
}

pub fn checked(checked: &Checked, results: &Results, output: &Path) -> String {
    let mut text = String::new();
    write_checked(&mut text, checked, results, output).expect("a String takes any text");
    printable(&text)
}

fn write_checked(
    text: &mut String,
    checked: &Checked,
    results: &Results,
    output: &Path,
) -> fmt::Result {
    super::subject::write_subject(text, results)?;
    super::text::failures(text, results)?;
    super::text::errors(text, results)?;
    let mut counts = Vec::new();
    for (presence, count, heading) in [
        (Presence::Shows, "still show", "These still show"),
        (
            Presence::NotRun,
            "not checked",
            "No test of these ran on a kernel that they are listed for",
        ),
        (
            Presence::Hidden,
            "unknown",
            "The tests of these have no verdict, fail in another way, or show it only by chance",
        ),
        (Presence::Gone, "no longer show", "These no longer show"),
    ] {
        counts.push(format!("{} {count}", checked.count(presence)));
        if checked.count(presence) > 0 {
            writeln!(text, "\n{heading}:")?;
        }
        for (id, _) in checked.issues.iter().filter(|(_, own)| *own == presence) {
            writeln!(text, "  {}", indented(id))?;
        }
    }
    let verdict = match checked.exit() {
        Exit::Green => "UNCHANGED",
        Exit::Failed => "CHANGED",
        Exit::NoVerdict => "NO VERDICT",
    };
    writeln!(text, "\nLogs and results: {}", output.display())?;
    writeln!(text, "{verdict}: {}", counts.join(", "))
}
