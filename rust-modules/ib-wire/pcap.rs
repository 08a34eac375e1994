// SPDX-License-Identifier: GPL-2.0-only

//! The pcap file format, in its big-endian form.

use super::layout::layout;

/// Frames that start with an Ethernet header.
pub const ETHERNET: u32 = 1;
/// Packets that start with an [`ErfHeader`]. Wireshark reads InfiniBand in no other form.
pub const ERF: u32 = 197;
/// A capture takes no more packets once it has this many bytes.
pub const MAX_LEN: usize = 512 << 10;

layout! {
    /// What a file starts with.
    pub struct FileHeader: 24 {
        magic: u32 = 32,
        major: u16 = 16,
        minor: u16 = 16,
        reserved: u64 = 64,
        longest: u32 = 32,
        link: u32 = 32,
    }
}

layout! {
    /// What comes before each packet.
    pub struct PacketHeader: 16 {
        seconds: u32 = 32,
        microseconds: u32 = 32,
        saved_len: u32 = 32,
        len: u32 = 32,
    }
}

layout! {
    /// Endace's record, here always of a packet that starts with a local route header.
    pub struct ErfHeader: 16 {
        // Seconds with 32 bits of fraction. Only this field is little-endian.
        time: u64 = 64,
        kind: u8 = 8,
        flags: u8 = 8,
        record_len: u16 = 16,
        losses: u16 = 16,
        len: u16 = 16,
    }
}

impl ErfHeader {
    /// For a whole packet.
    pub const fn new(ms: u32, len: usize) -> Self {
        const INFINIBAND: u8 = 21;
        const VARYING_LENGTH: u8 = 4;
        let fraction = ms % 1000 * (u32::MAX / 1000);
        Self {
            time: (((ms / 1000) as u64) << 32 | fraction as u64).swap_bytes(),
            kind: INFINIBAND,
            flags: VARYING_LENGTH,
            record_len: 16 + len as u16,
            losses: 0,
            len: len as u16,
        }
    }
}

impl FileHeader {
    /// For whole packets of this kind of `link`.
    pub const fn new(link: u32) -> Self {
        Self {
            magic: 0xa1b2_c3d4,
            major: 2,
            minor: 4,
            reserved: 0,
            longest: 1 << 18,
            link,
        }
    }
}

impl PacketHeader {
    /// For a whole packet.
    pub const fn new(seconds: u32, microseconds: u32, len: usize) -> Self {
        Self {
            seconds,
            microseconds,
            saved_len: len as u32,
            len: len as u32,
        }
    }
}
