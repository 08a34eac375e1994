// SPDX-License-Identifier: GPL-2.0-only

//! Drawing twists at random.

use super::corpus::Entry;
use crate::protocol::guide::Step;
use crate::protocol::program::{Act, Program, Twist};
use fastrand::Rng;
use std::ops::Range;

const MAX_TWISTS: usize = 4;
/// So many programs in a row share an rxe device, which takes longer to make than most tests take.
const SHARERS: usize = 6;
/// About how long it takes from an actor's start to its step's call.
const LEAD_NS: u32 = 10_000;
/// By how much a step takes longer on `debug`.
const SLOWER: Range<f64> = 3.0..20.0;

const EDGES: [u64; 12] = [
    0,
    1,
    2,
    0x7f,
    0x80,
    0xff,
    0x1000,
    0xffff,
    0x7fff_ffff,
    0x8000_0000,
    u64::MAX - 0xfff,
    u64::MAX,
];

const VERBS: &str = "alloc_pd create_ah create_cq create_srq create_qp modify_qp attach_mcast post_send post_recv post_srq_recv";
const PACKET_FAULTS: &str = "drop duplicate hold stall delay=1 delay=50 delay=1500 refuse=0x100 send_error=retry_exc send_error=loc_prot recv_error=loc_len";
const PACKETS: &str = "gmp gmp ud rc multicast";

/// One of the numbers below 2 to the `bits`, of which the small are as likely as the large.
fn any_size(random: &mut Rng, bits: u32) -> u32 {
    let bits = random.u32(1..=bits);
    random.u32(..1 << bits)
}

fn word<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    let words = Vec::from_iter(words.split(' '));
    words[random.usize(..words.len())]
}

/// Stretches the delays of a program that was drawn for `fast`, for `debug`.
pub(super) fn slow_down(random: &mut Rng, program: &mut Program) {
    for (_, twist) in &mut program.twists {
        if let Twist::After(ns, _) = twist {
            let factor = SLOWER.start * (SLOWER.end / SLOWER.start).powf(random.f64());
            *ns = (f64::from(*ns) * factor) as u32;
        }
    }
}

/// Programs of one test that are twisted at `step`, and now and then at an earlier one too.
pub(super) fn programs(random: &mut Rng, entry: &Entry, step: &Step) -> Vec<Program> {
    let Entry {
        plain,
        steps,
        twisted,
        ..
    } = entry;
    let so_far = &steps[..steps.partition_point(|own| own.number <= step.number)];
    let is_in_body = |number| (steps.iter()).any(|own| own.number == number && own.is_in_body);
    let may_share = plain.test.ends_with(".rxe") && step.is_in_body;
    let draw = |_| {
        let parent = random.choice(twisted).filter(|_| random.u8(..4) == 0);
        let mut program = parent.unwrap_or(plain).clone();
        let is_simulated = plain.test.ends_with(".sim");
        let more = (random.u8(..4) == 0).then(|| recent(random, so_far));
        for upto in more.into_iter().chain([so_far]) {
            let number = upto[upto.len() - 1].number;
            program
                .twists
                .push((number, twist(random, upto, is_simulated)));
        }
        while program.twists.len() > MAX_TWISTS {
            program.twists.remove(random.usize(..MAX_TWISTS));
        }
        program.shares = may_share && program.twists.iter().all(|(number, _)| is_in_body(*number));
        program
    };
    let mut programs = Vec::from_iter((0..if may_share { SHARERS } else { 1 }).map(draw));
    programs.sort_by_key(|program| program.shares);
    programs
}

/// `steps` up to one of them, which is mostly among the last.
fn recent<'a>(random: &mut Rng, steps: &'a [Step]) -> &'a [Step] {
    &steps[..steps.len() - any_size(random, 5) as usize % steps.len()]
}

/// Within the step's call, or else up to eight milliseconds, which spans the work that it queues.
fn delay(random: &mut Rng, step: &Step) -> u32 {
    match random.bool() {
        true => random.u32(1..=step.ns.saturating_add(LEAD_NS)),
        false => LEAD_NS + (any_size(random, 10) << 13 | random.u32(..1 << 13)),
    }
}

/// A twist that can have an effect on the last of `steps`.
fn twist(random: &mut Rng, steps: &[Step], is_simulated: bool) -> Twist {
    let step = &steps[steps.len() - 1];
    let earlier = recent(random, steps).last().unwrap_or(step).number;
    let (allocates, has_bytes) = (step.allocations > 0, step.len > 0);
    let act = loop {
        break match random.u8(..28) {
            0..5 if allocates => return Twist::Fail(random.u32(1..=step.allocations)),
            5 => return Twist::Starve(any_size(random, 17)),
            6..10 if has_bytes => return set(random, step),
            10..12 if has_bytes => return Twist::Flip(8 * offset(random, step) + random.u32(..8)),
            12 if has_bytes => return Twist::Skip,
            13..15 => Act::Repeat(earlier),
            15..17 if has_bytes => Act::Overtake(earlier),
            17..20 => Act::Remove,
            20 => Act::Bounce,
            21 => Act::Exit,
            22..25 if is_simulated => return Twist::After(0, Act::Control(fault(random))),
            25..28 if is_simulated => Act::Control(event(random)),
            _ => continue,
        };
    };
    Twist::After(delay(random, step), act)
}

/// Headers come first, and matter most.
fn offset(random: &mut Rng, step: &Step) -> u32 {
    let room = [32, 128, 512][random.usize(..3)];
    random.u32(..step.len.min(room))
}

/// A field of one, two, four or eight bytes gets a value at an edge, or a small one, as handles have.
fn set(random: &mut Rng, step: &Step) -> Twist {
    let width = 1_u32 << random.u32(..4);
    let value = match random.bool() {
        true => EDGES[random.usize(..EDGES.len())],
        false => any_size(random, 8).into(),
    };
    let mut bytes = value.to_le_bytes()[..width as usize].to_vec();
    if random.u8(..4) == 0 {
        bytes.reverse();
    }
    Twist::Set(offset(random, step) / width * width, bytes)
}

fn fault(random: &mut Rng) -> String {
    let what = match random.bool() {
        true => format!("fail={}", word(random, VERBS)),
        false => format!(
            "{} kind={}",
            word(random, PACKET_FAULTS),
            word(random, PACKETS)
        ),
    };
    let (name, skip, count) = (random.u8(..), any_size(random, 4), 1 + any_size(random, 3));
    format!("fault f{name} {what} skip={skip} count={count}")
}

fn event(random: &mut Rng) -> String {
    let port = word(random, "0/1 1/1");
    match random.u8(..5) {
        0 => format!("link {port} {}", word(random, "down up")),
        1 => format!("lid {port} {}", random.u8(20..30)),
        2 => format!(
            "pkeys {port} {}",
            word(random, "0x8001,0xffff 0x8001 0xffff")
        ),
        3 => format!(
            "{} {}",
            word(random, "sm interrupts"),
            word(random, "on off")
        ),
        _ => "reregister".into(),
    }
}
