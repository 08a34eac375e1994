// SPDX-License-Identifier: GPL-2.0-only

//! Runs the lines of a script once.

use super::hook::Hook;
use super::keeper;
use crate::executor::{self, Reply, failslab};
use crate::harness;
use crate::sys::Errno;
use crate::sys::scheduler::Hurry;
use anyhow::{Context, Result, anyhow};
use rdmatest_ops::{Op, script};
use rdmatest_protocol::Event;
use rdmatest_protocol::guide::{Step, function_id};
use rdmatest_protocol::program::Line;
use std::collections::BTreeMap;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// More than any operation allocates.
const NEVER: u32 = 1 << 30;
/// A paused task looks up twice in this time.
const WAKE_UP: Duration = Duration::from_millis(30);
/// A script waits no longer in one line.
const MAX_WAIT: Duration = Duration::from_secs(600);

const LONG_WAIT: Duration = Duration::from_secs(1);

pub type Symbols = BTreeMap<String, u64>;

/// What one run does at the script's first `pause` or `fail`.
#[derive(Clone, Copy, Default)]
pub struct Round {
    pub nth: u32,
    /// Takes `any` for the function of the pause.
    pub is_anywhere: bool,
}

/// An operation with the file of its namespace.
struct Request(Op, Option<i32>);

/// What is left of a [`Reply`] once the keeper has its files. Those must not wait in a thread that has ended.
struct Answer {
    result: Result<usize, Errno>,
    /// The numbers that a line can bind, by their field.
    numbers: Vec<(String, u64)>,
}

impl Answer {
    fn keep(reply: Reply, wants_numbers: bool) -> Self {
        let all = if wants_numbers {
            script::bindings(&reply.made())
        } else {
            Vec::new()
        };
        let answer = Self {
            result: reply.result,
            numbers: all
                .into_iter()
                .map(|(path, _, number)| (path, number))
                .collect(),
        };
        keeper::keep(reply.into_handles());
        answer
    }
}

pub struct Player<'a> {
    pub hook: Option<&'a Hook>,
    pub symbols: Symbols,
    /// Is told of the place of a pause, before the lines that run meanwhile.
    pub on_pause: &'a dyn Fn(&str),
    /// Whether the round has had its pause or its fault.
    pub has_hit: bool,
    /// Those that measuring has taken from the hook.
    pub blocks: Vec<u32>,
    /// Threads whose operations have not ended.
    actors: Vec<(&'a Line, JoinHandle<Answer>)>,
}

/// What a line asks for the operation after it.
#[derive(Clone, Copy)]
enum Disturbance {
    Pause(Option<u32>, u32),
    /// The first to fail, and how many do.
    Fail(u32, u32),
}

impl Request {
    fn read(line: &Line, symbols: &Symbols) -> Result<Self> {
        let number_of = |symbol: &str| symbols.get(symbol).copied();
        let op = script::read(&line.operation(), &number_of).map_err(|why| anyhow!(why));
        let namespace = line
            .namespace()
            .map(|symbol| number_of(symbol).map_or(-1, |fd| fd as i32));
        Ok(Self(op.with_context(|| line.text().to_owned())?, namespace))
    }

    fn make(self) -> Reply {
        let Self(mut op, namespace) = self;
        let due = match &mut op {
            Op::Wait(time)
            | Op::Poll {
                timeout: Some(time),
                ..
            } => {
                *time = MAX_WAIT.min(*time);
                *time
            }
            _ => Duration::ZERO,
        };
        // A long wait is no hang.
        if due > LONG_WAIT {
            harness::report(Event::Alive);
        }
        keeper::watch(due, || match (op, namespace) {
            (op @ (Op::Close { .. } | Op::Unmap { .. }), _) => {
                drop(keeper::give_up(&op));
                Reply::of(Ok(0), Vec::new())
            }
            (op, None) => executor::execute(op),
            (op, Some(fd)) => executor::inside(fd, || executor::execute(op))
                .unwrap_or_else(|errno| Reply::of(Err(errno), Vec::new())),
        })
    }
}

impl<'a> Player<'a> {
    pub fn new(hook: Option<&'a Hook>, symbols: Symbols) -> Self {
        Self {
            hook,
            symbols,
            on_pause: &|_| {},
            has_hit: false,
            blocks: Vec::new(),
            actors: Vec::new(),
        }
    }

    /// An error means that the line is no operation.
    pub fn run(&mut self, line: &Line) -> Result<Result<usize, Errno>> {
        let reply = Request::read(line, &self.symbols)?.make();
        Ok(self.bind(line, reply))
    }

    fn bind(&mut self, line: &Line, reply: Reply) -> Result<usize, Errno> {
        self.bind_answer(line, Answer::keep(reply, line.bindings().next().is_some()))
    }

