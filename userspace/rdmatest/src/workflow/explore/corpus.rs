// SPDX-License-Identifier: GPL-2.0-only

//! The programs that are worth twisting further, and what they have covered.

use super::draw;
use super::observed::Observed;
use crate::model::catalogue::suite_of;
use crate::protocol::guide::{Guide, Step};
use crate::protocol::program::Program;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// After so many crashes a test is left alone, so that one bug cannot take all the time.
const MAX_CRASHES: usize = 3;

/// What is known of one test.
pub(super) struct Entry {
    pub plain: Program,
    /// Empty until it has run, and if it does not reach the aim.
    pub steps: Vec<Step>,
    /// Its programs that have covered something new.
    pub twisted: Vec<Program>,
    crashes: usize,
}

pub(super) struct Corpus {
    random: Rng,
    /// Programs that are yet to run as they are.
    waiting: Vec<Program>,
    /// Programs that have covered something new, and are yet to run on the kernel with more checks.
    unchecked: Vec<Program>,
    tests: BTreeMap<String, Entry>,
    /// `None` on a kernel with no gcov.
    pub guide: Option<Guide>,
    /// The branches that were first run with a twist.
    pub twisted_branches: usize,
    pub programs: usize,
}

/// Steps of one kind are mostly the same request.
fn kind_of(step: &Step) -> [u32; 2] {
    let roughly = |number: u32, exact: u32| number.min(exact) + (number | 1).ilog2();
    [roughly(step.len, 128), roughly(step.allocations, 8)]
}

impl Corpus {
    /// `plain` tests run first, from the last on, and each brings its `saved` programs back.
    pub fn new(seed: u64, plain: Vec<Program>, saved: Vec<Program>, guide: Option<Guide>) -> Self {
        let entry = |plain: &Program| Entry {
            plain: plain.clone(),
            steps: Vec::new(),
            twisted: Vec::from_iter(saved.iter().filter(|own| own.test == plain.test).cloned()),
            crashes: 0,
        };
        Self {
            random: Rng::with_seed(seed),
            tests: plain
                .iter()
                .map(|plain| (plain.test.clone(), entry(plain)))
                .collect(),
            waiting: plain,
            unchecked: Vec::new(),
            guide,
            twisted_branches: 0,
            programs: 0,
        }
    }

