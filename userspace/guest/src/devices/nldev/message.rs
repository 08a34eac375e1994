// SPDX-License-Identifier: GPL-2.0-only

//! The attributes of a reply.

use crate::record::Record;
use crate::sys::netlink;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// `None` if the attribute is missing, or has another size.
    pub fn get<T: Record>(&self, kind: u16) -> Option<T> {
        netlink::attribute(&self.0, kind)
            .filter(|value| value.len() == T::LEN)
            .map(T::parse)
    }

    pub fn text(&self, kind: u16) -> Option<&str> {
        str::from_utf8(netlink::attribute(&self.0, kind)?.strip_suffix(b"\0")?).ok()
    }

    /// The entries of a nested table.
    pub fn table(&self, kind: u16) -> Vec<Self> {
        let entries = netlink::attributes(netlink::attribute(&self.0, kind).unwrap_or_default());
        entries.map(|(_, entry)| Self(entry.into())).collect()
    }
}
