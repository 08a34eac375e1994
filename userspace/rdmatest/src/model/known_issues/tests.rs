// SPDX-License-Identifier: GPL-2.0-only

use super::issue::parse;
use super::*;
use crate::model::catalogue::Selection;
use crate::model::results::sample;

const ISSUE: &str = "[[issue]]\nid = 'a'\ntests = ['umad.abi.*']\nsignature = 's'\n";

/// Of the first issue of `file`, for one test on 6.12.3-rc1.
fn state(file: &str) -> Option<State> {
    let known = KnownIssues {
        issues: parse(file).unwrap(),
        ..KnownIssues::default()
    };
    let results = sample(&["ppc64 native umad.abi.layouts fail s"]).results;
    let known = known.of_kernel("6.12.3-rc1", &Config::parse("CONFIG_KASAN=y"));
    Some(known.covering(&results[0]).first()?.state)
}

#[test]
fn only_the_listed_findings_are_explained() {
    for (keys, findings, left) in [
        ("", "s=1 s=2", ""),
        ("", "s=1 s2=1", "s2=1"),
        ("message = '1*'", "s=10 s=2", "s=2"),
        ("message = '1'", "s=2", "s=2"),
        ("also = [{ signature = 't*' }]", "s=1 t2=1 u=1", "u=1"),
        ("count = 1", "s=1 s=2", "s=2"),
        ("also = [{ signature = 't' }]", "t=1 s=1", ""),
        ("also = [{ signature = 't' }]", "s=1", ""),
        ("also = [{ signature = 't' }]", "t=1", "t=1"),
        (
            "also = [{ signature = 't', message = '1' }]",
            "s=1 t=2",
            "t=2",
        ),
    ] {
        let finding = |text: &str| {
            let (signature, message) = text.split_once('=').unwrap();
            Finding::new(Kind::Check, signature, message)
        };
        let findings: Vec<_> = findings.split(' ').map(finding).collect();
        let left: Vec<_> = left.split_terminator(' ').map(finding).collect();
        let issue = parse(&format!("{ISSUE}{keys}")).unwrap().remove(0);
        let explained = issue.explained(&findings);
        let others = (0..findings.len()).filter(|index| !explained.contains(index));
        let others = Vec::from_iter(others.map(|index| findings[index].clone()));
        assert_eq!(others, left, "{keys}");
    }
}

#[test]
fn a_finding_needs_each_function_of_the_stack() {
    let issue = parse(&format!("{ISSUE}stack = ['f', 'g']"))
        .unwrap()
        .remove(0);
    let is_explained = |functions: &str| {
        let mut finding = Finding::new(Kind::Hang, "s", "");
        finding.functions = functions.split_terminator(' ').map(String::from).collect();
        !issue.explained(&[finding]).is_empty()
    };
    assert_eq!(
        ["f g", "e f g h", "f", "f g2", ""].map(is_explained),
        [true, true, false, false, false]
    );
}

#[test]
fn a_report_that_only_comes_with_an_issue_is_not_known_alone() {
    let issues = parse(&format!("{ISSUE}also = [{{ signature = 't' }}]")).unwrap();
    let known = KnownIssues {
        issues,
        ..KnownIssues::default()
    };
    let reporting = |signatures: &str| {
        let report = |signature| Finding::new(Kind::Report, signature, "");
        known.reporting(&Vec::from_iter(signatures.split(' ').map(report)))
    };
    assert_eq!(
        ["s u", "t s", "t", "u s"].map(reporting),
        [Some("a"), Some("a"), None, None]
    );
}

#[test]
fn each_list_narrows_an_issue() {
    for (key, hit, miss) in [
        ("targets", "ppc64", "x86_64"),
        ("flavours", "fast", "debug"),
        ("config", "KASAN", "PROVE_LOCKING"),
        ("sides", "native", "compat"),
        ("series", "6.12", "7.1"),
    ] {
        let both = format!("{ISSUE}{key} = ['{miss}', '{hit}']");
        assert_eq!(state(&both), Some(State::Open));
        assert_eq!(state(&format!("{ISSUE}{key} = ['{miss}']")), None);
    }
}

#[test]
fn an_issue_ends_with_the_release_that_has_its_fix() {
    for (key, expected) in [
        ("before = '6.2'", State::Fixed),
        ("before = '6.12'", State::Fixed),
        ("before = '6.13'", State::Open),
        ("series = ['6.1']", State::Fixed),
        ("fixed = ['7.0']", State::Open),
        ("fixed = ['7.0', '6.12.3']", State::Open),
        ("fixed = ['7.0', '6.12.2']", State::Fixed),
        ("fixed = ['6.11-rc2']", State::Fixed),
    ] {
        assert_eq!(state(&format!("{ISSUE}{key}")), Some(expected), "{key}");
    }
}

#[test]
fn one_issue_can_be_turned_off_if_it_exists() {
    let without = |id: &str| {
        KnownIssues::load(Choice {
            without: vec![id.into()],
            ..Choice::default()
        })
    };
    let known = without("umad-read-sleeps-after-removal").unwrap();
    assert!(!known.lists("umad.removal.blocked_read.rxe"));
    assert!(known.lists("umad.removal.during_answer.sim"));
    assert!(without("umad-read").is_err());
}

#[test]
fn mistakes_are_named() {
    for (file, expected) in [
        (
            format!("{ISSUE}target = ['ppc64']"),
            "unknown field `target`",
        ),
        (
            format!("{ISSUE}targets = ['ppc']"),
            "issue \"a\": unknown target \"ppc\"",
        ),
        (format!("{ISSUE}sides = ['user']"), "unknown side \"user\""),
        (format!("{ISSUE}sides = []"), "an empty list"),
        (format!("{ISSUE}config = ['CONFIG_A']"), "without CONFIG_"),
        (format!("{ISSUE}series = ['6.12.3']"), "is no series"),
        (format!("{ISSUE}before = '7'"), "is no series"),
        (format!("{ISSUE}fixed = ['7.x']"), "is no release"),
        (format!("{ISSUE}trigger = 'root'"), "unknown variant `root`"),
        (format!("{ISSUE}{ISSUE}"), "two issues have the id \"a\""),
        (
            format!("schema = 2\nnew = 1\n{ISSUE}"),
            "the file has schema 2",
        ),
    ] {
        let error = format!("{:#}", parse(&file).err().unwrap());
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn our_issues_name_real_tests_their_values_a_function_and_a_patch_that_exists() {
    let tests = catalogue::all().unwrap();
    let is_subtest = |name: &str| {
        let mut adopted = tests.iter().filter(|test| test.suite.adopted);
        adopted.any(|test| {
            let sample = test.subtest_name("case");
            let (start, end) = sample.rsplit_once("case").unwrap();
            name.strip_prefix(start)
                .is_some_and(|rest| rest.ends_with(end))
        })
    };
    for issue in KnownIssues::load(Choice::default()).unwrap().issues {
        let entry = issue.entry.clone();
        let selection = Selection {
            globs: Vec::from_iter(entry.tests.into_iter().filter(|name| !is_subtest(name))),
            ..Selection::default()
        };
        selection.matching().unwrap();
        assert!(issue.pins_its_values(), "{}", entry.id);
        assert!(entry.function.is_some() && entry.summary.is_some());
        assert_eq!(
            issue.read_patch().is_ok(),
            entry.patch.is_some(),
            "{}",
            entry.id
        );
    }
}
