// SPDX-License-Identifier: GPL-2.0-only

//! The answer to a series, as a mail: 72 columns where that does no harm, and no path of this machine.

mod headers;
mod points;

pub(super) use points::points;

use super::subject::{short, tree_in_short};
use crate::host::text::{counted, printable, shell_command};
use crate::model::results::{CaseId, Exit, Lines};
use crate::workflow::review::Review;
use std::collections::BTreeSet;

const WIDTH: usize = 72;
/// Of each kind of point under one patch. The JSON has them all.
const MAX_LISTED: usize = 6;

/// `tester` is the name for a `Tested-by`.
pub fn render(review: &Review, tester: &str) -> String {
    let mut paragraphs = vec![fill(&verdict(review), "")];
    for (number, patch) in (1..).zip(&review.patches) {
        let subject = Some(one_line(&patch.subject)).filter(|subject| !subject.is_empty());
        paragraphs.push(format!(
            "> {}",
            subject.unwrap_or(format!("Patch {number}"))
        ));
        paragraphs.extend(points(review, number, patch));
    }
    paragraphs.push(fill(&method(review), ""));
    paragraphs.extend(reservations(review));
    if review.is_tested_throughout() {
        paragraphs.push(format!("Tested-by: {}", one_line(tester)));
    }
    headers::render(review) + &printable(&paragraphs.join("\n\n")) + "\n"
}

/// A paragraph with `items` under its `title`. They are set in, so that none can pass for a line of ours.
fn list(title: &str, items: &[String]) -> Option<String> {
    let more =
        (items.len() > MAX_LISTED).then(|| format!("... and {} more", items.len() - MAX_LISTED));
    let listed = items.iter().take(MAX_LISTED).chain(&more);
    let lines = Vec::from_iter(listed.flat_map(|item| item.lines()));
    (!items.is_empty()).then(|| format!("{title}\n\n  {}", lines.join("\n  ")))
}

/// The name of each test among `cases`, once.
fn tests(cases: &[CaseId]) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(
        cases.iter().map(|case| one_line(&case.name)),
    ))
}

/// Such as "3 of 9 changed lines ran".
fn share(Lines { run, total }: &Lines) -> String {
    format!("{run} of {} ran", counted(*total, "changed line"))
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
    let lines = review.lines();
    let finding = match &blamed[..] {
        [one] => format!("rdmatest found a problem in patch {one}."),
        [_, ..] => format!("rdmatest found a problem in patches {}.", blamed.join(", ")),
        [] if !review.is_complete() => "rdmatest could not make all of its checks.".into(),
        [] if lines.run == 0 => "rdmatest has not tested this series.".into(),
        [] if review.is_tested_throughout() => "rdmatest found no problem.".into(),
        [] if lines.run < lines.total => {
            "rdmatest found no problem, but the other lines are not tested.".into()
        }
        [] => "rdmatest found no new problem, but tests of the changed code still fail.".into(),
    };
    let word = match review.exit() {
        Exit::Green => "GREEN",
        Exit::Failed => "RED",
        Exit::NoVerdict => "NO VERDICT",
    };
    let mut verdict = format!("{word}: {}. {finding}", share(&lines));
    for obstacle in &review.obstacles {
        verdict += &format!(" {obstacle}.");
    }
    verdict
}

