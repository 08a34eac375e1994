// SPDX-License-Identifier: GPL-2.0-only

//! What two kernels did differently under the same probes.
//!
//! A probe is a test. Its observations are compared key by key, and its outcome is one more value,
//! so that what it checks and does not record counts too.

use crate::model::comparison::Answer;
use crate::model::results::{CaseId, Exit, Results, Status, TestResult};
use crate::model::subject::Description;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// The key of a probe's own outcome.
const OUTCOME: &str = "outcome";
/// What stands for a probe's name in a difference of the headers.
const HEADERS: &str = "include/uapi/rdma";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Changed,
    Removed,
    NotRun,
    Added,
    /// A known issue is gone.
    Fixed,
    /// Both fail alike, so what comes after the failure is not compared.
    BothFail,
}

impl Kind {
    /// That of two values which differ.
    pub fn between(old: &Option<String>, new: &Option<String>) -> Self {
        match (old, new) {
            (None, _) => Self::Added,
            (_, None) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub kind: Kind,
    #[serde(flatten)]
    pub case: CaseId,
    /// The process's word size.
    pub bits: u8,
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Serialize)]
pub struct Diff {
    schema: u32,
    pub base: Option<Description>,
    pub new: Option<Description>,
    /// How many values the two have in common.
    pub same: usize,
    pub differences: Vec<Difference>,
    /// The fields that differ in the answers of probes that show nothing else.
    pub answers: Vec<Answer>,
    /// What one side has no values for, since it is a snapshot from before that was read.
    pub not_compared: BTreeSet<String>,
}

impl Diff {
    /// Compares `cases`, each with its process's word size.
    pub fn of(base: &Results, new: &Results, cases: &[(CaseId, u8)]) -> Self {
        let mut diff = Self {
            schema: 1,
            base: base.tree.clone(),
            new: new.tree.clone(),
            same: 0,
            differences: Vec::new(),
            answers: Vec::new(),
            not_compared: BTreeSet::new(),
        };
        let base = by_case(base);
        let new = by_case(new);
        for (case, bits) in cases {
            let mut note = |kind, key: &str, old, new| {
                diff.differences.push(Difference {
                    kind,
                    case: case.clone(),
                    bits: *bits,
                    key: key.into(),
                    old,
                    new,
                })
            };
            diff.same += compare(base.get(case).copied(), new.get(case).copied(), &mut note);
        }
        diff.differences.sort_by_key(|difference| difference.kind);
        diff
    }

    /// Compares what the headers mean to the process of `case`.
    pub fn add_headers(
        &mut self,
        case: CaseId,
        bits: u8,
        values: [Option<&BTreeMap<String, String>>; 2],
    ) {
        let [Some(base), Some(new)] = values else {
            self.not_compared.insert(HEADERS.into());
            return;
        };
        for key in BTreeSet::from_iter(base.keys().chain(new.keys())) {
            let [old, new] = [base, new].map(|values| values.get(key).cloned());
            if old == new {
                self.same += 1;
                continue;
            }
            let kind = Kind::between(&old, &new);
            let case = CaseId {
                name: HEADERS.into(),
                ..case.clone()
            };
            self.differences.push(Difference {
                kind,
                case,
                bits,
                key: key.clone(),
                old,
                new,
            });
        }
        self.differences.sort_by_key(|difference| difference.kind);
    }

    /// Leaves out how these `cases` have ended, and keeps their values.
    pub fn forget_outcomes(&mut self, cases: &BTreeSet<CaseId>) {
        self.differences
            .retain(|difference| difference.key != OUTCOME || !cases.contains(&difference.case));
    }

    /// Whether it has a difference of this case.
    pub fn shows(&self, case: &CaseId) -> bool {
        self.differences
            .iter()
            .any(|difference| difference.case == *case)
    }

    pub fn count(&self, kind: Kind) -> usize {
        let differences = self.differences.iter().map(|difference| difference.kind);
        let answers = self
            .answers
            .iter()
            .map(|answer| Kind::between(&answer.old, &answer.new));
        differences
            .chain(answers)
            .filter(|own| *own == kind)
            .count()
    }

