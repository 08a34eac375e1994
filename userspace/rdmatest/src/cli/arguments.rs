// SPDX-License-Identifier: GPL-2.0-only

//! The commands and their arguments.

use super::options::{
    Formats, KernelArgs, ResultArgs, SelectionArgs, Targets, TestArgs, VerdictArgs,
};
use super::values::{parse_duration, parse_duration_or_zero, parse_scale, parse_stop};
use crate::kernel::source::package::Version;
use crate::model::target::Flavour;
use crate::protocol::Side;
use crate::protocol::session::Manager;
use crate::runner::debugger::Stop;
use clap::builder::ArgPredicate;
use clap::{Args, Parser, Subcommand, value_parser};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Tests the RDMA stack of a Linux tree under QEMU, for every word size and byte order.
#[derive(Parser)]
#[command(version, bin_name = "rdmatest")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build, boot, test and report
    #[command(after_help = "Exit code: 0 green, 1 a test failed, 2 no verdict.")]
    Run(Box<RunArgs>),
    /// Boot the guest of a saved result again, and run it up to that result
    #[command(after_help = "Exit code: 0 the test passed, 1 it failed, 2 no verdict.")]
    Replay(Box<ReplayArgs>),
    /// Build and test a mailed series, and draft a reply to it
    #[command(
        after_help = "Exit code: 0 green, 1 a patch is at fault, 2 no verdict or not tested."
    )]
    Review(Box<ReviewArgs>),
    /// Make a bundle that `run --bundle` runs on a host with only QEMU
    Build(Box<BuildArgs>),
    /// Merge and convert saved results
    #[command(after_help = "Exit code: 0 green, 1 a test failed, 2 no verdict.")]
    Report(Box<ReportArgs>),
    /// Find the commit that broke a test, in a work tree of its own
    #[command(
        after_help = "Exit code: 0 one culprit, 1 a range, 2 no verdict.\nAfter an interruption, the same command goes on where it stopped."
    )]
    Bisect(Box<BisectArgs>),
    /// Judge one commit, as the script of `git bisect run`
    #[command(after_help = "Exit code: 0 good, 1 bad, 125 skip, 128 abort.")]
    BisectStep(Box<BisectStepArgs>),
    /// Compare what two kernels do, for each target and process width
    #[command(
        after_help = "Exit code: 0 nothing changed or went, 1 something did, 2 a probe could not run."
    )]
    AbiDiff(Box<AbiDiffArgs>),
    /// Run the tests with faults, bad arguments and races, and shrink what fails
    #[command(after_help = "Exit code: 0 nothing new, 1 a finding, 2 no verdict.")]
    Explore(Box<ExploreArgs>),
    /// Put each regression of FILE into a scratch tree, and report which the suite catches
    #[command(
        after_help = "Exit code: 0 all caught, 1 a mutant survived, 2 no verdict.\nAfter an interruption, the same command goes on where it stopped."
    )]
    Mutate(Box<MutateArgs>),
    /// Run one of the host's programs in a guest that has rxe and a live fabric
    #[command(after_help = "Exit code: the command's own, or 125 if rdmatest or the guest failed.")]
    Exec {
        #[command(flatten)]
        session: SessionArgs,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Start your shell in such a guest
    Shell(SessionArgs),
    /// Show each test, what it guards and what it needs
    List(ListArgs),
    /// List the known issues, check which still show on a tree, or print the patch of one
    #[command(
        after_help = "Exit code of --check: 0 all that were checked still show, 1 one no longer does, 2 no verdict."
    )]
    KnownIssues(Box<KnownIssuesArgs>),
    /// Create DIR as the top of the default kernel source
    Source {
        dir: PathBuf,
        /// Take this series or release, such as 6.12 or 7.3.4
        #[arg(long = "kernel", value_name = "VERSION")]
        version: Option<Version>,
        /// Download nothing
        #[arg(long)]
        offline: bool,
    },
    /// Show what is missing on this host, and how to get it
    Doctor(Targets),
    /// Show and free the cache
    Clean {
        /// Only show what it holds
        #[arg(long, short = 'n')]
        dry_run: bool,
    },
    /// Steps of ci/test, ci/bench and --gdb. They may change in any release.
    #[command(subcommand, hide = true)]
    Dev(Dev),
}

