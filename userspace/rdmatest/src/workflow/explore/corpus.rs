// SPDX-License-Identifier: GPL-2.0-only

//! The scripts from which new ones are made, and what they have covered.

use super::aim::Rings;
use super::generate::{Draft, Focus, Generator, Library, Mix, kind_of};
use super::observed::Observed;
use super::seeds::Recording;
use crate::protocol::Side;
use crate::protocol::guide::{Guide, Step};
use crate::protocol::program::{Line, MAX_PROGRAMS, Program, Script};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Making a world and taking it apart takes about as long as so many operations.
const WORLD: usize = 1000;
/// The same for starting and ending one run of a script.
const ROUND: usize = 15;
/// So many scripts are made around a focus at once.
const SIBLINGS: usize = 12;
/// After so many crashes a kind of line is left alone, so that one bug cannot take all the time.
const MAX_CRASHES: usize = 4;
/// A longer script that covers something new is kept, but no others are made from it.
const MAX_LINES: usize = 400;

#[derive(Clone)]
enum Purpose {
    /// Its lines are measured. It is a recorded test or not.
    Measure { is_seed: bool },
    /// It is from an earlier exploration.
    Saved,
    /// It was made around a focus of this kind.
    New(String),
    /// It has covered something new, and now its answers are compared.
    Compare,
}

#[derive(Clone)]
pub(super) struct Entry {
    draft: Arc<Draft>,
    script: Script,
    purpose: Purpose,
}

impl Entry {
    fn to_measure(draft: Arc<Draft>, is_seed: bool) -> Self {
        Self {
            script: draft.whole(),
            draft,
            purpose: Purpose::Measure { is_seed },
        }
    }

    /// In operations.
    fn cost(&self) -> usize {
        let rounds = self
            .script
            .sweep()
            .map_or(1, |(_, numbers)| numbers.len().max(1));
        rounds
            * (ROUND + self.script.lines.len() + WORLD * usize::from(self.script.changes_world()))
    }
}

/// What one guest is to run.
pub(super) struct Batch {
    entries: Vec<Entry>,
    pub guide: Guide,
    ring: usize,
    mix: Mix,
}

impl Batch {
    pub fn programs(&self) -> Vec<Program> {
        self.entries
            .iter()
            .map(|entry| Program::Script(entry.script.clone()))
            .collect()
    }

    /// That of the first `count` scripts.
    pub fn cost(&self, count: usize) -> usize {
        let ran = &self.entries[..count.min(self.entries.len())];
        let worlds = ran
            .chunk_by(|one, next| one.script.has_world_of(&next.script))
            .count();
        WORLD * worlds + ran.iter().map(Entry::cost).sum::<usize>()
    }
}

/// The lines of one kind that reach the aim, each as its draft and its index there.
#[derive(Default)]
struct Group {
    lines: Vec<(Arc<Draft>, usize, Step)>,
    crashes: usize,
    /// The cost of all scripts that were made around them.
    spent: usize,
}

#[derive(Default)]
pub struct Kept {
    /// The scripts that have covered something new, and the saved ones that have had no turn.
    pub all: Vec<Program>,
    /// Those with no pause that have covered something new of the aim.
    pub in_aim: Vec<Program>,
}

pub(super) struct Corpus {
    random: Rng,
    library: Library,
    rings: Rings,
    /// The first ring that anything has reached.
    ring: usize,
    /// The recorded tests, each with the first ring that it has reached.
    seeds: Vec<(Arc<Draft>, usize)>,
    /// To be run from the last on. Urgent are those that have just covered something new.
    waiting: Vec<Entry>,
    urgent: Vec<Entry>,
    /// Undisturbed scripts that have covered something new. A lost check lets a bad value into just such code.
    uncompared: Vec<Entry>,
    groups: BTreeMap<String, Group>,
    pub blocks: BTreeSet<[u32; 2]>,
    pub blocks_of_seeds: BTreeSet<[u32; 2]>,
    kept: Kept,
    /// Each round of a sweep counts.
    pub programs: usize,
    pub operations: usize,
    /// Whether a script has run the code that is aimed at.
    pub has_reached: bool,
}

impl Corpus {
    pub fn new(seed: u64, rings: Rings) -> Self {
        Self {
            random: Rng::with_seed(seed),
            library: Library::default(),
            ring: rings.count(),
            rings,
            seeds: Vec::new(),
            waiting: Vec::new(),
            urgent: Vec::new(),
            uncompared: Vec::new(),
            groups: BTreeMap::new(),
            blocks: BTreeSet::new(),
            blocks_of_seeds: BTreeSet::new(),
            kept: Kept::default(),
            programs: 0,
            operations: 0,
            has_reached: false,
        }
    }

