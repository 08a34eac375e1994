// SPDX-License-Identifier: GPL-2.0-only

//! Gives symbols to the numbers that a test gets from the kernel, while its operations are written down.

use super::data::Paths;
use super::values::space_name;
use crate::symbols::is_literal;
use crate::{Data, Kind, Op, Space, Value};

/// A key or a PSN that is so near to a known one was computed from that.
const NEAR: u64 = 0xff;

/// What a successful operation has given the process.
pub struct Made<'a> {
    pub data: &'a [Data],
    /// The files that no field of `data` names.
    pub files: Vec<i32>,
    /// Its address and length.
    pub mapping: Option<(u64, usize)>,
}

/// The path, the kind and the value of each number of an answer that a line can bind to a symbol.
pub fn bindings(made: &Made<'_>) -> Vec<(String, Kind, u64)> {
    let (mut found, mut paths) = (Vec::new(), Paths::default());
    let mut add = |path: &str, kind, value: Value<'_>| {
        if let (Kind::New(_) | Kind::Ref(_) | Kind::Echo(_), Value::Number(number, _)) =
            (kind, value)
        {
            found.push((paths.unique(path), kind, number));
        }
    };
    for data in made.data {
        data.visit_output(&mut add);
    }
    for &fd in &made.files {
        add("fd", Kind::New(Space::File), Value::Number(fd as u64, 4));
    }
    if let Some((address, _)) = made.mapping {
        add(
            "address",
            Kind::New(Space::Address),
            Value::Number(address, 8),
        );
    }
    found
}

struct Name {
    space: Space,
    number: u64,
    /// Of a mapping.
    len: u64,
    symbol: String,
}

#[derive(Default)]
pub struct Names(Vec<Name>);

/// What a symbol starts with. Only things that can stand in for each other share that.
fn stem(op: &Op, path: &str, space: Space) -> String {
    match (space, op) {
        (Space::Address, Op::Mmap { .. }) => "queue".into(),
        (Space::Address, _) => "memory".into(),
        (Space::File, Op::Open { path, .. }) => {
            let name = path.rsplit('/').next().unwrap_or_default();
            name.replace(|c: char| !c.is_ascii_lowercase() && c != '_', "")
        }
        (Space::File, Op::Namespace { .. }) if path == "fd" => "namespace".into(),
        (Space::File, Op::Namespace { .. }) => "sysfs".into(),
        (Space::File, Op::Socket { .. } | Op::OnSocket { .. }) => "socket".into(),
        (Space::File, _) if path.to_lowercase().contains("async") => "events".into(),
        (Space::File, _) => "channel".into(),
        _ => space_name(space),
    }
}

impl Names {
    /// The latest symbol that has this `number`, or that it was computed from.
    pub fn symbol_of(&self, kind: Kind, number: u64) -> Option<String> {
        let space = match kind {
            Kind::New(space) | Kind::Ref(space) | Kind::Echo(space) => space,
            Kind::Pointer | Kind::Address => Space::Address,
            _ => return None,
        };
        let own = || self.0.iter().rev().filter(|name| name.space == space);
        let is_within = |name: &&Name| (name.number..=name.number + name.len).contains(&number);
        let is_near = |name: &&Name| {
            matches!(space, Space::Key | Space::Psn)
                && number > NEAR
                && name.number.abs_diff(number) <= NEAR
        };
        let name = own().find(is_within).or_else(|| own().find(is_near))?;
        Some(match number.wrapping_sub(name.number).cast_signed() {
            0 => name.symbol.clone(),
            offset => format!("{}{offset:+}", name.symbol),
        })
    }

    /// Names what `op` has `made`, and returns the words that say so.
    pub fn bind(&mut self, op: &Op, made: &Made<'_>) -> Vec<String> {
        let mut words = Vec::new();
        for (path, kind, number) in bindings(made) {
            let (Kind::New(space) | Kind::Ref(space) | Kind::Echo(space)) = kind else {
                continue;
            };
            let is_known = || {
                self.0
                    .iter()
                    .any(|name| (name.space, name.number) == (space, number))
            };
            let is_wanted = match (space, kind) {
                // No request takes these from the kernel.
                (Space::Cookie | Space::Guid | Space::Process, _) => false,
                (_, Kind::New(_)) => number != 0 || !is_literal(space, number),
                _ => !is_literal(space, number) && !is_known(),
            };
            if is_wanted {
                let stem = stem(op, &path, space) + "#";
                let count = self
                    .0
                    .iter()
                    .filter(|name| name.symbol.starts_with(&stem))
                    .count();
                let symbol = format!("{stem}{}", count + 1);
                words.push(format!("{path}={symbol}"));
                let len = made.mapping.map_or(0, |(_, len)| len as u64);
                self.0.push(Name {
                    space,
                    number,
                    len,
                    symbol,
                });
            }
        }
        words
    }
}