#[derive(Subcommand)]
pub enum Dev {
    /// Run clippy on the kernel modules
    ClippyModules(KernelArgs),
    /// Build the kernel in its mirror, and print the make command for that
    MakeCommand(KernelArgs),
    /// Print gdb's commands for the modules that a guest's console names
    GdbModules { log: PathBuf },
    /// Make the initramfs of a bare boot in DIR, and print the command that boots it
    BareBoot {
        dir: PathBuf,
        #[command(flatten)]
        kernel: KernelArgs,
    },
}

#[derive(Args)]
#[command(
    mut_arg("names", |arg| arg.default_value_if("bundle", ArgPredicate::IsPresent, None)),
    mut_arg("flavours", |arg| arg.default_value_if("bundle", ArgPredicate::IsPresent, None))
)]
pub struct RunArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
    /// Run each test N times; any failing repetition fails the run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    /// Run only the Ith of N even parts of the tests, which `report` merges
    #[arg(long, value_name = "I/N", conflicts_with = "base")]
    pub shard: Option<crate::model::results::shard::Shard>,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    /// Stop at the first failure, and skip the tests that are left
    #[arg(long, conflicts_with_all = ["base", "coverage"])]
    pub fail_fast: bool,
    /// Measure which lines of the kernel's RDMA code run
    #[arg(long)]
    pub coverage: bool,
    /// Report only what changed against this revision or these saved results
    #[arg(long, value_name = "REV|FILE", conflicts_with_all = ["strict", "fail_on_xpass"])]
    pub base: Option<String>,
    /// Test every commit after the base too
    #[arg(long, requires = "base", conflicts_with = "bundle")]
    pub each: bool,
    /// Then boot the first test, or the first that failed, again for gdb, and stop it there
    #[arg(long, value_name = "start|failure", num_args = 0..=1, require_equals = true, default_missing_value = "failure", value_parser = parse_stop, conflicts_with_all = ["base", "real_time", "coverage"])]
    pub gdb: Option<Stop>,
    /// Run the kernels that `build` put into FILE [default targets and flavours: all that it has]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tree", "version", "commit", "patch", "apply", "config", "kconfig", "make", "coverage"])]
    pub bundle: Option<PathBuf>,
    /// Take a built kernel: a build folder, a package or its headers, TuxMake's output, or `debian` (repeatable)
    #[arg(long, value_name = "PATH|debian", conflicts_with_all = ["bundle", "coverage", "gdb", "each", "tree", "version", "commit", "patch", "apply", "config", "kconfig", "make"])]
    pub prebuilt: Vec<PathBuf>,
    #[command(flatten)]
    pub formats: Formats,
}

#[derive(Args)]
#[command(
    mut_arg("names", |arg| arg.default_value(None).help("Choose among the results of this target")),
    mut_arg("flavours", |arg| arg.default_value(None).help("Choose among the results of this flavour")),
    mut_arg("accel", |arg| arg.hide(true))
)]
pub struct ReplayArgs {
    /// What `run` saved
    #[arg(value_name = "RESULTS")]
    pub saved: PathBuf,
    /// The name of a test. Of its results, the first that failed is taken
    pub test: String,
    /// Choose among the results of this side: native, compat or kernel
    #[arg(long)]
    pub side: Option<Side>,
    /// Choose this repetition of a run with --repeat
    #[arg(long, value_name = "N")]
    pub iteration: Option<u32>,
    /// Wait for gdb, and stop the test at its start or at its failure
    #[arg(long, value_name = "start|failure", num_args = 0..=1, require_equals = true, default_missing_value = "failure", value_parser = parse_stop)]
    pub gdb: Option<Stop>,
    /// Take the kernel that `build` put into FILE
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tree", "version", "commit", "patch", "apply", "config", "kconfig", "make"])]
    pub bundle: Option<PathBuf>,
    /// Take a built kernel: a build folder, a package or its headers, TuxMake's output, or `debian` (repeatable)
    #[arg(long, value_name = "PATH|debian", conflicts_with_all = ["bundle", "gdb", "tree", "version", "commit", "patch", "apply", "config", "kconfig", "make"])]
    pub prebuilt: Vec<PathBuf>,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub results: ResultArgs,
}

