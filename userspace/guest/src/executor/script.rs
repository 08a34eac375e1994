// SPDX-License-Identifier: GPL-2.0-only

//! Writes down what the first thread of a test does, as the lines of a script that does it again.

use super::Reply;
use super::namespace::INSIDE;
use rdmatest_ops::script::{self, Names};
use rdmatest_ops::{Kind, Op, Space};
use rdmatest_protocol::guide;
use rdmatest_protocol::program::Line;
use std::cell::RefCell;
use std::time::{Duration, Instant};

/// A set-up, a body or a tear-down with more lines repeats itself.
const MAX_LINES: usize = 300;
/// The bytes of a longer value are payload from there on.
const MAX_HEX_DIGITS: usize = 2 * 320;
/// Less time between two operations is the test's own work.
const SHORTEST_WAIT: Duration = Duration::from_micros(150);

enum Entry {
    Wait(Duration),
    /// An operation that has changed nothing.
    Look(String),
    Other(String),
}

struct Recording {
    entries: Vec<Entry>,
    /// How many entries there may be by the next [`mark`].
    limit: usize,
    names: Names,
    /// When the last operation began or ended.
    last: Instant,
}

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

fn with_room(action: impl FnOnce(&mut Recording)) {
    RECORDING.with_borrow_mut(|recording| {
        if let Some(recording) = recording
            .as_mut()
            .filter(|own| own.entries.len() < own.limit)
        {
            action(recording);
            recording.last = Instant::now();
        }
    });
}

pub fn start() {
    RECORDING.set(Some(Recording {
        entries: Vec::new(),
        limit: MAX_LINES,
        names: Names::default(),
        last: Instant::now(),
    }));
}

/// Begins the next part of the test.
pub fn mark(line: &str) {
    note_wait();
    RECORDING.with_borrow_mut(|recording| {
        if let Some(recording) = recording {
            recording.entries.push(Entry::Other(line.into()));
            recording.limit = recording.entries.len() + MAX_LINES;
            recording.last = Instant::now();
        }
    });
}

/// Empty unless it was started.
pub fn finish() -> String {
    let line = |entry| match entry {
        Entry::Wait(time) => script::write(&Op::Wait(time), &|_, _| None) + "\n",
        Entry::Look(line) | Entry::Other(line) => line + "\n",
    };
    RECORDING
        .take()
        .into_iter()
        .flat_map(|recording| recording.entries)
        .map(line)
        .collect()
}

/// Comes before each operation.
pub(super) fn note_wait() {
    with_room(
        |recording| match (recording.last.elapsed(), recording.entries.last_mut()) {
            (time, _) if time < SHORTEST_WAIT => {}
            (time, Some(Entry::Wait(earlier))) => *earlier += time,
            (time, _) => recording.entries.push(Entry::Wait(time)),
        },
    );
}

/// For a file or a mapping that is dropped.
pub(super) fn note_release(op: Op) {
    note_wait();
    record(&op, &Reply::of(Ok(0), Vec::new()));
}

fn only_looks(op: &Op, reply: &Reply) -> bool {
    match op {
        Op::ReadFile { .. }
        | Op::List { .. }
        | Op::Stat { .. }
        | Op::Poll { .. }
        | Op::Load { .. } => true,
        Op::Netlink { name, .. } => name.contains("GET"),
        Op::Read { .. } | Op::Receive { .. } => reply.result.is_err(),
        _ => false,
    }
}

fn without_payload(word: &str) -> String {
    match word.split_once("=[") {
        Some((name, digits)) if digits.len() > MAX_HEX_DIGITS => {
            format!("{name}=[{}]", &digits[..MAX_HEX_DIGITS])
        }
        _ => word.into(),
    }
}

pub(super) fn record(op: &Op, reply: &Reply) {
    with_room(|recording| match *op {
        // The rest of procfs and debugfs only serves the tests.
        Op::ReadFile { ref path } | Op::List { ref path } | Op::Stat { ref path }
            if !path.contains("/class/") && !path.starts_with(crate::sys::CONFIGFS) => {}
        // A changed script often waits in vain.
        Op::Poll {
            fd,
            events,
            timeout,
        } if reply.result != Ok(0) => {
            let enough = 2 * recording.last.elapsed() + Duration::from_millis(20);
            let timeout = Some(timeout.unwrap_or(enough).min(enough));
            recording.add(
                &Op::Poll {
                    fd,
                    events,
                    timeout,
                },
                reply,
            );
        }
        _ => recording.add(op, reply),
    });
}

impl Recording {
    fn add(&mut self, op: &Op, reply: &Reply) {
        let mut words = Vec::from_iter(reply.result.is_err().then(|| guide::FAILED.to_owned()));
        let namespace = INSIDE
            .get()
            .and_then(|fd| self.names.symbol_of(Kind::Ref(Space::File), fd as u64));
        if let Some(symbol) = namespace {
            words.extend([Line::INSIDE.into(), symbol]);
        }
        let text = script::write(op, &|kind, number| self.names.symbol_of(kind, number));
        words.extend(text.split(' ').map(without_payload));
        let bound = self.names.bind(op, &reply.made());
        if bound.is_empty() && only_looks(op, reply) {
            return self.add_look(words.join(" "));
        }
        words.extend(
            (!bound.is_empty())
                .then(|| Line::ARROW.into())
                .into_iter()
                .chain(bound),
        );
        self.entries.push(Entry::Other(words.join(" ")));
    }

    /// Of the looks that a wait takes again and again, only the last is kept.
    fn add_look(&mut self, line: String) {
        let start = self
            .entries
            .iter()
            .rposition(|entry| matches!(entry, Entry::Other(_)));
        for entry in self.entries.split_off(start.map_or(0, |at| at + 1)) {
            match (entry, self.entries.last_mut()) {
                (Entry::Look(earlier), _) if earlier == line => {}
                (Entry::Wait(time), Some(Entry::Wait(earlier))) => *earlier += time,
                (entry, _) => self.entries.push(entry),
            }
        }
        self.entries.push(Entry::Look(line));
    }
}
