// SPDX-License-Identifier: GPL-2.0-only

//! Counts the steps of a test's first thread, and applies a program's twists to them.

use super::actors;
use super::survey::Survey;
use crate::harness::failslab;
use rdmatest_protocol::program::{Act, Program, Twist};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

/// A request as it was made, for any thread to make again.
type Request = Arc<dyn Fn() + Send + Sync>;

struct Course {
    program: Program,
    step: u32,
    requests: BTreeMap<u32, Request>,
    /// Of a program without twists.
    survey: Option<Survey>,
}

/// The twists of one step.
#[derive(Default)]
pub struct Step(Vec<Twist>);

thread_local! {
    static COURSE: RefCell<Option<Course>> = const { RefCell::new(None) };
}

/// `None` outside the explorer.
fn with_course<T>(action: impl FnOnce(&mut Course) -> T) -> Option<T> {
    COURSE.with_borrow_mut(|course| course.as_mut().map(action))
}

fn with_survey<T>(action: impl FnOnce(&mut Survey) -> T) -> Option<T> {
    with_course(|course| course.survey.as_mut().map(action))?
}

pub(super) fn arm(program: Program, survey: Option<Survey>) {
    COURSE.set(Some(Course {
        program,
        step: 0,
        requests: BTreeMap::new(),
        survey,
    }));
}

pub(super) fn finish() -> Option<Survey> {
    COURSE.take()?.survey
}

/// Whether a program runs that shares its device.
pub fn shares() -> bool {
    with_course(|course| course.program.shares) == Some(true)
}

pub fn begin_body() {
    with_survey(|survey| survey.is_in_body = true);
}

/// A program that shares its device ends here, before its fixture removes that.
pub fn end_body() {
    with_survey(|survey| survey.is_in_body = false);
    if shares() {
        std::process::exit(0);
    }
}

/// Begins a step whose request has `len` bytes.
pub fn next(len: usize) -> Step {
    let begin = |course: &mut Course| {
        course.step += 1;
        if let Some(survey) = &mut course.survey {
            survey.begin_step(course.step, len);
        }
        let due = (course.program.twists.iter()).filter(|(at, _)| *at == course.step);
        Step(due.map(|(_, twist)| twist.clone()).collect())
    };
    with_course(begin).unwrap_or_default()
}

/// That of this step, or else the latest before it.
fn request_at(step: u32) -> Option<Request> {
    with_course(|course| Some(course.requests.range(..=step).next_back()?.1.clone()))?
}

/// Makes an undisturbed `call`, and notes what it costs.
fn measure<T>(call: impl FnOnce() -> T) -> T {
    const NEVER: u32 = 1 << 30;
    let timed = || {
        let start = Instant::now();
        (call(), start.elapsed())
    };
    let ((result, time), left) = failslab::fail_nth(NEVER, timed);
    with_survey(|survey| survey.note_cost(NEVER - left, time));
    result
}

impl Step {
    pub fn change(&self, bytes: &mut [u8]) {
        let len = bytes.len();
        for twist in self.0.iter().filter(|_| len > 0) {
            match twist {
                Twist::Flip(bit) => bytes[*bit as usize / 8 % len] ^= 1 << (bit % 8),
                Twist::Set(offset, values) => {
                    let places = bytes[*offset as usize % len..].iter_mut();
                    places.zip(values).for_each(|(byte, value)| *byte = *value);
                }
                _ => {}
            }
        }
    }

    /// Makes the step's `call` amid its faults and actors.
    pub fn around<T>(&self, call: impl FnOnce() -> T) -> T {
        if with_survey(|_| ()).is_some() {
            return measure(call);
        }
        let mut nth = None;
        for twist in &self.0 {
            match twist.clone() {
                Twist::Fail(number) => nth = Some(number),
                Twist::Starve(bytes) => failslab::fail_any_after(bytes),
                Twist::After(ns, Act::Repeat(step)) => {
                    let request = request_at(step);
                    drop(actors::start(
                        ns,
                        || request.map(|request| request()),
                        thread::spawn,
                    ));
                }
                Twist::After(_, Act::Overtake(_)) => {}
                Twist::After(ns, act) => {
                    drop(actors::start(ns, move || actors::act(&act), thread::spawn))
                }
                _ => {}
            }
        }
        match nth {
            Some(nth) => failslab::fail_nth(nth, call).0,
            None => call(),
        }
    }

    /// Has `own` make a request, which `again` can repeat later. `None` if it is skipped.
    pub fn request<T: Send, U>(
        &self,
        bytes: &mut [u8],
        own: impl FnOnce(&mut [u8]) -> T + Send,
        again: impl Fn(&mut [u8]) -> U + Send + Sync + 'static,
    ) -> Option<T> {
        self.change(bytes);
        with_course(|course| {
            let saved = bytes.to_vec();
            let request = move || drop(again(&mut saved.clone()));
            course.requests.insert(course.step, Arc::new(request))
        });
        let overtaken = self.0.iter().find_map(|twist| match twist {
            Twist::After(ns, Act::Overtake(step)) => Some((*ns, request_at(*step)?)),
            _ => None,
        });
        self.around(|| match overtaken {
            _ if self.0.contains(&Twist::Skip) => None,
            None => Some(own(bytes)),
            Some((ns, earlier)) => thread::scope(|scope| {
                let actor = actors::start(ns, || own(bytes), |actor| scope.spawn(actor));
                earlier();
                actor.join().ok()
            }),
        })
    }
}
