// SPDX-License-Identifier: GPL-2.0-only

//! Counts the steps of a test's first thread, and disturbs them: by the twists of a
//! program, or by the one fault of a sweep's round.

use super::perform::perform;
use super::{Reply, failslab, script};
use crate::sys::Errno;
use crate::sys::scheduler::{self, Rank};
use rdmatest_ops::{Call, Data, Op, Via, packets};
use rdmatest_protocol::guide;
use rdmatest_protocol::program::{Act, Twist};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// What is to happen at a step.
#[derive(Clone)]
pub enum Fault {
    /// So many allocations or copies in a row fail, from the nth on.
    Fail {
        nth: u32,
        in_a_row: u32,
    },
    /// The action comes before the step.
    Before(fn()),
    Twist(Twist),
}

/// What has become of a [`Fault::Fail`] or a [`Fault::Before`].
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Effect {
    #[default]
    PastTheLastStep,
    /// The step has fewer allocations.
    PastTheStep,
    /// It has hit, and the step has still reported success.
    Absorbed,
    Hit,
}

/// The faults of one run of some steps, and how far that has come.
#[derive(Default)]
pub struct Schedule {
    /// Each with the number of its step, from 1.
    pub faults: Vec<(u32, Fault)>,
    /// Does those acts of a second actor that are no request.
    pub act: Option<fn(&Act)>,
    /// Whether an earlier process has made the device, and this one leaves it to the next.
    pub shares_device: bool,
    /// Is called at each step that has a twist.
    pub on_twist: Option<fn()>,
    pub effect: Effect,
    pub steps: u32,
    /// By step, for a second actor to make again.
    pub requests: BTreeMap<u32, Op>,
}

thread_local! {
    static SCHEDULE: RefCell<Option<Schedule>> = const { RefCell::new(None) };
}

fn with_schedule<T>(action: impl FnOnce(&mut Schedule) -> T) -> Option<T> {
    SCHEDULE.with_borrow_mut(|schedule| schedule.as_mut().map(action))
}

/// Runs `scenario` under a `schedule` of its own, and returns that too.
pub fn follow<T>(schedule: Schedule, scenario: impl FnOnce() -> T) -> (T, Schedule) {
    let outer = SCHEDULE.replace(Some(schedule));
    let result = scenario();
    (result, SCHEDULE.replace(outer).expect("the schedule"))
}

/// Runs `scenario` with a `fault` at its step of this number.
pub fn at_step<T>(step: u32, fault: Fault, scenario: impl FnOnce() -> T) -> (T, Effect) {
    let schedule = Schedule {
        faults: vec![(step, fault)],
        ..Schedule::default()
    };
    let (result, schedule) = follow(schedule, scenario);
    (result, schedule.effect)
}

/// Runs a part of a scenario whose steps are neither counted nor disturbed.
pub fn apart<T>(part: impl FnOnce() -> T) -> T {
    follow(Schedule::default(), part).0
}

/// Whether a twisted test runs.
pub fn is_twisted() -> bool {
    with_schedule(|schedule| schedule.act.is_some() && !schedule.faults.is_empty()) == Some(true)
}

fn shares_device() -> bool {
    with_schedule(|schedule| schedule.shares_device) == Some(true)
}

/// Runs a test's `body`. A program that shares its device ends with that, before its fixture removes the device.
pub fn body<T>(body: impl FnOnce() -> T) -> T {
    script::mark(guide::BODY);
    let result = body();
    script::mark(guide::TEAR_DOWN);
    if shares_device() {
        std::process::exit(0);
    }
    result
}