#[derive(Args)]
#[command(
    mut_arg("apply", |arg| arg.help("A patch that the series needs under it (repeatable)")),
    mut_arg("names", |arg| arg.default_value(None).help("An architecture, or `all` (repeatable) [default: um debug, and x86_64 for what that cannot run]"))
)]
pub struct ReviewArgs {
    /// An mbox, a patch, a folder of either, - for standard input, or a range such as A..B
    pub series: PathBuf,
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// Apply it to the tree as that is, whatever its base-commit says
    #[arg(long)]
    pub ignore_base: bool,
    /// Exit with 0 only if the series earns a Tested-by
    #[arg(long)]
    pub strict: bool,
    /// Let the series' Makefiles run any command with your rights
    #[arg(long)]
    pub no_sandbox: bool,
    /// For how long to explore the changed functions, or 0
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_duration_or_zero)]
    pub explore: Duration,
    /// The name for the reply's Tested-by [default: git's user]
    #[arg(long, value_name = "NAME")]
    pub tested_by: Option<String>,
    /// Write the reply to a file too
    #[arg(long, value_name = "FILE")]
    pub reply: Option<PathBuf>,
    /// Write one web page, with the diff coloured by what ran
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
#[command(
    mut_arg("script", |arg| arg.hide(true)),
    mut_arg("from", |arg| arg.hide(true)),
    mut_arg("program", |arg| arg.hide(true)),
    mut_arg("names", |arg| arg.default_value(None).help("An architecture [default: um, or x86_64 if that cannot be built]")),
    mut_arg("flavours", |arg| arg.default_value("debug").help("The kernel's configuration"))
)]
pub struct ExploreArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// For how long to draw programs, such as 90s, 20m or 2h
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    pub time: Duration,
    /// Keep to the requests that reach this code (repeatable)
    #[arg(long, value_name = "FILE|FUNCTION|FILE:FUNCTION")]
    pub aim: Vec<String>,
    /// Stop at the first finding
    #[arg(long)]
    pub fail_fast: bool,
    /// Also start from this corpus, such as another machine's (repeatable)
    #[arg(long, value_name = "FILE|DIR")]
    pub corpus: Vec<PathBuf>,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
#[command(
    mut_arg("tree", |arg| arg.requires("check")),
    mut_arg("version", |arg| arg.requires("check")),
    mut_arg("commit", |arg| arg.requires("check")),
    mut_arg("patch", |arg| arg.requires("check")),
    mut_arg("apply", |arg| arg.requires("check")),
    mut_arg("script", |arg| arg.hide(true)),
    mut_arg("from", |arg| arg.hide(true)),
    mut_arg("program", |arg| arg.hide(true))
)]
pub struct KnownIssuesArgs {
    /// Take only the issues whose id matches
    #[arg(value_name = "GLOB")]
    pub globs: Vec<String>,
    /// Run their tests on a tree, and say which no longer show
    #[arg(long)]
    pub check: bool,
    /// Print the patch of this issue, for `git am`
    #[arg(long, value_name = "ID", conflicts_with_all = ["globs", "check"])]
    pub show_patch: Option<String>,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
pub struct BuildArgs {
    /// The bundle to write
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    #[command(flatten)]
    pub kernel: KernelArgs,
}

#[derive(Args)]
pub struct ListArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// Print only the name of each test
    #[arg(long, conflicts_with = "json")]
    pub names: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ReportArgs {
    /// What `run --json` wrote
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Report only what changed against these saved results (repeatable, for the parts of a run)
    #[arg(long, value_name = "FILE", conflicts_with_all = ["strict", "fail_on_xpass"])]
    pub base: Vec<PathBuf>,
    /// A target that the files must cover, or `all` (repeatable)
    #[arg(long = "target", value_name = "TARGET")]
    pub targets: Vec<String>,
    /// A flavour that they must cover, for each of those targets (repeatable)
    #[arg(long = "flavour", value_name = "FLAVOUR")]
    pub flavours: Vec<Flavour>,
    #[command(flatten)]
    pub verdict: VerdictArgs,
    /// Write the merged results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    #[command(flatten)]
    pub formats: Formats,
}

/// What judges a commit.
#[derive(Args)]
#[command(mut_arg("version", |arg| arg.hide(true)), mut_arg("commit", |arg| arg.hide(true)))]
pub struct JudgeArgs {
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// A reproducer that judges instead of a test. It runs as under `exec`, and exits with 0 for good and 125 for skip
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["globs", "exclude", "no_modules"])]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub fabric: FabricArgs,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
pub struct BisectArgs {
    /// A revision on which the tests pass
    pub good: String,
    /// A later one on which one of them fails
    pub bad: String,
    /// How often BAD may pass before the failure counts as absent
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    #[command(flatten)]
    pub judge: JudgeArgs,
}

