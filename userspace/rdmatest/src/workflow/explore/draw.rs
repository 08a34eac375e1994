// SPDX-License-Identifier: GPL-2.0-only

//! Drawing twists at random.

use crate::protocol::program::{Act, Twist};
use fastrand::Rng;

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

/// From a microsecond to eight milliseconds, which spans a system call and the work that it queues.
pub(super) fn delay(random: &mut Rng) -> u32 {
    1000 + (any_size(random, 12) << 11 | random.u32(..1 << 11))
}

/// A twist for `step`, of a test whose other `steps` are worth racing with.
pub(super) fn twist(random: &mut Rng, step: u32, steps: &[u32], is_simulated: bool) -> Twist {
    let earlier = match random.bool() {
        true => step.saturating_sub(any_size(random, 4)),
        false => steps[random.usize(..steps.len())].min(step),
    };
    let act = match random.u8(..if is_simulated { 26 } else { 20 }) {
        0..4 => return Twist::Fail(1 + any_size(random, 6)),
        4 => return Twist::Starve(any_size(random, 17)),
        5..9 => return set(random),
        9..11 => return Twist::Flip(any_size(random, 11)),
        11 => return Twist::Skip,
        12..14 => Act::Repeat(earlier),
        14..16 => Act::Overtake(earlier),
        16..18 => Act::Remove,
        18 => Act::Bounce,
        19 => Act::Exit,
        _ => Act::Control(control(random)),
    };
    Twist::After(delay(random), act)
}

/// A field of one, two, four or eight bytes gets a value at an edge, or a small one, as handles have.
fn set(random: &mut Rng) -> Twist {
    let width = 1_u32 << random.u32(..4);
    let value = match random.bool() {
        true => EDGES[random.usize(..EDGES.len())],
        false => any_size(random, 8).into(),
    };
    let mut bytes = value.to_le_bytes()[..width as usize].to_vec();
    if random.u8(..4) == 0 {
        bytes.reverse();
    }
    let room = [32, 128, 512][random.usize(..3)];
    Twist::Set(random.u32(..room) / width * width, bytes)
}

fn control(random: &mut Rng) -> String {
    let (port, name) = (word(random, "0/1 1/1"), random.u8(..));
    let count = format!(
        "skip={} count={}",
        any_size(random, 4),
        1 + any_size(random, 3)
    );
    match random.u8(..14) {
        0..4 => format!("fault f{name} fail={} {count}", word(random, VERBS)),
        4..9 => format!(
            "fault f{name} {} kind={} {count}",
            word(random, PACKET_FAULTS),
            word(random, PACKETS)
        ),
        9 => format!("link {port} {}", word(random, "down up")),
        10 => format!("lid {port} {}", random.u8(20..30)),
        11 => format!(
            "pkeys {port} {}",
            word(random, "0x8001,0xffff 0x8001 0xffff")
        ),
        12 => format!(
            "{} {}",
            word(random, "sm interrupts"),
            word(random, "on off")
        ),
        _ => "reregister".into(),
    }
}
