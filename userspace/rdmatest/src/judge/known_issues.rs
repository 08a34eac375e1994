// SPDX-License-Identifier: GPL-2.0-only

//! Failures that are expected. `docs/known-issues.md` describes the file.

use crate::host::{progress, text};
use crate::results::{Status, TestResult};
use crate::target::{Flavour, Target};
use crate::{catalogue, embedded, source};
use anyhow::{Context, Result, bail, ensure};
use globset::GlobMatcher;
use rdmatest_protocol::Side;
use serde::Deserialize;
use std::path::PathBuf;

const OURS: &str = "ci/known-issues.toml";
const SCHEMA: u32 = 1;

#[derive(Deserialize)]
struct Version {
    schema: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    #[serde(default)]
    issue: Vec<Entry>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    tests: Vec<String>,
    signature: String,
    targets: Option<Vec<String>>,
    flavours: Option<Vec<Flavour>>,
    sides: Option<Vec<String>>,
    series: Option<Vec<String>>,
    summary: Option<String>,
    function: Option<String>,
    patch: Option<String>,
}

#[derive(Clone)]
struct Issue {
    entry: Entry,
    tests: Vec<GlobMatcher>,
}

/// Ours and the user's.
pub struct KnownIssues(Vec<Issue>);

impl KnownIssues {
    pub fn load(user_files: &[PathBuf]) -> Result<Self> {
        let mut issues = parse(embedded::text(OURS).unwrap_or_default()).context(OURS)?;
        for path in user_files {
            let read = || parse(&text::read_user_file(path)?);
            let theirs = read().with_context(|| format!("known issues in {}", path.display()))?;
            let tests = catalogue::all()?;
            for Issue {
                entry,
                tests: globs,
            } in &theirs
            {
                for glob in globs
                    .iter()
                    .filter(|glob| !tests.iter().any(|test| glob.is_match(&test.name)))
                {
                    progress::note(format_args!(
                        "warning: {}: {}: no test matches {:?}",
                        path.display(),
                        entry.id,
                        glob.glob().glob()
                    ));
                }
            }
            issues.extend(theirs);
        }
        Ok(Self(issues))
    }

    /// Those that hold for a kernel of this release.
    pub fn of_release(&self, release: &str) -> Self {
        let series = source::series_of(release);
        let holds = |issue: &&Issue| {
            issue
                .entry
                .series
                .as_ref()
                .is_none_or(|list| list.contains(&series))
        };
        Self(self.0.iter().filter(holds).cloned().collect())
    }

    /// Turns a listed failure into `xfail`, and the pass of a listed test into `xpass`.
    pub(super) fn apply(&self, result: &mut TestResult) {
        let mut listed = self
            .0
            .iter()
            .filter(|issue| issue.covers(result))
            .map(|issue| &issue.entry);
        let (status, entry) = match result.status {
            Status::Fail => (
                Status::Xfail,
                listed.find(|entry| entry.signature == result.signature),
            ),
            Status::Pass => (Status::Xpass, listed.next()),
            _ => return,
        };
        let Some(entry) = entry else { return };
        if status == Status::Xpass {
            result.message = format!(
                "passed, although it is listed as failing with {:?}",
                entry.signature
            );
        }
        result.status = status;
        result.known_issue = Some(entry.id.clone());
    }

    /// Whether any issue names a test.
    pub fn lists(&self, test: &str) -> bool {
        self.0
            .iter()
            .flat_map(|issue| &issue.tests)
            .any(|glob| glob.is_match(test))
    }

