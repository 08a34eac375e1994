// SPDX-License-Identifier: GPL-2.0-only

//! Gets traces through a guest's console, which is slow.
//!
//! A trace has a line for each operation: the request, a tab, and the answer. Most requests and answers
//! have come before in the same guest, and are then sent as their number.

use super::words::{self, Malformed, Words};
use super::{Event, MAX_RECORD_LEN};
use std::collections::BTreeMap;

/// Starts a request or an answer that is sent for the first time.
const NEW: char = '=';
/// Ends each request and each answer.
const END: char = ';';

/// The guest's end.
#[derive(Default)]
pub struct Packer {
    numbers: BTreeMap<String, usize>,
}

impl Packer {
    /// The events that carry a `trace`.
    pub fn pack(&mut self, trace: &str) -> Vec<Event> {
        let mut text = String::new();
        for line in trace.lines() {
            let (request, answer) = line.split_once('\t').unwrap_or((line, ""));
            self.push(&mut text, request);
            self.push(&mut text, answer);
        }
        let parts = text.as_bytes().chunks(MAX_RECORD_LEN - 40);
        parts
            .map(|part| Event::Traced(String::from_utf8_lossy(part).into()))
            .collect()
    }

    fn push(&mut self, text: &mut String, half: &str) {
        match self.numbers.get(half) {
            Some(number) => *text += &number.to_string(),
            None => {
                self.numbers.insert(half.into(), self.numbers.len());
                let mut word = String::new();
                words::push(&mut word, half, usize::MAX);
                text.push(NEW);
                *text += &word[1..].replace(END, "%3b");
            }
        }
        text.push(END);
    }
}

/// The host's end.
#[derive(Default)]
pub struct Unpacker {
    known: Vec<String>,
}

impl Unpacker {
    /// The lines of a trace, from the text of all its events.
    pub fn unpack(&mut self, text: &str) -> Result<Vec<String>, Malformed> {
        let mut halves = Vec::new();
        for word in text.split_terminator(END) {
            halves.push(match word.strip_prefix(NEW) {
                Some(new) => {
                    self.known.push(Words::new(new).text()?);
                    self.known.len() - 1
                }
                None => word
                    .parse()
                    .ok()
                    .filter(|&number| number < self.known.len())
                    .ok_or(Malformed("bad trace"))?,
            });
        }
        let line = |pair: &[usize]| match (&self.known[pair[0]], &self.known[pair[1]]) {
            (request, answer) if answer.is_empty() => request.clone(),
            (request, answer) => format!("{request}\t{answer}"),
        };
        Ok(halves.chunks_exact(2).map(line).collect())
    }
}
