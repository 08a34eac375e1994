// SPDX-License-Identifier: GPL-2.0-only

//! Performance management attributes.

use super::layout::layout;

/// Where the attribute starts.
pub const DATA: usize = 64;
/// The attribute id of [`PortCounters`].
pub const PORT_COUNTERS: u16 = 0x12;
/// The attribute id of [`ExtendedCounters`].
pub const EXTENDED_COUNTERS: u16 = 0x1d;
/// The capability bit that promises [`ExtendedCounters`].
pub const HAS_EXTENDED_COUNTERS: u16 = 1 << 9;

layout! {
    /// Counters that stop at their maximum. Data counts in units of four bytes.
    pub struct PortCounters: 44 {
        reserved: u8 = 8,
        port: u8 = 8,
        select: u16 = 16,
        symbol_errors: u16 = 16,
        link_error_recoveries: u8 = 8,
        link_downed: u8 = 8,
        receive_errors: u16 = 16,
        remote_physical_errors: u16 = 16,
        relay_errors: u16 = 16,
        transmit_discards: u16 = 16,
        transmit_constraint_errors: u8 = 8,
        receive_constraint_errors: u8 = 8,
        select2: u8 = 8,
        link_integrity_errors: u8 = 4,
        buffer_overruns: u8 = 4,
        qp1_dropped: u16 = 16,
        vl15_dropped: u16 = 16,
        transmit_data: u32 = 32,
        receive_data: u32 = 32,
        transmit_packets: u32 = 32,
        receive_packets: u32 = 32,
        transmit_wait: u32 = 32,
    }
}

layout! {
    /// The 64-bit counters of traffic.
    pub struct ExtendedCounters: 72 {
        reserved1: u8 = 8,
        port: u8 = 8,
        select: u16 = 16,
        reserved2: u32 = 32,
        transmit_data: u64 = 64,
        receive_data: u64 = 64,
        transmit_packets: u64 = 64,
        receive_packets: u64 = 64,
        unicast_transmit_packets: u64 = 64,
        unicast_receive_packets: u64 = 64,
        multicast_transmit_packets: u64 = 64,
        multicast_receive_packets: u64 = 64,
    }
}