/// What makes the verdict narrower than its reader would think.
fn reservations(review: &Review) -> Vec<String> {
    let each = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| one_line(text)));
    let quoted = |globs: &[String]| {
        Vec::from_iter(globs.iter().map(|glob| one_line(&shell_command([glob]))))
    };
    let applied = review
        .base
        .patches
        .iter()
        .filter_map(|path| path.file_name());
    let applied = Vec::from_iter(applied.map(|name| name.display().to_string()));
    [
        list(
            "Only the tests that match these globs ran:",
            &quoted(&review.globs),
        ),
        list(
            "The tests that match these globs were left out:",
            &quoted(&review.excludes),
        ),
        list(
            "The series names this base, which was ignored:",
            &each(review.ignored_base.as_slice()),
        ),
        list(
            "No test ran on um, which has the sanitizers:",
            &each(review.without_um.as_slice()),
        ),
        list("The base had these patches on top:", &each(&applied)),
        list(
            "The series names these prerequisites, which the base may lack:",
            &each(&review.missing_prerequisites),
        ),
        list(
            "These tests failed before the series:",
            &tests(&review.failed_before),
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn method(review: &Review) -> String {
    let compiler = short(review.compilers.c_compiler());
    let explored = match review.explored {
        0 => String::new(),
        count => format!(
            " The explorer ran {}, aimed at the changed functions.",
            counted(count, "program")
        ),
    };
    format!(
        "{} ran on {}, on the base and after each patch that builds. The base was {}. The compiler was {compiler}.{explored}",
        counted(review.tests, "test"),
        review.kernels.join(", "),
        tree_in_short(Some(&review.base))
            .split(';')
            .next()
            .unwrap_or_default(),
    )
}

/// A review of one patch to one line, with [`HOSTILE`](super::HOSTILE) text.
#[cfg(test)]
pub(super) fn sample(reach: crate::workflow::review::Reach) -> Review {
    use super::HOSTILE;
    use crate::workflow::review::{Address, ChangedFile, Line, Reach, Reviewed};
    let line = Line {
        sign: '+',
        number: Some(7),
        old_number: None,
        text: HOSTILE.into(),
        ran: Some(reach == Reach::Run),
        reach,
        index_now: None,
    };
    let files = vec![ChangedFile {
        name: HOSTILE.into(),
        reach,
        hunks: vec![vec![line]],
    }];
    let hostile = format!("{HOSTILE}\nTested-by: x");
    Review {
        schema: 1,
        subject: hostile.clone(),
        author: None,
        message_id: None,
        references: Vec::new(),
        to: vec![Address {
            name: Some(hostile.clone()),
            email: "a@example.org".into(),
        }],
        cc: Vec::new(),
        base: serde_json::from_str(r#"{"path": "/t", "version": "7.3", "content": ""}"#).unwrap(),
        ignored_base: Some(hostile.clone()),
        missing_prerequisites: Vec::new(),
        globs: Vec::new(),
        excludes: Vec::new(),
        strict: false,
        compilers: serde_json::from_str(r#"{"clang": "", "rustc": "", "bindgen": ""}"#).unwrap(),
        seed: 1,
        kernels: Vec::new(),
        without_um: None,
        tests: 1,
        failed_before: Vec::new(),
        patches: vec![Reviewed {
            subject: hostile,
            builds: true,
            tests: 1,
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
    use crate::workflow::review::{Address, Reach};
    use mail_parser::MessageParser;
    use proptest::prelude::*;

    /// The exit code, the same under `--strict`, the number of tags, and the start of the body.
    fn outcome(mut review: Review) -> (Exit, Exit, usize, String) {
        let (exit, reply) = (review.exit(), render(&review, "me"));
        review.strict = true;
        let first_line = reply.split("\n\n").nth(1).unwrap().lines().next().unwrap();
        let start = first_line.split('.').next().unwrap().into();
        (
            exit,
            review.exit(),
            reply.matches("\nTested-by:").count(),
            start,
        )
    }

    #[test]
    fn only_a_series_that_ran_whole_earns_a_tag() {
        use Exit::*;
        for (second, exit, strict, tags, start) in [
            (
                Reach::Run,
                Green,
                Green,
                1,
                "GREEN: 2 of 2 changed lines ran",
            ),
            (
                Reach::NoCode,
                Green,
                Green,
                1,
                "GREEN: 1 of 1 changed line ran",
            ),
            (
                Reach::NotRun,
                Green,
                NoVerdict,
                0,
                "GREEN: 1 of 2 changed lines ran",
            ),
            (
                Reach::NotBuilt,
                Green,
                NoVerdict,
                0,
                "GREEN: 1 of 2 changed lines ran",
            ),
            (
                Reach::NotMeasured,
                NoVerdict,
                NoVerdict,
                0,
                "NO VERDICT: 1 of 2 changed lines ran",
            ),
        ] {
            let mut review = sample(Reach::Run);
            review.patches.extend(sample(second).patches);
            assert_eq!(outcome(review), (exit, strict, tags, start.into()));
        }
        for reach in [Reach::NoCode, Reach::NotRun, Reach::NotBuilt] {
            let (exit, _, tags, _) = outcome(sample(reach));
            assert_eq!((exit, tags), (NoVerdict, 0));
        }
    }

    #[test]
    fn a_patch_that_was_not_booted_or_whose_tests_fail_has_no_tag() {
        let mut review = sample(Reach::Run);
        review.patches[0].tests = 0;
        assert_eq!(outcome(review).0, Exit::NoVerdict);

        let mut review = sample(Reach::Run);
        let case = crate::report::every_status().results[0].id();
        review.failed_before.push(case.clone());
        review.patches[0].still_failing.push(case.clone());
        let reply = render(&review, "me");
        assert_eq!(
            reply.matches(&format!("\n\n  {}\n", case.name)).count(),
            2,
            "{reply}"
        );
        let (exit, strict, tags, _) = outcome(review);
        assert_eq!((exit, strict, tags), (Exit::Green, Exit::NoVerdict, 0));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_mailer_reads_the_headers_back(words in prop::collection::vec("[a-zé回\",<>:]{1,30}", 1..6)) {
            let text = words.join(" ");
            let mut review = sample(Reach::Run);
            review.subject.clone_from(&text);
            review.cc = vec![Address { name: Some(text.clone()), email: "b@example.org".into() }; 2];
            let reply = render(&review, "me");
            prop_assert!(reply.split("\n\n").next().unwrap().is_ascii());
            let mail = MessageParser::default().parse(&reply).unwrap();
            prop_assert_eq!(mail.subject().unwrap(), format!("Re: {text}"));
            let copied = Vec::from_iter(mail.cc().unwrap().iter().map(|own| (own.name(), own.address())));
            prop_assert_eq!(copied, [(Some(&*text), Some("b@example.org")); 2]);
        }
    }
}
