// SPDX-License-Identifier: GPL-2.0-only

//! Options that several commands share.

use super::values::{parse_duration, parse_folder, parse_origin, parse_scale, parse_variable};
use crate::kernel::source::package::Version;
use crate::model::catalogue::{Selection, Test, suite_of};
use crate::model::known_issues::{Choice, KnownIssues};
use crate::model::target::Accel;
use crate::model::target::Flavour;
use crate::{kernel, runner};
use clap::{Args, value_parser};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The headings of `--help`.
const KERNEL: &str = "The kernel";
const GUESTS: &str = "Running the tests";
const RESULTS: &str = "Verdict and results";
const FORMATS: &str = "Reports";

#[derive(Args)]
pub struct SelectionArgs {
    /// Tests to take, such as 'umad.mask.*'. With none, `run` takes the default suites
    #[arg(value_name = "GLOB")]
    pub globs: Vec<String>,
    /// Leave these tests out (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
}

#[derive(Args)]
pub struct Targets {
    /// An architecture, or `all` (repeatable)
    #[arg(help_heading = KERNEL, long = "target", value_name = "TARGET", default_value = "x86_64")]
    pub names: Vec<String>,
}

/// Which kernels to build, and how.
#[derive(Args)]
pub struct KernelArgs {
    /// The kernel tree [default: the one that you are in, else the packaged source]
    #[arg(help_heading = KERNEL, long, value_name = "DIR")]
    pub tree: Option<PathBuf>,
    /// Take Debian's source of this series or release, such as 6.12 or 7.3.4
    #[arg(help_heading = KERNEL, long = "kernel", value_name = "VERSION", conflicts_with_all = ["tree", "commit"])]
    pub version: Option<Version>,
    /// Take this commit of the tree, and not its files as they are
    #[arg(help_heading = KERNEL, long, value_name = "REV")]
    pub commit: Option<String>,
    /// A build fix for each commit that is checked out and that it fits (repeatable)
    #[arg(help_heading = KERNEL, long, value_name = "FILE")]
    pub patch: Vec<PathBuf>,
    /// Test the tree with this patch on top, and leave its files alone (repeatable)
    #[arg(help_heading = KERNEL, long, value_name = "FILE")]
    pub apply: Vec<PathBuf>,
    /// Build with each of our patches for known issues that fits the tree
    #[arg(help_heading = KERNEL, long)]
    pub fix_known_issues: bool,
    /// Build the protocols that run on RDMA, and what the host's programs need [default: if a test needs them]
    #[arg(help_heading = KERNEL, long)]
    pub full: bool,
    #[command(flatten)]
    pub targets: Targets,
    /// The kernel's configuration (repeatable)
    #[arg(help_heading = KERNEL, long = "flavour", value_name = "FLAVOUR", default_value = "fast")]
    pub flavours: Vec<Flavour>,
    /// Start from this .config, and add what the tests need
    #[arg(help_heading = KERNEL, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A Kconfig fragment, on top of ours (repeatable)
    #[arg(help_heading = KERNEL, long, value_name = "FILE")]
    pub kconfig: Vec<PathBuf>,
    /// A variable for make (repeatable)
    #[arg(help_heading = KERNEL, long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub make: Vec<String>,
    /// make's jobs [default: the number of CPUs]
    #[arg(help_heading = KERNEL, long, short, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// How guests run; `auto` takes KVM where it works
    #[arg(help_heading = KERNEL, long, default_value = "auto")]
    pub accel: Accel,
    /// Download and install nothing
    #[arg(help_heading = KERNEL, long)]
    pub offline: bool,
}

