// SPDX-License-Identifier: GPL-2.0-only

//! What the reply says under the subject of one patch.

use super::{fill, list, one_line, tests};
use crate::host::text::shell_command;
use crate::model::comparison::{Change, Kind};
use crate::report::changes;
use crate::workflow::abi::diff::{self, Difference};
use crate::workflow::review::{ChangedFile, Reach, Review, Reviewed};
use std::collections::{BTreeMap, BTreeSet};

/// Each paragraph about one patch. What others wrote is set in, so that none of it can pass for ours.
pub(in crate::report) fn points(review: &Review, number: usize, patch: &Reviewed) -> Vec<String> {
    let mut points = vec![summary(patch)];
    let mut list = |title: &str, items: Vec<String>| points.extend(list(title, &items));
    list(
        "This breaks the build:",
        patch
            .build_error
            .iter()
            .map(|error| without_paths(error))
            .collect(),
    );
    let groups = changes::groups(&patch.changes);
    for (kind, title) in [
        (Kind::NewlyFailing, "These tests newly fail:"),
        (Kind::NoLongerRun, "These tests no longer run:"),
        (Kind::Unknown, "These tests have no verdict:"),
        (Kind::Fixed, "These tests are fixed:"),
    ] {
        list(
            title,
            groups
                .iter()
                .filter(|group| group[0].kind == kind)
                .map(|group| change(group))
                .collect(),
        );
    }
    let failure = patch
        .changes
        .iter()
        .find(|change| change.kind == Kind::NewlyFailing);
    let applied = if number == 1 {
        "this patch".into()
    } else {
        format!("patches 1 to {number}")
    };
    list(
        &format!("To see the first of the failures, run this in a tree with {applied}:"),
        failure
            .iter()
            .map(|change| command(review, change))
            .collect(),
    );
    let found = |found: &crate::workflow::explore::Found| {
        let program = found.program.trim_end().replace('\n', "\n  ");
        format!(
            "{}{}, on {} with --seed {} --cpus {}:\n  {program}",
            one_line(&found.signature),
            found
                .point
                .as_ref()
                .map_or(String::new(), |point| format!(" after a pause in {point}")),
            found.kernel,
            found.seed,
            found.cpus
        )
    };
    list(
        "The explorer has found these, each with its file for `rdmatest run --fix-known-issues --program`:",
        patch.found.iter().map(found).collect(),
    );
    list(
        "The explorer has found these before this patch, and not with it:",
        patch.fixed.iter().map(found).collect(),
    );
    let changed = |changed: &crate::workflow::explore::Changed| {
        format!(
            "{}\n  {}",
            one_line(&changed.answer.to_string()),
            changed.program.trim_end().replace('\n', "\n  ")
        )
    };
    list(
        "The kernel answers this program of the explorer differently:",
        patch.changed.iter().map(changed).collect(),
    );
    let warning = |warning: &crate::workflow::review::Warning| {
        let bits = Vec::from_iter(warning.bits.iter().map(u8::to_string));
        format!("{}\n  (on {} bits)", warning.text, bits.join(" and "))
    };
    list(
        "The compiler has new complaints at W=1:",
        patch.warnings.iter().map(warning).collect(),
    );
    let (added, changed): (Vec<_>, Vec<_>) = patch
        .abi
        .iter()
        .partition(|difference| difference.kind == diff::Kind::Added);
    list("This changes the ABI:", abi(&changed));
    list("This adds to the ABI:", abi(&added));
    let answer = |answer| {
        let [what, place] = changes::answer(answer);
        format!("{}\n{}", one_line(&what), fill(&place, "  "))
    };
    list(
        "This changes what the kernel answers, which may be intended:",
        patch.answers.iter().map(answer).collect(),
    );
    list(
        "These tests of the changed code fail, as they did before:",
        tests(&patch.still_failing),
    );
    for (reach, title) in [
        (
            Reach::NotRun,
            "No passing test was seen to run these changed lines:",
        ),
        (
            Reach::NotBuilt,
            "These changed lines are not tested, since no test kernel has their code:",
        ),
        (
            Reach::NotMeasured,
            "These changed lines could not be counted:",
        ),
    ] {
        let files = patch.files.iter().filter(|_| patch.builds);
        list(
            title,
            files.filter_map(|file| lines_with(file, reach)).collect(),
        );
    }
    if patch.claims_fix && patch.tests > 0 && patch.lines().total > 0 && !patch.has_effect() {
        points.push(fill("This says that it fixes something. No test has another result with it, and no answer of the kernel changed, so the bug was not seen.", ""));
    }
    points
}

