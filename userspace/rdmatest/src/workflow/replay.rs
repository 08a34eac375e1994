// SPDX-License-Identifier: GPL-2.0-only

//! `replay`: boots the guest of a saved result again, and runs it up to that result.

use super::Finished;
use crate::compare::Subject;
use crate::host::cache::Cache;
use crate::kernel::{self, Request};
use crate::model::catalogue::{self, Test};
use crate::model::known_issues::KnownIssues;
use crate::model::results::{Batch, GuestInfo, Results, Status, TestResult};
use crate::model::target::{Accel, Flavour, Target};
use crate::protocol::Side;
use crate::runner::debugger::{Stop, Wish};
use crate::runner::plan::Case;
use crate::runner::{self, Logs, Runner, Until};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::time::Duration;

pub struct Options {
    pub saved: PathBuf,
    pub test: String,
    pub side: Option<Side>,
    pub iteration: Option<u32>,
    /// Its targets and flavours, unless empty, narrow the choice among the saved results.
    pub kernel: kernel::Options,
    pub bundle: Option<PathBuf>,
    /// What holds a built kernel, if that is to be taken.
    pub prebuilt: Vec<PathBuf>,
    pub known: KnownIssues,
    pub pcap: bool,
    /// Where gdb is to stop the guest.
    pub gdb: Option<Stop>,
    pub output: Option<PathBuf>,
}

/// How a replay compares with the saved run.
pub struct Likeness {
    pub saved: TestResult,
    pub same_console: bool,
    pub cpus: u8,
    /// Each reason why the guest need not have repeated itself.
    pub differences: Vec<Difference>,
}

#[derive(Debug, PartialEq)]
pub enum Difference {
    /// The hashes of the saved tree and of this one.
    Source(String, String),
    /// The source is the same, and what the guest boots is not.
    Build,
    /// The saved version and this one.
    Qemu(String, String),
}

/// A replay whose options are sound.
pub struct Replay {
    options: Options,
    saved: Results,
    subject: Subject<'static>,
    request: Request,
}

impl Replay {
    /// Builds and writes nothing.
    pub fn check(mut options: Options) -> Result<Self> {
        let saved = Results::load(&options.saved)?;
        let (batch, _) = guest_of(&saved, choose(&saved, &options)?)?;
        options.kernel.targets = vec![batch.target.clone()];
        options.kernel.flavours = vec![batch.flavour];
        options.kernel.full |= batch.full;
        options.kernel.accel = Accel::Tcg;
        let built = Subject::built(
            options.bundle.as_deref(),
            &options.prebuilt,
            &mut options.kernel,
        )?;
        let request = Request::check(&options.kernel)?;
        Ok(Self {
            options,
            saved,
            subject: built.unwrap_or_else(|| Subject::Source(request.origin.clone())),
            request,
        })
    }

    /// The new results hold the one test. There is no likeness if that did not run.
    pub fn run(self) -> Result<(Finished<Results>, Option<Likeness>)> {
        let Self {
            options,
            saved,
            subject,
            request,
        } = self;
        let wanted = choose(&saved, &options)?;
        let (batch, guest) = guest_of(&saved, wanted)?;
        let mut tests = catalogue::all()?;
        tests.extend(catalogue::Test::own(&wanted.name)?);
        // The later cases are part of what the guest boots, although they will not run.
        let cases = batch.cases[guest.first..]
            .iter()
            .map(|entry| case(entry, &tests, request.kernels()[0]))
            .collect::<Result<_>>()?;
        subject.provide(&request)?;

        let cache = Cache::open()?;
        let logs = Logs::create(&cache, options.output.as_deref())?;
        let runner = runner::Options {
            no_modules: false,
            seed: Some(batch.seed),
            known: options.known,
            guests: Some(1),
            real_time: false,
            cpus: Some(batch.cpus),
            duration: batch.duration_s.map(Duration::from_secs),
            timeout_scale: batch.timeout_scale,
            pcap: batch.pcap || options.pcap,
            given: Vec::from_iter(
                batch
                    .program
                    .as_deref()
                    .map(|text| runner::Given::parse(text, &options.saved))
                    .transpose()?,
            ),
            guide: None,
            sandbox: None,
            output: options.output,
        };
        let last = Batch::entry(wanted.test(), wanted.side, wanted.iteration);
        let wish = options.gdb.map(|stop| Wish {
            entry: last.clone(),
            stop,
            report: wanted.report.clone(),
        });
        let runner = Runner {
            stacks: true,
            traces: batch.traces,
            debugger: wish.as_ref(),
            in_order: true,
            until: Until::Case(&last),
            ..Runner::new(&cache, &request, &runner)
        };
        let mut again = subject.test(&runner, &[cases], &logs, &|_| {}).results;
        again
            .results
            .retain(|result| Batch::entry(&result.name, result.side, result.iteration) == last);
        again.planned = 1;

        let likeness = again
            .results
            .first()
            // Such a guest is not meant to be the same.
            .filter(|result| {
                result.status != Status::Error && wish.is_none() && (batch.pcap || !options.pcap)
            })
            .and_then(|result| {
                Some(Likeness {
                    saved: wanted.clone(),
                    same_console: result.console.as_ref()? == wanted.console.as_ref()?,
                    cpus: batch.cpus,
                    differences: differences((&saved, batch, guest), &again)?,
                })
            });
        Ok((Finished::save(again, logs), likeness))
    }
}