    fn bind_answer(&mut self, line: &Line, answer: Answer) -> Result<usize, Errno> {
        for (field, symbol) in line.bindings() {
            let number = answer.numbers.iter().find(|(path, _)| path == field);
            self.symbols
                .extend(number.map(|(_, number)| (symbol.into(), *number)));
        }
        answer.result
    }

    /// Runs a line undisturbed.
    pub fn measure(&mut self, line: &Line) -> Result<Step> {
        let request = Request::read(line, &self.symbols)?;
        let (reply, left) = failslab::fail_in_a_row(NEVER, 1, || request.make());
        let errno = self
            .bind(line, reply)
            .err()
            .map_or(0, |errno| errno.0 as u32);
        let tally = self.hook.map(Hook::take).transpose()?.unwrap_or_default();
        self.blocks.extend(tally.blocks);
        Ok(Step {
            points: tally.points,
            in_aim: tally.in_aim,
            allocations: NEVER - left,
            errno,
        })
    }

    /// Goes on after an operation that has failed.
    pub fn play(&mut self, lines: &'a [Line], round: Round) -> Result<()> {
        let played = self.play_lines(lines, round);
        // Even after a line that is no operation. A thread that ended later would keep its files, which looks like a leak.
        self.resume().and(played)
    }

    fn play_lines(&mut self, lines: &'a [Line], round: Round) -> Result<()> {
        let (mut round, mut next, mut hurry) = (Some(round), None, None);
        for line in lines {
            if let Some(numbers) = line.rounds() {
                let own = Round {
                    nth: numbers.first().copied().unwrap_or(1),
                    is_anywhere: false,
                };
                let is_swept = round.is_some();
                let Round { nth, is_anywhere } = round.take().unwrap_or(own);
                let disturbance = match line.name() {
                    ("fail", Line::IN_A_ROW) => Disturbance::Fail(nth, 4),
                    ("fail", _) => Disturbance::Fail(nth, 1),
                    (_, name) if is_anywhere || name == Line::ANYWHERE => {
                        Disturbance::Pause(None, nth)
                    }
                    (_, name) => Disturbance::Pause(Some(function_id(name)), nth),
                };
                next = Some((disturbance, is_swept));
                continue;
            }
            match (line.name(), next.take()) {
                (("resume", ""), _) => self.resume()?,
                ((Line::HURRY, ""), _) if hurry.is_some() => {}
                ((Line::HURRY, ""), _) => hurry = Some(Hurry::start()?),
                (("starve", bytes), _) => {
                    failslab::fail_any_after(bytes.parse().with_context(|| line.text().to_owned())?)
                }
                (_, Some((disturbance, is_swept))) => {
                    self.has_hit |= self.disturb(line, disturbance)? && is_swept
                }
                (_, None) => _ = self.run(line)?,
            }
        }
        Ok(())
    }

    /// Returns whether the disturbance has hit.
    fn disturb(&mut self, line: &'a Line, disturbance: Disturbance) -> Result<bool> {
        let request = Request::read(line, &self.symbols)?;
        match (disturbance, self.hook) {
            (Disturbance::Fail(nth, count), _) => {
                let (reply, left) = failslab::fail_in_a_row(nth, count, || request.make());
                let _ = self.bind(line, reply);
                Ok(left == 0)
            }
            (Disturbance::Pause(function, nth), Some(hook)) => {
                hook.pause(function, nth)?;
                self.actors
                    .push((line, thread::spawn(|| Answer::keep(request.make(), true))));
                self.await_pause(hook)
            }
            (Disturbance::Pause(..), None) => Ok(false),
        }
    }

    /// The pause may come in the operation, or in the work that it starts.
    fn await_pause(&mut self, hook: &Hook) -> Result<bool> {
        let (mut nap, mut waited) = (Duration::from_millis(1), Duration::ZERO);
        loop {
            thread::sleep(nap);
            waited += nap;
            self.join_finished();
            if let Some(place) = hook.place()? {
                (self.on_pause)(&place);
                return Ok(true);
            }
            if self.actors.is_empty() || waited > Duration::from_secs(5) {
                return hook.resume().map(|()| false);
            }
            nap = (2 * nap).min(Duration::from_millis(64));
        }
    }

    fn join_finished(&mut self) {
        for (line, actor) in
            Vec::from_iter(self.actors.extract_if(.., |(_, actor)| actor.is_finished()))
        {
            let _ = self.bind_answer(line, actor.join().expect("an actor's thread"));
        }
    }

    fn resume(&mut self) -> Result<()> {
        if let Some(hook) = self
            .hook
            .filter(|_| self.has_hit || !self.actors.is_empty())
        {
            hook.resume()?;
            thread::sleep(WAKE_UP);
        }
        for (line, actor) in std::mem::take(&mut self.actors) {
            let _ = self.bind_answer(line, actor.join().expect("an actor's thread"));
        }
        Ok(())
    }
}
