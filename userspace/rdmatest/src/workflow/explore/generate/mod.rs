// SPDX-License-Identifier: GPL-2.0-only

//! New scripts from old ones, each made around one line: its *focus*.

mod draft;
mod fields;
mod library;
mod rivals;
mod schedules;
pub(super) mod symbols;

pub(super) use draft::Draft;
pub(super) use library::{Library, kind_of};

use crate::protocol::guide::Step;
use crate::protocol::program::Line;
use fastrand::Rng;
use fields::any_size;

/// A change that does not fit is drawn again so often.
const TRIES: usize = 12;

/// A line that has been measured.
#[derive(Clone)]
pub(super) struct Focus {
    pub draft: Draft,
    /// Among the draft's own lines.
    pub at: usize,
    pub step: Step,
}

/// What the scripts of one guest are for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mix {
    /// Their answers are compared, so they have no pause and no fault.
    Plain,
    Races,
    /// The guest looks for leaks.
    Faults,
}

enum Disturbance {
    None,
    Pause,
    Hurry,
    Fault,
}

pub(super) struct Generator<'a> {
    pub random: &'a mut Rng,
    pub library: &'a Library,
    /// The functions that a focus is likely to run.
    pub aims: &'a [String],
}

/// Whether the kernel is the same after it, and no later line needs it.
fn only_looks(line: &Line) -> bool {
    let is_look = ["cat", "load", "ls", "netlink", "stat"].contains(&line.name().0);
    is_look && !line.changes_world() && symbols::bound(line).next().is_none()
}

impl Focus {
    fn line(&self) -> &Line {
        &self.draft.lines[self.at]
    }

    /// The symbols that are bound before the line at this `index`.
    fn known(&self, index: usize) -> Vec<&str> {
        let earlier = self.draft.world.iter().chain(&self.draft.lines[..index]);
        earlier.flat_map(symbols::bound).collect()
    }

    /// Lines that go in at its own index come before it.
    fn insert(&mut self, index: usize, lines: Vec<Line>) {
        self.at += if index <= self.at { lines.len() } else { 0 };
        self.draft.lines.splice(index..index, lines);
    }

    fn retain(&mut self, is_kept: impl Fn(usize, &Line) -> bool) {
        let (at, mut kept) = (self.at, Vec::new());
        for (index, line) in self.draft.lines.drain(..).enumerate() {
            self.at = if index == at { kept.len() } else { self.at };
            kept.extend((index == at || is_kept(index, &line)).then_some(line));
        }
        self.draft.lines = kept;
    }
}

