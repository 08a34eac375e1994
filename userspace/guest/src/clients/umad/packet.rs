// SPDX-License-Identifier: GPL-2.0-only

//! What `read` and `write` carry: a header, then a MAD or an RMPP message.

use crate::harness::check::expect_that;
use anyhow::Result;
use ib_wire::mad::GSI_QKEY;
use ib_wire::{Gid, Layout, MadHeader};
use rdmatest_ops::uapi::ib_user_mad::ib_user_mad_hdr;
use rdmatest_ops::{Be16, Be32, Record};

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

/// What a `struct ib_user_mad_hdr` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub agent: u32,
    pub status: u32,
    pub timeout_ms: u32,
    pub retries: u32,
    pub length: u32,
    pub address: Address,
}

impl From<Header> for ib_user_mad_hdr {
    fn from(header: Header) -> Self {
        let address = header.address;
        let route = address.route.unwrap_or_default();
        Self {
            id: header.agent,
            status: 0,
            timeout_ms: header.timeout_ms,
            retries: header.retries,
            length: 0,
            qpn: Be32(address.qpn),
            qkey: Be32(GSI_QKEY),
            lid: Be16(address.lid),
            sl: address.sl,
            path_bits: address.path_bits,
            grh_present: address.route.is_some().into(),
            gid_index: route.gid_index,
            hop_limit: route.hop_limit,
            traffic_class: route.traffic_class,
            gid: route.gid.0,
            flow_label: Be32(route.flow_label),
            pkey_index: address.pkey_index,
            reserved: [0; 6],
        }
    }
}

impl Header {
    /// Reads a header of either size.
    pub fn decode(bytes: &[u8]) -> Self {
        let hdr = ib_user_mad_hdr::parse(bytes);
        let route = Route {
            gid: Gid(hdr.gid),
            gid_index: hdr.gid_index,
            hop_limit: hdr.hop_limit,
            traffic_class: hdr.traffic_class,
            flow_label: hdr.flow_label.0,
        };
        Self {
            agent: hdr.id,
            status: hdr.status,
            timeout_ms: hdr.timeout_ms,
            retries: hdr.retries,
            length: hdr.length,
            address: Address {
                qpn: hdr.qpn.0,
                lid: hdr.lid.0,
                sl: hdr.sl,
                path_bits: hdr.path_bits,
                pkey_index: hdr.pkey_index,
                route: (hdr.grh_present != 0).then_some(route),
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
