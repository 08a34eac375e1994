// SPDX-License-Identifier: GPL-2.0-only

//! Messages as the packets that would carry them, in a pcap file.

use super::packet::{Kind, Packet, Transport};
use crate::platform::{self, Storage};
use crate::wire::grh::Grh;
use crate::wire::pcap::{self, ErfHeader, FileHeader, PacketHeader};
use crate::wire::transport::{Bth, Deth, Lrh};
use crate::wire::Layout;

const ICRC_LEN: usize = 4;
const VCRC_LEN: usize = 2;

/// A file that grows within the room that it was made with.
pub struct Capture(Storage<u8>);

impl Capture {
    /// `None` if memory is short.
    pub fn new() -> Option<Self> {
        let mut capture = Self(platform::allocate(pcap::MAX_LEN)?);
        capture.put(&FileHeader::new(pcap::ERF));
        Some(capture)
    }

    /// The file so far.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn extend(&mut self, bytes: &[u8]) {
        bytes
            .iter()
            .for_each(|&byte| platform::append(&mut self.0, byte));
    }

    fn put<T: Layout>(&mut self, header: &T) {
        let mut bytes = [0; Grh::LEN];
        header.encode(&mut bytes);
        self.extend(&bytes[..T::LEN]);
    }

    pub(super) fn add(&mut self, now_ms: u32, message: &Packet, payload: &[u8]) {
        let mut pieces = payload.chunks(message.largest().max(1));
        for index in 0..message.count() {
            self.add_packet(now_ms, message, index, pieces.next().unwrap_or_default());
        }
    }

    /// The model has no checksums, so both are zero.
    fn add_packet(&mut self, now_ms: u32, message: &Packet, index: u32, data: &[u8]) {
        let is_last = index + 1 == message.count();
        let immediate = message.immediate.filter(|_| is_last);
        let (opcode, psn, deth) = match message.transport {
            Transport::Datagram { qkey } => (
                0x64,
                0,
                Some(Deth {
                    qkey,
                    reserved: 0,
                    source_qpn: message.source_qpn,
                }),
            ),
            Transport::Connected { psn, .. } if is_last => {
                (if index == 0 { 4 } else { 2 }, psn + index, None)
            }
            Transport::Connected { psn, .. } => (u8::from(index > 0), psn + index, None),
        };
        let pad = data.len().next_multiple_of(4) - data.len();
        let transport_len = Bth::LEN
            + deth.map_or(0, |_| Deth::LEN)
            + immediate.map_or(0, |_| 4)
            + data.len()
            + pad
            + ICRC_LEN;
        let len = Lrh::LEN + message.grh.map_or(0, |_| Grh::LEN) + transport_len;
        if self.0.len() + PacketHeader::LEN + ErfHeader::LEN + len + VCRC_LEN > pcap::MAX_LEN {
            return;
        }
        self.put(&PacketHeader::new(
            now_ms / 1000,
            now_ms % 1000 * 1000,
            ErfHeader::LEN + len + VCRC_LEN,
        ));
        self.put(&ErfHeader::new(now_ms, len + VCRC_LEN));
        self.put(&Lrh {
            lane: if message.kind() == Kind::Smp { 15 } else { 0 },
            sl: message.sl,
            next_header: 2 + u8::from(message.grh.is_some()),
            dlid: message.dlid,
            words: (len / 4) as u16,
            slid: message.slid,
            ..Lrh::ZERO
        });
        if let Some(grh) = message.grh {
            self.put(&Grh {
                payload_len: transport_len as u16,
                ..grh
            });
        }
        self.put(&Bth {
            opcode: opcode + u8::from(immediate.is_some()),
            solicited: message.solicited && is_last,
            pad: pad as u8,
            pkey: message.pkey,
            qpn: message.qpn,
            psn,
            ..Bth::ZERO
        });
        deth.iter().for_each(|deth| self.put(deth));
        immediate
            .iter()
            .for_each(|word| self.extend(&word.to_be_bytes()));
        self.extend(data);
        self.extend(&[0; 3 + ICRC_LEN + VCRC_LEN][3 - pad..]);
    }
}
