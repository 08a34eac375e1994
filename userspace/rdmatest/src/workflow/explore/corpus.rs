// SPDX-License-Identifier: GPL-2.0-only

//! The programs that are worth twisting further, and what they have covered.

use super::draw;
use crate::protocol::guide::{self, Guide};
use crate::protocol::program::{Program, Twist};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

const MAX_TWISTS: usize = 4;
/// After so many crashes a test is left alone, so that one bug cannot take all the time.
const MAX_CRASHES: usize = 3;

/// What a guest has said about each program, by its index.
pub(super) struct Observed<'a>(pub &'a BTreeMap<String, String>);

impl Observed<'_> {
    /// How many of the programs have begun.
    pub fn begun(&self) -> usize {
        let word = format!(".{}.", guide::BEGUN);
        self.0.keys().filter(|key| key.contains(&word)).count()
    }

    fn numbers(&self, index: usize, word: &str) -> Vec<u32> {
        let start = format!("{index}.{word}.");
        let lists = self.0.iter().filter(|(key, _)| key.starts_with(&start));
        let words = lists.flat_map(|(_, list)| list.split(' '));
        words.filter_map(|word| word.parse().ok()).collect()
    }
}

pub(super) struct Corpus {
    random: Rng,
    /// Programs that are yet to run as they are.
    waiting: Vec<Program>,
    /// For each test, its steps that are worth a twist, and its programs that have covered something new.
    tests: BTreeMap<String, (Vec<u32>, Vec<Program>)>,
    crashes: BTreeMap<String, usize>,
    /// `None` on a kernel with no gcov.
    pub guide: Option<Guide>,
    /// The branches that were first run with a twist.
    pub twisted_branches: usize,
    pub programs: usize,
}

impl Corpus {
    /// `plain` tests run first, from the last on, and each brings its `saved` programs back.
    pub fn new(seed: u64, plain: Vec<Program>, saved: Vec<Program>, guide: Option<Guide>) -> Self {
        let mut tests = BTreeMap::from_iter(
            (plain.iter()).map(|program| (program.test.clone(), (Vec::new(), Vec::new()))),
        );
        for program in saved {
            if let Some((_, programs)) = tests.get_mut(&program.test) {
                programs.push(program);
            }
        }
        Self {
            random: Rng::with_seed(seed),
            waiting: plain,
            tests,
            crashes: BTreeMap::new(),
            guide,
            twisted_branches: 0,
            programs: 0,
        }
    }

    /// Up to `count` programs. None if no test is left that reaches the aim.
    pub fn draw(&mut self, count: usize) -> Vec<Program> {
        let is_spent = |test: &String| self.crashes.get(test) >= Some(&MAX_CRASHES);
        let usable =
            (self.tests.iter()).filter(|(test, (steps, _))| !steps.is_empty() && !is_spent(test));
        let usable = Vec::from_iter(usable.map(|(_, entry)| entry));
        let random = &mut self.random;
        let draw = |_| {
            if (usable.is_empty() || random.bool()) && !self.waiting.is_empty() {
                return self.waiting.pop();
            }
            let (steps, programs) = random.choice(&usable)?;
            let mut program = random.choice(programs)?.clone();
            let twists = &mut program.twists;
            for _ in 0..1 + random.u8(..4) / 3 {
                let step = steps[random.usize(..steps.len())];
                let is_simulated = program.test.ends_with(".sim");
                twists.push((step, draw::twist(random, step, steps, is_simulated)));
            }
            while twists.len() > MAX_TWISTS {
                twists.remove(random.usize(..twists.len() - 1));
            }
            Some(program)
        };
        (0..count).filter_map(draw).collect()
    }

