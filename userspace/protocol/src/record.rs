// SPDX-License-Identifier: GPL-2.0-only

//! What a guest reports.

use super::words::{self, Malformed, Words};

/// No encoded record is longer. `/dev/kmsg` takes 1024 bytes, less its own prefix.
pub const MAX_RECORD_LEN: usize = 960;

const TAG: &str = "rdmatest";
const MAX_MESSAGE_LEN: usize = 700;
const MAX_SIGNATURE_LEN: usize = 160;
const MAX_NAME_LEN: usize = 200;
const MAX_KEY_LEN: usize = 100;
const MAX_VALUE_LEN: usize = 300;

/// How a test's process ended. Only the host turns this into a status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Every check held, and there was at least one.
    Pass,
    /// The kernel did something other than what the test expects.
    Fail,
    /// It failed, and its devices may be left behind: a signal killed it, or its tear-down failed.
    Crashed,
    /// The harness failed, and the test says nothing about the kernel.
    Error,
    /// It found that it cannot run here. Only an adopted suite or the probe of a feature may say so.
    Skip,
}

impl Verdict {
    const WIRE_NAMES: [(Self, &'static str); 5] = [
        (Self::Pass, "pass"),
        (Self::Fail, "fail"),
        (Self::Crashed, "crashed"),
        (Self::Error, "error"),
        (Self::Skip, "skip"),
    ];
}

/// A verdict and its reasons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How the test ended.
    pub verdict: Verdict,
    /// The kind of failure, free of addresses, times, seeds and line numbers.
    pub signature: String,
    /// What was expected and what happened.
    pub message: String,
}

impl Outcome {
    fn push(&self, line: &mut String, message_limit: usize) {
        let names = Verdict::WIRE_NAMES.iter();
        for (_, name) in names.filter(|(verdict, _)| *verdict == self.verdict) {
            words::push(line, name, usize::MAX);
        }
        words::push(line, &self.signature, MAX_SIGNATURE_LEN);
        words::push(line, &self.message, message_limit);
    }

    fn read(words: &mut Words<'_>) -> Result<Self, Malformed> {
        let word = words.raw()?;
        let verdict = Verdict::WIRE_NAMES.iter().find(|(_, name)| *name == word);
        Ok(Self {
            verdict: verdict.ok_or(Malformed("unknown verdict"))?.0,
            signature: words.text()?,
            message: words.text()?,
        })
    }
}

/// What packets cross.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// That of ibdevsim.
    Fabric,
    /// The Ethernet under rxe and siw.
    Wire,
}

impl Link {
    /// The name that records and files use.
    pub fn name(self) -> &'static str {
        ["fabric", "wire"][self as usize]
    }
}

/// Something that happened in a guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Init has loaded the plan's modules.
    Ready,
    /// The job with this index starts.
    Begin(usize),
    /// Keyed values that the running job saw. [`Event::observations`] makes these.
    Observed(Vec<(String, String)>),
    /// A line that the running job printed.
    Output(String),
    /// The running job has finished its case of this name, which the plan could not know.
    Subtest(String, Outcome),
    /// A check of the running job has failed, and the job goes on.
    Failed(Outcome),
    /// Should the running job end early, a new guest can go on from here. Empty once nothing is left.
    Checkpoint(String),
    /// The next bytes of the running job's pcap file of one link. [`Event::capture`] makes these.
    Captured(Link, Vec<u8>),
    /// The next part of the running job's trace. A [`Packer`](super::trace::Packer) makes these.
    Traced(String),
    /// The running job goes on, and the guest's clock and scheduler still work. A job that says so itself
    /// starts its time limit anew.
    Alive,
    /// The running job has reached its limit of so many seconds. A dump of all tasks follows, and then [`Event::Done`].
    Hung(u64),
    /// The running job is over, and its devices are gone.
    End(Outcome),
    /// Init cannot go on.
    Fatal(String),
    /// The plan is finished.
    Done,
}

impl Event {
    /// Cuts a pcap `file` into events that fit a record each.
    pub fn capture(link: Link, file: &[u8]) -> impl Iterator<Item = Self> {
        file.chunks(MAX_MESSAGE_LEN / 2)
            .map(move |bytes| Self::Captured(link, bytes.into()))
    }

