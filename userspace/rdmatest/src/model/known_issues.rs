// SPDX-License-Identifier: GPL-2.0-only

//! Failures that are expected. `docs/known-issues.md` describes the file.

use super::catalogue::{self, Manifests};
use super::config::Config;
use super::finding::Finding;
use super::patterns;
use super::results::TestResult;
use super::subject::series_of;
use super::target::{Flavour, Target};
use crate::host::{embedded, progress, text};
use crate::protocol::Side;
use anyhow::{Context, Result, bail, ensure};
use globset::GlobSet;
use serde::Deserialize;
use std::num::NonZero;
use std::path::{Path, PathBuf};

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

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: String,
    tests: Vec<String>,
    signature: String,
    message: Option<String>,
    count: Option<NonZero<usize>>,
    #[serde(default)]
    also: Vec<Listed>,
    targets: Option<Vec<String>>,
    flavours: Option<Vec<Flavour>>,
    sides: Option<Vec<String>>,
    series: Option<Vec<String>>,
    before: Option<String>,
    config: Option<Vec<String>>,
    summary: Option<String>,
    function: Option<String>,
    patch: Option<String>,
}

/// Findings that an issue explains.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    signature: String,
    /// A pattern.
    message: Option<String>,
    /// How many there may be.
    count: Option<NonZero<usize>>,
}

#[derive(Clone)]
pub struct Issue {
    entry: Entry,
    tests: GlobSet,
    /// The first is the issue's own, and the rest may come with it.
    findings: Vec<Listed>,
}

/// Ours and the user's.
#[derive(Clone, Default)]
pub struct KnownIssues {
    issues: Vec<Issue>,
    /// Whether ours are among them.
    pub has_ours: bool,
    /// The user's.
    pub files: Vec<PathBuf>,
}

impl KnownIssues {
    pub fn load(ours: bool, files: &[PathBuf]) -> Result<Self> {
        let text = embedded::text(OURS).filter(|_| ours);
        let mut issues = parse(text.unwrap_or_default()).context(OURS)?;
        for path in files {
            let read = || parse(&text::read_user_file(path)?);
            let theirs = read().with_context(|| format!("known issues in {}", path.display()))?;
            warn_of_idle_globs(path, &theirs)?;
            issues.extend(theirs);
        }
        Ok(Self {
            issues,
            has_ours: ours,
            files: files.into(),
        })
    }

    /// All that they say, to be hashed.
    pub fn contents(&self) -> String {
        format!(
            "{:?}",
            Vec::from_iter(self.issues.iter().map(|issue| &issue.entry))
        )
    }

    /// Those that hold for a kernel of this release and configuration.
    pub fn of_kernel(&self, release: &str, config: &Config) -> Self {
        let own = series_of(release);
        let numbers = |series: &str| Vec::from_iter(series.split('.').flat_map(str::parse::<u32>));
        let mut known = self.clone();
        known.issues.retain(|Issue { entry, .. }| {
            entry.series.as_ref().is_none_or(|list| list.contains(&own))
                && (entry.before.as_ref()).is_none_or(|fixed| numbers(&own) < numbers(fixed))
                && (entry.config.as_ref())
                    .is_none_or(|list| list.iter().any(|option| config.has(option)))
        });
        known
    }

    /// Those that list the test of `result` on its kernel and side.
    pub fn covering(&self, result: &TestResult) -> Vec<&Issue> {
        self.issues
            .iter()
            .filter(|issue| issue.covers(result))
            .collect()
    }

    /// Whether any issue names a test.
    pub fn lists(&self, test: &str) -> bool {
        self.issues.iter().any(|issue| issue.tests.is_match(test))
    }

    /// The id of an issue, of whichever test, that lists the first of `findings` and whose own report is among them.
    pub fn reporting(&self, findings: &[Finding]) -> Option<&str> {
        let first = findings
            .first()
            .filter(|first| first.kind == super::finding::Kind::Report)?;
        let explains = |issue: &&Issue| {
            !issue
                .unexplained(findings)
                .iter()
                .any(|left| std::ptr::eq(*left, first))
        };
        self.issues.iter().find(explains).map(Issue::id)
    }

