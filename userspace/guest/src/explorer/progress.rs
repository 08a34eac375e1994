// SPDX-License-Identifier: GPL-2.0-only

//! How far the programs have come. The host is told, and so is the job's first process, since the others may die.

use crate::harness::{self, leaks};
use crate::sys::kernel_log::{self, KernelLog};
use anyhow::Result;
use rdmatest_protocol::{Event, guide};
use std::fs::{self, File};
use std::io::Write;

/// For each program that has begun, a line with its index and kmemleak's time.
const BEGUN: &str = "/begun";
/// It exists once a twisted test has come to a twist.
const TWISTED: &str = "/twisted";
/// So many numbers fit into one observation.
const LIST_LEN: usize = 32;

/// The observations that give the host `numbers` about the program of this `index`.
pub fn list(index: usize, word: &str, numbers: &[u32]) -> Vec<(String, String)> {
    let pair = |(serial, numbers): (usize, &[u32])| {
        let words = Vec::from_iter(numbers.iter().map(|number| format!("{number:x}")));
        (format!("{index}.{word}.{serial:04}"), words.join(" "))
    };
    numbers.chunks(LIST_LEN).enumerate().map(pair).collect()
}

pub fn mark(index: usize, word: &str) {
    harness::observe_now([(format!("{index}.{word}.0"), String::new())]);
}

pub fn begin(index: usize, guide: Option<&guide::Guide>) -> Result<()> {
    mark(index, guide::BEGUN);
    let mut file = File::options().create(true).append(true).open(BEGUN)?;
    Ok(file.write_all(
        format!(
            "{index} {}\n",
            super::seeks_leaks(guide)
                .then(leaks::now)
                .flatten()
                .unwrap_or_default()
        )
        .as_bytes(),
    )?)
}

/// Says where a new guest would go on, if a known issue ended this one.
pub fn go_on_at(index: Option<usize>) {
    harness::report(Event::Checkpoint(
        index.map(|index| index.to_string()).unwrap_or_default(),
    ));
}

/// The index of each program that has begun, and when that was by kmemleak's clock.
pub fn begun() -> Result<Vec<(usize, u32)>> {
    let entry = |line: &str| {
        let (index, time) = line.split_once(' ')?;
        Some((index.parse().ok()?, time.parse().ok()?))
    };
    Ok(fs::read_to_string(BEGUN)?
        .lines()
        .filter_map(entry)
        .collect())
}

pub fn note_twist() {
    let _ = File::create(TWISTED);
}

/// Whether there was a twist since the last call.
pub fn take_twist() -> bool {
    fs::remove_file(TWISTED).is_ok()
}

/// What the kernel has said since the last look.
#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Fine,
    /// It may have been a report. Lockdep, UBSAN and ibdevsim leave no taint.
    Alarming,
    /// The host fails the guest for a report, and later programs would run on the damage.
    Damaged,
}

pub fn health(log: &mut KernelLog) -> Result<Health> {
    let lines = log.read().unwrap_or_default();
    let count = |start: &str| {
        lines
            .iter()
            .filter(|line| line.trim().starts_with(start))
            .count()
    };
    // A refused allocation has a stack too, but is no report.
    let is_alarming = count("Call ") > count("warn_alloc+") || count("ibdevsim: ibdevsim") > 0;
    Ok(match (kernel_log::has_report()?, is_alarming) {
        (true, _) => Health::Damaged,
        (_, true) => Health::Alarming,
        _ => Health::Fine,
    })
}