    /// Moves to the ring of these `functions` if that is nearer. Returns whether they are in the ring.
    fn approach(&mut self, functions: &BTreeSet<u32>) -> bool {
        let ring = self.rings.first_with(functions);
        if ring < self.ring {
            self.ring = ring;
            self.groups.clear();
            self.urgent.clear();
            self.waiting
                .retain(|entry| matches!(entry.purpose, Purpose::Saved));
        }
        ring == self.ring
    }

    fn enqueue(&mut self, entry: Entry) {
        self.waiting
            .insert(self.random.usize(..=self.waiting.len()), entry);
    }

    pub fn add_seed(&mut self, side: Side, recording: &Recording) {
        let draft = Arc::new(Draft::recorded(side, &recording.lines));
        self.library.add(&mut self.random, &draft);
        if !draft.lines.is_empty() {
            self.seeds
                .push((draft.clone(), self.rings.first_with(&recording.functions)));
            if self.approach(&recording.functions) {
                self.enqueue(Entry::to_measure(draft, true));
            }
        }
    }

    /// Moves to the next ring, for when nothing is left to do in this one. Returns whether there is one.
    pub fn widen(&mut self) -> bool {
        if self.ring == self.rings.count() {
            return false;
        }
        self.ring += 1;
        for (draft, ring) in self.seeds.clone() {
            if ring <= self.ring {
                self.enqueue(Entry::to_measure(draft, true));
            }
        }
        true
    }

    pub fn add_saved(&mut self, script: Script) {
        self.enqueue(Entry {
            draft: Arc::new((&script).into()),
            script,
            purpose: Purpose::Saved,
        });
    }

    /// Whether more seeds would hardly bring it nearer to its aim.
    pub fn is_on_aim(&self) -> bool {
        self.ring == 0 && !(self.groups.is_empty() && self.waiting.is_empty())
    }

    /// Scripts that `cost` so many operations. Those that are waiting get a third of that, if new ones can be made.
    pub fn draw(&mut self, cost: usize, mix: Mix) -> Option<Batch> {
        let (mut entries, mut spent) = (Vec::new(), 0);
        let mut worlds = BTreeSet::new();
        let has_groups = self
            .groups
            .values()
            .any(|group| group.crashes < MAX_CRASHES);
        while spent < cost / 3 && entries.len() < MAX_PROGRAMS / 2 {
            let is_turn_of_urgent = entries.len() % 2 == 0 || self.waiting.is_empty();
            let next = match mix {
                Mix::Plain => self.uncompared.pop(),
                _ => (self.urgent.pop_if(|_| is_turn_of_urgent)).or_else(|| self.waiting.pop()),
            };
            let Some(entry) = next else {
                break;
            };
            spent += entry.cost();
            entries.push(entry);
        }
        while has_groups && spent < cost && entries.len() + SIBLINGS <= MAX_PROGRAMS {
            let siblings = self.generate(mix)?;
            let new_worlds = siblings
                .iter()
                .filter(|entry| worlds.insert(entry.script.world.clone()))
                .count();
            spent += WORLD * new_worlds + siblings.iter().map(Entry::cost).sum::<usize>();
            entries.extend(siblings);
        }
        // Neighbours then share their world.
        entries.sort_by(|one, other| {
            (one.script.side, &one.script.world).cmp(&(other.script.side, &other.script.world))
        });
        let measured = (0..)
            .zip(&entries)
            .filter(|(_, entry)| matches!(entry.purpose, Purpose::Measure { .. }));
        let guide = Guide {
            aims: self.rings.up_to(self.ring),
            measured: measured.map(|(index, _)| index).collect(),
            seeks_leaks: mix == Mix::Faults,
            records: false,
        };
        (!entries.is_empty()).then_some(Batch {
            entries,
            guide,
            ring: self.ring,
            mix,
        })
    }