    /// Packs `pairs` into as few events as fit a record each.
    pub fn observations(pairs: impl IntoIterator<Item = (String, String)>) -> Vec<Self> {
        const ROOM: usize = MAX_RECORD_LEN - 40;
        let mut batches: Vec<Vec<(String, String)>> = Vec::new();
        let mut used = ROOM;
        for pair in pairs {
            let mut encoded = String::new();
            push_pair(&mut encoded, &pair);
            used += encoded.len();
            match batches.last_mut() {
                Some(batch) if used <= ROOM => batch.push(pair),
                _ => {
                    used = encoded.len();
                    batches.push(vec![pair]);
                }
            }
        }
        batches.into_iter().map(Self::Observed).collect()
    }
}

fn push_pair(line: &mut String, (key, value): &(String, String)) {
    words::push(line, key, MAX_KEY_LEN);
    words::push(line, value, MAX_VALUE_LEN);
}

/// An event with its place in the guest's sequence, by which the host sees a loss.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Counts from zero.
    pub number: u32,
    /// What happened.
    pub event: Event,
}

impl Record {
    /// One line of printable ASCII, without its end. Overlong text is cut short.
    pub fn encode(&self) -> String {
        let mut line = format!("{TAG} {} ", self.number);
        match &self.event {
            Event::Ready => line += "ready",
            Event::Begin(index) => line += &format!("begin {index}"),
            Event::Observed(pairs) => {
                line += "observed";
                pairs.iter().for_each(|pair| push_pair(&mut line, pair));
            }
            Event::Output(text) => {
                line += "output";
                words::push(&mut line, text, MAX_MESSAGE_LEN);
            }
            Event::Subtest(name, outcome) => {
                line += "subtest";
                words::push(&mut line, name, MAX_NAME_LEN);
                outcome.push(&mut line, MAX_MESSAGE_LEN - MAX_NAME_LEN);
            }
            Event::Failed(outcome) => {
                line += "failed";
                outcome.push(&mut line, MAX_MESSAGE_LEN);
            }
            Event::Checkpoint(text) => {
                line += "checkpoint";
                words::push(&mut line, text, MAX_MESSAGE_LEN);
            }
            Event::End(outcome) => {
                line += "end";
                outcome.push(&mut line, MAX_MESSAGE_LEN);
            }
            Event::Fatal(text) => {
                line += "fatal";
                words::push(&mut line, text, MAX_MESSAGE_LEN);
            }
            Event::Captured(link, bytes) => {
                line += &format!("captured {} ", link.name());
                line.extend(bytes.iter().map(|byte| format!("{byte:02x}")));
            }
            Event::Traced(text) => line.extend(["traced ", text]),
            Event::Alive => line += "alive",
            Event::Hung(seconds) => line += &format!("hung {seconds}"),
            Event::Done => line += "done",
        }
        // The last word shows that the line is whole.
        line + " ;"
    }

    /// The inverse of [`Record::encode`].
    pub fn decode(line: &str) -> Result<Self, Malformed> {
        let mut words = Words::new(line.strip_suffix(" ;").ok_or(Malformed("cut short"))?);
        if words.raw()? != TAG {
            return Err(Malformed("not a record"));
        }
        let number = words.parsed()?;
        let event = match words.raw()? {
            "ready" => Event::Ready,
            "begin" => Event::Begin(words.parsed()?),
            "observed" => {
                let mut pairs = Vec::new();
                while !words.is_empty() {
                    pairs.push((words.text()?, words.text()?));
                }
                Event::Observed(pairs)
            }
            "output" => Event::Output(words.text()?),
            "subtest" => Event::Subtest(words.text()?, Outcome::read(&mut words)?),
            "failed" => Event::Failed(Outcome::read(&mut words)?),
            "checkpoint" => Event::Checkpoint(words.text()?),
            "end" => Event::End(Outcome::read(&mut words)?),
            "fatal" => Event::Fatal(words.text()?),
            "captured" => {
                let (name, digits) = (words.raw()?, words.raw()?);
                let link = [Link::Fabric, Link::Wire]
                    .into_iter()
                    .find(|link| link.name() == name);
                let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
                let bytes = (0..digits.len())
                    .step_by(2)
                    .map(byte)
                    .collect::<Option<_>>();
                let (link, bytes) = link.zip(bytes).ok_or(Malformed("not a capture"))?;
                Event::Captured(link, bytes)
            }
            "traced" => Event::Traced(words.raw()?.into()),
            "alive" => Event::Alive,
            "hung" => Event::Hung(words.parsed()?),
            "done" => Event::Done,
            _ => return Err(Malformed("unknown event")),
        };
        words.finish(Self { number, event })
    }
}
