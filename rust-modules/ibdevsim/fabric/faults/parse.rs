// SPDX-License-Identifier: GPL-2.0-only

//! The text of a fault: `NAME ACTION [KEY=VALUE...]`.

use super::super::control::words::{self, Words};
use super::super::packet::Kind;
use super::super::subnet::Node;
use super::super::{require, Error, Result};
use super::{Action, Fault, Filter, Gate, Name, Pattern, Rule, Verb};
use crate::wire::verbs::Status;

const ENOMEM: u8 = 12;
/// An hour.
const MAX_DELAY_MS: u32 = 3_600_000;

impl Name {
    pub(in super::super) fn parse(text: &str) -> Result<Self> {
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
        let mut fault = Self {
            name: Name::parse(words.next()?)?,
            rule: rule(words.next()?)?,
            skip: 0,
            count: None,
            hits: 0,
            kept: 0,
        };
        words.options(|key, value| {
            match (key, &mut fault.rule) {
                ("skip", _) => fault.skip = words::number(value)?,
                ("count", _) => fault.count = Some(words::number(value)?),
                ("adapter", Rule::Verb { adapter, .. } | Rule::Block { adapter, .. }) => {
                    *adapter = Some(words::adapter(value)?)
                }
                ("errno", Rule::Verb { errno, .. }) => *errno = words::in_range(value, 1..=133)?,
                (_, Rule::Verb { .. } | Rule::Block { .. }) => return Err(words::UNKNOWN_KEY),
                (_, Rule::Packet(_, filter)) => narrow(filter, key, value)?,
            }
            Ok(())
        })?;
        Ok(fault)
    }
}

fn rule(text: &str) -> Result<Rule> {
    let action = match text.split_once('=') {
        Some(("fail", name)) => {
            let (verb, _) = Verb::NAMES
                .into_iter()
                .find(|(_, own)| *own == name)
                .ok_or(Error::Invalid("no such verb"))?;
            return Ok(Rule::Verb {
                verb,
                adapter: None,
                errno: ENOMEM,
            });
        }
        Some(("block", name)) => {
            let gate = match name {
                "create_ah" => Gate::CreateAh,
                "destroy_qp" => Gate::DestroyQp,
                _ => return Err(Error::Invalid("only create_ah and destroy_qp can block")),
            };
            return Ok(Rule::Block {
                gate,
                adapter: None,
            });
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
                Action::Hold,
                Action::Stall,
            ];
            plain
                .into_iter()
                .find(|action| action.name() == text)
                .ok_or(Error::Invalid("no such action"))?
        }
    };
    Ok(Rule::Packet(action, Filter::default()))
}

fn status(name: &str) -> Result<Status> {
    let status = Status::ALL
        .iter()
        .copied()
        .find(|status| status.name() == name)
        .ok_or(Error::Invalid("no such completion status"))?;
    require(
        status != Status::Success,
        Error::Invalid("success is no error"),
    )
    .map(|()| status)
}

fn narrow(filter: &mut Filter, key: &str, value: &str) -> Result {
    let node = || {
        if value == "switch" {
            Ok(Node::Switch)
        } else {
            words::port(value).map(Node::Port)
        }
    };
    match key {
        "kind" => {
            filter.kind = Some(
                Kind::ALL
                    .into_iter()
                    .find(|kind| kind.name() == value)
                    .ok_or(Error::Invalid("no such kind"))?,
            )
        }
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
    let mut bytes = [0; 16];
    if hex.is_empty() || hex.len() & 1 != 0 {
        return None;
    }
    for (index, digit) in hex.chars().enumerate() {
        let byte = bytes.get_mut(index / 2)?;
        *byte = *byte << 4 | digit.to_digit(16)? as u8;
    }
    Some(Pattern {
        offset: words::number(offset).ok()?,
        len: (hex.len() / 2) as u8,
        bytes,
    })
}
