// SPDX-License-Identifier: GPL-2.0-only

//! What is to run on one target and flavour, and what cannot.

use crate::model::catalogue::{Feature, Test};
use crate::model::config::Config;
use crate::model::release::Release;
use crate::model::results::shard::{Part, Shard};
use crate::model::results::{Batch, CaseId, Status, TestResult};
use crate::model::target::{Flavour, Target};
use crate::protocol::{Job, Side};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// A guest costs about as much as this many tests.
const MIN_CASES_PER_GUEST: usize = 6;

/// One run of one test on one side. Each gets exactly one result.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    pub test: &'a Test,
    pub target: &'a Target,
    pub flavour: Flavour,
    pub side: Side,
    /// Counts from 1.
    pub iteration: u32,
}

/// What the options say about time.
#[derive(Clone, Copy)]
pub struct Pace {
    /// Multiplies every limit.
    pub scale: f64,
    /// Of the tests that run for a chosen time.
    pub duration: Option<Duration>,
}

/// Every case of `tests`. A target without a compat process has no cases for one.
pub fn cases<'a>(
    tests: &'a [Test],
    target: &'a Target,
    flavour: Flavour,
    repeat: u32,
) -> Vec<Case<'a>> {
    let mut cases = Vec::new();
    for iteration in 1..=repeat {
        for test in tests {
            let sides = test
                .sides
                .iter()
                .filter(|&&side| side != Side::Compat || target.compat.is_some());
            cases.extend(sides.map(|&side| Case {
                test,
                target,
                flavour,
                side,
                iteration,
            }));
        }
    }
    cases
}

/// The cases of each kernel that has any.
pub fn for_kernels<'a>(
    tests: &'a [Test],
    kernels: &[(&'a Target, Flavour)],
    repeat: u32,
) -> anyhow::Result<Vec<Vec<Case<'a>>>> {
    let mut plans: Vec<_> = kernels
        .iter()
        .map(|&(target, flavour)| cases(tests, target, flavour, repeat))
        .collect();
    plans.retain(|cases| !cases.is_empty());
    let names: Vec<&str> = kernels.iter().map(|(target, _)| target.name).collect();
    anyhow::ensure!(
        !plans.is_empty(),
        "the selected tests need a compat process, which {} lacks",
        names.join(" and ")
    );
    Ok(plans)
}

/// Leaves in `plans` only the cases of one `shard`. Neighbours cost about the same, so they are dealt in turn.
pub fn keep_shard(plans: &mut Vec<Vec<Case<'_>>>, shard: Shard) -> anyhow::Result<Vec<Part>> {
    let (mut parts, mut turns) = (Vec::new(), (1..=shard.count).cycle());
    for cases in plans.iter_mut() {
        let whole = String::from_iter(cases.iter().map(|case| case.entry() + "\n"));
        parts.push(Part {
            target: cases[0].target.name.into(),
            flavour: cases[0].flavour,
            shard,
            whole: blake3::hash(whole.as_bytes()).to_hex()[..16].into(),
        });
        // Tests on one device are more alike than those of one name.
        let mut sorted = cases.clone();
        sorted.sort_by_key(|case| (case.test.device, case.side));
        let dealt = sorted
            .iter()
            .zip(&mut turns)
            .filter(|(_, turn)| *turn == shard.number);
        let own = BTreeSet::from_iter(dealt.map(|(case, _)| case.entry()));
        cases.retain(|case| own.contains(&case.entry()));
    }
    plans.retain(|cases| !cases.is_empty());
    anyhow::ensure!(
        !plans.is_empty(),
        "--shard {shard} gets no test, since there are more shards than cases"
    );
    Ok(parts)
}