/// How to run tests.
#[derive(Args)]
pub struct TestArgs {
    /// Leave the Rust modules out, and skip the tests that need them
    #[arg(help_heading = GUESTS, long)]
    pub no_modules: bool,
    /// The seed of all random values, and of a deterministic guest's timing [default: a new one]
    #[arg(help_heading = GUESTS, long, value_name = "N")]
    pub seed: Option<u64>,
    /// Let emulated guests follow the host's clock, so that they no longer repeat themselves
    #[arg(help_heading = GUESTS, long)]
    pub real_time: bool,
    /// Guests at once [default: the number of CPUs]
    #[arg(help_heading = GUESTS, long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub guests: Option<u16>,
    /// CPUs of each guest whose kernel has SMP [default: what its tests ask for]
    #[arg(help_heading = GUESTS, long, value_name = "N", value_parser = value_parser!(u8).range(1..=8))]
    pub cpus: Option<u8>,
    /// For how long each soak.ipoib test, or a --script, goes on, such as 90s, 20m or 2h
    #[arg(help_heading = GUESTS, long, value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
    /// Multiply every time limit, for slow hosts
    #[arg(help_heading = GUESTS, long, value_name = "X", default_value_t = 1.0, value_parser = parse_scale)]
    pub timeout_scale: f64,
    /// Run this program or C reproducer as a test, on the machine that `exec` has (repeatable)
    #[arg(help_heading = GUESTS, long, value_name = "FILE")]
    pub script: Vec<PathBuf>,
    /// Add each script and program in this folder as a test (repeatable)
    #[arg(help_heading = GUESTS, long, value_name = "DIR")]
    pub tests: Vec<PathBuf>,
    /// Run the programs that `explore` has saved in FILE
    #[arg(help_heading = GUESTS, long, value_name = "FILE")]
    pub program: Option<PathBuf>,
    /// Run an adopted suite from this checkout, as in blktests=DIR (repeatable)
    #[arg(help_heading = GUESTS, long, value_name = "SUITE=DIR", value_parser = parse_folder)]
    pub from: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub results: ResultArgs,
}

/// Which failures are expected, and where results go.
#[derive(Args)]
pub struct ResultArgs {
    /// Your own known issues, on top of ours (repeatable)
    #[arg(help_heading = RESULTS, long, value_name = "FILE")]
    pub known_issues: Vec<PathBuf>,
    /// Leave our known issues out, as for a kernel that has their patches
    #[arg(help_heading = RESULTS, long)]
    pub no_known_issues: bool,
    /// Turn this one known issue off (repeatable)
    #[arg(help_heading = RESULTS, long, value_name = "ID")]
    pub without_issue: Vec<String>,
    /// Save the packets of each test beside its console, for Wireshark
    #[arg(help_heading = RESULTS, long)]
    pub pcap: bool,
    /// Write the results as JSON
    #[arg(help_heading = RESULTS, long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Where logs and results go [default: a new folder in the cache]
    #[arg(help_heading = RESULTS, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
}

/// What makes a verdict red, and how much the report says.
#[derive(Args)]
pub struct VerdictArgs {
    /// Fail on a skip or an xpass
    #[arg(help_heading = RESULTS, long)]
    pub strict: bool,
    /// Fail on an xpass: a test that a known issue expects to fail, and that passes
    #[arg(help_heading = RESULTS, long)]
    pub fail_on_xpass: bool,
    /// Describe each known issue that has shown
    #[arg(help_heading = RESULTS, long, short)]
    pub verbose: bool,
}

/// Reports for other programs, and for people who do not have the logs.
#[derive(Args)]
pub struct Formats {
    /// Write the results as KTAP
    #[arg(help_heading = FORMATS, long, value_name = "FILE")]
    pub ktap: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(help_heading = FORMATS, long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the results as a KCIDB submission
    #[arg(help_heading = FORMATS, long, value_name = "FILE")]
    pub kcidb: Option<PathBuf>,
    /// The name of your CI system in KCIDB
    #[arg(help_heading = FORMATS, long, value_name = "NAME", default_value = "rdmatest", value_parser = parse_origin)]
    pub kcidb_origin: String,
    /// Write a summary of 72 columns, for a mail
    #[arg(help_heading = FORMATS, long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Write one web page that needs no network
    #[arg(help_heading = FORMATS, long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            globs: self.globs.clone(),
            excludes: self.exclude.clone(),
            own: Vec::new(),
        }
    }
}