impl Generator<'_> {
    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    /// Mostly without the lines that have nothing to do with the focus, and without a long tail.
    pub fn trim(&mut self, focus: &mut Focus) {
        if !self.one_in(4) {
            let is_related = symbols::related(&focus.draft.lines, focus.at);
            focus.retain(|index, _| is_related[index]);
        }
        let at = focus.at;
        focus.retain(|index, line| index > at || !only_looks(line));
        let last = focus.at + 2 + any_size(self.random, 6) as usize;
        let (at, keeps_world) = (
            focus.at,
            focus.draft.lines[..=focus.at]
                .iter()
                .all(|line| !line.changes_world()),
        );
        let late = focus.draft.lines[at + 1..]
            .iter()
            .filter(|line| keeps_world && line.changes_world());
        focus.draft.end.extend(late.cloned());
        focus.retain(|index, line| index <= last && !(keeps_world && line.changes_world()));
    }

    pub fn variant(&mut self, focus: &Focus, mix: Mix) -> Draft {
        let mut focus = focus.clone();
        let disturbance = match (mix, self.random.u8(..10)) {
            (Mix::Races, 0..4) | (Mix::Faults, 0) if focus.step.points > 0 => Disturbance::Pause,
            (Mix::Races, 4..7) | (Mix::Faults, 1..3) => Disturbance::Hurry,
            (Mix::Faults, 6..) if focus.step.allocations > 0 => Disturbance::Fault,
            _ => Disturbance::None,
        };
        let count = match disturbance {
            Disturbance::None => 1 + any_size(self.random, 2) as u8,
            _ => self.random.u8(..5).saturating_sub(2),
        };
        for _ in 0..count {
            (0..TRIES).find_map(|_| self.change(&mut focus));
        }
        match disturbance {
            Disturbance::None => {}
            Disturbance::Pause => self.race(&mut focus),
            Disturbance::Hurry => self.hurry(&mut focus),
            Disturbance::Fault => self.fail(&mut focus),
        }
        focus.draft
    }

    fn fail(&mut self, focus: &mut Focus) {
        let numbers = self.rounds(focus, 1, focus.step.allocations);
        // What a failure leaves behind often shows when the request comes again.
        if self.one_in(2) {
            focus.insert(focus.at + 1, vec![focus.line().clone()]);
        }
        let how = self.one_in(3).then_some(Line::IN_A_ROW);
        focus.insert(
            focus.at,
            vec![Line::of(["fail"].into_iter().chain(how).chain([&*numbers]))],
        );
    }

    /// The index of the focus, or of a line not long before it.
    fn near(&mut self, focus: &Focus) -> usize {
        focus.at - any_size(self.random, 5) as usize % (focus.at + 1)
    }

    fn change(&mut self, focus: &mut Focus) -> Option<()> {
        let (near, len) = (self.near(focus), focus.draft.lines.len());
        match self.random.u8(..32) {
            choice @ 0..18 => {
                let index = if choice < 9 { focus.at } else { near };
                let line = &focus.draft.lines[index];
                let known = focus.known(index);
                let edited =
                    (0..TRIES).find_map(|_| fields::edit(self.random, self.library, line, &known));
                focus.draft.lines[index] = edited?;
            }
            18..21 if near != focus.at => focus.retain(|index, _| index != near),
            21..23 => {
                let again =
                    vec![focus.draft.lines[near].clone(); 1 + any_size(self.random, 3) as usize];
                focus.insert(self.random.usize(near..=focus.at + 1), again);
            }
            23..27 => {
                let lines = self.rival(focus, near)?;
                focus.insert(near, lines);
            }
            27..31 => {
                let index = (focus.at + 1 + any_size(self.random, 2) as usize).min(len);
                let lines = self.rival(focus, index)?;
                focus.insert(index, lines);
            }
            31 if self.one_in(4) => {
                let world = &mut focus.draft.world;
                let index = self.random.choice(0..world.len())?;
                world[index] = fields::edit(self.random, self.library, &world[index], &[])?;
            }
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Side;
    use crate::protocol::program::{self, Program};
    use std::collections::BTreeSet;

    const RECORDING: &str = "control text=\"add 0 ports=2\"|body|open path=\"u\" flags=0x2 -> fd=uverbs#1|allocate len=64 -> address=memory#1|\
        write CREATE_QP fd=uverbs#1 in:a x=RC y=[0102] z=memory#1+8 -> qp_handle=qp#1|wait us=9|\
        write DESTROY_QP fd=uverbs#1 in:a qp_handle=qp#1|tear_down|close fd=uverbs#1|control text=\"remove 0\"";

    #[test]
    fn every_variant_is_a_file_that_reads_back() {
        let seed = Draft::recorded(
            Side::Native,
            &Vec::from_iter(RECORDING.split('|').map(String::from)),
        );
        let (mut random, mut library) = (Rng::with_seed(1), Library::default());
        library.add(&mut random, &seed);
        let mut generator = Generator {
            random: &mut random,
            library: &library,
            aims: &["f".into()],
        };
        let mut texts = BTreeSet::new();
        for round in 0..4000 {
            let (draft, at) = seed.around(round % seed.all().count());
            let step = Step {
                points: 1 + round as u32 % 50,
                in_aim: [3, 9],
                allocations: 4,
                errno: 0,
            };
            let mut focus = Focus { draft, at, step };
            generator.trim(&mut focus);
            let mix = [Mix::Plain, Mix::Races, Mix::Faults][round % 3];
            let script = generator.variant(&focus, mix).script();
            assert!(mix != Mix::Plain || !script.lines.iter().any(Line::disturbs));
            let programs = [Program::Script(script)];
            let text = program::encode(&programs);
            assert_eq!(program::decode(&text).unwrap(), programs);
            texts.insert(text);
        }
        assert!(texts.len() > 2000, "{}", texts.len());
        for part in [
            "hurry\n  write CREATE_QP",
            "qp#1\n  write DESTROY_QP fd=uverbs#1 in:a qp_handle=qp#1\n  close fd=uverbs#1\n  resume",
        ] {
            assert!(texts.iter().any(|text| text.contains(part)), "{part}");
        }
    }
}
