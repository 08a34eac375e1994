// SPDX-License-Identifier: GPL-2.0-only

//! The stack of a kernel's report, with files and lines.

mod lines;
mod places;
pub mod tasks;

pub use places::{PROGRAM_COUNTERS, Place, functions, is_guess, places};

use crate::kernel::builder::VMLINUX;
use crate::model::results::{BlockedTask, Frame, TestResult};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

/// A result shows no more. Its `report` has all.
const MAX_BLOCKED_TASKS: usize = 8;

fn blocked_in(result: &TestResult) -> Vec<tasks::Task<'_>> {
    let mut blocked = tasks::blocked(&result.report);
    blocked.truncate(MAX_BLOCKED_TASKS);
    blocked
}

/// Those of its kernel report, of a blocked task, or of the first allocation that kmemleak has reported.
pub fn places_of(result: &TestResult) -> Vec<Place> {
    if result.signature == "hang" {
        let mut stacks = blocked_in(result).into_iter().map(|task| task.places());
        if let Some(stack) = stacks.find(|stack| stack.iter().any(|place| place.module.is_some())) {
            return stack;
        }
    }
    let is_header = |line: &String| line.starts_with("unreferenced object ");
    match result.output.split(is_header).nth(1) {
        Some(leak) if result.report.is_empty() => places(leak),
        _ => places(&result.report),
    }
}

/// Where a program had paused a task when it failed.
pub(super) fn point_of(result: &TestResult) -> Option<Place> {
    places(std::slice::from_ref(
        result.observations.get(crate::protocol::guide::ROUND)?,
    ))
    .pop()
}

/// Gives each of `results` its stack, its blocked tasks and its point. `symbols` has the ELF files of their kernel.
pub(super) fn add(results: &mut [&mut TestResult], symbols: &Path) -> io::Result<()> {
    let stacks = Vec::from_iter(results.iter().map(|result| places_of(result)));
    let points = Vec::from_iter(results.iter().map(|result| point_of(result)));
    let blocked = results.iter().flat_map(|result| blocked_in(result));
    let blocked = Vec::from_iter(blocked.flat_map(|task| task.places()));
    let all = stacks.iter().flatten().chain(points.iter().flatten());
    let all = BTreeSet::from_iter(all.chain(&blocked));
    let mut found = BTreeMap::new();
    // Only our own names become paths. A guest's are only compared.
    for file in crate::host::files::children(symbols) {
        let is_inside = |place: &&Place| file.ends_with(place.module.as_deref().unwrap_or(VMLINUX));
        let own = Vec::from_iter(all.iter().copied().filter(is_inside));
        if !own.is_empty() {
            let frames = lines::look_up(&fs::read(&file)?, &own).map_err(io::Error::other)?;
            found.extend(own.into_iter().zip(frames));
        }
    }
    for ((result, stack), point) in results.iter_mut().zip(&stacks).zip(&points) {
        let frames = |place: &Place| match found.get(place) {
            Some(frames) if !frames.is_empty() => frames.clone(),
            _ => vec![Frame {
                function: demangled(&place.symbol),
                file: None,
                line: None,
                inlined: false,
            }],
        };
        result.stack = stack.iter().flat_map(frames).collect();
        let describe = |task: tasks::Task<'_>| BlockedTask {
            task: task.name(),
            of_test: task.is_of_test(),
            stack: task.places().iter().flat_map(frames).collect(),
        };
        result.blocked = blocked_in(result).into_iter().map(describe).collect();
        result.point = point.as_ref().and_then(|point| frames(point).pop());
    }
    Ok(())
}

fn demangled(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}
