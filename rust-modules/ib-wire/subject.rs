// SPDX-License-Identifier: GPL-2.0-only

//! The IPoIB interface that the guest driver sets up for the kernel side's tests to talk to.
//!
//! It is on port 0/1. No value reads the same with its bytes swapped.

/// Its partition. The peer's port has this at index [`PEER_PKEY_INDEX`].
pub const PKEY: u16 = 0x8123;
/// Where [`PKEY`] is in the peer's table, after the default key.
pub const PEER_PKEY_INDEX: u16 = 1;
/// The Q_Key of the partition's broadcast group.
pub const QKEY: u32 = 0x0a0b_0c0d;
/// In a network of 24 bits.
pub const IPV4: [u8; 4] = [192, 0, 2, 1];
/// In a network of 64 bits.
pub const IPV6: [u8; 16] = [
    0x20, 0x01, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0x0a, 0x0b, 0x0c, 1,
];