impl Case<'_> {
    pub fn id(&self) -> CaseId {
        CaseId {
            flavour: self.flavour,
            target: self.target.name.into(),
            name: self.test.name.clone(),
            side: self.side,
        }
    }

    /// How a [`Batch`] lists it.
    pub fn entry(&self) -> String {
        Batch::entry(&self.test.name, self.side, self.iteration)
    }

    pub fn result(&self, status: Status, signature: &str, message: &str) -> TestResult {
        TestResult {
            iteration: self.iteration,
            guards: self.test.declared.guards.into(),
            ..TestResult::of(self.id(), status, signature, message)
        }
    }

    /// What this case needs and does not have.
    pub fn lacks(&self, config: &Config, no_modules: bool) -> Option<String> {
        if no_modules && self.test.needs_our_modules() {
            return Some("--no-modules leaves out the Rust modules".into());
        }
        if self.test.needs_host_programs() && !self.target.runs_host_programs() {
            return Some(format!(
                "the host's programs cannot run on {}",
                self.target.name
            ));
        }
        if self.test.needs_host_programs() && !config.has("9P_FS") {
            return Some("this kernel has no CONFIG_9P_FS for the host's programs; a bundle needs `build --full`".into());
        }
        self.test
            .required_options()
            .find(|option| !config.has(option))
            .map(|option| format!("this kernel has no CONFIG_{option}"))
            .or_else(|| {
                config
                    .obstacle_to_our_modules()
                    .filter(|_| self.test.needs_our_modules())
            })
    }

    /// The features that it needs and that are newer than the series of this `release`. A kernel that
    /// is not so old is never asked: if it has lost a feature, the tests of that fail.
    pub fn doubted_features(
        &self,
        release: &str,
    ) -> impl Iterator<Item = (&'static str, &'static Feature)> {
        let own = Release::of_kernel(release).series;
        let features = self.test.features.iter().copied();
        features.filter(move |(_, feature)| own < feature.since.series)
    }

    /// As [`Case::lacks`], for the features that the kernel's uAPI shows. An error if that could not be read.
    pub fn lacks_in_uapi(
        &self,
        release: &str,
        has: &BTreeMap<String, bool>,
    ) -> Result<Option<String>, String> {
        let doubted = self.doubted_features(release);
        for (name, feature) in doubted.filter(|(_, feature)| feature.uapi.is_some()) {
            match has.get(name) {
                Some(true) => {}
                Some(false) => return Ok(Some(feature.lack.clone())),
                None => {
                    return Err(format!(
                        "cannot tell whether this kernel has {name}, since it has no include/uapi/rdma"
                    ));
                }
            }
        }
        Ok(None)
    }

    /// The same for the files of the kernel's source.
    pub fn lacks_in(&self, tree: Option<&std::path::Path>) -> Option<String> {
        let missing = self
            .test
            .declared
            .files
            .iter()
            .find(|file| !tree.is_some_and(|tree| tree.join(file).exists()))?;
        Some(format!(
            "{} has no {missing}",
            tree.map_or("a kernel without its source", |_| "this tree")
        ))
    }

    /// It depends neither on the side nor on what else was selected. So a test draws the same values in
    /// each kind of process, and when it is run alone.
    pub fn seed(&self, run_seed: u64) -> u64 {
        let native = Self {
            side: Side::Native,
            ..*self
        };
        let hash = blake3::hash(format!("{run_seed} {}", native.entry()).as_bytes());
        u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("32 bytes"))
    }

    /// What the guest is told.
    pub fn job(&self, run_seed: u64, pace: Pace, traces: bool) -> Job {
        Job {
            test: self.test.declared.name.into(),
            device: self.test.device.map(String::from),
            side: self.side,
            seed: self.seed(run_seed),
            patience_percent: (100.0 * pace.scale).ceil() as u32,
            duration_s: self.duration(pace).as_secs() as u32,
            is_traced: traces && self.test.is_traced(),
        }
    }

    /// After this, by the guest's clock, it counts as hung.
    pub fn time_limit(&self, pace: Pace) -> Duration {
        let idle = Duration::from_secs(self.test.declared.idle.into());
        self.silence_limit(pace) + idle + self.duration(pace)
    }

    /// For how long its guest may give no sign of life, by the host's clock.
    pub fn silence_limit(&self, pace: Pace) -> Duration {
        Duration::from_secs(self.test.declared.seconds.into()).mul_f64(pace.scale)
    }

    fn duration(&self, pace: Pace) -> Duration {
        let declared = Duration::from_secs(self.test.declared.duration.into());
        pace.duration
            .filter(|_| !declared.is_zero())
            .unwrap_or(declared)
    }
}

/// Spreads `cases` over at most `guests` guests. Neighbours cost about the same, so the guests end together.
pub fn spread<'a>(cases: &[Case<'a>], guests: usize) -> Vec<Vec<Case<'a>>> {
    let mut cases = cases.to_vec();
    cases.sort_by_key(|Case { test, .. }| {
        let guest = (
            test.declared.cpus,
            test.needs_host_programs(),
            test.declared.idle > 0,
            test.declared.scans_leaks,
        );
        (guest, test.device)
    });
    spread_in_order(&cases, guests)
}

