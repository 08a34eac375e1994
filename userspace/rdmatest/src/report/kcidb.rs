// SPDX-License-Identifier: GPL-2.0-only

//! A submission to KernelCI's database, in version 5.3 of its schema.

use crate::host::cache::Key;
use crate::host::text::printable;
use crate::model::obstacle::Obstacle;
use crate::model::results::{Results, Status, TestResult};
use crate::model::subject::Versions;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use std::io::{self, Write};

/// In characters.
const MAX_LOG_EXCERPT: usize = 16384;

#[derive(Serialize)]
struct Submission<'a> {
    version: Value,
    checkouts: [Value; 1],
    builds: Vec<Value>,
    tests: Tests<'a>,
}

/// Makes each test as it is written, since a run may have very many.
struct Tests<'a> {
    results: &'a Results,
    origin: &'a str,
    run: &'a str,
}

pub fn write(to: &mut dyn Write, results: &Results, origin: &str) -> io::Result<()> {
    let content = results
        .tree
        .as_ref()
        .map_or("unknown", |tree| &tree.content);
    // An id stands for one object for good, so those of a run hold what sets it apart.
    let run = format!(
        "{origin}:{}",
        Key::default()
            .with(content)
            .with(&results.started)
            .with(results.seed.to_string())
    );
    let tree = results.tree.as_ref();
    let commit = tree
        .and_then(|tree| tree.commit.as_ref())
        .filter(|id| id.len() == 40);
    let checkout = object(json!({
        "id": run,
        "origin": origin,
        "git_commit_hash": commit,
        // The empty hash says that nothing was applied on top of the commit.
        "patchset_hash": commit.and(tree).filter(|tree| tree.dirty == Some(false)).map(|_| ""),
        "start_time": Some(&results.started).filter(|time| !time.is_empty()),
        "comment": printable(&super::subject::subject(results)),
    }));
    let build = |kernel: &[TestResult]| {
        let TestResult {
            target, flavour, ..
        } = &kernel[0];
        let info = results.kernel(target, *flavour);
        let compiler = info
            .and_then(|info| info.compiler.as_deref())
            .or(results.compilers.as_ref().map(Versions::c_compiler));
        let status = match info {
            Some(_) => "PASS",
            None if Obstacle::of(&kernel[0]) == Some(Obstacle::KernelBuild) => "FAIL",
            None => "ERROR",
        };
        object(json!({
            "id": build_id(&run, &kernel[0]),
            "checkout_id": run,
            "origin": origin,
            "architecture": target,
            "config_name": format!("rdmatest-{flavour}"),
            "compiler": compiler.map(printable),
            "status": status,
        }))
    };
    let submission = Submission {
        version: json!({"major": 5, "minor": 3}),
        checkouts: [checkout],
        builds: results.by_kernel().map(build).collect(),
        tests: Tests {
            results,
            origin,
            run: &run,
        },
    };
    crate::host::files::json(to, &submission)
}

fn build_id(run: &str, result: &TestResult) -> String {
    format!("{run}-{}-{}", result.target, result.flavour)
}

/// The schema has no nulls.
fn object(mut value: Value) -> Value {
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
    value
}

impl Serialize for Tests<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.results.results.iter().map(|result| {
            let status = match result.status {
                Status::Pass | Status::Xpass => "PASS",
                Status::Skip | Status::Xfail => "SKIP",
                Status::Fail => "FAIL",
                Status::Error
                    if Obstacle::of(result).is_some_and(|why| why.prevents_the_start()) =>
                {
                    "MISS"
                }
                Status::Error => "ERROR",
            };
            let build = build_id(self.run, result);
            let excerpt = || {
                super::details(result)
                    .chars()
                    .take(MAX_LOG_EXCERPT)
                    .collect::<String>()
            };
            object(json!({
                "id": format!("{build}-{}", super::case_name(result)),
                "build_id": build,
                "origin": self.origin,
                "path": format!("rdmatest.{}.{}", result.name, result.side),
                "status": status,
                "duration": result.duration_ms as f64 / 1000.0,
                "comment": Some(super::reason(result)).filter(|reason| !reason.is_empty()),
                "log_excerpt": matches!(result.status, Status::Fail | Status::Error).then(excerpt),
                "misc": {"status": result.status, "iteration": result.iteration},
            }))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn each_result_is_a_test_of_a_build() {
        let mut bytes = Vec::new();
        write(&mut bytes, &crate::report::every_status(), "ci").unwrap();
        let text = String::from_utf8(bytes).unwrap();
        assert!(
            !text.contains("null") && !text.contains("\\u0000"),
            "{text}"
        );
        let json: Value = serde_json::from_str(&text).unwrap();
        let column = |list: &str, key: &str| {
            json[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item[key].as_str().unwrap())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            column("tests", "status"),
            ["SKIP", "FAIL", "ERROR", "SKIP", "PASS", "PASS"]
        );
        assert_eq!(BTreeSet::from_iter(column("tests", "id")).len(), 6);
        assert_eq!(
            BTreeSet::from_iter(column("tests", "build_id")),
            BTreeSet::from_iter(column("builds", "id"))
        );
    }
}
