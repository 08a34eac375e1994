// SPDX-License-Identifier: GPL-2.0-only

//! The results of a run, as `--json` writes them. `docs/results.md` describes the keys.

use crate::plan::Case;
use crate::source::Description;
use crate::target::Flavour;
use crate::tools::Versions;
use rdmatest_protocol::Side;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Green = 0,
    Failed = 1,
    NoVerdict = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

/// The result of one case.
#[derive(Clone, Debug, Serialize)]
pub struct TestResult {
    pub target: String,
    pub flavour: Flavour,
    #[serde(serialize_with = "side_name")]
    pub side: Side,
    pub iteration: u32,
    pub name: String,
    pub status: Status,
    pub duration_ms: u64,
    pub message: String,
    pub signature: String,
    pub observations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub guards: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_issue: Option<String>,
    /// What the kernel printed, from its first unexpected line on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub report: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

fn side_name<S: Serializer>(side: &Side, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(side.name())
}

impl TestResult {
    pub fn new(case: &Case<'_>, status: Status, signature: &str, message: &str) -> Self {
        Self {
            target: case.target.name.into(),
            flavour: case.flavour,
            side: case.side,
            iteration: case.iteration,
            name: case.test.name.clone(),
            status,
            duration_ms: 0,
            message: message.into(),
            signature: signature.into(),
            observations: BTreeMap::new(),
            guards: case.test.declared.guards.into(),
            known_issue: None,
            report: Vec::new(),
            output: Vec::new(),
            log: None,
            rerun: None,
        }
    }
}

/// One kernel that was built.
#[derive(Debug, Serialize)]
pub struct KernelInfo {
    pub target: String,
    pub flavour: Flavour,
    pub release: String,
    pub config: PathBuf,
    /// `kvm` or `tcg`, once a guest could be started.
    pub accel: Option<&'static str>,
}

/// A whole run.
#[derive(Debug, Serialize)]
pub struct Results {
    schema: u32,
    rdmatest: &'static str,
    pub started: String,
    pub seed: u64,
    pub strict: bool,
    pub tree: Option<Description>,
    pub compilers: Option<Versions>,
    pub kernels: Vec<KernelInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<crate::coverage::Summary>,
    /// How many results a complete file has.
    pub planned: usize,
    pub results: Vec<TestResult>,
}

impl Results {
    pub fn new(seed: u64, strict: bool, planned: usize) -> Self {
        Self {
            schema: 1,
            rdmatest: env!("CARGO_PKG_VERSION"),
            started: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            seed,
            strict,
            tree: None,
            compilers: None,
            kernels: Vec::new(),
            coverage: None,
            planned,
            results: Vec::new(),
        }
    }

    pub fn exit(&self) -> Exit {
        let statuses: Vec<Status> = self.results.iter().map(|result| result.status).collect();
        exit(&statuses, self.planned, self.strict)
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
