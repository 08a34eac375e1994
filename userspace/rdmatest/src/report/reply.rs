// SPDX-License-Identifier: GPL-2.0-only

//! The answer to a series, as a mail: 72 columns where that does no harm, and no path of this machine.

use super::changes;
use super::subject::tree_in_short;
use crate::host::text::{counted, printable, shell_command};
use crate::model::comparison::{Change, Kind};
use crate::model::results::Exit;
use crate::workflow::abi::diff::{self, Difference};
use crate::workflow::review::{ChangedFile, Reach, Review, Reviewed};
use std::collections::{BTreeMap, BTreeSet};

const WIDTH: usize = 72;
/// Of each kind of point under one patch. The JSON has them all.
const MAX_LISTED: usize = 6;

/// `tester` is the name for a `Tested-by`.
pub fn render(review: &Review, tester: &str) -> String {
    let mut lines = Vec::from_iter(
        review
            .author
            .iter()
            .map(|author| format!("To: {}", one_line(author))),
    );
    lines.push(format!("Subject: Re: {}", one_line(&review.subject)));
    if let Some(id) = &review.message_id {
        lines.extend([format!("In-Reply-To: {id}"), format!("References: {id}")]);
    }
    lines.extend(
        [
            "MIME-Version: 1.0",
            "Content-Type: text/plain; charset=UTF-8",
            "Content-Transfer-Encoding: 8bit",
            "",
        ]
        .map(String::from),
    );
    lines.push(fill(&verdict(review), ""));
    for (number, patch) in (1..).zip(&review.patches) {
        let subject = Some(one_line(&patch.subject)).filter(|subject| !subject.is_empty());
        lines.push(format!(
            "\n> {}",
            subject.unwrap_or(format!("Patch {number}"))
        ));
        let points = points(review, number, patch);
        lines.extend(points.is_empty().then(|| "\nNothing to report.".into()));
        lines.extend(points.iter().map(|point| format!("\n{point}")));
    }
    lines.push(format!("\n{}", fill(&method(review), "")));
    lines.extend(
        review
            .is_tested_throughout()
            .then(|| format!("\nTested-by: {}", one_line(tester))),
    );
    printable(&(lines.join("\n") + "\n"))
}

fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

fn fill(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(indent)
        .subsequent_indent(indent);
    textwrap::fill(
        text,
        options
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    )
}

pub(super) fn verdict(review: &Review) -> String {
    let blamed = (1..)
        .zip(&review.patches)
        .filter(|(_, patch)| patch.is_blamed());
    let blamed = Vec::from_iter(blamed.map(|(number, _): (usize, _)| number.to_string()));
    let verdict = match review.exit() {
        Exit::Failed => format!(
            "RED: rdmatest found a problem in {} {}.",
            if blamed.len() == 1 {
                "patch"
            } else {
                "patches"
            },
            blamed.join(", ")
        ),
        Exit::Green if review.is_tested_throughout() => {
            "GREEN: rdmatest found no problem in this series.".into()
        }
        Exit::Green => {
            "GREEN: rdmatest found no problem, but parts of this series are not tested.".into()
        }
        Exit::NoVerdict if review.tests > 0 && !review.is_tested() => {
            "NO VERDICT: this series is not tested, since none of its changed code ran.".into()
        }
        Exit::NoVerdict => "NO VERDICT: rdmatest could not make all of its checks.".into(),
    };
    review
        .obstacles
        .iter()
        .fold(verdict, |all, obstacle| format!("{all} {obstacle}."))
}

fn method(review: &Review) -> String {
    let compiler = review
        .compilers
        .c_compiler()
        .split(" (")
        .next()
        .unwrap_or_default();
    let explored = match review.explored {
        0 => String::new(),
        count => format!(
            " The explorer ran {} in the changed functions.",
            counted(count, "program")
        ),
    };
    format!(
        "{} ran under QEMU on {}, with and without the series. The base was {}. The compiler was {compiler}.{explored}",
        counted(review.tests, "test"),
        review.kernels.join(", "),
        tree_in_short(Some(&review.base))
            .split(';')
            .next()
            .unwrap_or_default(),
    )
}