    pub fn exit(&self) -> Exit {
        match (
            self.count(Kind::Changed) + self.count(Kind::Removed),
            self.count(Kind::NotRun),
            self.same,
        ) {
            (1.., ..) => Exit::Failed,
            (0, 0, 1..) => Exit::Green,
            _ => Exit::NoVerdict,
        }
    }
}

/// Of several repetitions, one that did not pass.
fn by_case(results: &Results) -> BTreeMap<CaseId, &TestResult> {
    let (passed, others): (Vec<_>, Vec<_>) =
        results.results.iter().partition(|result| passes(result));
    passed
        .into_iter()
        .chain(others)
        .map(|result| (result.id(), result))
        .collect()
}

fn passes(result: &TestResult) -> bool {
    matches!(result.status, Status::Pass | Status::Xpass)
}

fn outcome(result: Option<&TestResult>) -> Option<String> {
    result.map(|result| {
        if passes(result) {
            "as specified".into()
        } else {
            result.message.clone()
        }
    })
}

/// Returns the number of values that are the same.
fn compare(
    base: Option<&TestResult>,
    new: Option<&TestResult>,
    note: &mut impl FnMut(Kind, &str, Option<String>, Option<String>),
) -> usize {
    use Status::*;
    let old_outcome = outcome(base);
    let new_outcome = outcome(new);
    let whole = match (base.map(|base| base.status), new.map(|new| new.status)) {
        // A snapshot from before a probe was written cannot say that nothing changed.
        (None | Some(Error), _) | (_, None | Some(Error)) => Some(Kind::NotRun),
        (Some(Skip), Some(Skip)) => return 0,
        (Some(Skip), _) => Some(Kind::Added),
        (_, Some(Skip)) => Some(Kind::Removed),
        (Some(Pass | Xpass | Xfail), Some(Pass | Xpass | Xfail))
            if base.iter().chain(&new).any(|result| result.by_chance) =>
        {
            return 0;
        }
        (Some(Xfail), Some(Pass | Xpass)) => Some(Kind::Fixed),
        _ => None,
    };
    let (Some(base), Some(new), None) = (base, new, whole) else {
        note(
            whole.unwrap_or(Kind::NotRun),
            OUTCOME,
            old_outcome,
            new_outcome,
        );
        return 0;
    };

    let mut same = 0;
    let mut explained = false;
    for key in base
        .observations
        .keys()
        .chain(new.observations.keys())
        .collect::<BTreeSet<_>>()
    {
        let old_value = base.observations.get(key);
        let new_value = new.observations.get(key);
        let kind = match (old_value, new_value) {
            _ if old_value == new_value => {
                same += 1;
                continue;
            }
            (Some(_), Some(_)) => Kind::Changed,
            (Some(_), None) if passes(new) => Kind::Removed,
            (None, Some(_)) if passes(base) => Kind::Added,
            // A probe that failed has not got that far.
            _ => continue,
        };
        explained |= kind == Kind::Changed;
        note(kind, key, old_value.cloned(), new_value.cloned());
    }
    let crashed = |result: &TestResult| result.status == Fail && !result.report.is_empty();
    // Beside a known issue, a failure can keep its signature and have another value or a second finding.
    let alike = base.signature == new.signature && (base.status, new.status) != (Xfail, Fail);
    match (alike, base.status) {
        (false, _) if explained && !crashed(base) && !crashed(new) => {}
        (false, _) => note(Kind::Changed, OUTCOME, old_outcome, new_outcome),
        (true, Fail) if crashed(base) => note(Kind::NotRun, OUTCOME, old_outcome, new_outcome),
        (true, Fail) => note(Kind::BothFail, OUTCOME, old_outcome, new_outcome),
        (true, _) => same += 1,
    }
    same
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    /// `STATUS [SIGNATURE]; KEY=VALUE...`
    fn snapshot(text: &str) -> Results {
        let (outcome, observed) = text.split_once(';').unwrap_or((text, ""));
        let mut results = sample(&[
            "ppc32 native umad.steady pass",
            &format!("ppc32 native umad.z {outcome}"),
        ]);
        results.results[1].observations = observed
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        results
    }

    #[test]
    fn each_pair_of_probes_has_its_differences_and_exit_code() {
        for (base, new, expected, exit) in [
            ("pass; a=1", "pass; a=1", "", 0),
            ("pass; a=1", "pass; a=1 b=2", "Added b", 0),
            ("pass; a=1 b=2", "pass; a=1", "Removed b", 1),
            ("pass; a=1", "pass; a=2", "Changed a", 1),
            ("pass; a=1 b=2", "fail s; a=3", "Changed a", 1),
            ("pass; a=1 b=2", "fail s; a=1", "Changed outcome", 1),
            ("fail s", "pass; a=1", "Changed outcome", 1),
            ("xfail s; a=33", "xpass; a=1", "Fixed outcome", 0),
            ("xpass; a=1", "xfail s; a=33", "Changed a", 1),
            ("xfail s; a=33", "xfail s; a=33", "", 0),
            ("xfail s; a=33", "fail s; a=33", "Changed outcome", 1),
            ("fail s", "fail s", "BothFail outcome", 0),
            ("skip", "pass; a=1", "Added outcome", 0),
            ("pass; a=1", "skip", "Removed outcome", 1),
            ("pass", "error harness", "NotRun outcome", 2),
            ("error harness", "pass", "NotRun outcome", 2),
        ] {
            let base_results = snapshot(base);
            let new_results = snapshot(new);
            let cases: Vec<_> = base_results
                .results
                .iter()
                .map(|result| (result.id(), 32))
                .collect();
            let diff = Diff::of(&base_results, &new_results, &cases);
            let found: Vec<String> = diff
                .differences
                .iter()
                .map(|difference| format!("{:?} {}", difference.kind, difference.key))
                .collect();
            assert_eq!(
                (found.join(", "), diff.exit() as u8),
                (expected.into(), exit),
                "{base} -> {new}"
            );
        }
    }

    #[test]
    fn headers_are_compared_only_where_both_sides_have_them() {
        let results = snapshot("pass");
        let case = results.results[0].id();
        let [one, other, more] = ["pass; a=1", "pass; a=2", "pass; a=1 b=2"]
            .map(|text| snapshot(text).results.remove(1).observations);
        for (base, new, exit, not_compared) in [
            (Some(&one), Some(&more), Exit::Green, 0),
            (Some(&more), Some(&one), Exit::Failed, 0),
            (Some(&one), Some(&other), Exit::Failed, 0),
            (None, Some(&other), Exit::Green, 1),
        ] {
            let mut diff = Diff::of(&results, &results, &[(case.clone(), 32)]);
            diff.add_headers(case.clone(), 32, [base, new]);
            assert_eq!((diff.exit(), diff.not_compared.len()), (exit, not_compared));
        }
    }

    #[test]
    fn nothing_to_compare_is_no_verdict() {
        let skipped = sample(&["ppc32 native umad.a skip"]);
        assert_eq!(
            Diff::of(&skipped, &skipped, &[(skipped.results[0].id(), 32)]).exit(),
            Exit::NoVerdict
        );
    }
}