/// The first of the matching results that failed, else the first that ran.
fn choose<'a>(saved: &'a Results, options: &Options) -> Result<&'a TestResult> {
    let targets = Target::select(&options.kernel.targets)?;
    let flavours = &options.kernel.flavours;
    let matches = |result: &&TestResult| {
        result.name == options.test
            && options.side.is_none_or(|side| side == result.side)
            && options
                .iteration
                .is_none_or(|number| number == result.iteration)
            && (targets.is_empty() || targets.iter().any(|target| target.name == result.target))
            && (flavours.is_empty() || flavours.contains(&result.flavour))
    };
    let rank =
        |result: &&TestResult| [Status::Fail, Status::Xfail].map(|status| result.status != status);
    let found = saved.results.iter().filter(matches);
    found
        .min_by_key(|result| (rank(result), result.console.is_none()))
        .with_context(|| {
            format!(
                "{} has no such result of {:?}",
                options.saved.display(),
                options.test
            )
        })
}

fn guest_of<'a>(saved: &'a Results, result: &TestResult) -> Result<(&'a Batch, &'a GuestInfo)> {
    let id = result.id();
    ensure!(
        !saved.batches.is_empty() || matches!(result.status, Status::Skip | Status::Error),
        "these results do not record their guests; make new ones with `run`"
    );
    let (batch, guest) = saved
        .guest_of(result)
        .filter(|(batch, _)| result.console.is_some() || batch.is_real_time())
        .with_context(|| format!("{id} did not run: {}", result.message))?;
    ensure!(
        !batch.is_real_time(),
        "{id} ran in real time, which nothing can repeat; `run --accel tcg` gives results that can be replayed, except in suites that use the host's programs"
    );
    let scale = batch.timeout_scale;
    ensure!(
        runner::TIMEOUT_SCALES.contains(&scale)
            && batch
                .duration_s
                .is_none_or(|seconds| seconds <= u32::MAX.into()),
        "the saved guest of {id} has limits that no run can have"
    );
    Ok((batch, guest))
}

fn case<'a>(
    entry: &str,
    tests: &'a [Test],
    (target, flavour): (&'a Target, Flavour),
) -> Result<Case<'a>> {
    let (name, side, iteration) =
        Batch::parse_entry(entry).with_context(|| format!("{entry:?} is no case of a batch"))?;
    let test = tests
        .iter()
        .find(|test| test.name == name && test.sides.contains(&side));
    Ok(Case {
        test: test.with_context(|| {
            format!("the saved guest also had {name:?}, which this rdmatest lacks; use the one that saved the results")
        })?,
        target,
        flavour,
        side,
        iteration,
    })
}

fn differences(
    (saved, batch, guest): (&Results, &Batch, &GuestInfo),
    again: &Results,
) -> Option<Vec<Difference>> {
    let new = again.batches.first()?;
    let sources = (&saved.tree.as_ref()?.content, &again.tree.as_ref()?.content);
    let kernel = (guest.inputs != new.guests.first()?.inputs).then(|| match sources {
        (then, now) if then != now => Difference::Source(then.clone(), now.clone()),
        _ => Difference::Build,
    });
    let qemu =
        (batch.qemu != new.qemu).then(|| Difference::Qemu(batch.qemu.clone(), new.qemu.clone()));
    Some(kernel.into_iter().chain(qemu).collect())
}
