// SPDX-License-Identifier: GPL-2.0-only

//! What `read` and `write` carry: a header, then a MAD or an RMPP message.

use super::abi::{get, hdr, put};
use crate::harness::check::expect_that;
use anyhow::Result;
use ib_wire::mad::GSI_QKEY;
use ib_wire::{Gid, Layout, MadHeader};

/// The global part of an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub gid: Gid,
    pub gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub flow_label: u32,
}

/// Where a MAD goes to, or came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub qpn: u32,
    pub lid: u16,
    pub sl: u8,
    pub path_bits: u8,
    pub pkey_index: u16,
    pub route: Option<Route>,
}

impl Address {
    /// QP0 of the port with this LID.
    pub fn smi(lid: u16) -> Self {
        Self {
            lid,
            ..Self::default()
        }
    }

    /// QP1 of the port with this LID.
    pub fn gsi(lid: u16) -> Self {
        Self {
            qpn: 1,
            lid,
            ..Self::default()
        }
    }
}

/// `struct ib_user_mad_hdr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub agent: u32,
    pub status: u32,
    pub timeout_ms: u32,
    pub retries: u32,
    pub length: u32,
    pub address: Address,
}

impl Header {
    /// The first `len` bytes of the layout, then `data`.
    pub fn encode(&self, len: usize, data: &[u8]) -> Vec<u8> {
        let Address {
            qpn,
            lid,
            sl,
            path_bits,
            pkey_index,
            route,
        } = self.address;
        let mut bytes = vec![0; hdr::LEN];
        put(&mut bytes, hdr::ID, self.agent.to_ne_bytes());
        put(&mut bytes, hdr::TIMEOUT_MS, self.timeout_ms.to_ne_bytes());
        put(&mut bytes, hdr::RETRIES, self.retries.to_ne_bytes());
        put(&mut bytes, hdr::QPN, qpn.to_be_bytes());
        put(&mut bytes, hdr::QKEY, GSI_QKEY.to_be_bytes());
        put(&mut bytes, hdr::LID, lid.to_be_bytes());
        put(&mut bytes, hdr::SL, [sl]);
        put(&mut bytes, hdr::PATH_BITS, [path_bits]);
        put(&mut bytes, hdr::PKEY_INDEX, pkey_index.to_ne_bytes());
        if let Some(route) = route {
            put(&mut bytes, hdr::GRH_PRESENT, [1]);
            put(&mut bytes, hdr::GID_INDEX, [route.gid_index]);
            put(&mut bytes, hdr::HOP_LIMIT, [route.hop_limit]);
            put(&mut bytes, hdr::TRAFFIC_CLASS, [route.traffic_class]);
            put(&mut bytes, hdr::GID, route.gid.0);
            put(&mut bytes, hdr::FLOW_LABEL, route.flow_label.to_be_bytes());
        }
        bytes.truncate(len);
        bytes.extend(data);
        bytes
    }

    /// Reads a header of either size.
    pub fn decode(header: &[u8]) -> Self {
        let bytes = &mut [0; hdr::LEN];
        bytes[..header.len()].copy_from_slice(header);
        let byte = |field| u8::from_ne_bytes(get(bytes, field));
        let word = |field| u32::from_ne_bytes(get(bytes, field));
        let route = Route {
            gid: Gid(get(bytes, hdr::GID)),
            gid_index: byte(hdr::GID_INDEX),
            hop_limit: byte(hdr::HOP_LIMIT),
            traffic_class: byte(hdr::TRAFFIC_CLASS),
            flow_label: u32::from_be_bytes(get(bytes, hdr::FLOW_LABEL)),
        };
        Self {
            agent: word(hdr::ID),
            status: word(hdr::STATUS),
            timeout_ms: word(hdr::TIMEOUT_MS),
            retries: word(hdr::RETRIES),
            length: word(hdr::LENGTH),
            address: Address {
                qpn: u32::from_be_bytes(get(bytes, hdr::QPN)),
                lid: u16::from_be_bytes(get(bytes, hdr::LID)),
                sl: byte(hdr::SL),
                path_bits: byte(hdr::PATH_BITS),
                pkey_index: u16::from_ne_bytes(get(bytes, hdr::PKEY_INDEX)),
                route: (byte(hdr::GRH_PRESENT) != 0).then_some(route),
            },
        }
    }
}

/// What one `read` returned.
#[derive(Clone, Debug)]
pub struct Packet {
    pub header: Header,
    /// At least a MAD's common header.
    pub data: Vec<u8>,
}

impl Packet {
    /// Splits what `read` returned.
    pub fn decode(bytes: &[u8], header_len: usize) -> Result<Self> {
        expect_that(
            "a read of at least both headers",
            bytes.len() >= header_len + MadHeader::LEN,
            bytes.len(),
        )?;
        let (header, data) = bytes.split_at(header_len);
        Ok(Self {
            header: Header::decode(header),
            data: data.to_vec(),
        })
    }

    /// The MAD's common header.
    pub fn mad(&self) -> MadHeader {
        MadHeader::decode(&self.data)
    }

    /// The half of the transaction id that belongs to the process.
    pub fn tid(&self) -> u32 {
        self.mad().tid as u32
    }

    /// The record at byte `offset`, with zeros where the packet is too short for it.
    pub fn get<T: Layout>(&self, offset: usize) -> T {
        let mut bytes = self.data.get(offset..).unwrap_or_default().to_vec();
        bytes.resize(T::LEN, 0);
        T::decode(&bytes)
    }
}
