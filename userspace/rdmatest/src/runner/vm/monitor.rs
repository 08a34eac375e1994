// SPDX-License-Identifier: GPL-2.0-only

//! Cuts a console into traces, and notices a guest that has gone silent.
//!
//! A job's trace runs from its `Begin` to the next job's, so a report that comes between two jobs
//! is charged to the earlier one.

use super::console::Line;
use super::reports::{Reader, Role, is_cut_here};
use crate::host::cache::Key;
use crate::protocol::trace::Unpacker;
use crate::protocol::{Event, Link, Outcome};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Kernel lines, and lines of output, that one trace keeps. The console log has the rest.
const MAX_LINES: usize = 20_000;
/// The console's bytes for one trace, blank lines and records included. Notices count only if they are kept.
const MAX_BYTES: usize = 4 << 20;
/// A report or a dump is over when the kernel has been silent for this long.
const QUIET: Duration = Duration::from_secs(1);
const MAX_TAIL: Duration = Duration::from_secs(10);

/// What closed a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The guest went on to the next job, or finished its plan.
    #[default]
    InOrder,
    /// The guest reset or powered off.
    Stopped,
    /// The job passed its limit of so many seconds, by the guest's clock.
    Hung(u64),
    /// The guest gave no sign of life within the host's limit.
    TimedOut,
    /// The console or init failed.
    Lost(String),
    /// The machine or the host failed.
    HostFailed(String),
    Interrupted,
}

/// All that was seen of one job, or of the boot.
#[derive(Debug, Default)]
pub struct Trace {
    /// What the kernel printed at warning level or above, and every line of its reports.
    pub kernel: Vec<String>,
    /// Those of its lines that are a declared message in other words.
    pub reworded: Vec<String>,
    /// What the job printed.
    pub output: Vec<String>,
    /// The tasks and their stacks, after [`Ending::Hung`] or [`Ending::TimedOut`].
    pub dump: Vec<String>,
    pub observations: BTreeMap<String, String>,
    /// Each with its answer.
    pub operations: Vec<String>,
    pub subtests: Vec<(String, Outcome)>,
    /// A pcap file for each link.
    pub captures: BTreeMap<Link, Vec<u8>>,
    pub outcome: Option<Outcome>,
    /// The failures after which the job went on.
    pub failures: Vec<Outcome>,
    /// Where a new guest could go on with the job. Empty if nothing is left.
    pub checkpoint: String,
    /// Whether the host stopped a real-time guest meanwhile. Its clock then jumps, and its timeouts fire.
    pub paused: bool,
    pub ending: Ending,
    pub duration: Duration,
    /// The hash of the guest's console from its start to the end of this trace.
    pub console: String,
}

/// A guest's console.
pub(super) trait Console {
    /// The next line, or why there is none by `deadline`.
    fn line(&mut self, deadline: Instant) -> Result<String, Ending>;
    fn sysrq(&mut self, key: u8);

    /// Whether the guest's clock may have jumped since the last call.
    fn was_paused(&mut self) -> bool {
        false
    }

    /// The clock of deadlines. It stands still while the host keeps the guest from running.
    fn now(&mut self) -> Instant {
        Instant::now()
    }
}

pub(super) struct Monitor<C> {
    console: C,
    next_record: u32,
    next_job: usize,
    jobs: usize,
    seen: Key,
    unpacker: Unpacker,
    /// When the guest is given up, however well it is.
    last_moment: Option<Instant>,
}

impl<C: Console> Monitor<C> {
    pub fn new(console: C, jobs: usize) -> Self {
        Self {
            console,
            next_record: 0,
            next_job: 0,
            jobs,
            seen: Key::default(),
            unpacker: Unpacker::default(),
            last_moment: None,
        }
    }

    pub fn boot(&mut self, limit: Duration) -> Trace {
        self.watch(limit, false)
    }

    pub fn job(&mut self, limit: Duration) -> Trace {
        self.watch(limit, true)
    }

