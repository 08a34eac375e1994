// SPDX-License-Identifier: GPL-2.0-only

//! Compares the traces of a test, field by field.
//!
//! Two operations correspond if they are the same request, made for the same time. One that only one
//! trace has is left out: the test has then gone another way, because of an earlier answer that differs.

use super::intended;
use crate::model::comparison::{Answer, Occurrence};
use crate::model::results::{CaseId, Results, Status, TestResult};
use std::collections::BTreeMap;

/// The operation under which a test's own observations are shown.
const OBSERVED: &str = "observed";
const ERRNO: &str = "errno";

/// The values of each field of an answer. A list has several under one name.
type Fields<'a> = BTreeMap<&'a str, Vec<&'a str>>;

/// Each answer by its request, and by how many like requests came before.
fn index(trace: &[String]) -> BTreeMap<(&str, usize), &str> {
    let mut counts = BTreeMap::new();
    let mut answers = BTreeMap::new();
    for line in trace {
        let (request, answer) = line.split_once('\t').unwrap_or((line, ""));
        let count = counts.entry(request).or_insert(0);
        answers.insert((request, *count), answer);
        *count += 1;
    }
    answers
}

fn fields(answer: &str) -> Fields<'_> {
    let mut fields = Fields::new();
    for (name, value) in answer.split('\t').filter_map(|field| field.split_once('=')) {
        fields.entry(name).or_default().push(value);
    }
    fields
}

/// A request without its arguments. One on a file keeps the file's path.
fn operation(request: &str) -> &str {
    match request.find('=') {
        Some(first) => request[..first]
            .rsplit_once(' ')
            .map_or(request, |(name, _)| name),
        None => request,
    }
}

/// What it means that an answer lacks `field`. A trace leaves zeros out, but an attribute of netlink or
/// a file of a folder can really be missing.
fn when_missing(request: &str, field: &str) -> Option<&'static str> {
    let is_optional = request.starts_with("list ")
        || field.starts_with("RDMA_NLDEV_")
        || field.starts_with("IFLA_");
    match field {
        ERRNO => Some("success"),
        _ if is_optional => None,
        _ => Some("0"),
    }
}

/// A field's name, and its two values.
type Difference<'a> = (&'a str, Option<&'a str>, Option<&'a str>);

