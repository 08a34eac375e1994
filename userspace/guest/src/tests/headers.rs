// SPDX-License-Identifier: GPL-2.0-only

//! Holds the structs and constants that the tests are built from against the tree's own headers.

use super::prelude::*;
use rdmatest_ops::{Enum, Field, Shape, Struct};
use rdmatest_protocol::{Job, paths};
use std::collections::BTreeMap;

/// The release whose headers ours were written from. An older one lacks some of it.
const WRITTEN_FOR: (u32, u32) = (7, 3);
/// A later kernel may give such a field a name and a meaning.
const RESERVED: [&str; 4] = ["reserved", "res", "pad", "unused"];

/// What the tree's headers mean to the job's process: each constant, size and offset.
pub fn read(job: &Job) -> Result<BTreeMap<String, u64>> {
    let text = sys::read_text(format!("{}/{}", paths::LAYOUTS, job.side))
        .map_err(|error| HarnessError(format!("{error:#}")))?;
    let mut values = BTreeMap::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        values.insert(key.into(), value.parse::<i128>()? as u64);
    }
    Ok(values)
}

pub fn structs(shapes: &[Shape]) -> Vec<&'static Struct> {
    let own = |shape: &Shape| match shape {
        Shape::Struct(own) => Some(*own),
        _ => None,
    };
    shapes.iter().filter_map(own).collect()
}

fn is_reserved(name: &str) -> bool {
    name == "padding"
        || RESERVED.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
}

/// The key and the value of the offset and the size of each of a struct's `fields`.
pub fn places(name: &str, fields: &[Field]) -> Vec<(String, usize)> {
    let mut places = Vec::new();
    let mut offset = 0;
    for field in fields {
        if !is_reserved(field.name) {
            places.push((format!("{name}.{}.offset", field.name), offset));
            places.push((format!("{name}.{}.size", field.name), field.size));
        }
        offset += field.size;
    }
    places
}

fn is_older_kernel() -> bool {
    let uname = rustix::system::uname();
    let release = uname.release().to_string_lossy();
    let mut numbers = release
        .split(|c: char| !c.is_ascii_digit())
        .map(|part| part.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < WRITTEN_FOR
}

/// Checks each field of `shapes` and each of `constants`. A struct may grow at its end.
pub fn expect_unchanged(job: &Job, shapes: &[&[Shape]], constants: &[&Enum]) -> Result<()> {
    let tree = read(job)?;
    let is_older = is_older_kernel();
    let mut wrong = Vec::new();
    let mut compare = |key: &str, frozen: u64, may_grow: bool| match tree.get(key) {
        Some(&value) if value == frozen || may_grow && (value > frozen || is_older) => {}
        // The host takes the last value of an enum for its count if the name says so, and leaves it out.
        None if is_older || key.contains("_NUM_") => {}
        value => wrong.push(format!(
            "{key}: old binaries have {frozen}, the tree's header has {value:?}"
        )),
    };
    for own in structs(&shapes.concat()) {
        // The header counts the offsets of a struct without a tag from the start of the one that it is in.
        let start = tree
            .get(&format!("{}.offset", own.name))
            .copied()
            .unwrap_or(0);
        compare(&format!("{}.size", own.name), own.size as u64, true);
        for (key, frozen) in places(own.name, own.fields) {
            let start = if key.ends_with(".offset") { start } else { 0 };
            compare(&key, start + frozen as u64, false);
        }
    }
    for (name, frozen) in constants.iter().flat_map(|own| own.0) {
        compare(name, *frozen, false);
    }
    expect_that(
        "the layouts and numbers of old binaries",
        wrong.is_empty(),
        wrong,
    )
}