    /// What the file says about an issue, for reports.
    pub fn describe(&self, id: &str) -> Vec<String> {
        let Some(Issue { entry, .. }) = self.0.iter().rfind(|issue| issue.entry.id == id) else {
            return Vec::new();
        };
        let labelled =
            |label, value: &Option<String>| value.as_ref().map(|value| format!("{label}: {value}"));
        [
            entry.summary.clone(),
            labelled("at fault", &entry.function),
            labelled("patch", &entry.patch),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

impl Issue {
    fn new(entry: Entry) -> Result<Self> {
        ensure!(
            !entry.signature.is_empty(),
            "`signature` is empty; copy it from the failure"
        );
        ensure!(!entry.tests.is_empty(), "`tests` is empty");
        let lengths = [
            entry.targets.as_ref().map(Vec::len),
            entry.flavours.as_ref().map(Vec::len),
            entry.sides.as_ref().map(Vec::len),
            entry.series.as_ref().map(Vec::len),
        ];
        ensure!(
            !lengths.contains(&Some(0)),
            "an empty list matches nothing; leave it out to match everything"
        );
        Target::select(entry.targets.as_deref().unwrap_or_default())?;
        if let Some(side) = entry
            .sides
            .iter()
            .flatten()
            .find(|side| side.parse::<Side>().is_err())
        {
            bail!("unknown side {side:?}; the sides are native, compat and kernel");
        }
        if let Some(series) = entry
            .series
            .iter()
            .flatten()
            .find(|series| !series.contains('.') || source::series_of(series) != **series)
        {
            bail!("{series:?} is no series; expected two numbers, such as \"6.12\"");
        }
        let tests = entry
            .tests
            .iter()
            .map(|pattern| catalogue::glob(pattern))
            .collect::<Result<_>>()?;
        Ok(Self { entry, tests })
    }

    fn covers(&self, result: &TestResult) -> bool {
        let Entry {
            targets,
            flavours,
            sides,
            ..
        } = &self.entry;
        self.tests.iter().any(|glob| glob.is_match(&result.name))
            && targets.as_ref().is_none_or(|list| {
                list.iter()
                    .any(|name| name == "all" || *name == result.target)
            })
            && flavours
                .as_ref()
                .is_none_or(|list| list.contains(&result.flavour))
            && sides
                .as_ref()
                .is_none_or(|list| list.iter().any(|name| name == result.side.name()))
    }
}

fn parse(text: &str) -> Result<Vec<Issue>> {
    // The version first: a later one may have keys that this one would refuse.
    let schema = toml::from_str::<Version>(text)?.schema.unwrap_or(SCHEMA);
    ensure!(
        schema == SCHEMA,
        "this rdmatest reads schema {SCHEMA}, and the file has schema {schema}"
    );
    let mut issues: Vec<Issue> = Vec::new();
    for entry in toml::from_str::<File>(text)?.issue {
        let id = entry.id.clone();
        ensure!(
            issues.iter().all(|issue| issue.entry.id != id),
            "two issues have the id {id:?}"
        );
        issues.push(Issue::new(entry).with_context(|| format!("issue {id:?}"))?);
    }
    Ok(issues)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan;

    const ISSUE: &str = "[[issue]]\nid = 'a'\ntests = ['umad.abi.*']\nsignature = 's'\n";

    fn status(file: &str, status: Status, signature: &str) -> Status {
        let tests = catalogue::select(&["umad.abi.layouts".into()], &[]).unwrap();
        let target = Target::select(&["ppc64".into()]).unwrap().remove(0);
        let mut result = TestResult::new(
            &plan::cases(&tests, &target, Flavour::Fast, 1)[0],
            status,
            signature,
            "",
        );
        KnownIssues(parse(file).unwrap())
            .of_release("6.12.3-rc1")
            .apply(&mut result);
        result.status
    }

    #[test]
    fn only_the_listed_failure_is_expected() {
        assert_eq!(status(ISSUE, Status::Fail, "s"), Status::Xfail);
        assert_eq!(status(ISSUE, Status::Fail, "s2"), Status::Fail);
        assert_eq!(status(ISSUE, Status::Error, "s"), Status::Error);
        assert_eq!(status(ISSUE, Status::Pass, ""), Status::Xpass);
    }

    #[test]
    fn each_list_narrows_an_issue() {
        for (key, hit, miss) in [
            ("targets", "ppc64", "x86_64"),
            ("flavours", "fast", "debug"),
            ("sides", "native", "compat"),
            ("series", "6.12", "6.1"),
        ] {
            assert_eq!(
                status(
                    &format!("{ISSUE}{key} = ['{miss}', '{hit}']"),
                    Status::Fail,
                    "s"
                ),
                Status::Xfail
            );
            assert_eq!(
                status(&format!("{ISSUE}{key} = ['{miss}']"), Status::Fail, "s"),
                Status::Fail
            );
        }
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
            (format!("{ISSUE}series = ['6.12.3']"), "is no series"),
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
    fn our_issues_name_real_tests_a_function_and_a_patch_that_exists() {
        for Issue { entry, .. } in KnownIssues::load(&[]).unwrap().0 {
            catalogue::select(&entry.tests, &[]).unwrap();
            assert!(entry.function.is_some() && entry.summary.is_some());
            let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
            assert!(entry.patch.is_none_or(|patch| root.join(patch).exists()));
        }
    }
}
