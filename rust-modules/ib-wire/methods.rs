// SPDX-License-Identifier: GPL-2.0-only

//! Sets of request methods.

use core::fmt;
use core::ops::Not;

/// A set of the 128 request methods. It has no layout: each ABI's encoder lays it out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Methods([u32; 4]);

impl Methods {
    /// How many methods there are.
    pub const COUNT: u8 = 128;
    /// The empty set.
    pub const NONE: Self = Self([0; 4]);
    /// Every method.
    pub const ALL: Self = Self([u32::MAX; 4]);

    /// The set of `method` alone.
    pub const fn only(method: u8) -> Self {
        Self::NONE.with(method)
    }

    /// This set and `method`, which must be below [`Self::COUNT`].
    pub const fn with(mut self, method: u8) -> Self {
        self.0[method as usize / 32] |= 1 << (method % 32);
        self
    }

    /// Whether `method` is in the set.
    pub const fn contains(self, method: u8) -> bool {
        method < Self::COUNT && self.0[method as usize / 32] >> (method % 32) & 1 != 0
    }

    /// The members, in ascending order.
    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..Self::COUNT).filter(move |&method| self.contains(method))
    }

    /// Reads what [`Display`](fmt::Display) writes: `none`, or a list such as `1,4-9`.
    pub fn parse(text: &str) -> Option<Self> {
        if text == "none" {
            return Some(Self::NONE);
        }
        text.split(',').try_fold(Self::NONE, |set, range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first: u8 = first.parse().ok()?;
            let last: u8 = last.parse().ok()?;
            (first <= last && last < Self::COUNT).then(|| (first..=last).fold(set, Self::with))
        })
    }
}

impl Not for Methods {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

impl FromIterator<u8> for Methods {
    fn from_iter<I: IntoIterator<Item = u8>>(methods: I) -> Self {
        methods.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Display for Methods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NONE {
            return f.write_str("none");
        }
        let mut separator = "";
        let mut members = self.iter().peekable();
        while let Some(first) = members.next() {
            let mut last = first;
            while let Some(next) = members.next_if_eq(&(last + 1)) {
                last = next;
            }
            write!(f, "{separator}{first}")?;
            if last != first {
                write!(f, "-{last}")?;
            }
            separator = ",";
        }
        Ok(())
    }
}

impl fmt::Debug for Methods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