fn differences<'a>(request: &str, old: &'a str, new: &'a str) -> Vec<Difference<'a>> {
    let (old, new) = (fields(old), fields(new));
    let mut names = Vec::from_iter(old.keys().chain(new.keys()).copied());
    names.sort_unstable();
    names.dedup();
    // A call that has failed has no other fields.
    if old.get(ERRNO) != new.get(ERRNO) {
        names = vec![ERRNO];
    }
    let mut found = Vec::new();
    for name in names {
        let mut old = old.get(name).cloned().unwrap_or_default();
        let mut new = new.get(name).cloned().unwrap_or_default();
        // One more entry in a list is one difference, and does not shift those after it.
        if old.len() != new.len() {
            old.retain(|value| {
                new.iter()
                    .position(|own| own == value)
                    .map(|at| new.remove(at))
                    .is_none()
            });
        }
        let value =
            |values: &[&'a str], at: usize| values.get(at).copied().or(when_missing(request, name));
        for at in 0..old.len().max(new.len()) {
            if value(&old, at) != value(&new, at) {
                found.push((name, value(&old, at), value(&new, at)));
            }
        }
    }
    found
}

fn answer(case: &CaseId, request: &str, nth: usize, (field, old, new): Difference<'_>) -> Answer {
    Answer {
        operation: operation(request).into(),
        field: field.into(),
        old: old.map(String::from),
        new: new.map(String::from),
        seen: vec![Occurrence {
            case: case.clone(),
            request: request.into(),
            nth,
        }],
    }
}

fn of_traces(case: &CaseId, before: &[String], after: &[String]) -> Vec<Answer> {
    let mut found = Vec::new();
    if before != after {
        let old = index(before);
        for ((request, nth), new) in index(after) {
            if let Some(old) = old.get(&(request, nth)).filter(|old| **old != new) {
                found.extend(
                    differences(request, old, new)
                        .into_iter()
                        .map(|difference| answer(case, request, nth, difference)),
                );
            }
        }
    }
    found
}

/// Each difference between two results of a test, with one occurrence that is named for `after`.
pub(super) fn of_case(before: &TestResult, after: &TestResult) -> Vec<Answer> {
    let mut found = of_traces(&after.id(), &before.trace, &after.trace);
    // Most observations only repeat an answer.
    let is_same = found.is_empty();
    for (key, new) in after.observations.iter().filter(|_| is_same) {
        if let Some(old) = before.observations.get(key).filter(|old| *old != new) {
            found.push(answer(
                &after.id(),
                OBSERVED,
                0,
                (key, Some(old), Some(new)),
            ));
        }
    }
    found
}

fn may_differ_between_kernels(answer: &Answer) -> bool {
    intended::find(answer).is_some_and(|entry| entry.between_kernels)
}

/// The answers that differ between two kernels' traces of one program.
pub fn between_traces(case: CaseId, before: &[String], after: &[String]) -> Vec<Answer> {
    let mut found = of_traces(&case, before, after);
    found.retain(|answer| !may_differ_between_kernels(answer));
    found
}

/// Makes one entry of all those that have the same operation, field and values.
pub fn fold(answers: impl IntoIterator<Item = Answer>) -> Vec<Answer> {
    let mut folded = BTreeMap::<_, Answer>::new();
    for answer in answers {
        let key = (
            answer.operation.clone(),
            answer.field.clone(),
            answer.old.clone(),
            answer.new.clone(),
        );
        match folded.get_mut(&key) {
            Some(first) => first.seen.extend(answer.seen),
            None => drop(folded.insert(key, answer)),
        }
    }
    folded.into_values().collect()
}

/// The first repetition of each test that has run.
pub fn by_case(results: &Results) -> BTreeMap<CaseId, &TestResult> {
    let has_run = |result: &&TestResult| {
        result.iteration == 1
            && !result.trace.is_empty()
            && !matches!(result.status, Status::Error | Status::Skip)
    };
    results
        .results
        .iter()
        .filter(has_run)
        .map(|result| (result.id(), result))
        .collect()
}

/// The answers that differ between two kernels, in the tests that end alike on both and do not fail.
pub fn between(before: &Results, after: &Results) -> Vec<Answer> {
    let is_comparable =
        |old: &TestResult, new: &TestResult| old.status == new.status && new.status != Status::Fail;
    let mut found = between_partners(before, after, CaseId::clone, is_comparable);
    found.retain(|answer| !may_differ_between_kernels(answer));
    fold(found)
}

/// Each difference between a case of `after` and its `partner` in `before`, unfolded.
pub fn between_partners(
    before: &Results,
    after: &Results,
    partner: impl Fn(&CaseId) -> CaseId,
    is_comparable: impl Fn(&TestResult, &TestResult) -> bool,
) -> Vec<Answer> {
    let before = by_case(before);
    let mut found = Vec::new();
    for (case, new) in by_case(after) {
        if let Some(old) = before
            .get(&partner(&case))
            .filter(|old| is_comparable(old, new))
        {
            found.extend(of_case(old, new));
        }
    }
    found
}

/// Whether a `result` has one side of an `answer` where that was `seen`.
pub(super) fn has(result: &TestResult, answer: &Answer, seen: &Occurrence, is_new: bool) -> bool {
    let (own, other) = match is_new {
        true => (&answer.new, &answer.old),
        false => (&answer.old, &answer.new),
    };
    if seen.request == OBSERVED {
        return result.observations.get(&answer.field) == own.as_ref();
    }
    let index = index(&result.trace);
    let Some(got) = index
        .get(&(&*seen.request, seen.nth))
        .map(|got| fields(got))
    else {
        return false;
    };
    let values = got.get(&*answer.field).cloned().unwrap_or_default();
    match own.as_deref() {
        own if own != when_missing(&seen.request, &answer.field) => {
            own.is_some_and(|own| values.contains(&own))
        }
        // The field may be in a list, and other entries of that may have any value.
        _ => other
            .as_deref()
            .is_none_or(|other| !values.contains(&other)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    /// `traces` has a test's lines between `|`, and the tests between ` & `. A space after a comma is a tab.
    fn traced(traces: &str) -> Results {
        let traces = Vec::from_iter(traces.split(" & "));
        let rows = Vec::from_iter(
            (0..traces.len()).map(|number| format!("x86_64 native uverbs.t{number} pass")),
        );
        let mut results = sample(&Vec::from_iter(rows.iter().map(String::as_str)));
        for (result, trace) in results.results.iter_mut().zip(traces) {
            result.trace = Vec::from_iter(trace.split('|').map(|line| line.replace(", ", "\t")));
        }
        results
    }

    #[test]
    fn each_pair_of_traces_has_its_differences() {
        for (before, after, expected) in [
            ("Q a=1, x=1", "Q a=1, x=1", ""),
            ("Q a=1, x=1, y=2", "Q a=1, x=3, y=2", "Q: x: 1 -> 3 (1)"),
            ("Q, x=1", "Q", "Q: x: 1 -> 0 (1)"),
            (
                "Q, x=1, y=2",
                "Q, errno=EINVAL",
                "Q: errno: success -> EINVAL (1)",
            ),
            ("Q a=1, x=1", "Q a=2, x=2", ""),
            ("Q, x=1|Q, x=2", "R, x=7|Q, x=1|Q, x=3", "Q: x: 2 -> 3 (1)"),
            (
                "Q a=1, x=1 & Q a=2, x=1",
                "Q a=1, x=2 & Q a=2, x=2",
                "Q: x: 1 -> 2 (2)",
            ),
            (
                "list d, name=a, name=c",
                "list d, name=a, name=b, name=c",
                "list d: name: (absent) -> b (1)",
            ),
            (
                "G, RDMA_NLDEV_ATTR_LID=1",
                "G",
                "G: RDMA_NLDEV_ATTR_LID: 1 -> (absent) (1)",
            ),
            (
                "read class/x, text=\"a=1\"",
                "read class/x, text=\"a=2\"",
                "read class/x: text: \"a=1\" -> \"a=2\" (1)",
            ),
        ] {
            let (before, after) = (traced(before), traced(after));
            let found = between(&before, &after);
            let shown = Vec::from_iter(
                found
                    .iter()
                    .map(|answer| format!("{answer} ({})", answer.seen.len())),
            );
            assert_eq!(shown.join("; "), expected);
            for answer in &found {
                let sides = |results: &Results| {
                    [false, true]
                        .map(|is_new| has(&results.results[0], answer, &answer.seen[0], is_new))
                };
                assert_eq!(
                    (sides(&before), sides(&after)),
                    ([true, false], [false, true]),
                    "{answer}"
                );
            }
        }
    }

    #[test]
    fn a_test_whose_status_has_changed_is_left_to_the_statuses() {
        let mut after = traced("Q, x=2");
        after.results[0].status = Status::Fail;
        assert!(between(&traced("Q, x=1"), &after).is_empty());
    }

    #[test]
    fn an_observation_is_shown_unless_an_answer_explains_it() {
        let observing = |trace, value: &str| {
            let mut results = traced(trace);
            results.results[0]
                .observations
                .insert("retries".into(), value.into());
            results
        };
        let shown = |after| between(&observing("Q", "15"), &observing(after, "7"))[0].to_string();
        assert_eq!(shown("Q"), "observed: retries: 15 -> 7");
        assert_eq!(shown("Q, x=1"), "Q: x: 0 -> 1");
    }
}