fn summary(patch: &Reviewed) -> String {
    match patch.lines() {
        _ if !patch.builds && patch.build_error.is_some() => "Not tested.".into(),
        _ if !patch.builds => "Not tested: the kernel still does not build here.".into(),
        lines if lines.total == 0 => "No changed line has code.".into(),
        lines => format!("{}.", super::share(&lines)),
    }
}

/// Takes the mirror's path off each file.
fn without_paths(text: &str) -> String {
    let word = |word: &'_ str| match word
        .split_once("/mirrors/")
        .and_then(|(_, rest)| rest.splitn(3, '/').nth(2))
    {
        Some(name) => name.to_owned(),
        None => word.to_owned(),
    };
    text.split_inclusive([' ', '\n']).map(word).collect()
}

fn change(group: &[&Change]) -> String {
    let first = group[0];
    let heading = changes::heading(group);
    let heading = heading.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == ' ');
    // The message of an error names our files.
    let why = match (first.kind, first.after) {
        (Kind::Fixed, _) => None,
        (Kind::Unknown, _) | (_, Some(crate::model::results::Status::Error)) => {
            Some(first.signature.clone())
        }
        _ => Some(without_paths(&first.message)),
    };
    why.into_iter()
        .chain(changes::doubts(first))
        .fold(heading.into(), |all, line| {
            format!("{all}\n{}", fill(&one_line(&line), "  "))
        })
}

fn command(review: &Review, Change { case, .. }: &Change) -> String {
    let (flavour, seed) = (case.flavour.to_string(), review.seed.to_string());
    shell_command([
        "rdmatest",
        "run",
        "--target",
        &case.target,
        "--flavour",
        &flavour,
        "--seed",
        &seed,
        &case.name,
    ])
}

/// One entry for each change, with the kinds of process that see it.
fn abi(differences: &[&Difference]) -> Vec<String> {
    let mut seen_by = BTreeMap::<_, BTreeSet<_>>::new();
    for Difference {
        case,
        key,
        old,
        new,
        ..
    } in differences
    {
        let [old, new] = [old, new].map(|value| value.as_deref().unwrap_or("(absent)"));
        let processes = seen_by
            .entry(one_line(&format!("{}: {key}: {old} -> {new}", case.name)))
            .or_default();
        processes.insert(format!("{}/{}", case.target, case.side));
    }
    let entry = |(what, processes): (String, BTreeSet<String>)| {
        format!(
            "{what}\n{}",
            fill(
                &format!("(on {})", Vec::from_iter(processes).join(", ")),
                "  "
            )
        )
    };
    seen_by.into_iter().map(entry).collect()
}

/// The changed lines of `file` that have this `reach`. A removed line has its number from before the patch.
fn lines_with(file: &ChangedFile, reach: Reach) -> Option<String> {
    let mut parts = Vec::new();
    for (sign, label) in [('+', ""), ('-', "removed ")] {
        let lines = file
            .changed()
            .filter(|line| line.sign == sign && line.reach == reach);
        let numbers = Vec::from_iter(lines.filter_map(|line| line.number.or(line.old_number)));
        let ranges = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        if !numbers.is_empty() {
            parts.push(format!("{label}{}", Vec::from_iter(ranges).join(", ")));
        }
    }
    (!parts.is_empty()).then(|| {
        fill(
            &format!("{}: {}", one_line(&file.name), parts.join("; ")),
            "",
        )
    })
}
