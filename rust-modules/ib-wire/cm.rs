// SPDX-License-Identifier: GPL-2.0-only

//! The connection manager's messages, as far as their private data.

use super::layout::{layout, Gid, Layout};
use super::mad::{class, method, Mad, MadHeader};

/// A kind of message.
pub trait Message: Layout {
    /// The message's attribute id.
    const ATTRIBUTE: u16;
    /// Where its private data starts in a MAD.
    const PRIVATE_DATA: usize = MadHeader::LEN + Self::LEN;

    /// The MAD that carries it, with no private data.
    fn to_mad(&self, tid: u64) -> Mad {
        let header = MadHeader {
            class_version: 2,
            attribute: Self::ATTRIBUTE,
            ..MadHeader::request(class::COMMUNICATION, method::SEND, tid)
        };
        Mad::new(header).with(MadHeader::LEN, self)
    }

    /// The one that `mad` carries.
    fn of(mad: &Mad) -> Self {
        mad.get(MadHeader::LEN)
    }
}

/// Values of [`Rej::reason`].
#[allow(missing_docs)]
pub mod reason {
    pub const TIMEOUT: u16 = 4;
    pub const INVALID_SERVICE_ID: u16 = 8;
    pub const STALE: u16 = 10;
    pub const INVALID_GID: u16 = 12;
    pub const CONSUMER: u16 = 28;
}

layout! {
    /// REQ. Its `transport` is 0 for RC.
    pub struct Req: 140 {
        local_id: u32 = 32,
        reserved1: u32 = 32,
        service_id: u64 = 64,
        ca_guid: u64 = 64,
        reserved2: u32 = 32,
        qkey: u32 = 32,
        qpn: u32 = 24,
        responder_resources: u8 = 8,
        local_eecn: u32 = 24,
        initiator_depth: u8 = 8,
        remote_eecn: u32 = 24,
        remote_timeout: u8 = 5,
        transport: u8 = 2,
        flow_control: bool = 1,
        psn: u32 = 24,
        local_timeout: u8 = 5,
        retries: u8 = 3,
        pkey: u16 = 16,
        mtu: u8 = 4,
        rdc_exists: bool = 1,
        rnr_retries: u8 = 3,
        cm_retries: u8 = 4,
        srq: bool = 1,
        extended_transport: u8 = 3,
        local_lid: u16 = 16,
        remote_lid: u16 = 16,
        local_gid: Gid = 128,
        remote_gid: Gid = 128,
        flow_label: u32 = 20,
        reserved3: u8 = 6,
        rate: u8 = 6,
        traffic_class: u8 = 8,
        hop_limit: u8 = 8,
        sl: u8 = 4,
        subnet_local: bool = 1,
        reserved4: u8 = 3,
        ack_timeout: u8 = 5,
        reserved5: u8 = 3,
        alternate_path: [u8; 44] = 352,
    }
}

layout! {
    /// REP.
    pub struct Rep: 36 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
        qkey: u32 = 32,
        qpn: u32 = 24,
        reserved1: u64 = 40,
        psn: u32 = 24,
        reserved2: u8 = 8,
        responder_resources: u8 = 8,
        initiator_depth: u8 = 8,
        ack_delay: u8 = 5,
        failover: u8 = 2,
        flow_control: bool = 1,
        rnr_retries: u8 = 3,
        srq: bool = 1,
        reserved3: u8 = 4,
        ca_guid: u64 = 64,
    }
}

layout! {
    /// REJ. Its `rejected` is 0 for a REQ, and 1 for a REP.
    pub struct Rej: 84 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
        rejected: u8 = 2,
        reserved1: u8 = 6,
        info_len: u8 = 7,
        reserved2: bool = 1,
        reason: u16 = 16,
        info: [u8; 72] = 576,
    }
}

layout! {
    /// RTU.
    pub struct Rtu: 8 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
    }
}

layout! {
    /// DREQ.
    pub struct Dreq: 12 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
        remote_qpn: u32 = 24,
        reserved: u8 = 8,
    }
}

layout! {
    /// DREP.
    pub struct Drep: 8 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
    }
}

layout! {
    /// MRA. Its `received` is 0 for a REQ, and 1 for a REP.
    pub struct Mra: 10 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
        received: u8 = 2,
        reserved1: u8 = 6,
        timeout: u8 = 5,
        reserved2: u8 = 3,
    }
}

layout! {
    /// LAP, as far as the ends of its path.
    pub struct Lap: 56 {
        local_id: u32 = 32,
        remote_id: u32 = 32,
        reserved1: u32 = 32,
        remote_qpn: u32 = 24,
        remote_timeout: u8 = 5,
        reserved2: u8 = 3,
        reserved3: u32 = 32,
        local_lid: u16 = 16,
        remote_lid: u16 = 16,
        local_gid: Gid = 128,
        remote_gid: Gid = 128,
    }
}

layout! {
    /// SIDR_REQ.
    pub struct SidrReq: 16 {
        request_id: u32 = 32,
        pkey: u16 = 16,
        reserved: u16 = 16,
        service_id: u64 = 64,
    }
}

layout! {
    /// SIDR_REP.
    pub struct SidrRep: 96 {
        request_id: u32 = 32,
        status: u8 = 8,
        info_len: u8 = 8,
        reserved1: u16 = 16,
        qpn: u32 = 24,
        reserved2: u8 = 8,
        service_id: u64 = 64,
        qkey: u32 = 32,
        info: [u8; 72] = 576,
    }
}

macro_rules! messages {
    ($($message:ident = $attribute:literal,)*) => {
        $(impl Message for $message {
            const ATTRIBUTE: u16 = $attribute;
        })*
    };
}
messages! {
    Req = 0x10,
    Mra = 0x11,
    Rej = 0x12,
    Rep = 0x13,
    Rtu = 0x14,
    Dreq = 0x15,
    Drep = 0x16,
    SidrReq = 0x17,
    SidrRep = 0x18,
    Lap = 0x19,
}