    /// `has_crashed` says that the last program to begin did not end.
    pub fn learn(&mut self, batch: &[Program], observed: &Observed<'_>, has_crashed: bool) {
        let (begun, rest) = batch.split_at(observed.begun().min(batch.len()));
        self.programs += begun.len();
        (self.waiting).extend(
            rest.iter()
                .filter(|program| program.twists.is_empty())
                .cloned(),
        );
        if let Some(last) = begun.last().filter(|_| has_crashed) {
            *self.crashes.entry(last.test.clone()).or_default() += 1;
        }
        for (index, program) in begun.iter().enumerate() {
            let is_new = |branch: &u32| {
                (self.guide.as_mut()).is_some_and(|guide| guide.known.insert(*branch))
            };
            let gained = observed
                .numbers(index, guide::BRANCHES)
                .into_iter()
                .filter(is_new)
                .count();
            let (steps, programs) = self.tests.entry(program.test.clone()).or_default();
            if program.twists.is_empty() {
                *steps = observed.numbers(index, guide::STEPS);
            } else if gained == 0 {
                continue;
            } else {
                self.twisted_branches += gained;
            }
            programs.push(program.clone());
        }
    }

    /// Whether any test has reached the aim.
    pub fn has_reached(&self) -> bool {
        self.tests.values().any(|(steps, _)| !steps.is_empty())
    }

    /// The twisted programs, and those of `saved` that are for other tests.
    pub fn to_save(&self, saved: Vec<Program>) -> Vec<Program> {
        let others = saved
            .into_iter()
            .filter(|program| !self.tests.contains_key(&program.test));
        let own = self
            .tests
            .values()
            .flat_map(|(_, programs)| programs)
            .cloned();
        let mut seen = BTreeSet::new();
        let is_kept =
            |program: &Program| !program.twists.is_empty() && seen.insert(program.to_string());
        own.chain(others).filter(is_kept).collect()
    }
}

/// `program` many times, with its actors a little earlier or later, for a kernel with another timing.
pub(super) fn jittered(program: &Program, count: usize) -> Vec<Program> {
    let mut random = Rng::with_seed(program.seed);
    let mut copies = vec![program.clone(); count];
    for (_, twist) in copies.iter_mut().skip(1).flat_map(|copy| &mut copy.twists) {
        if let Twist::After(ns, _) = twist {
            *ns = (f64::from(*ns) * (0.4 + 0.8 * random.f64())) as u32;
        }
    }
    copies
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Side, program};

    fn plain(test: &str) -> Program {
        Program {
            test: test.into(),
            side: Side::Native,
            seed: 1,
            twists: Vec::new(),
        }
    }

    fn learn(corpus: &mut Corpus, batch: &[Program], pairs: &[(&str, &str)], has_crashed: bool) {
        let pairs = pairs.iter().map(|&(key, value)| (key.into(), value.into()));
        corpus.learn(batch, &Observed(&pairs.collect()), has_crashed);
    }

    #[test]
    fn only_steps_that_reach_the_aim_are_twisted_until_the_test_has_crashed_too_often() {
        let mut corpus = Corpus::new(
            1,
            vec![plain("a"), plain("b.sim")],
            Vec::new(),
            Some(Guide::default()),
        );
        let batch = corpus.draw(5);
        assert_eq!(batch, [plain("b.sim"), plain("a")]);
        let said = [
            ("0.begun.0", ""),
            ("0.steps.0", "4 9"),
            ("0.branches.0", "7"),
            ("1.begun.0", ""),
        ];
        learn(&mut corpus, &batch, &said, false);

        let batch = corpus.draw(500);
        let steps = batch.iter().flat_map(|program| {
            program
                .twists
                .iter()
                .map(|(step, _)| (&*program.test, *step))
        });
        assert_eq!(
            BTreeSet::from_iter(steps),
            [("b.sim", 4), ("b.sim", 9)].into()
        );
        assert_eq!(program::decode(&program::encode(&batch)).unwrap(), batch);

        let said = [
            ("0.begun.0", ""),
            ("0.branches.0", "7"),
            ("1.begun.0", ""),
            ("1.branches.0", "8"),
        ];
        learn(&mut corpus, &batch, &said, false);
        assert_eq!(corpus.to_save(Vec::new()), batch[1..2]);
        (0..MAX_CRASHES).for_each(|_| learn(&mut corpus, &batch, &said[..1], true));
        assert_eq!(corpus.draw(5), []);
    }
}
