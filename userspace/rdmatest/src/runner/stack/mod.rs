// SPDX-License-Identifier: GPL-2.0-only

//! The stack of a kernel's report, with files and lines.

mod lines;
mod places;

pub use places::{PROGRAM_COUNTERS, Place, is_guess, places};

use crate::kernel::builder::VMLINUX;
use crate::model::results::{Frame, TestResult};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

/// Those of its kernel report, of a blocked task, or of the first allocation that kmemleak has reported.
pub fn places_of(result: &TestResult) -> Vec<Place> {
    if result.signature == "hang" {
        let tasks = result.report.chunk_by(|_, next| !next.contains(" state:"));
        let mut blocked = tasks
            .filter(|task| task[0].contains(" state:D "))
            .map(places);
        if let Some(stack) = blocked.find(|stack| stack.iter().any(|place| place.module.is_some()))
        {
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

/// Gives each of `results` its stack and its point. `symbols` has the ELF files of their kernel.
pub(super) fn add(results: &mut [&mut TestResult], symbols: &Path) -> io::Result<()> {
    let stacks = Vec::from_iter(results.iter().map(|result| places_of(result)));
    let points = Vec::from_iter(results.iter().map(|result| point_of(result)));
    let all = BTreeSet::from_iter(stacks.iter().flatten().chain(points.iter().flatten()));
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
        result.point = point.as_ref().and_then(|point| frames(point).pop());
    }
    Ok(())
}

fn demangled(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}
