// SPDX-License-Identifier: GPL-2.0-only

//! The simulated fabric, through its files in debugfs.

use crate::executor;
use crate::executor::files;
use crate::harness::check::expect_eq;
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context, Result};
use ib_wire::control::Control;
use rdmatest_ops::Op;
use std::fmt::Display;
use std::time::Duration;

const DIR: &str = "/sys/kernel/debug/ibdevsim";

/// Runs one control, which is a [`Control`] or its text.
pub fn try_control(control: impl Display) -> Result<(), Errno> {
    executor::step(Op::Control(control.to_string())).result?;
    Ok(())
}

/// Runs a control that should work.
pub fn control(control: impl Display) -> Result<()> {
    let text = control.to_string();
    let verb = text.split(' ').next().unwrap_or_default();
    try_control(&text)
        .with_context(|| format!("control {verb}"))
        .with_context(|| text.clone())
}

/// Removes every HCA and fault.
pub fn reset() -> Result<()> {
    control(Control::Reset)
}

/// One line of a view.
#[derive(Debug, PartialEq)]
pub struct Entry(String);

impl Entry {
    /// The value of `key`, or the empty string.
    pub fn get(&self, key: &str) -> &str {
        self.0
            .split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
            .unwrap_or_default()
    }
}

/// The lines of `state`, `faults` or `traffic` that have all of `words`.
pub fn view(name: &str, words: &str) -> Result<Vec<Entry>> {
    let text = files::read(format!("{DIR}/{name}"))?;
    let lines = text.lines().filter(|line| {
        words
            .split_whitespace()
            .all(|word| line.split(' ').any(|own| own == word))
    });
    Ok(lines.map(|line| Entry(line.into())).collect())
}

/// Whether a fault has `hits` or more, or gets them within `limit`.
pub(super) fn gets_hits(fault: &str, hits: u32, limit: Duration) -> Result<bool> {
    let ms = limit.as_millis().try_into()?;
    match try_control(Control::Wait { fault, hits, ms }) {
        Err(Errno::ETIMEDOUT) => Ok(false),
        result => result.map(|()| true).context("control wait"),
    }
}

/// Waits until a fault has `hits` or more.
pub(super) fn wait_for_hits(fault: &str, hits: u32) -> Result<()> {
    gets_hits(fault, hits, wait::timeout())?
        .then_some(())
        .ok_or_else(|| wait::timed_out("a fault to hit"))
}

/// Waits until a fault has `hits`, and checks that it has no more.
#[track_caller]
pub fn expect_hits(fault: &str, hits: u32) -> Result<()> {
    wait_for_hits(fault, hits)?;
    let entries = view("faults", &format!("name={fault}"))?;
    expect_eq(
        "hits of a fault",
        entries.first().map(|entry| entry.get("hits")),
        Some(&hits.to_string()),
    )
}

/// How many objects of a `kind`, such as `rc_qps`, the HCAs have between them.
pub fn objects(kind: &str) -> Result<u32> {
    view("state", "adapter")?
        .iter()
        .map(|adapter| Ok(adapter.get(kind).parse::<u32>()?))
        .sum()
}

/// Starts a capture, if the simulator is loaded. Reading it gives a pcap file.
pub fn open_capture() -> Result<Option<std::fs::File>> {
    let open = || std::fs::File::open(format!("{DIR}/capture"));
    Ok(files::exists(DIR)?.then(open).transpose()?)
}

/// Prints the latest packets and events, to explain a failure.
pub fn print_traffic() {
    let entries = view("traffic", "").unwrap_or_default();
    entries[entries.len().saturating_sub(16)..]
        .iter()
        .for_each(|entry| println!("{}", entry.0));
}

/// What controls can change: the state without the HCAs' objects, and the faults' names.
pub fn settings() -> Result<Vec<String>> {
    let state = view("state", "")?
        .into_iter()
        .map(|entry| entry.0)
        .filter(|line| !line.starts_with("adapter"));
    Ok(state
        .chain(
            view("faults", "")?
                .iter()
                .map(|fault| fault.get("name").into()),
        )
        .collect())
}
