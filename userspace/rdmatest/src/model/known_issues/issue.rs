// SPDX-License-Identifier: GPL-2.0-only

//! One entry of a file of known issues.

use crate::model::config::Config;
use crate::model::finding::Finding;
use crate::model::patterns;
use crate::model::release::Release;
use crate::model::results::TestResult;
use crate::model::subject::series_of;
use crate::model::target::{Flavour, Target};
use crate::protocol::Side;
use anyhow::{Context, Result, bail, ensure};
use globset::GlobSet;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::PathBuf;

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
pub struct Entry {
    pub id: String,
    pub tests: Vec<String>,
    #[serde(default)]
    by_chance: Vec<String>,
    pub signature: String,
    message: Option<String>,
    #[serde(default)]
    stack: Vec<String>,
    count: Option<NonZero<usize>>,
    #[serde(default)]
    also: Vec<Listed>,
    targets: Option<Vec<String>>,
    flavours: Option<Vec<Flavour>>,
    sides: Option<Vec<String>>,
    series: Option<Vec<String>>,
    before: Option<String>,
    fixed: Option<Vec<Release>>,
    config: Option<Vec<String>>,
    pub summary: Option<String>,
    pub function: Option<String>,
    pub patch: Option<String>,
    pub trigger: Option<Trigger>,
}

/// Who can set a bug off without privileges, which makes it a matter of security.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    Peer,
    User,
}

/// Findings that an issue explains.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    /// A pattern, as is the next.
    signature: String,
    message: Option<String>,
    /// Functions that must all be among the finding's.
    #[serde(default)]
    stack: Vec<String>,
    /// How many there may be.
    count: Option<NonZero<usize>>,
}

/// Whether an issue excuses its findings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Open,
    /// The kernel's release has its fix.
    Fixed,
    TurnedOff,
}

#[derive(Clone)]
pub struct Issue {
    pub entry: Entry,
    pub state: State,
    /// The user's file that has it. Ours have none.
    pub file: Option<PathBuf>,
    pub(super) tests: GlobSet,
    by_chance: GlobSet,
    /// The first is the issue's own, and the rest may come with it.
    findings: Vec<Listed>,
}

impl Listed {
    fn matches(&self, finding: &Finding) -> bool {
        patterns::matches(&self.signature, &finding.signature)
            && self
                .message
                .as_ref()
                .is_none_or(|pattern| patterns::matches(pattern, &finding.message))
            && self
                .stack
                .iter()
                .all(|name| finding.functions.contains(name))
    }
}

impl Issue {
    pub fn id(&self) -> &str {
        &self.entry.id
    }

    /// Whether its globs name a test.
    pub fn lists(&self, test: &str) -> bool {
        self.tests.is_match(test)
    }

    /// Whether it is luck if it shows in a test, or if it does not.
    pub fn is_chance_in(&self, test: &str) -> bool {
        self.by_chance.is_match(test)
    }

    /// The first of `findings` that is the issue's own.
    pub fn own_among<'a>(&self, findings: &'a [Finding]) -> Option<&'a Finding> {
        findings
            .iter()
            .find(|finding| self.findings[0].matches(finding))
    }

    /// The indices of those of `findings` that it lists. If its own is not there, it explains none.
    pub fn explained(&self, findings: &[Finding]) -> BTreeSet<usize> {
        let mut explained = BTreeSet::new();
        if self.own_among(findings).is_some() {
            for listed in &self.findings {
                let further = (0..findings.len())
                    .filter(|index| !explained.contains(index) && listed.matches(&findings[*index]))
                    .take(listed.count.map_or(usize::MAX, NonZero::get));
                explained.extend(Vec::from_iter(further));
            }
        }
        explained
    }

    /// Its state on a kernel, unless it has nothing to do with that.
    pub(super) fn state_on(&self, release: Release, config: &Config) -> Option<State> {
        let entry = &self.entry;
        let has_option = |list: &Vec<String>| list.iter().any(|option| config.has(option));
        if !entry.config.as_ref().is_none_or(has_option) {
            return None;
        }
        let series = Vec::from_iter(
            entry
                .series
                .iter()
                .flatten()
                .map(|name| Release::of_kernel(name).series),
        );
        let is_past_its_series = series
            .iter()
            .max()
            .is_some_and(|&newest| release.series > newest);
        let before = entry.before.as_deref().map(Release::of_kernel);
        if is_past_its_series
            || before.is_some_and(|fixed| release >= fixed.start_of_series())
            || release.has_change_of(entry.fixed.as_deref().unwrap_or_default())
        {
            return Some(State::Fixed);
        }
        (series.is_empty() || series.contains(&release.series)).then_some(self.state)
    }

    /// Each key that narrows it, with its values.
    pub fn limits(&self) -> Vec<(&'static str, String)> {
        fn joined<T: ToString>(list: &Option<Vec<T>>) -> Option<String> {
            Some(Vec::from_iter(list.as_ref()?.iter().map(T::to_string)).join(", "))
        }
        let entry = &self.entry;
        let keys = [
            ("targets", joined(&entry.targets)),
            ("flavours", joined(&entry.flavours)),
            ("sides", joined(&entry.sides)),
            ("config", joined(&entry.config)),
            ("series", joined(&entry.series)),
            ("before", entry.before.clone()),
            ("fixed", joined(&entry.fixed)),
        ];
        Vec::from_iter(
            keys.into_iter()
                .filter_map(|(key, values)| Some((key, values?))),
        )
    }

    fn new(entry: Entry) -> Result<Self> {
        let own = Listed {
            signature: entry.signature.clone(),
            message: entry.message.clone(),
            stack: entry.stack.clone(),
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
            entry.fixed.as_ref().map(Vec::len),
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
        let by_chance = patterns::globs(&entry.by_chance)?;
        Ok(Self {
            entry,
            state: State::Open,
            file: None,
            tests,
            by_chance,
            findings,
        })
    }

    /// Whether it can show in the test of `result`, on its target, flavour and side.
    pub fn covers(&self, result: &TestResult) -> bool {
        let Entry {
            targets,
            flavours,
            sides,
            ..
        } = &self.entry;
        (self.lists(&result.name) || self.is_chance_in(&result.name))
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

pub(super) fn parse(text: &str) -> Result<Vec<Issue>> {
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
impl Issue {
    /// Whether each finding has a pattern for its message, and a stack where the message says too little.
    pub(super) fn pins_its_values(&self) -> bool {
        self.findings.iter().all(|listed| {
            let is_vague =
                listed.signature == "hang" || listed.signature.contains("circular locking");
            listed.message.is_some() && !(is_vague && listed.stack.is_empty())
        })
    }
}