    /// Whether every test has run once.
    pub fn is_surveyed(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Up to `count` programs, of which up to `plain` survey a test. None if no test is left that reaches the aim.
    pub fn draw(&mut self, count: usize, plain: usize) -> Vec<Program> {
        let mut batch = self.twisted(count - plain.min(self.waiting.len()));
        let rest = self.waiting.len().saturating_sub(count - batch.len());
        batch.splice(..0, self.waiting.drain(rest..).rev());
        batch
    }

    /// The same for a slower kernel that has more checks and no counters.
    pub fn draw_to_check(&mut self, count: usize) -> Vec<Program> {
        let rest = self.unchecked.len().saturating_sub(count / 3);
        let mut batch = self.unchecked.split_off(rest);
        batch.extend(self.twisted(count - batch.len()));
        (batch.iter_mut()).for_each(|program| draw::slow_down(&mut self.random, program));
        batch
    }

    /// Each suite, or each path through the aim, is as likely as another, and within it each kind of
    /// step. Otherwise the steps that every test makes would take all the time.
    fn twisted(&mut self, count: usize) -> Vec<Program> {
        let is_aimed = self.guide.as_ref().is_some_and(|guide| guide.is_aimed);
        let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (test, entry) in self
            .tests
            .iter()
            .filter(|(_, entry)| entry.crashes < MAX_CRASHES)
        {
            for step in entry.steps.iter().filter(|step| step.path != 0) {
                let group = (step.path, (!is_aimed).then(|| suite_of(test)));
                groups
                    .entry(group)
                    .or_default()
                    .entry(kind_of(step))
                    .or_default()
                    .push((entry, step));
            }
        }
        let random = &mut self.random;
        let variants = || {
            let kinds = random.choice(groups.values())?;
            let places = random.choice(kinds.values())?;
            let (entry, step) = random.choice(places)?;
            Some(draw::programs(random, entry, step))
        };
        std::iter::from_fn(variants).flatten().take(count).collect()
    }

    pub fn learn(&mut self, batch: &[Program], observed: &Observed<'_>, has_crashed: bool) {
        let (begun, rest) = batch.split_at(observed.begun().min(batch.len()));
        self.programs += begun.len();
        (self.waiting).extend(
            rest.iter()
                .rev()
                .filter(|program| program.twists.is_empty())
                .cloned(),
        );
        for (index, program) in begun.iter().enumerate() {
            let is_new = |branch: &u32| {
                (self.guide.as_mut()).is_some_and(|guide| guide.known.insert(*branch))
            };
            let gained = observed.branches(index).into_iter().filter(is_new).count();
            let entry = self.tests.get_mut(&program.test).expect("a drawn test");
            entry.crashes += usize::from(has_crashed && index + 1 == observed.involved());
            if program.twists.is_empty() {
                entry.steps = observed.steps(index);
            } else if gained > 0 {
                self.twisted_branches += gained;
                entry.twisted.push(program.clone());
                self.unchecked.push(program.clone());
            }
        }
    }

    /// Whether any test has reached the aim.
    pub fn has_reached(&self) -> bool {
        self.tests.values().any(|entry| !entry.steps.is_empty())
    }

    /// The twisted programs, and those of `saved` that are for other tests.
    pub fn to_save(&self, saved: Vec<Program>) -> Vec<Program> {
        let others = saved
            .into_iter()
            .filter(|program| !self.tests.contains_key(&program.test));
        let own = self.tests.values().flat_map(|entry| entry.twisted.clone());
        let mut seen = BTreeSet::new();
        (own.chain(others))
            .filter(|program| seen.insert(program.to_string()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::program::{self, Twist};

    fn corpus(tests: &[&str]) -> Corpus {
        let text = String::from_iter(tests.iter().map(|test| format!("test {test} native 1\n")));
        Corpus::new(
            1,
            program::decode(&text).unwrap(),
            Vec::new(),
            Some(Guide::default()),
        )
    }

    fn learn(corpus: &mut Corpus, batch: &[Program], pairs: &[(&str, &str)], has_crashed: bool) {
        let pairs = pairs.iter().map(|&(key, value)| (key.into(), value.into()));
        corpus.learn(batch, &Observed(&pairs.collect()), has_crashed);
    }

    /// `steps` are those of its one test.
    fn surveyed(test: &str, steps: &str) -> Corpus {
        let mut corpus = corpus(&[test]);
        let batch = corpus.draw(5, 2);
        learn(
            &mut corpus,
            &batch,
            &[
                ("0.begun.0", ""),
                ("0.steps.0", steps),
                ("0.branches.0", "7"),
            ],
            false,
        );
        corpus
    }

    #[test]
    fn a_test_that_a_crash_has_kept_from_running_waits_for_the_next_guest() {
        let mut corpus = corpus(&["a", "b", "c"]);
        let batch = corpus.draw(5, 2);
        assert_eq!(
            Vec::from_iter(batch.iter().map(|program| &*program.test)),
            ["c", "b", "a"]
        );
        learn(&mut corpus, &batch, &[("0.begun.0", "")], true);
        assert_eq!(corpus.draw(5, 2), batch[1..]);
    }

    #[test]
    fn each_program_has_a_twist_that_fits_a_step_that_reaches_the_aim() {
        let batch = surveyed("a.sim", "3 1 8 0 50 0 4 1 0 900 50 1 9 1 8 0 50 0").draw(500, 0);
        assert_eq!(program::decode(&program::encode(&batch)).unwrap(), batch);
        let mut deepest = 0;
        for program in batch {
            assert!(
                program.twists.iter().any(|(step, _)| *step == 4),
                "{program}"
            );
            for twist in program.twists {
                match twist {
                    (4, Twist::Fail(nth)) => deepest = deepest.max(nth),
                    (4, Twist::Set(..) | Twist::Flip(_)) | (9, _) => panic!("{twist:?}"),
                    _ => {}
                }
            }
        }
        assert!((800..=900).contains(&deepest), "{deepest}");
    }

    #[test]
    fn rxe_is_shared_unless_its_fixture_is_twisted() {
        for program in surveyed("a.rxe", "1 0 8 9 50 1 2 1 64 9 50 1").draw(200, 0) {
            assert_eq!(
                program.shares,
                program.twists.iter().all(|(step, _)| *step == 2)
            );
        }
    }

    #[test]
    fn a_program_with_a_new_branch_is_kept_and_checked() {
        let mut corpus = surveyed("a", "1 1 8 9 50 1");
        let batch =
            program::decode("test a native 1\nat 1 skip\ntest a native 1\nat 1 fail 2").unwrap();
        let said = [
            ("0.begun.0", ""),
            ("0.branches.0", "7"),
            ("1.begun.0", ""),
            ("1.branches.0", "8"),
        ];
        learn(&mut corpus, &batch, &said, false);
        assert_eq!(corpus.to_save(Vec::new()), batch[1..]);
        assert_eq!(corpus.draw_to_check(9)[0], batch[1]);
    }

    #[test]
    fn the_suspect_and_not_the_last_program_is_left_alone_after_too_many_crashes() {
        let mut corpus = corpus(&["a", "b"]);
        let batch = corpus.draw(2, 2);
        let step = "1 1 8 9 50 1";
        let said = [
            ("0.begun.0", ""),
            ("0.steps.0", step),
            ("0.suspect.0", ""),
            ("1.begun.0", ""),
            ("1.steps.0", step),
        ];
        (0..MAX_CRASHES).for_each(|_| learn(&mut corpus, &batch, &said, true));
        assert_eq!(
            BTreeSet::from_iter(corpus.draw(50, 0).into_iter().map(|program| program.test)),
            ["a".into()].into()
        );
    }
}
