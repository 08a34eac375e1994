// SPDX-License-Identifier: GPL-2.0-only

//! Other orders in which a focus, its neighbours and the kernel's workers may run.

use super::fields::any_size;
use super::{Focus, Generator, TRIES};
use crate::protocol::guide::Step;
use crate::protocol::program::Line;
use std::collections::BTreeSet;
use std::iter::repeat_with;

/// The rounds of one sweep, where the world stays and where each round makes it anew.
const ROUNDS: [usize; 2] = [16, 4];
/// So many points before and after the aim count as in it.
const MARGIN: u32 = 2;
/// Of more aims, a focus is unlikely to run the one that is drawn.
const FEW_AIMS: usize = 4;

impl Generator<'_> {
    /// Some of the numbers from `first` to `last`, in order.
    pub(super) fn rounds(&mut self, focus: &Focus, first: u32, last: u32) -> String {
        let count = ROUNDS[usize::from(focus.draft.lines.iter().any(Line::changes_world))];
        let numbers = match (last - first) as usize {
            span if span < count => BTreeSet::from_iter(first..=last),
            _ => repeat_with(|| self.random.u32(first..=last))
                .take(count)
                .collect(),
        };
        Vec::from_iter(numbers.iter().map(u32::to_string)).join(" ")
    }

    /// Puts lines after the focus that may conflict with it. Returns how many.
    fn add_rivals(&mut self, focus: &mut Focus) -> usize {
        let next = focus.at + 1;
        if self.one_in(3) {
            let lines = self.tear_down(focus, next);
            let count = lines.len();
            focus.insert(next, lines);
            return count;
        }
        let mut count = 0;
        for _ in 0..=any_size(self.random, 2).saturating_sub(1) {
            let rivals = (0..TRIES).find_map(|_| self.rival(focus, next + count));
            let (index, rivals) = (next + count, rivals.unwrap_or_default());
            count += rivals.len();
            focus.insert(index, rivals);
        }
        count
    }

    /// Has the work that the focus or a line before it queues still pending when later lines run.
    pub(super) fn hurry(&mut self, focus: &mut Focus) {
        if !self.one_in(3) {
            self.add_rivals(focus);
        }
        let first = self.near(focus);
        focus.retain(|index, line| index < first || !["poll", "wait"].contains(&line.name().0));
        focus.insert(first, vec![Line::of([Line::HURRY])]);
    }

    /// Pauses the focus while other lines run, or the other way round.
    pub(super) fn race(&mut self, focus: &mut Focus) {
        let at = focus.at;
        let earlier = self.earlier_with_points(focus);
        let (paused, last, pause) = match (self.random.u8(..8), earlier) {
            // The test's own next lines overtake it.
            (0..2, _) if at + 1 < focus.draft.lines.len() => {
                let last = at + 1 + any_size(self.random, 5) as usize;
                let last = last.min(focus.draft.lines.len() - 1);
                (at, last, self.pause_in_focus(focus))
            }
            // It overtakes an earlier line, or the work of that.
            (2, Some(earlier)) => {
                let rivals = if self.one_in(2) {
                    self.add_rivals(focus)
                } else {
                    0
                };
                (earlier, at + rivals, self.pause_in_line(focus, earlier))
            }
            (choice, _) => match self.add_rivals(focus) {
                // It overtakes the last rival, which may need those before it.
                count @ 1.. if choice == 3 => {
                    focus.draft.lines[at..=at + count].rotate_left(1);
                    let rival = at + count - 1;
                    (rival, at + count, self.pause_in_line(focus, rival))
                }
                count => (at, at + count, self.pause_in_focus(focus)),
            },
        };
        focus.draft.lines.insert(last + 1, Line::of(["resume"]));
        focus.draft.lines.insert(paused, pause);
    }

    fn earlier_with_points(&mut self, focus: &Focus) -> Option<usize> {
        let library = self.library;
        let has_points = |index: &usize| {
            *index != focus.at && library.points(&focus.draft.lines[*index]).is_some()
        };
        repeat_with(|| self.near(focus))
            .take(TRIES)
            .find(has_points)
    }

    fn pause_in_line(&mut self, focus: &Focus, index: usize) -> Line {
        let points = self.library.points(&focus.draft.lines[index]);
        let points = points.unwrap_or(24 << self.random.u32(..4));
        Line::of(["pause", Line::ANYWHERE, &self.rounds(focus, 1, points)])
    }

    fn pause_in_focus(&mut self, focus: &Focus) -> Line {
        let Step {
            points,
            in_aim: [first, last],
            ..
        } = focus.step;
        let (function, first, last) = match self.random.u8(..8) {
            choice if choice == 0 || last == 0 => (Line::ANYWHERE, 1, points),
            // The aim's own points are far fewer than those of all that it calls.
            1..6 if (1..=FEW_AIMS).contains(&self.aims.len()) => {
                let function = &self.aims[self.random.usize(..self.aims.len())];
                let count = (16 << self.random.u32(..3)).min(last.saturating_sub(first) + 1);
                (function.as_str(), 1, count)
            }
            _ => (
                Line::ANYWHERE,
                first.saturating_sub(MARGIN).clamp(1, points),
                (last + MARGIN).min(points),
            ),
        };
        Line::of(["pause", function, &self.rounds(focus, first, last)])
    }
}
