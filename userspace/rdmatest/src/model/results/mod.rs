// SPDX-License-Identifier: GPL-2.0-only

//! The results of a run, as `--json` writes them. `docs/results.md` describes the keys.

mod batch;
mod frame;
pub mod merge;
mod related;
mod saved;
pub mod shard;

pub use batch::{Batch, GuestInfo};
pub use frame::{BlockedTask, Frame};
pub use related::{RelatedIssue, Relation};

use super::comparison::Comparison;
use super::finding::Finding;
use super::subject::{Description, Versions};
use super::target::Flavour;
use crate::protocol::Side;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

const SCHEMA: u32 = 1;

/// The exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Green = 0,
    Failed = 1,
    NoVerdict = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Error,
    Xfail,
    Xpass,
    Skip,
}

impl Status {
    pub const ALL: [Self; 6] = [
        Self::Pass,
        Self::Fail,
        Self::Error,
        Self::Xfail,
        Self::Xpass,
        Self::Skip,
    ];

    pub fn name(self) -> &'static str {
        ["pass", "fail", "error", "xfail", "xpass", "skip"][self as usize]
    }

    /// Whether it makes the run red.
    pub fn fails(self, strict: bool) -> bool {
        self == Self::Fail || strict && matches!(self, Self::Skip | Self::Xpass)
    }
}

/// One test on one side of one kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CaseId {
    pub flavour: Flavour,
    pub target: String,
    pub name: String,
    #[serde(with = "saved::side")]
    pub side: Side,
}

impl fmt::Display for CaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({} {} {})",
            self.name, self.target, self.flavour, self.side
        )
    }
}

/// The result of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub target: String,
    pub flavour: Flavour,
    #[serde(with = "saved::side")]
    pub side: Side,
    pub iteration: u32,
    pub name: String,
    pub status: Status,
    #[serde(default)]
    pub duration_ms: u64,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub signature: String,
    /// All that went wrong. `signature` and `message` are those of the first that is no known issue.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// For a subtest, the name of the test that ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(default)]
    pub observations: BTreeMap<String, String>,
    /// Each operation with its answer, if the command compares them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trace: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub guards: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_issue: Option<String>,
    /// It is an `xfail` that the same kernel does not always give.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_chance: bool,
    /// For a failure, a known issue that has to do with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related_issue: Option<RelatedIssue>,
    /// What the kernel printed, from its first unexpected line on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub report: Vec<String>,
    /// That of the first report, from the innermost frame on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// After a hang. The test's own come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<BlockedTask>,
    /// Where a program had paused a task when it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub point: Option<Frame>,
    /// The files of `--pcap`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub captures: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
    /// The hash of the console up to the end of this test, unless the guest ran in real time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub console: Option<String>,
    /// It comes from a `--strict` run that was merged with other runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

impl TestResult {
    /// A first repetition.
    pub fn of(
        CaseId {
            flavour,
            target,
            name,
            side,
        }: CaseId,
        status: Status,
        signature: &str,
        message: &str,
    ) -> Self {
        Self {
            target,
            flavour,
            side,
            iteration: 1,
            name,
            status,
            duration_ms: 0,
            message: message.into(),
            signature: signature.into(),
            findings: Vec::new(),
            parent: None,
            observations: BTreeMap::new(),
            trace: Vec::new(),
            guards: String::new(),
            known_issue: None,
            by_chance: false,
            related_issue: None,
            report: Vec::new(),
            stack: Vec::new(),
            blocked: Vec::new(),
            point: None,
            captures: Vec::new(),
            output: Vec::new(),
            log: None,
            rerun: None,
            replay: None,
            console: None,
            strict: false,
        }
    }

    pub fn id(&self) -> CaseId {
        CaseId {
            flavour: self.flavour,
            target: self.target.clone(),
            name: self.name.clone(),
            side: self.side,
        }
    }

    /// The name of the test that a glob selects to get this result.
    pub fn test(&self) -> &str {
        self.parent.as_ref().unwrap_or(&self.name)
    }

    /// Whether it failed in this way, among others.
    pub fn shows(&self, signature: &str) -> bool {
        self.signature == signature
            || self
                .findings
                .iter()
                .any(|finding| finding.signature == signature)
    }

    /// The order of every report.
    fn place(&self) -> (Flavour, &str, &str, Side, u32) {
        (
            self.flavour,
            &self.target,
            &self.name,
            self.side,
            self.iteration,
        )
    }

    /// The first part of its name.
    pub fn suite(&self) -> &str {
        super::catalogue::suite_of(&self.name)
    }
}

/// One kernel that was built.
#[derive(Debug, Serialize, Deserialize)]
pub struct KernelInfo {
    pub target: String,
    pub flavour: Flavour,
    pub release: String,
    pub config: PathBuf,
    /// `kvm` or `tcg`, once a guest could be started.
    pub accel: Option<String>,
    /// That of its run, which a merged file may have several of.
    pub seed: u64,
    /// The C compiler, as its `.config` names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// How its build differs from a plain one: our build fixes, `--kconfig` and `--make`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_changes: Vec<String>,
}

/// The lines that `--coverage` counted.
#[derive(Debug, Serialize, Deserialize)]
pub struct CoverageSummary {
    pub files: BTreeMap<String, Lines>,
    /// Guests that ended before they could send their counts.
    pub lost_guests: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lines {
    pub run: usize,
    pub total: usize,
}

/// A whole run.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    schema: u32,
    rdmatest: String,
    pub started: String,
    pub seed: u64,
    pub strict: bool,
    pub tree: Option<Description>,
    pub compilers: Option<Versions>,
    pub kernels: Vec<KernelInfo>,
    /// With `--base`, this decides the exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageSummary>,
    /// Only after `--shard`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<shard::Part>,
    /// How many results a complete file has.
    pub planned: usize,
    pub results: Vec<TestResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub batches: Vec<Batch>,
    /// Only in a snapshot of `abi-diff`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: HeaderValues,
}