    /// Each kind of line gets as much time as another. Otherwise the common and the slow ones would take it all.
    fn generate(&mut self, mix: Mix) -> Option<Vec<Entry>> {
        let open = Vec::from_iter(
            self.groups
                .iter()
                .filter(|(_, group)| group.crashes < MAX_CRASHES),
        );
        let (kind, group) = (0..4)
            .filter_map(|_| self.random.choice(&open))
            .min_by_key(|(_, group)| group.spent)?;
        let (draft, index, step) = self.random.choice(&group.lines)?;
        let (kind, (draft, at)) = (kind.to_string(), draft.around(*index));
        let mut focus = Focus {
            draft,
            at,
            step: *step,
        };
        let mut generator = Generator {
            random: &mut self.random,
            library: &self.library,
            aims: if self.ring == 0 {
                &self.rings.names
            } else {
                &[]
            },
        };
        generator.trim(&mut focus);
        // Slow ones come in smaller families, or a batch would have room for few foci.
        let (mut entries, mut cost) = (Vec::<Entry>::new(), 0);
        while entries.len() < SIBLINGS && cost < 4 * WORLD {
            let draft = generator.variant(&focus, mix);
            let entry = Entry {
                script: draft.script(),
                draft: draft.into(),
                purpose: Purpose::New(kind.clone()),
            };
            cost += entry.cost();
            entries.push(entry);
        }
        self.groups.get_mut(&kind)?.spent += cost;
        Some(entries)
    }

    pub fn learn(&mut self, batch: Batch, observed: &Observed<'_>, has_crashed: bool) {
        let (begun, involved) = (observed.begun(), observed.involved());
        for (index, entry) in batch.entries.into_iter().enumerate() {
            match &entry.purpose {
                Purpose::New(kind) if has_crashed && index + 1 == involved => {
                    if let Some(group) = self.groups.get_mut(kind) {
                        group.crashes += 1;
                    }
                }
                _ if has_crashed && index + 1 == involved => {}
                _ if index < begun => {
                    self.learn_from(entry, observed, index, batch.ring, batch.mix)
                }
                Purpose::New(_) => {}
                Purpose::Compare => self.uncompared.push(entry),
                _ => self.waiting.push(entry),
            }
        }
    }

    fn learn_from(
        &mut self,
        entry: Entry,
        observed: &Observed<'_>,
        index: usize,
        ring: usize,
        mix: Mix,
    ) {
        let [rounds, operations] = observed.ran(index);
        self.programs += rounds as usize;
        self.operations += operations as usize;
        let blocks = observed.blocks(index);
        let gained = BTreeSet::from_iter(
            blocks
                .iter()
                .filter(|block| self.blocks.insert(**block))
                .map(|[function, _]| *function),
        );
        let is_unaimed = ring == self.rings.count();
        self.has_reached |= rounds > 0 && self.rings.first_with(&gained) == 0;
        if let Purpose::Measure { is_seed } = entry.purpose {
            self.blocks_of_seeds
                .extend(blocks.into_iter().filter(|_| is_seed));
            let steps = observed
                .steps(index)
                .into_iter()
                .filter(|_| ring == self.ring);
            for (index, (step, line)) in steps.zip(entry.draft.all()).enumerate() {
                self.library.note_points(line, step.points);
                if step.in_aim[1] > 0 || is_unaimed && step.points + step.allocations > 0 {
                    let mut own = entry
                        .draft
                        .all()
                        .take(index + 1)
                        .skip(index.min(entry.draft.world.len()));
                    let kind = format!(
                        "{} {} {}",
                        kind_of(line),
                        step.errno == 0,
                        own.any(Line::changes_world)
                    );
                    self.groups.entry(kind).or_default().lines.push((
                        entry.draft.clone(),
                        index,
                        step,
                    ));
                }
            }
        } else if !gained.is_empty() {
            if self.rings.first_with(&gained) == 0
                && !entry.script.has_pause()
                && self.kept.in_aim.len() < MAX_PROGRAMS
            {
                self.kept.in_aim.push(Program::Script(entry.script.clone()));
            }
            if mix != Mix::Plain && !entry.script.lines.iter().any(Line::disturbs) {
                self.uncompared.push(Entry {
                    purpose: Purpose::Compare,
                    ..entry.clone()
                });
            }
            self.kept.all.push(Program::Script(entry.script));
            if entry.draft.lines.len() <= MAX_LINES && self.approach(&gained) {
                self.urgent
                    .push(Entry::to_measure(entry.draft.undisturbed().into(), false));
            }
        }
    }

    pub fn into_kept(mut self) -> Kept {
        let saved = self
            .waiting
            .into_iter()
            .filter(|entry| matches!(entry.purpose, Purpose::Saved));
        self.kept
            .all
            .extend(saved.map(|entry| Program::Script(entry.script)));
        self.kept
    }
}
