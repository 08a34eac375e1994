// SPDX-License-Identifier: GPL-2.0-only

//! The reliable multi-packet protocol, which carries messages longer than one MAD.

use super::layout::layout;

/// Packet types.
#[allow(missing_docs)]
pub mod kind {
    pub const DATA: u8 = 1;
    pub const ACK: u8 = 2;
    pub const STOP: u8 = 3;
    pub const ABORT: u8 = 4;
}

/// Why a transfer is stopped or aborted.
#[allow(missing_docs)]
pub mod status {
    pub const RESOURCES_EXHAUSTED: u8 = 1;
    pub const TOTAL_TIME_TOO_LONG: u8 = 118;
    pub const BAD_FIRST_OR_SEGMENT: u8 = 120;
    pub const BAD_TYPE: u8 = 121;
    pub const WINDOW_TOO_SMALL: u8 = 122;
    pub const SEGMENT_TOO_BIG: u8 = 123;
    pub const ILLEGAL_STATUS: u8 = 124;
    pub const UNSUPPORTED_VERSION: u8 = 125;
    pub const UNSPECIFIED: u8 = 127;
}

layout! {
    /// Follows the common header. `length` is the payload's in data, and the window in an ACK.
    pub struct RmppHeader: 12 {
        version: u8 = 8,
        kind: u8 = 8,
        response_time: u8 = 5,
        last: bool = 1,
        first: bool = 1,
        active: bool = 1,
        status: u8 = 8,
        segment: u32 = 32,
        length: u32 = 32,
    }
}

impl RmppHeader {
    /// Where it lies in a MAD.
    pub const OFFSET: usize = 24;
    /// What a segment holds after this header, the class's own header included.
    pub const PAYLOAD: usize = 220;
    /// An active data packet with no segment number yet.
    pub const DATA: Self = Self {
        version: 1,
        kind: kind::DATA,
        active: true,
        ..Self::ZERO
    };
}
