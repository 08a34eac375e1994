// SPDX-License-Identifier: GPL-2.0-only

//! The command line.

use crate::target::Flavour;
use crate::vm::accel::Accel;
use clap::{Args, Parser, Subcommand, value_parser};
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
        command: Vec<std::ffi::OsString>,
    },
    /// Start your shell in such a guest
    Shell(SessionArgs),
    /// Show each test, what it guards and what it needs
    List(Selection),
    /// Create DIR as the top of the default kernel source
    Source {
        dir: PathBuf,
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
    /// Steps of ci/test and ci/bench. They may change in any release.
    #[command(subcommand, hide = true)]
    Dev(Dev),
}

#[derive(Subcommand)]
pub enum Dev {
    /// Run clippy on the kernel modules
    ClippyModules(KernelArgs),
    /// Make the initramfs of a bare boot in DIR, and print the command that boots it
    BareBoot {
        dir: PathBuf,
        #[command(flatten)]
        kernel: KernelArgs,
    },
}

#[derive(Args)]
pub struct Selection {
    /// Tests to take, such as 'umad.mask.*'. With none, `run` leaves out interop.* and soak.*
    #[arg(value_name = "GLOB")]
    pub globs: Vec<String>,
    /// Leave these tests out (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
}

#[derive(Args)]
pub struct Targets {
    /// An architecture, or `all` (repeatable)
    #[arg(long = "target", value_name = "TARGET", default_value = "x86_64")]
    pub names: Vec<String>,
}

/// Which kernels to build, and how.
#[derive(Args)]
pub struct KernelArgs {
    /// The kernel tree [default: the one that you are in, else the packaged source]
    #[arg(long, value_name = "DIR")]
    pub tree: Option<PathBuf>,
    #[command(flatten)]
    pub targets: Targets,
    /// The kernel's configuration (repeatable)
    #[arg(long = "flavour", value_name = "FLAVOUR", default_value = "fast")]
    pub flavours: Vec<Flavour>,
    /// A Kconfig fragment, on top of ours (repeatable)
    #[arg(long, value_name = "FILE")]
    pub kconfig: Vec<PathBuf>,
    /// A variable for make (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub make: Vec<String>,
    /// make's jobs [default: the number of CPUs]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// How guests run; `auto` takes KVM where it works
    #[arg(long, default_value = "auto")]
    pub accel: Accel,
    /// Download and install nothing
    #[arg(long)]
    pub offline: bool,
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub kernel: KernelArgs,
    #[command(flatten)]
    pub test: TestArgs,
    /// Run each test N times; any failing repetition fails the run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=10_000))]
    pub repeat: u32,
    /// Fail on a skip or an xpass
    #[arg(long)]
    pub strict: bool,
    /// Measure which lines of the kernel's RDMA code run
    #[arg(long)]
    pub coverage: bool,
}

#[derive(Args)]
#[command(
    mut_arg("names", |arg| arg.default_value("all").help("The targets to choose from (repeatable)")),
    mut_arg("flavours", |arg| arg.default_values(["fast", "debug"]).help("The flavours to choose from (repeatable)"))
)]
pub struct MutateArgs {
    /// The regressions, in the format of ci/mutants.toml
    pub file: PathBuf,
    #[command(flatten)]
    pub selection: Selection,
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

/// How to run tests, and where their results go.
#[derive(Args)]
pub struct TestArgs {
    /// Leave the Rust modules out, and skip the tests that need them
    #[arg(long)]
    pub no_modules: bool,
    /// The seed of all random values [default: a new one]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Your own known issues, on top of ours (repeatable)
    #[arg(long, value_name = "FILE")]
    pub known_issues: Vec<PathBuf>,
    /// Guests at once [default: the number of CPUs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub guests: Option<u16>,
    /// CPUs of each guest whose kernel has SMP [default: what its tests ask for]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=8))]
    pub cpus: Option<u8>,
    /// For how long each soak.ipoib test goes on, such as 90s, 20m or 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub duration: Option<Duration>,
    /// Multiply every time limit, for slow hosts
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = parse_scale)]
    pub timeout_scale: f64,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Where logs and results go [default: a new folder in the cache]
    #[arg(long, value_name = "DIR")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct SessionArgs {
    #[command(flatten)]
    pub kernel: KernelArgs,
    /// Simulated adapters, whose IPoIB interfaces are ib0, ib1 and so on
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(0..=8))]
    pub adapters: u8,
    /// The fabric's subnet manager
    #[arg(long, default_value = "builtin")]
    pub sm: ManagerChoice,
    /// Multiply the time limits of the guest's set-up, for slow hosts
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = parse_scale)]
    pub timeout_scale: f64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ManagerChoice {
    Builtin,
    Opensm,
    None,
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    let scale = text
        .parse()
        .ok()
        .filter(|scale| (0.01..=1000.0).contains(scale));
    scale.ok_or("expected a number from 0.01 to 1000")
}

/// A bare number counts seconds.
fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const MONTH: u64 = 30 * 24 * 3600;
    let duration = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .ok();
    duration
        .filter(|duration| (1..=MONTH).contains(&duration.as_secs()))
        .ok_or("expected a time from 1s to 30d, such as 20m")
}

fn parse_variable(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some(("O" | "M" | "MO" | "ARCH" | "LLVM" | "KBUILD_OUTPUT", _)) => {
            Err("rdmatest sets that variable itself")
        }
        Some((name, _))
            if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
        {
            Ok(text.into())
        }
        _ => Err("expected NAME=VALUE"),
    }
}

/// `count`, or the number of CPUs.
pub fn or_cpus(count: Option<u16>) -> usize {
    count.map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        usize::from,
    )
}

/// How the user calls this program. `ci/rdmatest` passes its own name.
pub fn program() -> String {
    std::env::var("RDMATEST_COMMAND").unwrap_or_else(|_| "rdmatest".into())
}
