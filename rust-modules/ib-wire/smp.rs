// SPDX-License-Identifier: GPL-2.0-only

//! Subnet management packets and their attributes.

use super::layout::layout;
use super::mad::{class, Mad, MadHeader};

/// Where an SMP's attribute starts.
pub const DATA: usize = 64;
/// The size of the room for it.
pub const DATA_LEN: usize = 64;
/// The ports by which a directed SMP leaves each node, from index 1.
pub const INITIAL_PATH: usize = 128;
/// The ports by which it entered each node, from index 1.
pub const RETURN_PATH: usize = 192;
/// The LID that every port accepts on QP0.
pub const PERMISSIVE_LID: u16 = 0xffff;
/// The first multicast LID.
pub const MULTICAST_LID: u16 = 0xc000;

/// Attribute ids.
#[allow(missing_docs)]
pub mod attribute {
    pub const NOTICE: u16 = 0x02;
    pub const NODE_DESCRIPTION: u16 = 0x10;
    pub const NODE_INFO: u16 = 0x11;
    pub const SWITCH_INFO: u16 = 0x12;
    pub const GUID_INFO: u16 = 0x14;
    pub const PORT_INFO: u16 = 0x15;
    pub const PKEY_TABLE: u16 = 0x16;
    pub const LINEAR_FORWARDING: u16 = 0x19;
    pub const MULTICAST_FORWARDING: u16 = 0x1b;
    pub const SM_INFO: u16 = 0x20;
}

/// Values of [`PortInfo::state`]. In a Set, zero means no change.
#[allow(missing_docs)]
pub mod port_state {
    pub const DOWN: u8 = 1;
    pub const INIT: u8 = 2;
    pub const ARMED: u8 = 3;
    pub const ACTIVE: u8 = 4;
}

/// Values of [`PortInfo::physical_state`]. In a Set, zero means no change.
#[allow(missing_docs)]
pub mod physical_state {
    pub const POLLING: u8 = 2;
    pub const DISABLED: u8 = 3;
    pub const LINK_UP: u8 = 5;
}

/// Bits of [`PortInfo::capabilities`].
#[allow(missing_docs)]
pub mod capability {
    pub const IS_SM: u32 = 1 << 1;
    pub const TRAPS: u32 = 1 << 3;
    pub const SYSTEM_IMAGE_GUID: u32 = 1 << 11;
    pub const CLIENT_REREGISTRATION: u32 = 1 << 25;
}

/// The bytes of an MTU code, 1 to 5.
pub const fn mtu_bytes(code: u8) -> usize {
    128 << (code & 7)
}

/// The code of an MTU.
pub fn mtu_code(bytes: usize) -> Option<u8> {
    (1..=5).find(|&code| mtu_bytes(code) == bytes)
}

/// Whether two P_Keys name the same partition, and at least one is a full member's.
pub const fn pkeys_match(a: u16, b: u16) -> bool {
    a & 0x7fff != 0 && (a ^ b) & 0x7fff == 0 && (a | b) & 0x8000 != 0
}

layout! {
    /// A directed-route SMP from the common header's status field on.
    pub struct DirectedRoute: 32 {
        returning: bool = 1,
        status: u16 = 15,
        hop_pointer: u8 = 8,
        hop_count: u8 = 8,
        rest_of_header: [u8; 16] = 128,
        m_key: u64 = 64,
        slid: u16 = 16,
        dlid: u16 = 16,
    }
}

impl DirectedRoute {
    /// Where it lies in a MAD.
    pub const OFFSET: usize = 4;

    /// A request that leaves each node by the next of `ports`. With none, it is for this node.
    pub fn request(method: u8, attribute: u16, modifier: u32, ports: &[u8]) -> Mad {
        let mut mad = Mad::new(MadHeader {
            attribute,
            modifier,
            ..MadHeader::request(class::SUBNET_DIRECTED, method, 0)
        });
        let route = Self {
            hop_count: ports.len() as u8,
            slid: PERMISSIVE_LID,
            dlid: PERMISSIVE_LID,
            ..mad.get(Self::OFFSET)
        };
        mad.0[INITIAL_PATH + 1..][..ports.len()].copy_from_slice(ports);
        mad.with(Self::OFFSET, &route)
    }
}