    /// What the file says about an issue, for reports.
    pub fn describe(&self, id: &str) -> Vec<String> {
        let Some(Issue { entry, .. }) = self.issues.iter().rfind(|issue| issue.entry.id == id)
        else {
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

fn warn_of_idle_globs(path: &Path, issues: &[Issue]) -> Result<()> {
    let tests = catalogue::all()?;
    for Issue {
        entry,
        tests: globs,
        ..
    } in issues
    {
        let used: std::collections::BTreeSet<usize> = tests
            .iter()
            .flat_map(|test| globs.matches(&test.name))
            .collect();
        for (index, glob) in entry.tests.iter().enumerate() {
            // The names of subtests are known only once they have run.
            let adopted =
                Manifests::suite(catalogue::suite_of(glob)).is_some_and(|suite| suite.adopted);
            if !used.contains(&index) && !adopted {
                progress::note(format_args!(
                    "warning: {}: {}: no test matches {glob:?}",
                    path.display(),
                    entry.id
                ));
            }
        }
    }
    Ok(())
}

impl Listed {
    fn matches(&self, finding: &Finding) -> bool {
        self.signature == finding.signature
            && self
                .message
                .as_ref()
                .is_none_or(|pattern| patterns::matches(pattern, &finding.message))
    }
}

impl Issue {
    pub fn id(&self) -> &str {
        &self.entry.id
    }

    pub fn signature(&self) -> &str {
        &self.entry.signature
    }

    /// Those of `findings` that it does not list. If its own is not there, it explains none.
    pub fn unexplained<'a>(&self, findings: &'a [Finding]) -> Vec<&'a Finding> {
        let mut left: Vec<&Finding> = findings.iter().collect();
        if findings
            .iter()
            .any(|finding| self.findings[0].matches(finding))
        {
            for listed in &self.findings {
                let explained = left.extract_if(.., |finding| listed.matches(finding));
                explained
                    .take(listed.count.map_or(usize::MAX, NonZero::get))
                    .for_each(drop);
            }
        }
        left
    }

    fn new(entry: Entry) -> Result<Self> {
        let own = Listed {
            signature: entry.signature.clone(),
            message: entry.message.clone(),
            count: entry.count,
        };
        let findings = [&[own], &entry.also[..]].concat();
        ensure!(
            findings.iter().all(|listed| !listed.signature.is_empty()),
            "`signature` is empty; copy it from the failure"
        );
        ensure!(!entry.tests.is_empty(), "`tests` is empty");
        let lengths = [
            entry.targets.as_ref().map(Vec::len),
            entry.flavours.as_ref().map(Vec::len),
            entry.sides.as_ref().map(Vec::len),
            entry.series.as_ref().map(Vec::len),
            entry.config.as_ref().map(Vec::len),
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
            .chain(&entry.before)
            .find(|series| !series.contains('.') || series_of(series) != **series)
        {
            bail!("{series:?} is no series; expected two numbers, such as \"6.12\"");
        }
        if let Some(option) = entry
            .config
            .iter()
            .flatten()
            .find(|option| option.starts_with("CONFIG_"))
        {
            bail!("write {option:?} without CONFIG_");
        }
        let tests = patterns::globs(&entry.tests)?;
        Ok(Self {
            entry,
            tests,
            findings,
        })
    }

    fn covers(&self, result: &TestResult) -> bool {
        let Entry {
            targets,
            flavours,
            sides,
            ..
        } = &self.entry;
        self.tests.is_match(&result.name)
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
    use crate::model::catalogue::Selection;
    use crate::model::finding::Kind;
    use crate::model::results::sample;

    const ISSUE: &str = "[[issue]]\nid = 'a'\ntests = ['umad.abi.*']\nsignature = 's'\n";

    fn covers(file: &str) -> bool {
        let known = KnownIssues {
            issues: parse(file).unwrap(),
            ..KnownIssues::default()
        };
        let results = sample(&["ppc64 native umad.abi.layouts fail s"]).results;
        !known
            .of_kernel("6.12.3-rc1", &Config::parse("CONFIG_KASAN=y"))
            .covering(&results[0])
            .is_empty()
    }

    #[test]
    fn only_the_listed_findings_are_explained() {
        for (keys, findings, left) in [
            ("", "s=1 s=2", ""),
            ("", "s=1 s2=1", "s2=1"),
            ("message = '1*'", "s=10 s=2", "s=2"),
            ("message = '1'", "s=2", "s=2"),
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
            assert_eq!(
                issue.unexplained(&findings),
                Vec::from_iter(&left),
                "{keys}"
            );
        }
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
            ("series", "6.12", "6.1"),
        ] {
            assert!(covers(&format!("{ISSUE}{key} = ['{miss}', '{hit}']")));
            assert!(!covers(&format!("{ISSUE}{key} = ['{miss}']")));
        }
    }

    #[test]
    fn an_issue_holds_only_before_the_series_that_fixed_it() {
        for (fixed, holds) in [
            ("6.2", false),
            ("6.12", false),
            ("6.13", true),
            ("7.0", true),
        ] {
            assert_eq!(
                covers(&format!("{ISSUE}before = '{fixed}'")),
                holds,
                "{fixed}"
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
            (format!("{ISSUE}config = ['CONFIG_A']"), "without CONFIG_"),
            (format!("{ISSUE}series = ['6.12.3']"), "is no series"),
            (format!("{ISSUE}before = '7'"), "is no series"),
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
        for Issue {
            entry, findings, ..
        } in KnownIssues::load(true, &[]).unwrap().issues
        {
            let selection = Selection {
                globs: Vec::from_iter(entry.tests.into_iter().filter(|name| !is_subtest(name))),
                ..Selection::default()
            };
            selection.matching().unwrap();
            assert!(
                findings.iter().all(|listed| listed.message.is_some()),
                "{}",
                entry.id
            );
            assert!(entry.function.is_some() && entry.summary.is_some());
            let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
            assert!(entry.patch.is_none_or(|patch| root.join(patch).exists()));
        }
    }
}
