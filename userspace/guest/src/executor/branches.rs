// SPDX-License-Identifier: GPL-2.0-only

//! gcov's counters of the code that the host wants watched.

use crate::sys;
use anyhow::{Context, Result};
use rdmatest_protocol::guide::Guide;
use rdmatest_protocol::paths;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

const FUNCTION: u32 = 0x0100_0000;
const COUNTERS: u32 = 0x01a1_0000;
const HEADER_WORDS: usize = 3;

pub struct Counters {
    guide: Guide,
    /// The build's folder, as debugfs shows it.
    top: PathBuf,
    counts: BTreeMap<u32, u32>,
}

impl Counters {
    /// `None` if nothing is watched.
    pub fn load() -> Result<Option<Self>> {
        if !fs::exists(paths::GUIDE)? {
            return Ok(None);
        }
        let mut top = PathBuf::from("/sys/kernel/debug/gcov");
        while !top.join("drivers/infiniband").exists() {
            let folders = sys::list(&top)?.into_iter().map(|name| top.join(name));
            top = { folders }.find(|path| path.is_dir()).context("no gcov")?;
        }
        let guide = Guide::decode(&fs::read_to_string(paths::GUIDE)?)?;
        Ok(Some(Self {
            guide,
            top,
            counts: BTreeMap::new(),
        }))
    }

    pub fn is_aimed(&self) -> bool {
        self.guide.is_aimed
    }

    /// Visits each branch that has run, with a number for it and its count.
    fn each(&self, mut visit: impl FnMut(u32, u32)) {
        for (file, (path, idents)) in (0_u32..).zip(&self.guide.watched) {
            // A module that was never loaded has no file.
            let bytes = fs::read(self.top.join(path)).unwrap_or_default();
            let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes));
            let (mut rest, mut ident) = (words.get(HEADER_WORDS..).unwrap_or_default(), 0);
            while let [tag, len, after @ ..] = rest
                && let Some((record, after)) = after.split_at_checked(*len as usize)
            {
                if let (FUNCTION, [own, ..]) = (*tag, record) {
                    ident = *own;
                } else if *tag == COUNTERS && (idents.is_empty() || idents.contains(&ident)) {
                    let counts = (0..).zip(record.iter().step_by(2));
                    for (branch, &count) in counts.filter(|(_, count)| **count > 0) {
                        visit(file << 22 ^ ident << 11 ^ branch, count);
                    }
                }
                rest = after;
            }
        }
    }

    /// A hash of the branches that have run since the last call, or 0 for none.
    pub fn path(&mut self) -> u32 {
        let mut now = BTreeMap::new();
        self.each(|branch, count| now.extend([(branch, count)]));
        let before = std::mem::replace(&mut self.counts, now);
        let run = (self.counts.iter()).filter(|(branch, count)| before.get(branch) != Some(count));
        run.fold(0, |hash: u32, (branch, _)| {
            (hash ^ branch).wrapping_mul(0x0100_0193) | 1
        })
    }

    pub fn new_branches(&mut self) -> Vec<u32> {
        let mut new = Vec::new();
        self.each(|branch, _| new.extend((!self.guide.known.contains(&branch)).then_some(branch)));
        self.guide.known.extend(&new);
        new
    }
}