layout! {
    /// A node's identity. `node_type` is 1 for an HCA and 2 for a switch.
    pub struct NodeInfo: 40 {
        base_version: u8 = 8,
        class_version: u8 = 8,
        node_type: u8 = 8,
        ports: u8 = 8,
        system_image_guid: u64 = 64,
        node_guid: u64 = 64,
        port_guid: u64 = 64,
        partition_cap: u16 = 16,
        device_id: u16 = 16,
        revision: u32 = 32,
        local_port: u8 = 8,
        vendor_id: u32 = 24,
    }
}

layout! {
    /// A switch's tables and state.
    pub struct SwitchInfo: 20 {
        linear_cap: u16 = 16,
        random_cap: u16 = 16,
        multicast_cap: u16 = 16,
        linear_top: u16 = 16,
        default_port: u8 = 8,
        default_multicast_primary: u8 = 8,
        default_multicast_other: u8 = 8,
        lifetime: u8 = 5,
        port_state_change: bool = 1,
        optimized_sl_to_vl: u8 = 2,
        lids_per_port: u16 = 16,
        partition_enforcement_cap: u16 = 16,
        enforcement_caps: u8 = 4,
        enhanced_port0: bool = 1,
        reserved: u16 = 11,
        multicast_top: u16 = 16,
    }
}

layout! {
    /// A port's addresses, state and limits.
    pub struct PortInfo: 64 {
        m_key: u64 = 64,
        gid_prefix: u64 = 64,
        lid: u16 = 16,
        sm_lid: u16 = 16,
        capabilities: u32 = 32,
        diag_code: u16 = 16,
        m_key_lease: u16 = 16,
        local_port: u8 = 8,
        width_enabled: u8 = 8,
        width_supported: u8 = 8,
        width_active: u8 = 8,
        speed_supported: u8 = 4,
        state: u8 = 4,
        physical_state: u8 = 4,
        link_down_default: u8 = 4,
        m_key_protect: u8 = 2,
        reserved1: u8 = 3,
        lmc: u8 = 3,
        speed_active: u8 = 4,
        speed_enabled: u8 = 4,
        neighbor_mtu: u8 = 4,
        sm_sl: u8 = 4,
        vl_cap: u8 = 4,
        init_type: u8 = 4,
        vl_high_limit: u8 = 8,
        vl_arbitration_high_cap: u8 = 8,
        vl_arbitration_low_cap: u8 = 8,
        init_type_reply: u8 = 4,
        mtu_cap: u8 = 4,
        vl_stall_count: u8 = 3,
        head_of_queue_life: u8 = 5,
        operational_vls: u8 = 4,
        enforcement: u8 = 4,
        m_key_violations: u16 = 16,
        pkey_violations: u16 = 16,
        qkey_violations: u16 = 16,
        guid_cap: u8 = 8,
        client_reregister: bool = 1,
        multicast_trap_suppression: u8 = 2,
        subnet_timeout: u8 = 5,
        reserved2: u8 = 3,
        response_time: u8 = 5,
        local_phy_errors: u8 = 4,
        overrun_errors: u8 = 4,
        max_credit_hint: u16 = 16,
        reserved3: u8 = 8,
        round_trip_latency: u32 = 24,
        capabilities2: u16 = 16,
        extended_speeds: u16 = 16,
    }
}

layout! {
    /// A subnet manager's identity. `state` is 3 for the master.
    pub struct SmInfo: 21 {
        guid: u64 = 64,
        key: u64 = 64,
        activity: u32 = 32,
        priority: u8 = 4,
        state: u8 = 4,
    }
}

layout! {
    /// The start of a trap. `lid` is the first of its details.
    pub struct Notice: 12 {
        generic: bool = 1,
        kind: u8 = 7,
        producer: u32 = 24,
        number: u16 = 16,
        issuer_lid: u16 = 16,
        count: u16 = 16,
        lid: u16 = 16,
    }
}

layout! {
    /// What follows the [`Notice`] of trap 144, by which a port says that something of its own has changed.
    pub struct LocalChanges: 10 {
        lid: u16 = 16,
        reserved: u16 = 15,
        has_others: bool = 1,
        capabilities: u32 = 32,
        other_changes: u16 = 15,
        description: bool = 1,
    }
}
