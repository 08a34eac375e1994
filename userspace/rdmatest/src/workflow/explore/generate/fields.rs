// SPDX-License-Identifier: GPL-2.0-only

//! Giving a field of a line another value of its kind.

use super::{Library, symbols};
use crate::protocol::program::Line;
use fastrand::Rng;

/// With another value, a line would leave the RDMA stack or only waste time.
const FIXED: [&str; 15] = [
    "path",
    "source",
    "target",
    "protocol",
    "nlmsg_type",
    "kind",
    "via",
    "from",
    "to",
    "domain",
    "type",
    "level",
    "ms",
    "new",
    "request",
];

/// The fields of these operations never reach the RDMA stack.
const OUTSIDE: [&str; 6] = [
    "allocate",
    "load",
    "poll",
    "receive",
    "setsockopt",
    "socket",
];

const EDGES: [u64; 16] = [
    0,
    1,
    2,
    0x7f,
    0x80,
    0xff,
    0x1000,
    0xffff,
    0xff_ffff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_fff0,
    0xffff_ffff,
    1 << 63,
    u64::MAX - 0xfff,
    u64::MAX,
];

/// One of the numbers below 2 to the `bits`, of which the small are as likely as the large.
pub fn any_size(random: &mut Rng, bits: u32) -> u64 {
    let bits = random.u32(1..=bits);
    random.u64(..1 << bits)
}

fn number(random: &mut Rng, old: u64) -> u64 {
    match random.u8(..8) {
        0..2 => EDGES[random.usize(..EDGES.len())],
        2 => old.wrapping_add(random.u64(1..5)),
        3 => old.wrapping_sub(random.u64(1..5)),
        4 => old ^ 1 << any_size(random, 5),
        5 => u64::from(old == 0),
        6 => any_size(random, 5),
        _ => any_size(random, 18),
    }
}

/// The digits of a value in brackets, with one byte changed.
fn bytes(random: &mut Rng, digits: &str) -> Option<String> {
    let at = 2 * random.choice(0..digits.len() / 2)?;
    let byte = number(
        random,
        u64::from_str_radix(digits.get(at..at + 2)?, 16).ok()?,
    ) as u8;
    Some(format!(
        "[{}{byte:02x}{}]",
        &digits[..at],
        &digits[at + 2..]
    ))
}

/// A value in quotes, with one of its numbers changed.
fn text(random: &mut Rng, old: &str) -> Option<String> {
    let words = old.split([' ', '"', '=', '/', ',']);
    let word = random.choice(Vec::from_iter(
        words.filter(|word| word.parse::<u64>().is_ok()),
    ))?;
    let at = word.as_ptr().addr() - old.as_ptr().addr();
    Some(format!(
        "{}{}{}",
        &old[..at],
        number(random, word.parse().ok()?),
        &old[at + word.len()..]
    ))
}

fn value(
    random: &mut Rng,
    library: &Library,
    before: &[&str],
    (field, old): (&str, &str),
    known: &[&str],
) -> Option<String> {
    if old.contains('#') {
        let symbol = old.split(['+', '-']).next()?;
        let is_other = |own: &&&str| **own != symbol && symbols::stem(own) == symbols::stem(symbol);
        return match random.u8(..4) {
            0..2 => random
                .choice(Vec::from_iter(known.iter().filter(is_other)))
                .map(|other| old.replace(symbol, other)),
            _ if field == "fd" => None,
            2 => Some(format!(
                "{symbol}{}{}",
                ["+", "-"][random.usize(..2)],
                1 + any_size(random, 13)
            )),
            _ => Some(number(random, 0).to_string()),
        };
    }
    if random.u8(..3) == 0 {
        return library.value(random, before, field).map(String::from);
    }
    match old.split_at_checked(1)? {
        ("[", digits) => bytes(random, digits.strip_suffix(']')?),
        ("\"", _) => text(random, old),
        _ => Some(match old.strip_prefix("0x") {
            Some(digits) => format!(
                "{:#x}",
                number(random, u64::from_str_radix(digits, 16).ok()?)
            ),
            None => number(random, old.parse().unwrap_or_default()).to_string(),
        }),
    }
}

/// `line` with one field changed, or the length of one part. `known` has the symbols that it may use.
pub fn edit(random: &mut Rng, library: &Library, line: &Line, known: &[&str]) -> Option<Line> {
    if OUTSIDE.contains(&line.name().0) {
        return None;
    }
    let mut words = Vec::from_iter(line.words().map(String::from));
    let end = words
        .iter()
        .position(|word| word == Line::ARROW)
        .unwrap_or(words.len());
    let at = random.usize(..end);
    if symbols::is_head(&words[at]) {
        let is_next = |word: &String| symbols::is_head(word) || word == "|";
        let len = words[at + 1..end]
            .iter()
            .take_while(|word| !is_next(word))
            .count();
        words.insert(at + 1 + len, format!("^len={}", any_size(random, 9)));
    } else {
        let (field, old) = words[at]
            .split_once('=')
            .filter(|(field, _)| !FIXED.contains(field))?;
        let before = Vec::from_iter(line.words().take(at));
        let new = value(random, library, &before, (field, old), known).filter(|new| new != old)?;
        words[at] = format!("{field}={new}");
    }
    Some(Line::of(words))
}