/// Spreads `cases` round-robin, so that those at the front are the first to run.
pub fn spread_in_order<'a>(cases: &[Case<'a>], guests: usize) -> Vec<Vec<Case<'a>>> {
    let weight = |case: &Case<'_>| {
        if case.test.suite.own_guest {
            MIN_CASES_PER_GUEST
        } else {
            1
        }
    };
    let guests = guests.min(
        cases
            .iter()
            .map(weight)
            .sum::<usize>()
            .div_ceil(MIN_CASES_PER_GUEST),
    );
    (0..guests)
        .map(|guest| cases.iter().copied().skip(guest).step_by(guests).collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_even_and_add_up_to_the_run() {
        let (tests, targets) = (
            crate::model::catalogue::all().unwrap(),
            Target::select(&["x86_64".into(), "ppc32".into()]).unwrap(),
        );
        let kernels = Vec::from_iter(targets.iter().map(|target| (target, Flavour::Fast)));
        let whole = for_kernels(&tests, &kernels, 2).unwrap();
        let ids = |plans: &[Vec<Case<'_>>]| {
            Vec::from_iter(
                plans
                    .iter()
                    .flatten()
                    .map(|case| (case.id(), case.iteration)),
            )
        };
        let (mut all, mut expected) = (Vec::new(), ids(&whole));
        for number in 1..=7 {
            let mut plans = whole.clone();
            keep_shard(&mut plans, Shard { number, count: 7 }).unwrap();
            assert!(ids(&plans).len().abs_diff(expected.len() / 7) <= 1);
            all.extend(ids(&plans));
        }
        all.sort();
        expected.sort();
        assert_eq!(all, expected);
    }

    use crate::model::catalogue;
    use std::collections::BTreeSet;

    #[test]
    fn spreading_keeps_every_case_once() {
        let tests = catalogue::all().unwrap();
        let target = Target::named("x86_64");
        let all = cases(&tests, &target, Flavour::Fast, 2);
        for (count, guests) in [(0, 4), (1, 4), (7, 4), (all.len(), 1), (all.len(), 5)] {
            let entries = |cases: &[Case]| BTreeSet::from_iter(cases.iter().map(Case::entry));
            let batches = spread(&all[..count], guests);
            assert!(batches.len() <= guests && batches.iter().all(|batch| !batch.is_empty()));
            assert_eq!(batches.concat().len(), count);
            assert_eq!(
                entries(&spread_in_order(&all[..count], guests).concat()),
                entries(&all[..count])
            );
            assert_eq!(entries(&batches.concat()), entries(&all[..count]));
            assert_eq!(entries(&all[..count]).len(), count);
        }
    }

    #[test]
    fn a_test_has_one_seed_on_every_side_and_shares_it_with_no_other() {
        let tests = catalogue::all().unwrap();
        let target = Target::named("x86_64");
        let all = cases(&tests, &target, Flavour::Fast, 2);
        let runs = BTreeSet::from_iter(all.iter().map(|case| (&case.test.name, case.iteration)));
        let seeds = BTreeSet::from_iter(all.iter().map(|case| case.seed(1)));
        assert!(runs.len() < all.len());
        assert_eq!(seeds.len(), runs.len());
    }

    #[test]
    fn only_a_kernel_older_than_a_feature_may_lack_it() {
        let tests = [Test::named("nldev.devices.region_pools.rxe")];
        let target = Target::named("x86_64");
        let case = cases(&tests, &target, Flavour::Fast, 1)[0];
        for (release, has_it, skips) in [
            ("7.0.9", false, true),
            ("7.0.9", true, false),
            ("7.1.0-rc1", false, false),
            ("7.10.0", false, false),
        ] {
            let has = BTreeMap::from([("nldev_pools".into(), has_it)]);
            let lack = case.lacks_in_uapi(release, &has).unwrap();
            assert_eq!(lack.is_some(), skips, "{release}");
        }
        assert!(case.lacks_in_uapi("7.0.9", &BTreeMap::new()).is_err());
    }

    #[test]
    fn a_skip_names_what_is_lacking() {
        let tests = [Test::named("umad.mask.witness.rxe")];
        let target = Target::named("x86_64");
        let case = cases(&tests, &target, Flavour::Fast, 1)[0];
        let lacks = |config, no_modules| case.lacks(&Config::parse(config), no_modules);
        assert_eq!(lacks("CONFIG_RDMA_RXE=m\nCONFIG_RUST=y", false), None);
        assert_eq!(
            lacks("CONFIG_RDMA_RXE=m", false).unwrap(),
            "this kernel has no CONFIG_RUST"
        );
        assert_eq!(
            lacks("CONFIG_RUST=y", false).unwrap(),
            "this kernel has no CONFIG_RDMA_RXE"
        );
        assert_eq!(
            lacks("CONFIG_RDMA_RXE=m\nCONFIG_RUST=y\nCONFIG_CFI=y", false).unwrap(),
            "our modules cannot work with CONFIG_CFI"
        );
        assert!(
            lacks("CONFIG_RDMA_RXE=m\nCONFIG_RUST=y", true)
                .unwrap()
                .starts_with("--no-modules")
        );
    }
}
