// SPDX-License-Identifier: GPL-2.0-only

//! The global route header.

use super::layout::{layout, Gid};

layout! {
    /// Every UD receive buffer starts with room for this.
    pub struct Grh: 40 {
        version: u8 = 4,
        traffic_class: u8 = 8,
        flow_label: u32 = 20,
        payload_len: u16 = 16,
        next_header: u8 = 8,
        hop_limit: u8 = 8,
        sgid: Gid = 128,
        dgid: Gid = 128,
    }
}

impl Grh {
    /// The fields that are the same in every InfiniBand packet.
    pub const INFINIBAND: Self = Self {
        version: 6,
        next_header: 0x1b,
        ..Self::ZERO
    };
}

impl Gid {
    /// The prefix of a subnet that has been given none.
    pub const DEFAULT_PREFIX: u64 = 0xfe80 << 48;

    /// The GID of the port with this GUID.
    pub fn new(prefix: u64, guid: u64) -> Self {
        let mut bytes = [0; 16];
        bytes[..8].copy_from_slice(&prefix.to_be_bytes());
        bytes[8..].copy_from_slice(&guid.to_be_bytes());
        Self(bytes)
    }

    /// Whether it names a group.
    pub const fn is_multicast(&self) -> bool {
        self.0[0] == 0xff
    }
}