impl KernelArgs {
    pub fn options(&self) -> kernel::Options {
        kernel::Options {
            tree: self.tree.clone(),
            version: self.version.clone(),
            commit: self.commit.clone(),
            patches: self.patch.clone(),
            applied: self.apply.clone(),
            fix_known_issues: self.fix_known_issues,
            full: self.full,
            targets: self.targets.names.clone(),
            flavours: self.flavours.clone(),
            config: self.config.clone(),
            kconfig: self.kconfig.clone(),
            make: self.make.clone(),
            jobs: self.jobs,
            accel: self.accel,
            offline: self.offline,
        }
    }

    /// The files that it names to be read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.patch
            .iter()
            .chain(&self.apply)
            .chain(&self.config)
            .chain(&self.kconfig)
            .map(PathBuf::as_path)
    }
}

impl ResultArgs {
    pub fn known(&self) -> anyhow::Result<KnownIssues> {
        KnownIssues::load(Choice {
            without_ours: self.no_known_issues,
            without: self.without_issue.clone(),
            files: self.known_issues.clone(),
        })
    }
}

impl TestArgs {
    /// The files and folders that it names to be run.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        let folders = self.from.iter().map(|(_, folder)| folder);
        self.script
            .iter()
            .chain(&self.program)
            .chain(&self.tests)
            .chain(folders)
    }

    fn given(&self) -> anyhow::Result<Vec<runner::Given>> {
        let scripts =
            (self.script.iter()).map(|path| runner::Given::script(path, self.duration.is_some()));
        let folders = (self.from.iter()).map(|(suite, path)| runner::Given::folder(suite, path));
        let mut given = scripts
            .chain(self.program.as_deref().map(runner::Given::programs))
            .chain(folders)
            .collect::<anyhow::Result<Vec<_>>>()?;
        for folder in &self.tests {
            given.extend(runner::Given::own_tests(folder)?);
        }
        Ok(given)
    }

    /// The tests of `arguments` and of `--tests`, and each suite that is given a path and has none among those.
    pub fn select(&self, arguments: &SelectionArgs) -> anyhow::Result<Selection> {
        let all = self.given()?;
        let mut selection = Selection {
            own: runner::Given::tests(&all)?,
            ..arguments.selection()
        };
        let own_names = Vec::from_iter(selection.own.iter().map(|test| test.name.clone()));
        for given in all.iter().filter(|given| !given.is_own_test()) {
            let takes_it =
                |test: &Test| suite_of(&test.name) == given.suite && !Test::is_own(&test.name);
            if !selection.to_run()?.iter().any(takes_it) {
                if selection.globs.is_empty() {
                    selection.globs.clone_from(&own_names);
                }
                selection.globs.push(format!("{}.*", given.suite));
            }
        }
        let reproducers = all.iter().filter(|given| given.is_reproducer()).count();
        if reproducers > 0 {
            let timed = selection
                .to_run()?
                .iter()
                .filter(|test| test.declared.duration != 0)
                .count();
            anyhow::ensure!(
                reproducers == 1 && timed == 1,
                "a --script that runs for a time needs a run without other such scripts or tests"
            );
        }
        Ok(selection)
    }

    /// Reads the known issues.
    pub fn options(&self) -> anyhow::Result<runner::Options> {
        Ok(runner::Options {
            no_modules: self.no_modules,
            seed: self.seed,
            known: self.results.known()?,
            guests: self.guests,
            real_time: self.real_time,
            cpus: self.cpus,
            duration: self.duration,
            timeout_scale: self.timeout_scale,
            pcap: self.results.pcap,
            given: self.given()?,
            guide: None,
            sandbox: None,
            output: self.results.output.clone(),
        })
    }
}