/// The bytes of a step that twists can change.
fn bytes_of(op: &mut Op) -> Vec<&mut u8> {
    match op {
        Op::Write { call, .. } => call.argument.bytes.iter_mut().collect(),
        Op::Ioctl {
            call: Call {
                argument, buffers, ..
            },
            ..
        } => [argument]
            .into_iter()
            .chain(buffers)
            .flat_map(|data| &mut data.bytes)
            .collect(),
        Op::Netlink { body: bytes, .. } | Op::WriteFile { text: bytes, .. } => {
            bytes.iter_mut().collect()
        }
        Op::Store { data, valid_at, .. } => {
            data.bytes.iter_mut().skip(valid_at.unwrap_or(0)).collect()
        }
        Op::Send {
            via: Via::Udp | Via::Ping(_),
            ..
        } => Vec::new(),
        Op::Send { packet, .. } => packet.bytes.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// Whether it can be left out, or made again.
fn is_request(op: &Op) -> bool {
    matches!(
        op,
        Op::Write { .. } | Op::Ioctl { .. } | Op::Netlink { .. } | Op::WriteFile { .. }
    )
}

/// Gives `op` the next number, changes its bytes as that step's twists say, and returns its faults.
fn begin_step(op: &mut Op) -> Vec<Fault> {
    let begin = |schedule: &mut Schedule| {
        schedule.steps += 1;
        let due = schedule
            .faults
            .iter()
            .filter(|(at, _)| *at == schedule.steps);
        let due = Vec::from_iter(due.map(|(_, fault)| fault.clone()));
        if schedule.act.is_none() {
            return due;
        }
        let mut bytes = bytes_of(op);
        let len = bytes.len();
        if let Some(on_twist) = schedule.on_twist.filter(|_| !due.is_empty()) {
            on_twist();
        }
        for fault in due.iter().filter(|_| len > 0) {
            match fault {
                Fault::Twist(Twist::Flip(bit)) => *bytes[*bit as usize / 8 % len] ^= 1 << (bit % 8),
                Fault::Twist(Twist::Set(offset, values)) => {
                    for (byte, value) in bytes[*offset as usize % len..].iter_mut().zip(values) {
                        **byte = *value;
                    }
                }
                _ => {}
            }
        }
        if is_request(op) {
            schedule.requests.insert(schedule.steps, op.clone());
        }
        due
    };
    with_schedule(begin).unwrap_or_default()
}

/// That of this step, or else the latest before it.
fn request_at(step: u32) -> Option<Op> {
    with_schedule(|schedule| Some(schedule.requests.range(..=step).next_back()?.1.clone()))?
}

/// Has a new thread run `action` in `ns` nanoseconds. It preempts whatever runs then, so on one CPU
/// the time chooses an instruction.
fn start_actor<T: Send + 'static>(
    ns: u32,
    action: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let (ready, started) = mpsc::channel();
    let actor = thread::spawn(move || {
        scheduler::at(Rank::Above, || {
            let _ = ready.send(());
            thread::sleep(Duration::from_nanos(ns.into()));
            action()
        })
    });
    let _ = started.recv();
    actor
}

/// The answer to a request that was left out: a success, with nothing written.
fn skipped(op: &Op) -> Reply {
    match op {
        Op::Write { call, .. } | Op::Ioctl { call, .. } => {
            let data = [&call.argument].into_iter().chain(&call.buffers).cloned();
            Reply::of(Ok(call.argument.len()), data.collect())
        }
        _ => Reply::of(Ok(0), Vec::new()),
    }
}

/// Performs the next step amid its faults and actors.
pub(super) fn disturb(op: &mut Op) -> Reply {
    let mut faults = begin_step(op);
    // In a program, a segment of iWARP and its MPA frame have a number each.
    if let Op::Send {
        fd,
        name,
        packet,
        via: Via::Mpa { has_crc },
    } = op
        && is_twisted()
    {
        let frame = packets::mpa_frame(&packet.bytes, *has_crc);
        let packet = Data::from_bytes("frame", rdmatest_ops::Kind::Plain, frame);
        *op = Op::Send {
            fd: *fd,
            name,
            packet,
            via: Via::Tcp,
        };
        faults.extend(begin_step(op));
    }

    let mut failure = None;
    let mut overtaken = None;
    let mut is_skipped = false;
    for fault in faults {
        match fault {
            Fault::Fail { nth, in_a_row } => failure = Some((nth, in_a_row)),
            Fault::Before(action) => {
                apart(action);
                with_schedule(|schedule| schedule.effect = Effect::Hit);
            }
            Fault::Twist(Twist::Fail(nth)) => failure = Some((nth, 1)),
            Fault::Twist(Twist::Starve(bytes)) => failslab::fail_any_after(bytes),
            Fault::Twist(Twist::Skip) => is_skipped = is_request(op),
            Fault::Twist(Twist::After(ns, Act::Repeat(step))) => {
                let request = request_at(step);
                start_actor(ns, move || request.map(|request| perform(&request)));
            }
            Fault::Twist(Twist::After(ns, Act::Overtake(step))) => {
                overtaken = request_at(step)
                    .filter(|_| is_request(op))
                    .map(|earlier| (ns, earlier));
            }
            Fault::Twist(Twist::After(ns, own)) => {
                let act = with_schedule(|schedule| schedule.act).flatten();
                start_actor(ns, move || act.map(|act| act(&own)));
            }
            Fault::Twist(Twist::Flip(_) | Twist::Set(..)) => {}
        }
    }
    let run = || match overtaken {
        _ if is_skipped => skipped(op),
        None => perform(op),
        Some((ns, earlier)) => {
            let own = op.clone();
            let actor = start_actor(ns, move || perform(&own));
            perform(&earlier);
            actor.join().expect("the second actor")
        }
    };
    let reply = match failure {
        None => run(),
        Some((nth, in_a_row)) => {
            let (reply, left) = failslab::fail_in_a_row(nth, in_a_row, run);
            let effect = match (left, reply.result) {
                (1.., _) => Effect::PastTheStep,
                (0, Ok(_)) => Effect::Absorbed,
                (0, Err(_)) => Effect::Hit,
            };
            with_schedule(|schedule| schedule.effect = effect);
            reply
        }
    };
    // With a shared device, the program before has made the same things.
    let makes_something = matches!(op, Op::Netlink { .. } | Op::WriteFile { .. });
    if makes_something && reply.result == Err(Errno::EEXIST) && shares_device() {
        return skipped(op);
    }
    reply
}
