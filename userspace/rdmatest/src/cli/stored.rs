// SPDX-License-Identifier: GPL-2.0-only

//! What users saved with a release still opens whole. The files of version 1 are from 0985e94.

use crate::model::catalogue::{self, Manifests, Selection};
use crate::model::finding::{Finding, Kind};
use crate::model::known_issues::{Choice, KnownIssues};
use crate::model::results::{CaseId, Exit, Results, Status, TestResult};
use crate::model::target::Flavour;
use crate::protocol::Side;
use crate::workflow::abi::diff::Diff;
use crate::workflow::mutate;
use std::path::{Path, PathBuf};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stored")
        .join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(stored(name)).unwrap()
}

fn known_issues(name: &str) -> KnownIssues {
    let choice = Choice {
        files: vec![stored(name)],
        ..Choice::default()
    };
    KnownIssues::load(choice).unwrap()
}

#[test]
fn results_and_snapshots_lose_no_key() {
    for name in [
        "results-1.json",
        "snapshot-1.json",
        "results-21ddaa6.json",
        "snapshot-21ddaa6.json",
    ] {
        assert_eq!(
            serde_json::to_value(Results::load(&stored(name)).unwrap()).unwrap(),
            serde_json::from_str::<serde_json::Value>(&text(name)).unwrap()
        );
    }
}

#[test]
fn a_snapshots_values_are_still_compared() {
    let base = Results::load(&stored("snapshot-1.json")).unwrap();
    let mut new = Results::load(&stored("snapshot-1.json")).unwrap();
    let cases = Vec::from_iter(base.results.iter().map(|result| (result.id(), 64)));
    assert_eq!(Diff::of(&base, &new, &cases).exit(), Exit::Green);
    let mut values = new
        .results
        .iter_mut()
        .flat_map(|result| result.observations.values_mut());
    values.next().unwrap().push('0');
    assert_eq!(Diff::of(&base, &new, &cases).exit(), Exit::Failed);
}

/// `abi-diff` gives no verdict on a snapshot that lacks a probe.
#[test]
fn a_snapshot_has_every_probe() {
    let suites = Manifests::get().unwrap().suites.values();
    let probes = Selection {
        globs: suites.flat_map(|suite| suite.abi_probes.clone()).collect(),
        excludes: Vec::new(),
        own: Vec::new(),
    };
    let released = text("test-names-1.txt");
    for probe in probes.matching().unwrap() {
        let name = probe.name;
        assert!(released.lines().any(|own| own == name), "{name}");
    }
}

#[test]
fn a_known_issue_without_a_value_explains_any_finding_of_its_signature() {
    let known = known_issues("known-issues-1.toml");
    let case = CaseId {
        flavour: Flavour::Fast,
        target: "x86_64".into(),
        name: "umad.removal.blocked_read.rxe".into(),
        side: Side::Native,
    };
    let issues = known.covering(&TestResult::of(case, Status::Fail, "", ""));
    let findings = [Finding::new(Kind::Check, "read sleeps on", "any words")];
    let issue = issues.iter().find(|issue| issue.file.is_some()).unwrap();
    assert_eq!(issue.id(), "umad-read-sleeps-after-removal");
    assert_eq!(issue.explained(&findings).len(), 1);
}

#[test]
fn every_known_issue_is_read() {
    for name in ["known-issues-1.toml", "known-issues-21ddaa6.toml"] {
        let known = known_issues(name);
        let theirs = known
            .matching(&[])
            .unwrap()
            .into_iter()
            .filter(|issue| issue.file.is_some());
        assert_eq!(theirs.count(), text(name).matches("[[issue]]").count());
    }
}

#[test]
fn every_mutant_is_read() {
    for name in ["mutants-1.toml", "mutants-21ddaa6.toml"] {
        let mutants = mutate::load(&stored(name)).unwrap();
        assert_eq!(mutants.len(), text(name).matches("[[mutant]]").count());
    }
}

#[test]
fn every_test_keeps_its_name() {
    let tests = catalogue::all().unwrap();
    for name in text("test-names-1.txt").lines() {
        assert!(tests.iter().any(|test| test.name == name), "{name}");
    }
}
