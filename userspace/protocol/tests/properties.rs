// SPDX-License-Identifier: GPL-2.0-only

//! Seeded properties of the plan and record codecs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use rdmatest_protocol::session::{Frame, Manager, Session};
use rdmatest_protocol::trace::{Packer, Unpacker};
use rdmatest_protocol::{Event, Job, MAX_RECORD_LEN, Outcome, Plan, Record, Side, Timing, Verdict};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

fn text(max: usize) -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..max).prop_map(String::from_iter)
}

fn outcome(max: usize) -> impl Strategy<Value = Outcome> {
    use Verdict::*;
    let verdict = select(vec![Pass, Fail, Crashed, Error, Skip]);
    (verdict, text(max), text(max)).prop_map(|(verdict, signature, message)| Outcome {
        verdict,
        signature,
        message,
    })
}

fn event(max: usize) -> impl Strategy<Value = Event> {
    prop_oneof![
        select(vec![Event::Ready, Event::Alive, Event::Done]),
        any::<u64>().prop_map(Event::Hung),
        any::<usize>().prop_map(Event::Begin),
        (text(max), text(max)).prop_map(|pair| Event::Observed(vec![pair])),
        text(max).prop_map(Event::Output),
        text(max).prop_map(Event::Fatal),
        (text(max), outcome(max)).prop_map(|(name, outcome)| Event::Subtest(name, outcome)),
        outcome(max).prop_map(Event::Failed),
        text(max).prop_map(Event::Checkpoint),
        outcome(max).prop_map(Event::End),
        prop::collection::vec(any::<u8>(), 1..999).prop_map(|file| Event::capture(
            rdmatest_protocol::Link::Wire,
            &file
        )
        .next()
        .unwrap()),
    ]
}

fn word() -> impl Strategy<Value = OsString> {
    vec(1..=u8::MAX, 0..6).prop_map(OsString::from_vec)
}

fn job() -> impl Strategy<Value = Job> {
    let device = proptest::option::of(text(8));
    (
        text(20),
        device,
        select(&Side::ALL[..]),
        any::<(u64, u32, u32)>(),
    )
        .prop_map(
            |(test, device, side, (seed, patience_percent, duration_s))| Job {
                duration_s,
                is_traced: seed % 2 == 0,

                test,
                device,
                side,
                seed,
                patience_percent,
            },
        )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn records_round_trip(number: u32, event in event(8)) {
        let record = Record { number, event };
        prop_assert_eq!(Record::decode(&record.encode()), Ok(record));
    }

    #[test]
    fn long_text_still_makes_one_short_printable_record(event in event(900)) {
        let line = Record { number: u32::MAX, event }.encode();
        prop_assert!(line.len() <= MAX_RECORD_LEN);
        prop_assert!(line.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        prop_assert!(Record::decode(&line).is_ok());
    }

    #[test]
    fn a_record_cut_short_is_refused(event in event(8), cut: prop::sample::Index) {
        let line = Record { number: 1, event }.encode();
        prop_assert!(Record::decode(&line[..cut.index(line.len())]).is_err());
    }

    #[test]
    fn traces_come_through_whole(lines in vec("[a-c=; %]{1,3}(\t[a-c=;\t]{1,2000})?", 0..12), picks in vec(any::<prop::sample::Index>(), 0..9)) {
        let (mut packer, mut unpacker) = (Packer::default(), Unpacker::default());
        let again = Vec::from_iter(picks.iter().filter(|_| !lines.is_empty()).map(|pick| pick.get(&lines).clone()));
        for trace in [lines, again] {
            let mut text = String::new();
            for event in packer.pack(&trace.join("\n")) {
                let line = Record { number: u32::MAX, event }.encode();
                prop_assert!(line.len() <= MAX_RECORD_LEN);
                if let Event::Traced(part) = Record::decode(&line).unwrap().event {
                    text += &part;
                }
            }
            prop_assert_eq!(unpacker.unpack(&text), Ok(trace));
        }
    }

    #[test]
    fn packing_loses_no_observation(pairs in vec((text(8), text(8)), 0..100)) {
        let mut unpacked = Vec::new();
        for event in Event::observations(pairs.clone()) {
            let line = Record { number: u32::MAX, event }.encode();
            prop_assert!(line.len() <= MAX_RECORD_LEN);
            if let Event::Observed(batch) = Record::decode(&line).unwrap().event {
                unpacked.extend(batch);
            }
        }
        prop_assert_eq!(unpacked, pairs);
    }

    #[test]
    fn sessions_carry_any_bytes(arguments in vec(word(), 1..4), environment in vec((word(), word()), 0..3), directory in word(), writable in vec(word(), 0..3), terminal: Option<(u16, u16)>) {
        let session = Session { adapters: 2, manager: Manager::OpenSm, terminal, directory, writable, environment, arguments };
        prop_assert_eq!(Session::decode(&session.encode()), Ok(session));
    }

    #[test]
    fn frames_round_trip_in_a_stream(data in vec(any::<u8>(), 0..50), size: (u16, u16), code: u8) {
        let frames = [Frame::Started, Frame::Stdin(data.clone()), Frame::StdinEnd, Frame::Resize(size), Frame::Stdout(data.clone()), Frame::Stderr(data), Frame::Exit(code)];
        let mut stream = Vec::new();
        frames.iter().for_each(|frame| frame.write(&mut stream).unwrap());
        let mut rest = &stream[..];
        prop_assert_eq!(std::iter::from_fn(|| Frame::read(&mut rest).ok()).collect::<Vec<_>>(), frames);
    }

    #[test]
    fn plans_round_trip(modules in vec(text(8), 0..4), jobs in vec(job(), 0..4)) {
        let plan = Plan { modules, jobs };
        prop_assert_eq!(Plan::decode(&plan.encode()), Ok(plan));
    }

    #[test]
    fn timings_round_trip(seed: u64, heartbeat: u64, limits: Vec<u64>) {
        let limits = limits.into_iter().map(Duration::from_millis).collect();
        let timing = Timing { seed, heartbeat: Duration::from_millis(heartbeat), limits };
        prop_assert_eq!(Timing::decode(&timing.encode()), Ok(timing));
    }

    #[test]
    fn whatever_decodes_encodes_again(rest in "(end|output|observed|begin) [ %+0-9a-f;]{0,12} ;") {
        if let Ok(record) = Record::decode(&format!("rdmatest 0 {rest}")) {
            prop_assert_eq!(Record::decode(&record.encode()), Ok(record));
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_archive_round_trips_and_a_cut_one_is_refused(owned: Vec<(Vec<u8>, Vec<u8>)>, cut: prop::sample::Index) {
        use rdmatest_protocol::archive::{decode, encode};
        let files: Vec<_> = owned.iter().map(|(name, contents)| (&name[..], &contents[..])).collect();
        let bytes = encode(&files);
        prop_assert_eq!(decode(&bytes), Ok(files));
        prop_assert!(decode(&bytes[..cut.index(bytes.len())]).is_err());
    }
}
