// SPDX-License-Identifier: GPL-2.0-only

//! What stands after a `=`, and the names of kinds.

use super::{NumberOf, SymbolOf};
use crate::uapi::{genetlink, net, rdma_netlink, rds};
use crate::{Kind, Space, Value, packets};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Mutex;

/// Stands for [`Pointer::BUFFER`](crate::Pointer::BUFFER).
const NEXT: &str = "next";

const FORMATS: [Kind; 14] = [
    genetlink::CONTROL_MESSAGE,
    rds::CONTROL,
    packets::MAD,
    packets::TRANSPORT,
    packets::ROCE_FRAME,
    packets::DDP_SEGMENT,
    net::SOCKADDR,
    net::LINK_MESSAGE,
    net::ADDRESS_MESSAGE,
    net::NEIGHBOUR_MESSAGE,
    net::ROUTE_MESSAGE,
    rdma_netlink::LOCAL_SERVICE,
    rdma_netlink::NESTED,
    rdma_netlink::WITH_HEADER,
];

pub(super) fn space_name(space: Space) -> String {
    format!("{space:?}").to_lowercase()
}

/// Empty for a kind that is read back as plain data.
pub(super) fn kind_name(kind: Kind) -> String {
    match kind {
        Kind::Signed => "signed".into(),
        Kind::Flags => "flags".into(),
        Kind::Text => "text".into(),
        Kind::Pointer => "pointer".into(),
        Kind::Address => "address".into(),
        Kind::Ignored => "ignored".into(),
        Kind::New(space) => format!("new_{}", space_name(space)),
        Kind::Ref(space) | Kind::Echo(space) => space_name(space),
        Kind::Format(name, _) => name.into(),
        Kind::Plain | Kind::Enum(_) | Kind::Decoded(_) | Kind::Union(_) => String::new(),
    }
}

pub(super) fn kind_named(name: &str) -> Result<Kind, String> {
    use Kind::*;
    let simple = [Plain, Ignored, Pointer, Signed, Flags, Text, Address];
    let of_spaces = Space::ALL
        .into_iter()
        .flat_map(|space| [Ref(space), New(space)]);
    let mut all = simple.into_iter().chain(FORMATS).chain(of_spaces);
    all.find(|&kind| kind_name(kind) == name)
        .ok_or_else(|| format!("unknown kind {name:?}"))
}

/// Operations hold their names for ever, and programs have few different ones.
pub(super) fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().expect("no panic");
    let name = names
        .get(name)
        .copied()
        .unwrap_or_else(|| String::leak(name.into()));
    names.insert(name);
    name
}

pub(super) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02x}"),
        }
    }
    text + "\""
}

pub(super) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
    format!("[{}]", String::from_iter(digits))
}

pub(super) fn write(kind: Kind, value: Value<'_>, symbol_of: SymbolOf<'_>) -> String {
    let (number, size) = match value {
        Value::Number(number, size) => (number, size),
        Value::Bytes(bytes) => {
            return match (bytes.iter().rposition(|&byte| byte != 0), kind) {
                (None, _) => "0".into(),
                (Some(last), Kind::Text) => quoted(&bytes[..=last]),
                (Some(last), _) => hex(&bytes[..=last]),
            };
        }
    };
    match (kind, symbol_of(kind, number)) {
        (_, Some(symbol)) => symbol,
        (Kind::Pointer, _) if number == u64::MAX >> (64 - 8 * size) => NEXT.into(),
        (Kind::Enum(names), _) => names
            .name(number)
            .map_or_else(|| number.to_string(), String::from),
        (Kind::Flags, _) if number != 0 => format!("{number:#x}"),
        _ if number > 0xffff => format!("{number:#x}"),
        _ => number.to_string(),
    }
}

/// The bytes of a value in quotes or in brackets. `None` for any other.
pub(super) fn bytes(word: &str) -> Option<Result<Vec<u8>, String>> {
    let byte = |digits: Option<&[u8]>| u8::from_str_radix(str::from_utf8(digits?).ok()?, 16).ok();
    let bytes = match word.as_bytes() {
        [b'[', digits @ .., b']'] => (0..digits.len())
            .step_by(2)
            .map(|at| byte(digits.get(at..at + 2)))
            .collect(),
        [b'"', text @ .., b'"'] => {
            let mut parts = text.split(|&byte| byte == b'\\');
            let start = parts.next().unwrap_or_default().to_vec();
            parts.try_fold(start, |mut bytes, part| {
                bytes.push(byte(part.get(..2))?);
                bytes.extend(&part[2..]);
                Some(bytes)
            })
        }
        _ => return None,
    };
    Some(bytes.ok_or_else(|| format!("{word} needs pairs of hexadecimal digits")))
}

/// A symbol that nothing has bound is all ones, which names no object and no file.
pub(super) fn number(kind: Kind, word: &str, number_of: NumberOf<'_>) -> Result<u64, String> {
    let literal = |word: &str| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => word
            .parse()
            .ok()
            .or_else(|| word.parse().ok().map(i64::cast_unsigned)),
    };
    let number = match kind {
        _ if word == NEXT => Some(u64::MAX),
        _ if word.contains('#') => {
            let (symbol, offset) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
            let offset = if offset.is_empty() {
                Some(0)
            } else {
                literal(offset)
            };
            offset.map(|offset| number_of(symbol).map_or(u64::MAX, |own| own.wrapping_add(offset)))
        }
        Kind::Enum(names) => {
            let named = names.0.iter().find(|(name, _)| *name == word);
            named.map(|(_, number)| *number).or_else(|| literal(word))
        }
        _ => literal(word),
    };
    number.ok_or_else(|| format!("{word:?} is no number, symbol or constant of its field"))
}
