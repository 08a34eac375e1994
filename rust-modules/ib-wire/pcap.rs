// SPDX-License-Identifier: GPL-2.0-only

//! The pcap file format, in its big-endian form.

use super::layout::layout;

/// Frames that start with an Ethernet header.
pub const ETHERNET: u32 = 1;
/// Packets that start with a local route header.
pub const INFINIBAND: u32 = 247;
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