/// For each target triple, the constants, sizes and offsets of `include/uapi/rdma`.
pub type HeaderValues = BTreeMap<String, BTreeMap<String, String>>;

impl Results {
    pub fn new(seed: u64, strict: bool, planned: usize) -> Self {
        Self {
            schema: SCHEMA,
            rdmatest: env!("CARGO_PKG_VERSION").into(),
            started: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            seed,
            strict,
            planned,
            ..Self::default()
        }
    }

    /// Makes each `xpass` a failure, which every format then shows as one.
    pub fn fail_each_xpass(&mut self) {
        for result in &mut self.results {
            if result.status == Status::Xpass {
                result.status = Status::Fail;
                result.signature = Status::Xpass.name().into();
                result.related_issue = result.known_issue.take().map(|id| RelatedIssue {
                    id,
                    relation: Relation::Gone,
                });
            }
        }
    }

    pub fn sort(&mut self) {
        self.results
            .sort_unstable_by(|a, b| a.place().cmp(&b.place()));
        self.kernels
            .sort_by_key(|kernel| (kernel.flavour, kernel.target.clone()));
    }

    /// The results of each kernel. They must be sorted.
    pub fn by_kernel(&self) -> impl Iterator<Item = &[TestResult]> {
        self.results
            .chunk_by(|a, b| (a.flavour, &a.target) == (b.flavour, &b.target))
    }

    pub fn kernel(&self, target: &str, flavour: Flavour) -> Option<&KernelInfo> {
        self.kernels
            .iter()
            .find(|kernel| kernel.target == target && kernel.flavour == flavour)
    }

    /// The batch and the guest that gave `result`.
    pub fn guest_of(&self, result: &TestResult) -> Option<(&Batch, &GuestInfo)> {
        self.batches
            .iter()
            .find_map(|batch| Some((batch, batch.guest_of(result)?)))
    }

    pub fn covers(&self, target: &str, flavour: Flavour) -> bool {
        self.results
            .iter()
            .any(|result| result.target == target && result.flavour == flavour)
    }

    pub fn count(&self, status: Status) -> usize {
        self.results
            .iter()
            .filter(|result| result.status == status)
            .count()
    }

    pub fn exit(&self) -> Exit {
        let statuses: Vec<Status> = self.results.iter().map(|result| result.status).collect();
        match self.comparison.as_ref().map(Comparison::exit) {
            Some(Exit::Green)
                if statuses.len() != self.planned || self.count(Status::Skip) == self.planned =>
            {
                Exit::NoVerdict
            }
            Some(exit) => exit,
            None if self
                .results
                .iter()
                .any(|result| result.status.fails(result.strict)) =>
            {
                Exit::Failed
            }
            None => exit(&statuses, self.planned, self.strict),
        }
    }
}

fn exit(statuses: &[Status], planned: usize, strict: bool) -> Exit {
    let any = |test: &dyn Fn(Status) -> bool| statuses.iter().copied().any(test);
    if any(&|status| status.fails(strict)) {
        Exit::Failed
    } else if any(&|status| status == Status::Error)
        || statuses.len() != planned
        || !any(&|status| status != Status::Skip)
    {
        Exit::NoVerdict
    } else {
        Exit::Green
    }
}

/// Results for tests. Each row is `TARGET SIDE NAME STATUS`, then the signature if there is one.
/// With a `+`, that is a list of findings.
#[cfg(test)]
pub fn sample(rows: &[&str]) -> Results {
    let mut results = Results::new(1, false, rows.len());
    for row in rows {
        let words: Vec<&str> = row.splitn(5, ' ').chain([""]).collect();
        let mut result: TestResult = serde_json::from_value(serde_json::json!({
            "target": words[0], "flavour": "fast", "side": words[1], "name": words[2], "status": words[3],
            "signature": words[4], "message": words[4], "iteration": 1,
        })).unwrap();
        if words[4].contains('+') {
            let finding = |name| Finding::new(super::finding::Kind::Check, name, name);
            result.findings = words[4].split('+').map(finding).collect();
            result.signature = result.findings[0].signature.clone();
        }
        result.iteration += results
            .results
            .iter()
            .filter(|earlier| earlier.id() == result.id())
            .count() as u32;
        results.results.push(result);
    }
    results.sort();
    results
}

#[cfg(test)]
mod tests {
    use super::Status::*;
    use super::*;

    #[test]
    fn exit_codes() {
        for (statuses, plain, strict) in [
            (&[Pass, Xfail][..], 0, 0),
            (&[Pass, Skip], 0, 1),
            (&[Xpass], 0, 1),
            (&[Error, Fail, Pass], 1, 1),
            (&[Error, Pass], 2, 2),
            (&[Skip], 2, 1),
            (&[], 2, 2),
        ] {
            let code = |strict| exit(statuses, statuses.len(), strict) as u8;
            assert_eq!((code(false), code(true)), (plain, strict), "{statuses:?}");
        }
        assert_eq!(exit(&[Pass], 2, false), Exit::NoVerdict);
    }

    #[test]
    fn text_and_json_use_the_same_names() {
        for status in Status::ALL {
            assert_eq!(serde_json::to_value(status).unwrap(), status.name());
        }
    }
}