    fn watch(&mut self, limit: Duration, in_job: bool) -> Trace {
        let mut trace = Trace::default();
        let mut reports = Reader::default();
        let start = Instant::now();
        trace.ending = self
            .fill(&mut trace, &mut reports, limit, in_job)
            .err()
            .unwrap_or_default();
        trace.duration = start.elapsed();
        trace.console = self.seen.to_string();
        trace.paused = self.console.was_paused();
        match trace.ending {
            // What follows the report's end is the next job's, which will run again in a new guest.
            Ending::InOrder if reports.is_open() => self.read_tail(&mut trace.kernel, |line| {
                line.kernel_text()
                    .is_none_or(|text| reports.is_open() && reports.read(text) == Role::Body)
            }),
            Ending::Hung(_) => self.read_tail(
                &mut trace.dump,
                |line| !matches!(line, Line::Record(record) if record.event == Event::Done),
            ),
            // Init did not get to make its own dump.
            Ending::TimedOut if !trace.paused => b"8lt".iter().for_each(|&key| {
                self.console.sysrq(key);
                self.read_tail(&mut trace.dump, |_| true);
            }),
            _ => {}
        }
        trace
    }

    pub fn give_up_after(&mut self, time: Duration) {
        self.last_moment = Some(self.console.now() + time);
    }

    fn fill(
        &mut self,
        trace: &mut Trace,
        reports: &mut Reader,
        limit: Duration,
        in_job: bool,
    ) -> Result<(), Ending> {
        let mut deadline = self.console.now() + limit;
        let lost = |why: &str| Err(Ending::Lost(why.into()));
        let mut complete = false;
        let mut packed = String::new();
        let mut bytes = 0;
        loop {
            // A guest that keeps printing must not outlive its deadline either.
            if self.console.now() > deadline + MAX_TAIL {
                return Err(Ending::TimedOut);
            }
            if self
                .last_moment
                .is_some_and(|last| self.console.now() > last)
            {
                return lost("the guest has used up its time");
            }
            if trace.kernel.len() + trace.output.len() + trace.observations.len() >= MAX_LINES
                || bytes > MAX_BYTES
            {
                return lost("the guest flooded its console");
            }
            let line = self.console.line(deadline)?;
            bytes += line.len() + 1;
            self.seen = std::mem::take(&mut self.seen).with(&line);
            let record = match Line::parse(&line) {
                Line::Record(record) => record,
                Line::Damaged => return lost("the console lost text"),
                Line::Raw("") => continue,
                Line::Raw(text) => {
                    trace.output.push(text.into());
                    continue;
                }
                Line::Kernel(text) => {
                    reports.read(text);
                    trace.kernel.push(text.into());
                    continue;
                }
                // A program can give a WARN's message any level, by `default_message_loglevel`.
                Line::Notice(text) => {
                    let is_message = trace.kernel.last().is_some_and(|last| is_cut_here(last));
                    if reports.read(text) != Role::Plain || is_cut_here(text) || is_message {
                        trace.kernel.push(text.into());
                    } else {
                        bytes -= line.len() + 1;
                    }
                    continue;
                }
            };
            if record.number != self.next_record {
                return lost("the console lost a record");
            }
            self.next_record += 1;
            match record.event {
                Event::Ready if !in_job && !complete => complete = true,
                Event::Observed(pairs) if in_job && !complete => trace.observations.extend(pairs),
                Event::Output(text) if in_job && !complete => trace.output.push(text),
                Event::Subtest(name, outcome) if in_job && !complete => {
                    trace.subtests.push((name, outcome))
                }
                Event::Failed(outcome) if in_job && !complete => trace.failures.push(outcome),
                Event::Checkpoint(text) if in_job && !complete => trace.checkpoint = text,
                Event::Captured(link, bytes) if in_job && !complete => {
                    trace.captures.entry(link).or_default().extend(bytes)
                }
                Event::Traced(text) if in_job && !complete => packed += &text,
                Event::Alive if in_job && !complete => deadline = self.console.now() + limit,
                Event::Hung(seconds) if in_job && !complete => return Err(Ending::Hung(seconds)),
                Event::End(outcome) if in_job && !complete => {
                    match self.unpacker.unpack(&packed) {
                        Ok(lines) => trace.operations = lines,
                        Err(_) => return lost("the console damaged a trace"),
                    }
                    trace.outcome = Some(outcome);
                    complete = true;
                }
                Event::Begin(index) if complete && index == self.next_job && index < self.jobs => {
                    self.next_job += 1;
                    return Ok(());
                }
                Event::Done if complete && self.next_job == self.jobs => return Ok(()),
                Event::Fatal(why) => return lost(&format!("the guest's init failed: {why}")),
                _ => return lost("the guest's records are out of order"),
            }
        }
    }

