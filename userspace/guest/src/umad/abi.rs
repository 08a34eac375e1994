// SPDX-License-Identifier: GPL-2.0-only

//! The umad ABI, frozen as an old binary has it.
//!
//! Tests built from the tree's header would follow a layout regression instead of catching it.
//! Reserved fields are left out, since a later kernel may give them a name.

use std::ops::Range;

const POWERPC: bool = cfg!(any(target_arch = "powerpc", target_arch = "powerpc64"));

pub const VERSION: u32 = 5;

pub const REGISTER_AGENT: u32 = 0xc01c_1b01;
pub const UNREGISTER_AGENT: u32 = if POWERPC { 0x8004_1b02 } else { 0x4004_1b02 };
pub const ENABLE_PKEY: u32 = if POWERPC { 0x2000_1b03 } else { 0x0000_1b03 };
pub const REGISTER_AGENT2: u32 = 0xc028_1b04;

/// The only flag of REGISTER_AGENT2: the process does RMPP itself.
pub const USER_RMPP: u32 = 1;
/// Agents on one descriptor.
pub const MAX_AGENTS: u32 = 32;

/// The bytes of a field, by its C name in upper case.
pub type Fields = &'static [(&'static str, Range<usize>)];

macro_rules! frozen {
    ($(#[$doc:meta])* $name:ident, $len:literal: $($field:ident = $bytes:expr,)*) => {
        $(#[$doc])*
        pub mod $name {
            pub const LEN: usize = $len;
            $(pub const $field: std::ops::Range<usize> = $bytes;)*
            pub const FIELDS: super::Fields = &[$((stringify!($field), $field),)*];
        }
    };
}

frozen! {
    /// `struct ib_user_mad_reg_req`. The mask is longs, but only 4-byte aligned.
    reg_req, 28:
    ID = 0..4,
    METHOD_MASK = 4..20,
    QPN = 20..21,
    MGMT_CLASS = 21..22,
    MGMT_CLASS_VERSION = 22..23,
    OUI = 23..26,
    RMPP_VERSION = 26..27,
}

frozen! {
    /// `struct ib_user_mad_reg_req2`.
    reg_req2, 40:
    ID = 0..4,
    QPN = 4..8,
    MGMT_CLASS = 8..9,
    MGMT_CLASS_VERSION = 9..10,
    FLAGS = 12..16,
    METHOD_MASK = 16..32,
    OUI = 32..36,
    RMPP_VERSION = 36..37,
}

frozen! {
    /// `struct ib_user_mad_hdr`.
    hdr, 64:
    ID = 0..4,
    STATUS = 4..8,
    TIMEOUT_MS = 8..12,
    RETRIES = 12..16,
    LENGTH = 16..20,
    QPN = 20..24,
    QKEY = 24..28,
    LID = 28..30,
    SL = 30..31,
    PATH_BITS = 31..32,
    GRH_PRESENT = 32..33,
    GID_INDEX = 33..34,
    HOP_LIMIT = 34..35,
    TRAFFIC_CLASS = 35..36,
    GID = 36..52,
    FLOW_LABEL = 52..56,
    PKEY_INDEX = 56..58,
}

/// `struct ib_user_mad_hdr_old` is [`hdr`] up to the P_Key index.
pub const OLD_HDR_LEN: usize = 56;

/// The bytes of one field.
pub fn get<const N: usize>(bytes: &[u8], field: Range<usize>) -> [u8; N] {
    bytes[field].try_into().expect("field size")
}

/// Sets one field.
pub fn put(bytes: &mut [u8], field: Range<usize>, value: impl AsRef<[u8]>) {
    bytes[field].copy_from_slice(value.as_ref());
}
