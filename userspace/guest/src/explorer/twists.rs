// SPDX-License-Identifier: GPL-2.0-only

//! Counts the steps of a test's first thread, and applies a program's twists to them.

use super::actors;
use super::branches::Counters;
use crate::harness::{failslab, step};
use crate::sys::Errno;
use rdmatest_protocol::program::{Act, Twist};
use rustix::process::{PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

#[derive(Default)]
struct Course {
    twists: Vec<(u32, Twist)>,
    step: u32,
    requests: BTreeMap<u32, Request>,
    /// Of the code that is aimed at, with their sum at the start of this step.
    counters: Option<(Counters, u64)>,
    /// The steps so far that are worth a twist.
    worthwhile: Vec<u32>,
}

/// It names its file by number, since a duplicate would keep that open.
#[derive(Clone)]
struct Request {
    descriptor: RawFd,
    ioctl: Option<u32>,
    bytes: Vec<u8>,
}

/// The twists of one step.
#[derive(Default)]
pub struct Step(Vec<Twist>);

thread_local! {
    static COURSE: RefCell<Option<Course>> = const { RefCell::new(None) };
}

pub(super) fn arm(twists: Vec<(u32, Twist)>, counters: Option<Counters>) {
    COURSE.set(Some(Course {
        twists,
        counters: counters.map(|counters| (counters, 0)),
        ..Course::default()
    }));
}

/// The steps that reached the aim, or all if there is none.
pub(super) fn finish() -> Vec<u32> {
    let mut course = COURSE.take().unwrap_or_default();
    course.end_step();
    course.worthwhile
}

/// Begins a step.
pub fn next() -> Step {
    let begin = |course: &mut Course| {
        course.end_step();
        course.step += 1;
        let due = course.twists.iter().filter(|(at, _)| *at == course.step);
        Step(due.map(|(_, twist)| twist.clone()).collect())
    };
    COURSE.with_borrow_mut(|course| course.as_mut().map(begin).unwrap_or_default())
}

impl Course {
    /// What the kernel's workers do until the next step counts for this one.
    fn end_step(&mut self) {
        let has_reached = self.counters.as_mut().is_none_or(|(counters, sum)| {
            let before = std::mem::replace(sum, counters.sum());
            before != *sum
        });
        if has_reached && self.step > 0 {
            self.worthwhile.push(self.step);
        }
    }
}

impl Request {
    /// That of this step, or else the latest before it.
    fn at(step: u32) -> Option<Self> {
        COURSE.with_borrow(|course| {
            let (_, request) = course.as_ref()?.requests.range(..=step).next_back()?;
            Some(request.clone())
        })
    }

    fn make(&mut self) -> Result<usize, Errno> {
        let process = pidfd_open(getpid(), PidfdFlags::empty())?;
        let file = pidfd_getfd(process, self.descriptor, PidfdGetfdFlags::empty())?;
        step::submit(file, self.ioctl, &mut self.bytes)
    }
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
        let mut nth = None;
        for twist in &self.0 {
            match twist.clone() {
                Twist::Fail(number) => nth = Some(number),
                Twist::Starve(bytes) => failslab::fail_any_after(bytes),
                Twist::After(ns, Act::Repeat(step)) => {
                    let request = Request::at(step);
                    actors::start(ns, || request.map(|mut request| request.make()));
                }
                Twist::After(_, Act::Overtake(_)) => {}
                Twist::After(ns, act) => drop(actors::start(ns, move || actors::act(&act))),
                _ => {}
            }
        }
        match nth {
            Some(nth) => failslab::fail_nth(nth, call).0,
            None => call(),
        }
    }

    pub fn submit(
        &self,
        file: BorrowedFd<'_>,
        ioctl: Option<u32>,
        bytes: &mut [u8],
    ) -> Result<usize, Errno> {
        if COURSE.with_borrow(Option::is_none) {
            return step::submit(file, ioctl, bytes);
        }
        self.change(bytes);
        let mut own = Request {
            descriptor: file.as_raw_fd(),
            ioctl,
            bytes: bytes.into(),
        };
        let remember = |course: &mut Course| course.requests.insert(course.step, own.clone());
        COURSE.with_borrow_mut(|course| course.as_mut().map(remember));
        let overtaken = self.0.iter().find_map(|twist| match twist {
            Twist::After(ns, Act::Overtake(step)) => Some((*ns, Request::at(*step)?)),
            _ => None,
        });
        self.around(|| match overtaken {
            _ if self.0.contains(&Twist::Skip) => Ok(bytes.len()),
            None => step::submit(file, ioctl, bytes),
            Some((ns, mut earlier)) => {
                let actor = actors::start(ns, move || (own.make(), own.bytes));
                let _ = earlier.make();
                let (result, answer) = actor.join().expect("an actor");
                bytes.copy_from_slice(&answer);
                result
            }
        })
    }
}
