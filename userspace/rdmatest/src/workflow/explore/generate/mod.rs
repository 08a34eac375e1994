// SPDX-License-Identifier: GPL-2.0-only

//! New scripts from old ones, each made around one line: its *focus*.

mod draft;
mod fields;
mod library;
pub(super) mod symbols;

pub(super) use draft::Draft;
pub(super) use library::{Library, kind_of};

use crate::protocol::guide::Step;
use crate::protocol::program::Line;
use fastrand::Rng;
use fields::any_size;
use std::collections::BTreeSet;
use std::iter::repeat_with;

/// The rounds of one sweep, where the world stays and where each round makes it anew.
const ROUNDS: [usize; 2] = [16, 4];
/// A change that does not fit is drawn again so often.
const TRIES: usize = 12;
/// So many points before and after the aim count as in it.
const MARGIN: u32 = 2;

/// Of more aims, a focus is unlikely to run the one that is drawn.
const FEW_AIMS: usize = 4;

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
        let choice = self.random.u8(..10);
        let (races, fails) = match mix {
            Mix::Plain => (false, false),
            Mix::Races => (choice < 5, false),
            Mix::Faults => (choice == 0, choice > 5),
        };
        let (races, fails) = (
            races && focus.step.points > 0,
            fails && focus.step.allocations > 0,
        );
        let count = match races || fails {
            true => self.random.u8(..5).saturating_sub(2),
            false => 1 + any_size(self.random, 2) as u8,
        };
        for _ in 0..count {
            (0..TRIES).find_map(|_| self.change(&mut focus));
        }
        if races {
            self.race(&mut focus);
        } else if fails {
            let numbers = self.rounds(&focus, 1, focus.step.allocations);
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
        focus.draft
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

    /// Lines that may conflict with the focus, to go in at `index`.
    fn rival(&mut self, focus: &Focus, index: usize) -> Option<Vec<Line>> {
        let lines = &focus.draft.lines;
        // A wait or a packet sets off work on objects that it does not name.
        let about = if self.one_in(3) {
            self.near(focus)
        } else {
            focus.at
        };
        let own = Vec::from_iter(symbols::all(&lines[about]));
        let known = focus.known(index);
        let mut any_of = |lines: Vec<&Line>| Some(vec![self.random.fork().choice(lines)?.clone()]);
        let shares = |line: &&Line| {
            symbols::used(line).any(|symbol| own.contains(&symbol) && !symbols::is_common(symbol))
        };
        let choices = [
            any_of(Vec::from_iter(lines[focus.at..].iter().filter(shares))),
            any_of(Vec::from_iter(lines.iter().filter(shares))),
            any_of(Vec::from_iter(&focus.draft.end)),
            any_of(Vec::from_iter(lines)),
        ];
        let [later, sharing, removal, any] = choices;
        match self.random.u8(..20) {
            0..2 => Some(vec![focus.line().clone()]),
            2..5 => later,
            5..7 => sharing,
            7 => any,
            8..10 => removal.filter(|_| self.one_in(3)),
            10..12 => {
                let is_opened =
                    |line: &&Line| ["open", "socket", "accept"].contains(&line.name().0);
                let opened = lines[..index]
                    .iter()
                    .filter(is_opened)
                    .flat_map(symbols::bound);
                let given = known
                    .iter()
                    .copied()
                    .filter(|symbol| ["channel", "events"].contains(&symbols::stem(symbol)));
                let file = self.random.choice(Vec::from_iter(opened.chain(given)))?;
                // Any file takes these, whether or not a test has tried that.
                let operation = match self.one_in(3) {
                    true => "poll events=0x5",
                    false => "close",
                };
                Some(vec![Line::of([operation, &format!("fd={file}")])])
            }
            choice => {
                let stem = match choice {
                    // Files and memory come before the objects of a request.
                    12..15 => symbols::stem(own.last()?),
                    15..17 => symbols::stem(self.random.choice(&own)?),
                    17 => symbols::stem(self.random.choice(&known)?),
                    18 => "device",
                    _ => "",
                };
                let favourites = Vec::from_iter(
                    own.iter()
                        .copied()
                        .filter(|symbol| index > about || known.contains(symbol)),
                );
                let borrowed = self
                    .library
                    .borrow(self.random, stem, &favourites, &known)?;
                // Making a world anew takes as long as many scripts.
                Some(borrowed)
                    .filter(|lines| !lines.iter().any(Line::changes_world) || self.one_in(8))
            }
        }
    }

    /// Some of the numbers from `first` to `last`, in order.
    fn rounds(&mut self, focus: &Focus, first: u32, last: u32) -> String {
        let count = ROUNDS[usize::from(focus.draft.lines.iter().any(Line::changes_world))];
        let numbers = match (last - first) as usize {
            span if span < count => BTreeSet::from_iter(first..=last),
            _ => repeat_with(|| self.random.u32(first..=last))
                .take(count)
                .collect(),
        };
        Vec::from_iter(numbers.iter().map(u32::to_string)).join(" ")
    }

    /// Pauses the focus while its rivals run, or the other way round.
    fn race(&mut self, focus: &mut Focus) {
        let (
            at,
            Step {
                points,
                in_aim: [first, last],
                ..
            },
        ) = (focus.at, focus.step);
        let mut count = 0;
        for _ in 0..=any_size(self.random, 2).saturating_sub(1) {
            let rivals = (0..TRIES)
                .find_map(|_| self.rival(focus, at + 1 + count))
                .unwrap_or_default();
            count += rivals.len();
            focus.insert(at + 1 + count - rivals.len(), rivals);
        }
        let lines = &mut focus.draft.lines;
        let mut function = Line::ANYWHERE;
        let (paused, first, last) = match self.random.u8(..8) {
            0..2 if count > 0 => {
                // The last rival may need those before it.
                lines[at..=at + count].rotate_left(1);
                (at + count - 1, 1, 24 << self.random.u32(..4))
            }
            2 => {
                count = (count + 1 + any_size(self.random, 3) as usize).min(lines.len() - at - 1);
                (at, 1, points)
            }
            _ if last == 0 => (at, 1, points),
            // The aim's own points are far fewer than those of all that it calls.
            3..6 if (1..=FEW_AIMS).contains(&self.aims.len()) => {
                function = &self.aims[self.random.usize(..self.aims.len())];
                (
                    at,
                    1,
                    (8 << self.random.u32(..3)).min(last.saturating_sub(first) + 1),
                )
            }
            _ => (
                at,
                first.saturating_sub(MARGIN).clamp(1, points),
                (last + MARGIN).min(points),
            ),
        };
        lines.insert(at + count + 1, Line::of(["resume"]));
        let numbers = self.rounds(focus, first, last);
        focus
            .draft
            .lines
            .insert(paused, Line::of(["pause", function, &numbers]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Side;
    use crate::protocol::program::{self, Program};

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
            assert!(mix != Mix::Plain || script.sweep().is_none());
            let programs = [Program::Script(script)];
            let text = program::encode(&programs);
            assert_eq!(program::decode(&text).unwrap(), programs);
            texts.insert(text);
        }
        assert!(texts.len() > 2000, "{}", texts.len());
    }
}