#[derive(Args)]
pub struct BisectStepArgs {
    /// Only the failure in these saved results is bad, and any other a skip
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    pub expect: Option<PathBuf>,
    /// How often a commit must pass to be good [default: until that is 99% sure]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: Option<u32>,
    #[command(flatten)]
    pub judge: JudgeArgs,
}

#[derive(Args)]
#[command(
    mut_arg("names", |arg| arg.default_values(["x86_64", "ppc64", "ppc32"]).default_value_ifs([("prebuilt", "true", "x86_64"), ("base", "debian", "x86_64"), ("new", "debian", "x86_64")])),
    mut_arg("version", |arg| arg.hide(true)),
    mut_arg("commit", |arg| arg.hide(true))
)]
pub struct AbiDiffArgs {
    /// A tree, a revision, a saved snapshot, a packaged version such as 7.3.4, or `debian`
    #[arg(required_unless_present = "pairs")]
    pub base: Option<String>,
    /// The same, for the kernel that is compared with it
    #[arg(required_unless_present = "pairs", conflicts_with = "pairs")]
    pub new: Option<String>,
    /// Compare the 32- and 64-bit processes and the byte orders of one kernel: BASE, or else your tree
    #[arg(long)]
    pub pairs: bool,
    /// With --pairs, run only the tests that match (repeatable)
    #[arg(long, value_name = "GLOB", requires = "pairs", conflicts_with = "new")]
    pub only: Vec<String>,
    /// With --pairs, also give generated programs to the compat and the native process for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "pairs", conflicts_with = "new")]
    pub explore: Option<Duration>,
    /// BASE and NEW are built kernels, as for `run --prebuilt`, or snapshots
    #[arg(long)]
    pub prebuilt: bool,
    /// Save the snapshot of NEW
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
#[command(
    mut_arg("names", |arg| arg.default_value(None).help("The targets to choose from (repeatable) [default: um, then all]")),
    mut_arg("flavours", |arg| arg.default_values(["fast", "debug"]).help("The flavours to choose from (repeatable)"))
)]
pub struct MutateArgs {
    /// The regressions, in the format of ci/mutants.toml. With --generate, the first GLOB
    #[arg(required_unless_present = "generate")]
    pub file: Option<PathBuf>,
    /// Draw N mutants from the code that the tests cover, and save them beside the results
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    pub generate: Option<u16>,
    /// Explore the changed functions of each survivor for this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub explore: Option<Duration>,
    #[command(flatten)]
    pub selection: SelectionArgs,
    /// Take only the mutants whose id matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub only: Vec<String>,
    /// Run every test, and not only until one catches the mutant
    #[arg(long)]
    pub keep_going: bool,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
}

#[derive(Args)]
pub struct SessionArgs {
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub fabric: FabricArgs,
    /// Take a built kernel: a build folder, a package or its headers, TuxMake's output, or `debian` (repeatable)
    #[arg(long, value_name = "PATH|debian", conflicts_with_all = ["tree", "version", "commit", "patch", "apply", "config", "kconfig", "make"])]
    pub prebuilt: Vec<PathBuf>,
    /// CPUs of the guest
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=8))]
    pub cpus: u8,
    /// Memory of the guest, such as 512M or 3G [default: 1G, and 2G for the debug flavour]
    #[arg(long, value_name = "SIZE", value_parser = super::values::parse_memory)]
    pub memory: Option<u32>,
    /// Let the guest change the host's files in this folder (repeatable)
    #[arg(long, value_name = "DIR", value_parser = super::values::parse_writable)]
    pub writable: Vec<PathBuf>,
    /// Multiply the time limits of the guest's set-up, for slow hosts
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = parse_scale)]
    pub timeout_scale: f64,
}

/// What a command finds in its guest.
#[derive(Args)]
pub struct FabricArgs {
    /// Simulated HCAs for the command, whose IPoIB interfaces are ib0, ib1 and so on
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(0..=8))]
    pub adapters: u8,
    /// The subnet manager of their fabric
    #[arg(long, default_value = "builtin")]
    pub sm: Manager,
}