/// Each paragraph about one patch. What others wrote is set in, so that none of it can pass for ours.
pub(super) fn points(review: &Review, number: usize, patch: &Reviewed) -> Vec<String> {
    let mut points = Vec::new();
    let mut list = |title: &str, items: Vec<String>| {
        let more = items
            .len()
            .checked_sub(MAX_LISTED + 1)
            .map(|more| format!("... and {} more", more + 1));
        let lines = Vec::from_iter(
            items
                .iter()
                .take(MAX_LISTED)
                .chain(&more)
                .flat_map(|item| item.lines()),
        );
        points.extend((!items.is_empty()).then(|| format!("{title}\n\n  {}", lines.join("\n  "))));
    };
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
            "{}, on {} with --seed {} --cpus {}:\n  {program}",
            one_line(&found.signature),
            found.kernel,
            found.seed,
            found.cpus
        )
    };
    list(
        "The explorer has found these, each with its file for `rdmatest run --program`:",
        patch.found.iter().map(found).collect(),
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
    if review.patches.last().is_some_and(|last| last.builds) {
        list(
            "No test ran these changed lines:",
            patch.files.iter().filter_map(not_run).collect(),
        );
        let names = |reach| {
            Vec::from_iter(
                patch
                    .files
                    .iter()
                    .filter(|file| file.reach == reach)
                    .map(|file| one_line(&file.name)),
            )
        };
        list(
            "These files are not tested, since no test kernel has them:",
            names(Reach::NotBuilt),
        );
        list(
            "These files are built, but their lines are not counted:",
            names(Reach::NotMeasured),
        );
    }
    points.extend(
        (!patch.builds && patch.build_error.is_none())
            .then(|| "The kernel still does not build here.".into()),
    );
    points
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

fn not_run(file: &ChangedFile) -> Option<String> {
    let numbers = Vec::from_iter(file.not_run());
    let ranges = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let ranges = Some(Vec::from_iter(ranges).join(", ")).filter(|ranges| !ranges.is_empty());
    let ranges = ranges.or((file.reach == Reach::NotRun).then(|| "all".into()))?;
    Some(fill(&format!("{}: {ranges}", one_line(&file.name)), ""))
}

/// A review of one patch to one file, with [`HOSTILE`](super::HOSTILE) text.
#[cfg(test)]
pub(super) fn sample(reach: Reach) -> Review {
    use super::HOSTILE;
    let line = crate::workflow::review::Line {
        sign: '+',
        number: Some(7),
        text: HOSTILE.into(),
        ran: Some(reach == Reach::Run),
    };
    let files = vec![ChangedFile {
        name: HOSTILE.into(),
        reach,
        hunks: vec![vec![line]],
    }];
    Review {
        schema: 1,
        subject: format!("{HOSTILE}\nTested-by: x"),
        author: Some(HOSTILE.into()),
        message_id: None,
        base: serde_json::from_str(r#"{"path": "/t", "version": "7.3", "content": ""}"#).unwrap(),
        compilers: serde_json::from_str(r#"{"clang": "", "rustc": "", "bindgen": ""}"#).unwrap(),
        seed: 1,
        kernels: Vec::new(),
        tests: 1,
        patches: vec![Reviewed {
            subject: format!("{HOSTILE}\nTested-by: x"),
            builds: true,
            files,
            ..Reviewed::default()
        }],
        obstacles: Vec::new(),
        explored: 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_ran_earns_a_tag() {
        for (reach, exit, tags) in [
            (Reach::Run, Exit::Green, 1),
            (Reach::NotRun, Exit::NoVerdict, 0),
            (Reach::NotBuilt, Exit::NoVerdict, 0),
        ] {
            let review = sample(reach);
            let reply = render(&review, "me");
            assert_eq!(
                (review.exit(), reply.matches("\nTested-by:").count()),
                (exit, tags),
                "{reply}"
            );
            assert_eq!(reply.contains("not tested"), tags == 0);
            assert_eq!(reply.split("\n\n").next().unwrap().lines().count(), 5);
        }
    }
}
