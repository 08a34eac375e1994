// SPDX-License-Identifier: GPL-2.0-only

//! The text of a fault: `NAME ACTION [KEY=VALUE...]`.

use super::super::control::words::{self, Words};
use super::super::subnet::Node;
use super::super::{require, Error, Result};
use super::{Fault, Name};
use crate::wire::control::{Action, Calls, Effect, Gate, Kind, Packets, Pattern, Rule, Verb};
use crate::wire::verbs::Status;

/// An hour.
const MAX_DELAY_MS: u32 = 3_600_000;

impl Name {
    /// Checks the length and the characters of `text`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut name = [0; 31];
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
        let room = name.get_mut(..text.len()).filter(|_| plain);
        room.ok_or(Error::Invalid(
            "a fault's name is up to 31 letters, digits, _ and -",
        ))?
        .copy_from_slice(text.as_bytes());
        Ok(Self(name))
    }
}

impl Fault {
    pub(in super::super) fn parse(words: &mut Words<'_>) -> Result<Self> {
        let name = Name::parse(words.next()?)?;
        let mut rule = rule(words.next()?)?;
        words.options(|key, value| {
            match (key, &mut rule.effect) {
                ("skip", _) => rule.skip = words::number(value)?,
                ("count", _) => rule.count = Some(words::number(value)?),
                (
                    "adapter",
                    Effect::Fail(Calls { adapter, .. }, _) | Effect::Block(Calls { adapter, .. }),
                ) => *adapter = Some(words::adapter(value)?),
                ("errno", Effect::Fail(_, errno)) => *errno = words::in_range(value, 1..=133)?,
                (_, Effect::Fail(..) | Effect::Block(_)) => return Err(words::UNKNOWN_KEY),
                (_, Effect::Packet(_, filter)) => narrow(filter, key, value)?,
            }
            Ok(())
        })?;
        Ok(Self::new(name, rule))
    }
}

fn rule(text: &str) -> Result<Rule> {
    let action = match text.split_once('=') {
        Some(("fail", name)) => {
            let verb = Verb::from_name(name).ok_or(Error::Invalid("no such verb"))?;
            return Ok(verb.anywhere().fail());
        }
        Some(("block", name)) => {
            let gate = Gate::from_name(name)
                .ok_or(Error::Invalid("only create_ah and destroy_qp can block"))?;
            return Ok(gate.anywhere().block());
        }
        Some(("delay", ms)) => Action::Delay(words::in_range(ms, 1..=MAX_DELAY_MS)?),
        Some(("refuse", status)) => Action::Refuse(words::in_range(status, 1..=0x7fff)?),
        Some(("send_error", name)) => Action::SendError(status(name)?),
        Some(("recv_error", name)) => Action::ReceiveError(status(name)?),
        _ => {
            let plain = [
                Action::Watch,
                Action::Drop,
                Action::Duplicate,
                Action::Corrupt,
                Action::Hold,
                Action::Stall,
            ];
            plain
                .into_iter()
                .find(|action| action.name() == text)
                .ok_or(Error::Invalid("no such action"))?
        }
    };
    Ok(Packets::ALL.apply(action))
}

fn status(name: &str) -> Result<Status> {
    let status = Status::from_name(name).ok_or(Error::Invalid("no such completion status"))?;
    require(
        status != Status::Success,
        Error::Invalid("success is no error"),
    )
    .map(|()| status)
}

fn narrow(filter: &mut Packets, key: &str, value: &str) -> Result {
    let node = || {
        if value == "switch" {
            Ok(Node::Switch)
        } else {
            words::port(value).map(Node::Port)
        }
    };
    match key {
        "kind" => filter.kind = Some(Kind::from_name(value).ok_or(Error::Invalid("no such kind"))?),
        "from" => filter.from = Some(node()?),
        "to" => filter.to = Some(node()?),
        "dlid" => filter.dlid = Some(words::number(value)?),
        "qp" => filter.qpn = Some(words::in_range(value, 0..=0xff_ffff)?),
        "class" => filter.class = Some(words::number(value)?),
        "method" => filter.method = Some(words::number(value)?),
        "bytes" => {
            filter.bytes = Some(
                pattern(value).ok_or(Error::Invalid("bytes are OFFSET:HEX, with 1 to 16 bytes"))?,
            )
        }
        "attribute" => filter.attribute = Some(words::number(value)?),
        _ => return Err(words::UNKNOWN_KEY),
    }
    Ok(())
}

fn pattern(text: &str) -> Option<Pattern> {
    let (offset, hex) = text.split_once(':')?;
    let mut bytes = [0; Pattern::MAX_LEN];
    if hex.len() & 1 != 0 {
        return None;
    }
    for (index, digit) in hex.chars().enumerate() {
        let byte = bytes.get_mut(index / 2)?;
        *byte = *byte << 4 | digit.to_digit(16)? as u8;
    }
    Pattern::new(words::number(offset).ok()?, &bytes[..hex.len() / 2])
}
