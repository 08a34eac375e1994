// SPDX-License-Identifier: GPL-2.0-only

//! A script in the making.

use super::symbols;
use crate::protocol::Side;
use crate::protocol::guide::{BODY, FAILED, TEAR_DOWN};
use crate::protocol::program::{Line, Script};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone)]
pub struct Draft {
    pub side: Side,
    pub world: Vec<Line>,
    pub lines: Vec<Line>,
    /// What takes the world apart. A script has no need of these, but they may conflict with its lines.
    pub end: Vec<Line>,
}

impl From<&Script> for Draft {
    fn from(script: &Script) -> Self {
        Self {
            side: script.side,
            world: script.world.to_vec(),
            lines: script.lines.clone(),
            end: Vec::new(),
        }
    }
}

impl Draft {
    /// From the recording of a test. As much of its set-up as possible becomes the world, which scripts can share.
    pub fn recorded(side: Side, recording: &[String]) -> Self {
        let mut draft = Self {
            side,
            world: Vec::new(),
            lines: Vec::new(),
            end: Vec::new(),
        };
        let (mut part, mut follows_world) = ("", true);
        let mut of_world = BTreeSet::new();
        for text in recording {
            if let Some(mark) = [BODY, TEAR_DOWN].into_iter().find(|mark| mark == text) {
                part = mark;
                continue;
            }
            let Ok(line) = text.trim_start_matches(FAILED).parse::<Line>() else {
                continue;
            };
            let (verb, has_failed) = (line.name().0, text.starts_with(FAILED));
            let is_query = verb == "netlink" && symbols::bound(&line).next().is_some();
            let is_look = ["cat", "ls", "stat", "netlink"].contains(&verb)
                && !line.changes_world()
                && !is_query;
            let makes_world = (line.changes_world() && verb != "ioctl"
                || is_query
                || verb == "wait" && follows_world)
                && symbols::used(&line).all(|symbol| of_world.contains(symbol));
            match part {
                "" | TEAR_DOWN if has_failed || is_look => {}
                // With equal waits, the worlds of tests with one fixture are equal.
                "" if makes_world && verb == "wait" => {
                    let micros = line
                        .text()
                        .rsplit('=')
                        .next()
                        .and_then(|number| number.parse::<u64>().ok())
                        .unwrap_or_default();
                    draft.world.push(Line::of([format!(
                        "wait us={}",
                        micros.max(20_000).next_power_of_two()
                    )]));
                }
                "" if makes_world => {
                    of_world.extend(symbols::bound(&line).map(String::from));
                    draft.world.push(line);
                    follows_world = true;
                }
                // The end needs the numbers of the devices wherever it is put.
                TEAR_DOWN if is_query && symbols::used(&line).next().is_none() => {
                    draft.world.push(line)
                }
                TEAR_DOWN if line.changes_world() => draft.end.push(line),
                TEAR_DOWN if verb == "wait" => {}
                _ => {
                    draft.lines.push(line);
                    follows_world = false;
                }
            }
        }
        draft
            .world
            .dedup_by(|next, one| next == one && one.name().0 == "wait");
        draft
    }

    /// Its world, its lines and its end.
    pub fn all(&self) -> impl Iterator<Item = &Line> {
        self.world.iter().chain(&self.lines).chain(&self.end)
    }

    /// The same with the line at this `index` of [`Draft::all`] among its own lines, and that line's index there.
    pub fn around(&self, index: usize) -> (Self, usize) {
        let mut draft = self.clone();
        let later_world = draft.world.split_off(index.min(self.world.len()));
        draft.lines.splice(..0, later_world);
        let focus = index - draft.world.len();
        let missing = (focus + 1).saturating_sub(draft.lines.len());
        draft.lines.extend(draft.end.drain(..missing));
        (draft, focus)
    }

    /// The same with no pause and no fault.
    pub fn undisturbed(&self) -> Self {
        let mut draft = self.clone();
        draft.lines.retain(|line| !line.disturbs());
        draft
    }

    pub fn script(&self) -> Script {
        Script {
            side: self.side,
            world: Arc::new(self.world.clone()),
            lines: symbols::brief(&self.lines, &[]),
        }
    }

    /// A script that has all of its lines, so that each can be measured.
    pub fn whole(&self) -> Script {
        Script {
            side: self.side,
            world: Arc::default(),
            lines: self.all().cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verbs(lines: &[Line]) -> Vec<&str> {
        lines.iter().map(|line| line.name().0).collect()
    }

    #[test]
    fn a_recording_is_split_into_world_lines_and_end() {
        let recording = "insmod m|wait us=1|! ls path=\"a\"|open path=\"f\" -> fd=f#1|wait us=2|control text=\"a\"|body|\
            ! read fd=f#1|tear_down|close fd=f#1|rmmod m";
        let draft = Draft::recorded(
            Side::Native,
            &Vec::from_iter(recording.split('|').map(String::from)),
        );
        assert_eq!(verbs(&draft.world), ["insmod", "wait", "control"]);
        assert_eq!(verbs(&draft.lines), ["open", "wait", "read", "close"]);
        assert_eq!(verbs(&draft.end), ["rmmod"]);
        for (index, line) in draft.all().enumerate() {
            let (moved, focus) = draft.around(index);
            assert_eq!(&moved.lines[focus], line);
            assert!(moved.all().eq(draft.all()));
        }
    }
}
