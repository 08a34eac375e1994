// SPDX-License-Identifier: GPL-2.0-only

//! What `run --base` found.

use super::text::indented;
use crate::host::text::counted;
use crate::model::comparison::{Answer, Change, Comparison, Differences, Kind};
use crate::model::results::Status;
use std::collections::BTreeSet;
use std::fmt::{self, Write};

/// A swapped mask changes hundreds of answers. The JSON has them all.
const MAX_ANSWERS: usize = 40;
const MAX_REQUEST_LEN: usize = 300;

const KINDS: [(Kind, &str); 4] = [
    (Kind::NewlyFailing, "newly failing"),
    (Kind::NoLongerRun, "no longer run"),
    (Kind::Unknown, "without a verdict"),
    (Kind::Fixed, "fixed"),
];

/// Each failure and fix stands alone. The other changes share an entry with those that have their reason.
pub(super) fn groups(changes: &[Change]) -> Vec<Vec<&Change>> {
    let key = |change: &'_ Change| {
        (
            change.kind,
            change.case.flavour,
            change.case.target.clone(),
            change.message.clone(),
        )
    };
    let mut sorted: Vec<&Change> = changes.iter().collect();
    let alone = |change: &Change| matches!(change.kind, Kind::NewlyFailing | Kind::Fixed);
    sorted.sort_by_cached_key(|change| (change.kind, (!alone(change)).then(|| key(change))));
    sorted
        .chunk_by(|a, b| !alone(a) && key(a) == key(b))
        .map(Vec::from)
        .collect()
}

pub(super) fn heading(group: &[&Change]) -> String {
    let Change {
        kind,
        case,
        before,
        after,
        ..
    } = group[0];
    let name = |status: &Option<Status>| status.map_or("absent", Status::name);
    let what = match group {
        [_] => format!("{case}: {} -> {}", name(before), name(after)),
        _ => format!(
            "{} ({} {}), such as {}",
            counted(group.len(), "test"),
            case.target,
            case.flavour,
            case.name
        ),
    };
    format!("{} {what}", KINDS[*kind as usize].1.to_uppercase())
}

/// Each step with its title, if the comparison has titles.
fn titled(comparison: &Comparison) -> impl Iterator<Item = (Option<String>, &Differences)> {
    let commits = comparison
        .steps
        .iter()
        .filter(|step| step.commit.is_some())
        .count();
    (1..).zip(&comparison.steps).map(move |(number, step)| {
        let title = match &step.commit {
            Some(commit) => format!("Patch {number}/{commits} {}", indented(&commit.to_string())),
            None => "Uncommitted changes".into(),
        };
        ((commits > 0).then_some(title), &step.differences)
    })
}

pub(super) fn doubts(change: &Change) -> Vec<String> {
    let untested = change
        .untested
        .iter()
        .map(|id| format!("{id:.12}"))
        .collect::<Vec<_>>()
        .join(", ");
    let untested = (!untested.is_empty())
        .then(|| format!("it had no verdict at {untested}, so the change may be from there"));
    let repeats = change.repeats.filter(|(failed, runs)| failed < runs);
    let flaky = repeats.map(|(failed, runs)| {
        format!("it failed in {failed} of {runs} more runs, so it may be older; `bisect` can tell")
    });
    untested.into_iter().chain(flaky).collect()
}

/// The answer, and on a second line where it was seen.
pub(super) fn answer(answer: &Answer) -> [String; 2] {
    let tests = BTreeSet::from_iter(answer.seen.iter().map(|seen| &seen.case.name));
    let first = &answer.seen[0].case;
    let place = match tests.len() - 1 {
        0 => format!("in {first}"),
        more => format!("in {first} and {}", counted(more, "more test")),
    };
    [answer.to_string(), place]
}

pub(super) fn write_answers(text: &mut String, answers: &[Answer]) -> fmt::Result {
    for own in answers.iter().take(MAX_ANSWERS) {
        let [what, place] = answer(own);
        writeln!(text, "  {}\n    {}", indented(&what), indented(&place))?;
        if let Some(arguments) = own.seen[0]
            .request
            .strip_prefix(&own.operation)
            .filter(|rest| !rest.is_empty())
        {
            writeln!(text, "    with{:.MAX_REQUEST_LEN$}", indented(arguments))?;
        }
    }
    if answers.len() > MAX_ANSWERS {
        writeln!(text, "  ... and {} more", answers.len() - MAX_ANSWERS)?;
    }
    Ok(())
}

pub(super) fn write(text: &mut String, comparison: &Comparison) -> fmt::Result {
    for (title, Differences { changes, answers }) in titled(comparison) {
        if let Some(title) = title {
            writeln!(
                text,
                "\n{title}{}",
                if changes.is_empty() && answers.is_empty() {
                    ": no change"
                } else {
                    ""
                }
            )?;
        }
        for group in groups(changes) {
            let first = group[0];
            writeln!(text, "\n{}", heading(&group))?;
            let again = first
                .rerun
                .iter()
                .map(|command| format!("again: {command}"));
            let message = Some(first.message.clone())
                .filter(|message| !message.is_empty() && first.kind != Kind::Fixed);
            for line in message.into_iter().chain(doubts(first)).chain(again) {
                writeln!(text, "  {}", indented(&line))?;
            }
        }
        if !answers.is_empty() {
            writeln!(text, "\nANSWERS that differ, in tests that end as before")?;
            write_answers(text, answers)?;
        }
    }
    Ok(())
}

/// The same in short, one entry for each group.
pub(super) fn headlines(comparison: &Comparison) -> Vec<String> {
    let mut entries = Vec::new();
    for (title, Differences { changes, .. }) in titled(comparison) {
        for group in groups(changes) {
            let signature =
                Some(group[0].signature.clone()).filter(|signature| !signature.is_empty());
            let lines = title
                .clone()
                .into_iter()
                .chain(signature)
                .chain(doubts(group[0]));
            entries.push(lines.fold(heading(&group), |entry, line| {
                format!("{entry}\n  {}", indented(&line))
            }));
        }
    }
    entries
}

/// Such as `1 newly failing, 0 no longer run, 2 fixed`.
pub(super) fn counts(comparison: &Comparison) -> String {
    let shown = KINDS
        .iter()
        .filter(|(kind, _)| *kind != Kind::Unknown || comparison.count(*kind) > 0);
    shown
        .map(|(kind, name)| format!("{} {name}", comparison.count(*kind)))
        .collect::<Vec<_>>()
        .join(", ")
}
