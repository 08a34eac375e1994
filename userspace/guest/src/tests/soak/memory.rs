// SPDX-License-Identifier: GPL-2.0-only

//! Whether the guest's memory grows over a soak. Every size is in KiB.

use crate::tests::prelude::*;
use std::collections::BTreeMap;

/// By how much two rounds may differ without that counting as growth.
const NOISE: u64 = 4096;
/// Fewer rounds show only the caches warming up.
const ROUNDS_FOR_A_TREND: usize = 24;

struct Sample {
    /// Without the stack depot.
    in_use: u64,
    stack_depot: u64,
    slab_caches: BTreeMap<String, u64>,
}

#[derive(Default)]
pub struct Trend {
    rounds: Vec<Sample>,
}

impl Trend {
    /// Call it after each round, once the guest is idle.
    pub fn sample(&mut self) -> Result<()> {
        let stack_depot = stack_depot()?;
        self.rounds.push(Sample {
            in_use: in_use()? - stack_depot,
            stack_depot,
            slab_caches: slab_caches(),
        });
        Ok(())
    }

    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    /// Prints the figures, and compares the last quarter with the second, since the first warms up.
    pub fn expect_flat(&self) -> Result<()> {
        // The least of each, since buffers that are on their way out only ever add to it.
        let quarters: Vec<&Sample> = self
            .rounds
            .chunks(self.rounds().div_ceil(4).max(1))
            .filter_map(|quarter| quarter.iter().min_by_key(|sample| sample.in_use))
            .collect();
        let each =
            |size: fn(&Sample) -> u64| -> Vec<u64> { quarters.iter().copied().map(size).collect() };
        let in_use = each(|sample| sample.in_use);
        println!("KiB in use, by quarter: {in_use:?}");
        println!(
            "KiB in the stack depot besides: {:?}",
            each(|sample| sample.stack_depot)
        );
        let ([_, early, _, late], ROUNDS_FOR_A_TREND..) = (&quarters[..], self.rounds()) else {
            println!("growth is not judged: that takes {ROUNDS_FOR_A_TREND} rounds");
            return Ok(());
        };
        println!(
            "KiB gained by slab caches: {:?}",
            late.largest_gains_since(early)
        );
        expect_that(
            "memory that does not grow",
            late.in_use <= early.in_use + NOISE,
            in_use,
        )
    }
}

impl Sample {
    fn largest_gains_since(&self, early: &Self) -> Vec<(&str, u64)> {
        let mut gains: Vec<(&str, u64)> = self
            .slab_caches
            .iter()
            .map(|(name, size)| {
                (
                    name.as_str(),
                    size.saturating_sub(*early.slab_caches.get(name).unwrap_or(&0)),
                )
            })
            .filter(|&(_, gain)| gain > 0)
            .collect();
        gains.sort_by_key(|&(_, gain)| std::cmp::Reverse(gain));
        gains.truncate(5);
        gains
    }
}

/// The number that follows `key` at the start of a line.
fn field(path: &str, key: &str) -> Result<u64> {
    sys::read_text(path)?
        .lines()
        .find_map(|line| {
            line.strip_prefix(key)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .with_context(|| format!("no {key} in {path}"))
}

fn size_of_pages(pages: u64) -> u64 {
    pages * rustix::param::page_size() as u64 / 1024
}

fn in_use() -> Result<u64> {
    Ok(field("/proc/meminfo", "MemTotal:")? - field("/proc/meminfo", "MemFree:")?)
}

/// KASAN and kmemleak keep every new call stack here for good, and each interrupt can make a new one.
fn stack_depot() -> Result<u64> {
    const STATS: &str = "/sys/kernel/debug/stackdepot/stats";
    const PAGES_PER_POOL: u64 = 4;
    if !std::fs::exists(STATS)? {
        return Ok(0);
    }
    Ok(size_of_pages(field(STATS, "pools:")? * PAGES_PER_POOL))
}

/// Empty without `CONFIG_SLUB_DEBUG`.
fn slab_caches() -> BTreeMap<String, u64> {
    let cache = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let number = |column: usize| words.get(column)?.parse::<u64>().ok();
        let pages_per_slab = number(5)?;
        let slabs = number(14)?;
        Some((words[0].into(), size_of_pages(pages_per_slab * slabs)))
    };
    let text = sys::read_text("/proc/slabinfo").unwrap_or_default();
    text.lines().filter_map(cache).collect()
}
