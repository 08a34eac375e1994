// SPDX-License-Identifier: GPL-2.0-only

//! The bodies of netlink messages, for both rtnetlink and RDMA netlink.

use crate::{Fields, Kind, Record, Shape};

const NLA_F_NESTED: u16 = 1 << 15;
const NLA_TYPE_MASK: u16 = 0x3fff;

/// The C name, the number and the kind of each attribute that may occur in one place.
pub type Policy = &'static [(&'static str, u16, Kind)];

/// The body of a request: a fixed part, then attributes.
#[derive(Clone, Default)]
pub struct Body(pub Vec<u8>);

impl Body {
    /// Starts with the family's fixed header.
    pub fn new(fixed: impl Record) -> Self {
        Self(fixed.bytes())
    }

    /// Appends an attribute.
    pub fn bytes(mut self, nla_type: u16, value: &[u8]) -> Self {
        self.0.extend((4 + value.len() as u16).to_ne_bytes());
        self.0.extend(nla_type.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub fn string(self, nla_type: u16, value: &str) -> Self {
        self.bytes(nla_type, &[value.as_bytes(), b"\0"].concat())
    }

    /// Appends an attribute of 32 bits.
    pub fn number(self, nla_type: u16, value: u32) -> Self {
        self.bytes(nla_type, &value.to_ne_bytes())
    }

    /// Appends the attributes of `more`.
    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Appends an attribute that holds others.
    pub fn nested(self, nla_type: u16, inner: Self) -> Self {
        self.bytes(nla_type | NLA_F_NESTED, &inner.0)
    }
}

/// The attributes of a reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// `None` if the attribute is missing, or has another size.
    pub fn get<T: Record>(&self, nla_type: u16) -> Option<T> {
        attribute(&self.0, nla_type)
            .filter(|value| value.len() == T::LEN)
            .map(T::parse)
    }

    pub fn text(&self, nla_type: u16) -> Option<&str> {
        str::from_utf8(attribute(&self.0, nla_type)?.strip_suffix(b"\0")?).ok()
    }

    /// The entries of a nested table.
    pub fn table(&self, nla_type: u16) -> Vec<Self> {
        let entries = attributes(attribute(&self.0, nla_type).unwrap_or_default());
        entries.map(|(_, entry)| Self(entry.into())).collect()
    }
}

/// The type and the value of each attribute, up to the first that is malformed.
pub fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let [a, b, c, d] = *rest.first_chunk()?;
        let len = usize::from(u16::from_ne_bytes([a, b]));
        let value = rest.get(4..len)?;
        rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some((u16::from_ne_bytes([c, d]) & NLA_TYPE_MASK, value))
    })
}

/// The value of the first attribute of this type among `all`.
pub fn attribute(all: &[u8], nla_type: u16) -> Option<&[u8]> {
    attributes(all).find_map(|(own, value)| (own == nla_type).then_some(value))
}

/// Adds an attribute that `policy` knows, and says whether it does.
pub(crate) fn describe(
    fields: &mut Fields<'_>,
    policy: Policy,
    nla_type: u16,
    value: &[u8],
) -> bool {
    let Some(&(name, _, kind)) = policy.iter().find(|known| known.1 == nla_type) else {
        return false;
    };
    match kind {
        Kind::Text | Kind::Decoded(_) | Kind::Format(..) | Kind::Ignored => {
            fields.add(name, Shape::Bytes, kind, value)
        }
        _ if ![1, 2, 4, 8].contains(&value.len()) => fields.add(name, Shape::Bytes, kind, value),
        // A trace leaves zeros out, and could not tell this one from a missing attribute.
        Kind::Plain | Kind::Flags if value.iter().all(|&byte| byte == 0) => {
            fields.add(name, Shape::Bytes, Kind::Text, b"0");
        }
        _ => fields.add(name, Shape::Native, kind, value),
    }
    true
}

/// Declares the numbers of attributes, and a [`Policy`] of them.
macro_rules! policy {
    ($policy:ident and $numbers:ident { $($name:ident = $value:literal $(: $kind:expr)?,)* }) => {
        pub const $numbers: $crate::Enum = $crate::Enum(&[$((stringify!($name), $value),)*]);
        policy! { $policy { $($name = $value $(: $kind)?,)* } }
    };
    ($(#[$doc:meta])* $policy:ident { $($name:ident = $value:literal $(: $kind:expr)?,)* }) => {
        $(#[$doc])*
        pub const $policy: $crate::netlink::Policy = &[
            $((stringify!($name), $name, $crate::record::first!($($kind,)? $crate::Kind::Plain)),)*
        ];
        $(pub const $name: u16 = $value;)*
    };
}
pub(crate) use policy;
