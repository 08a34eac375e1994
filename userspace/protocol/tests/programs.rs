// SPDX-License-Identifier: GPL-2.0-only

//! The explorer's files.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rdmatest_protocol::Side;
use rdmatest_protocol::guide::{Guide, Step};
use rdmatest_protocol::program::{self, Act, Line, Program, Script, Twist, Twisted};

fn twist() -> impl Strategy<Value = Twist> {
    let act = prop_oneof![
        any::<u32>().prop_map(Act::Repeat),
        any::<u32>().prop_map(Act::Overtake),
        proptest::sample::select(vec![Act::Remove, Act::Bounce, Act::Exit]),
        "[a-z]{1,5}( [a-z0-9=/]{1,5}){0,3}".prop_map(Act::Control),
    ];
    prop_oneof![
        any::<u32>().prop_map(Twist::Fail),
        any::<u32>().prop_map(Twist::Starve),
        any::<u32>().prop_map(Twist::Flip),
        Just(Twist::Skip),
        (any::<u32>(), vec(any::<u8>(), 1..9)).prop_map(|(at, bytes)| Twist::Set(at, bytes)),
        (any::<u32>(), act).prop_map(|(ns, act)| Twist::After(ns, act)),
    ]
}

fn line() -> impl Strategy<Value = Line> {
    r#"(cat|write A)( [a-c]=(qp#1|"[a #]{0,4}")){0,3}( -> x=qp#2)?"#
        .prop_map(|text| text.parse().unwrap())
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, expected) in [
        ("at 1 skip", "line 1: expected `world` or `test`"),
        ("program", "line 1: expected `world` before `program`"),
        (
            "world native\nwait",
            "line 2: expected a `program` after each `world`",
        ),
        (
            "world native\nprogram\npause",
            "line 3: expected a function or `any` after `pause`",
        ),
        (
            "world native\nprogram\nfail 0",
            "line 3: expected numbers from 1 on",
        ),
        (
            "world native\nprogram\ncat path=\"a",
            "line 3: a quote is not closed",
        ),
        ("# a\n\ntest a vax 1", "line 3: unknown side"),
        (
            "test a native 1 own",
            "line 1: expected `shared` or nothing after the seed",
        ),
        ("test a native 1\nat 1 skip 2", "line 2: too many words"),
        ("test a native 1\nat 1 after 5 nap", "line 2: unknown act"),
        (
            "test a native 1\nat 1 set 0 fé",
            "line 2: expected pairs of hexadecimal digits",
        ),
    ] {
        assert_eq!(program::decode(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn tries_shift_the_delays_to_either_side() {
    let text = "test a native 1\nat 2 after 1000 exit\ntries 4";
    let Program::Twisted(twisted) = &program::decode(text).unwrap()[0] else {
        panic!()
    };
    let runs = Vec::from_iter(twisted.runs().map(Program::Twisted));
    let expected =
        [1000, 990, 1010, 970].map(|ns| format!("test a native 1\n  at 2 after {ns} exit\n"));
    assert_eq!(program::encode(&runs), expected.concat());
    assert!(program::decode("test a native 1\ntries 0").is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn programs_round_trip_with_any_spacing(lists in vec((any::<(u64, bool)>(), 1..4_u8, vec((any::<u32>(), twist()), 0..5)), 0..4)) {
        let programs = Vec::from_iter(lists.into_iter().map(|((seed, shares), tries, twists)| Program::Twisted(Twisted { test: "a.b".into(), side: Side::Compat, seed, shares, twists, tries })));
        let text = program::encode(&programs);
        for text in [text.replace(' ', " \t").replace('\n', " # why\r\n"), text] {
            prop_assert_eq!(&program::decode(&text).unwrap(), &programs);
        }
    }

    #[test]
    fn a_step_round_trips(numbers: [u32; 5]) {
        let step = Step::decode(numbers);
        prop_assert_eq!(step.encode(), numbers);
    }

    #[test]
    fn scripts_round_trip(lists in vec((vec(line(), 0..2), vec(line(), 0..4)), 0..5)) {
        let programs = Vec::from_iter(lists.into_iter().map(|(world, lines)| Program::Script(Script { side: Side::Native, world: world.into(), lines })));
        let text = program::encode(&programs);
        for text in [text.replace('\n', " \t# why\r\n"), text] {
            prop_assert_eq!(&program::decode(&text).unwrap(), &programs);
        }
    }

    #[test]
    fn a_guide_round_trips(records: bool, seeks_leaks: bool, aims in vec(any::<u32>(), 0..3), measured in vec(any::<u32>(), 0..3)) {
        let guide = Guide { records, seeks_leaks, aims, measured };
        prop_assert_eq!(Guide::decode(&guide.encode()), Ok(guide));
    }
}