    /// Reads kernel lines until they stop, or a line is not `wanted`. Records are lost by this, so the guest is retired.
    fn read_tail(&mut self, lines: &mut Vec<String>, mut wanted: impl FnMut(&Line<'_>) -> bool) {
        let end = self.console.now() + MAX_TAIL;
        let mut quiet = self.console.now() + QUIET;
        let mut bytes = 0;
        while self.console.now() < quiet.min(end) && lines.len() < MAX_LINES && bytes <= MAX_BYTES {
            let Ok(line) = self.console.line(quiet) else {
                return;
            };
            bytes += line.len() + 1;
            let line = Line::parse(&line);
            if !wanted(&line) {
                return;
            }
            if let Some(text) = line.kernel_text() {
                lines.push(text.into());
                quiet = self.console.now() + QUIET;
                if text.starts_with("---[ end ") {
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Record, Verdict};
    use proptest::prelude::*;

    const LIMIT: Duration = Duration::from_secs(60);

    impl Console for std::vec::IntoIter<String> {
        fn line(&mut self, _: Instant) -> Result<String, Ending> {
            self.next().ok_or(Ending::Stopped)
        }

        fn sysrq(&mut self, _: u8) {}
    }

    /// The console of a guest whose two jobs hold.
    fn console() -> Vec<String> {
        let end = Event::End(Outcome {
            verdict: Verdict::Pass,
            signature: "".into(),
            message: "".into(),
        });
        let events = [
            Event::Ready,
            Event::Begin(0),
            end.clone(),
            Event::Begin(1),
            end,
            Event::Done,
        ];
        (0..)
            .zip(events)
            .map(|(number, event)| format!("<12>[ 1.0] {}", Record { number, event }.encode()))
            .collect()
    }

    fn traces(console: Vec<String>) -> Vec<Trace> {
        let mut monitor = Monitor::new(console.into_iter(), 2);
        let mut traces = vec![monitor.boot(LIMIT)];
        while traces.len() < 3 && traces.last().unwrap().ending == Ending::InOrder {
            traces.push(monitor.job(LIMIT));
        }
        traces
    }

    #[test]
    fn a_warning_between_two_jobs_goes_to_the_earlier() {
        let mut console = console();
        console.insert(3, "<4>[ 1.0] late".into());
        let traces = traces(console);
        assert!(traces.iter().all(|trace| trace.ending == Ending::InOrder));
        assert_eq!(
            (&traces[1].kernel[..], &traces[2].kernel[..]),
            (&["late".to_owned()][..], &[][..])
        );
    }

    #[test]
    fn a_report_that_runs_into_the_next_job_is_kept_whole() {
        let mut console = console();
        console.insert(5, "<4>[ 1.0] ---[ end trace 0 ]---".into());
        console.insert(4, "<4>[ 1.0]  frame+0x1/0x2".into());
        console.insert(3, "<4>[ 1.0] WARNING: at frame+0x1/0x2".into());
        assert_eq!(traces(console)[1].kernel.len(), 3);
    }

    #[test]
    fn a_notice_is_kept_only_within_a_report() {
        let mut console = console();
        let lines = [
            "<6>[ 1.0] set active",
            "<4>[ 1.0] WARNING: at frame+0x1/0x2",
            "<6>[ 1.0] Modules linked in:",
            "<4>[ 1.0] ---[ end trace 0 ]---",
            "<6>[ 1.0] set active",
        ];
        console.splice(2..2, lines.map(String::from));
        let texts = lines.map(|line| line.split_once("] ").unwrap().1);
        assert_eq!(traces(console)[1].kernel, texts[1..4]);
    }

    #[test]
    fn the_opening_and_the_message_of_a_warn_are_kept_at_any_level() {
        let mut console = console();
        let lines = [
            "<6>[ 1.0] ------------[ cut here ]------------",
            "<7>[ 1.0] cq is busy",
            "<4>[ 1.0] WARNING: at frame+0x1/0x2",
            "<4>[ 1.0] ---[ end trace 0 ]---",
        ];
        console.splice(2..2, lines.map(String::from));
        let texts = lines.map(|line| line.split_once("] ").unwrap().1);
        assert_eq!(traces(console)[1].kernel, texts);
    }

    #[test]
    fn notices_are_no_flood() {
        let mut console = console();
        let notice = format!("<6>[ 1.0] {}", "x".repeat(1000));
        console.splice(2..2, vec![notice; MAX_BYTES / 500]);
        assert_eq!(traces(console)[1].ending, Ending::InOrder);
    }

    #[test]
    fn the_dump_after_a_hang_is_no_report() {
        let mut console = console();
        let record = |number, event| format!("<12>[ 1.0] {}", Record { number, event }.encode());
        let lines = [
            record(2, Event::Alive),
            record(3, Event::Hung(30)),
            "<4>[ 1.0]  frame+0x1/0x2".into(),
            record(4, Event::Done),
            "<4>[ 1.0] later".into(),
        ];
        console.splice(2.., lines);
        let trace = traces(console).pop().unwrap();
        assert_eq!(
            (trace.ending, trace.kernel, trace.dump),
            (Ending::Hung(30), vec![], vec![" frame+0x1/0x2".to_owned()])
        );
    }

    #[test]
    fn a_change_of_the_console_shows_in_its_trace_and_in_every_later_one() {
        let mut later = console();
        later[2] = later[2].replace("1.0", "1.1");
        let same =
            std::iter::zip(traces(console()), traces(later)).map(|(a, b)| a.console == b.console);
        assert_eq!(Vec::from_iter(same), [true, false, false]);
    }

    #[test]
    fn a_flood_ends_the_trace() {
        let mut console = console();
        console.splice(2..2, vec!["<4>[ 1.0] again".to_owned(); 2 * MAX_LINES]);
        let trace = &traces(console)[1];
        assert_eq!(
            (&trace.ending, trace.kernel.len()),
            (
                &Ending::Lost("the guest flooded its console".into()),
                MAX_LINES
            )
        );
    }

    #[test]
    fn so_does_one_of_long_lines_or_of_blank_ones() {
        for line in ["x".repeat(8000), String::new()] {
            let mut console = console();
            console.splice(2..2, vec![line.clone(); MAX_BYTES / (line.len() + 1) + 2]);
            assert_eq!(
                traces(console)[1].ending,
                Ending::Lost("the guest flooded its console".into())
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_lost_doubled_or_cut_record_never_ends_in_order(at in 0..6_usize, damage in 0..3, cut: prop::sample::Index) {
            let mut console = console();
            let line = console.remove(at);
            match damage {
                0 => {}
                1 if at < 5 => console.splice(at..at, [line.clone(), line]).for_each(drop),
                _ => console.insert(at, line[..cut.index(line.len())].into()),
            }
            prop_assert_ne!(&traces(console).pop().unwrap().ending, &Ending::InOrder);
        }
    }
}
