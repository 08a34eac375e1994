// SPDX-License-Identifier: GPL-2.0-only

//! The words of a control.

use super::super::subnet::{PortId, ADAPTERS};
use super::super::{require, Error, Result};
use crate::wire::smp::mtu_code;
use core::ops::RangeInclusive;
use core::str::SplitAsciiWhitespace;

pub(in super::super) const UNKNOWN_KEY: Error = Error::Invalid("no such key");

pub(in super::super) struct Words<'a>(SplitAsciiWhitespace<'a>);

impl<'a> Words<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self(text.split_ascii_whitespace())
    }

    pub(in super::super) fn next(&mut self) -> Result<&'a str> {
        self.optional().ok_or(Error::Invalid("too few words"))
    }

    pub(super) fn optional(&mut self) -> Option<&'a str> {
        self.0.next()
    }

    /// Reads all the rest as `KEY=VALUE`.
    pub(in super::super) fn options(
        &mut self,
        mut each: impl FnMut(&str, &str) -> Result,
    ) -> Result {
        while let Some(word) = self.optional() {
            let (key, value) = word
                .split_once('=')
                .ok_or(Error::Invalid("expected KEY=VALUE"))?;
            let again = self
                .0
                .clone()
                .any(|later| later.split_once('=').is_some_and(|(other, _)| other == key));
            require(!again, Error::Invalid("a key is given twice"))?;
            each(key, value)?;
        }
        Ok(())
    }
}

/// Decimal, or hexadecimal after `0x`.
pub(in super::super) fn number<T: TryFrom<u32>>(text: &str) -> Result<T> {
    let value = text
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    value
        .ok()
        .and_then(|value| value.try_into().ok())
        .ok_or(Error::Invalid("a number is malformed or too large"))
}

pub(in super::super) fn in_range<T: TryFrom<u32> + PartialOrd>(
    text: &str,
    range: RangeInclusive<T>,
) -> Result<T> {
    Some(number(text)?)
        .filter(|value| range.contains(value))
        .ok_or(Error::Invalid("a number is out of range"))
}

pub(in super::super) fn adapter(text: &str) -> Result<u8> {
    in_range(text, 0..=ADAPTERS - 1).map_err(|_| Error::Invalid("adapters are numbered 0 to 7"))
}

/// `ADAPTER/PORT`.
pub(in super::super) fn port(text: &str) -> Result<PortId> {
    let (owner, number) = text
        .split_once('/')
        .ok_or(Error::Invalid("a port is ADAPTER/PORT"))?;
    Ok(PortId {
        adapter: adapter(owner)?,
        number: in_range(number, 1..=2)?,
    })
}

pub(super) fn mtu(text: &str) -> Result<u8> {
    mtu_code(number(text)?).ok_or(Error::Invalid("an MTU is 256, 512, 1024, 2048 or 4096"))
}

pub(super) fn either(text: &str, yes: &str, no: &str) -> Result<bool> {
    require(text == yes || text == no, Error::Invalid("no such setting")).map(|()| text == yes)
}
