// SPDX-License-Identifier: GPL-2.0-only

//! Messages as the packets that would carry them, in a pcap file.

use super::packet::{Kind, Packet, Piece, Transport};
use crate::platform::{self, Storage};
use crate::wire::grh::Grh;
use crate::wire::pcap::{self, ErfHeader, FileHeader, PacketHeader};
use crate::wire::transport::{Aeth, AtomicEth, Bth, Deth, Lrh, Reth};
use crate::wire::verbs::{Operation, Remote};
use crate::wire::Layout;

const ICRC_LEN: usize = 4;
const VCRC_LEN: usize = 2;

/// The headers that follow a packet's BTH.
#[derive(Default)]
struct Extensions {
    bytes: [u8; AtomicEth::LEN],
    len: usize,
}

impl Extensions {
    fn with<T: Layout>(mut self, header: Option<T>) -> Self {
        if let Some(header) = header {
            header.encode(&mut self.bytes[self.len..]);
            self.len += T::LEN;
        }
        self
    }

    fn with_word(mut self, word: Option<u32>) -> Self {
        if let Some(word) = word {
            self.bytes[self.len..][..4].copy_from_slice(&word.to_be_bytes());
            self.len += 4;
        }
        self
    }
}

fn reth(at: Remote, piece: &Piece) -> Reth {
    Reth {
        address: at.address,
        rkey: at.key,
        len: piece.total as u32,
    }
}

/// The opcode and the headers of a read's or an atomic's request.
fn request_of(piece: &Piece) -> Option<(u8, Extensions)> {
    let atomic = |at: Remote, swap_or_add: u64, compare: u64| {
        Extensions::default().with(Some(AtomicEth {
            address: at.address,
            rkey: at.key,
            swap_or_add,
            compare,
        }))
    };
    match piece.operation {
        Operation::Read(at) => Some((0x0c, Extensions::default().with(Some(reth(at, piece))))),
        Operation::CompareSwap(at, old, new) => Some((0x13, atomic(at, new, old))),
        Operation::FetchAdd(at, add) => Some((0x14, atomic(at, add, 0))),
        _ => None,
    }
}

/// The opcode and the headers of a packet that carries data.
fn carrier_of(
    piece: &Piece,
    immediate: Option<u32>,
    is_first: bool,
    is_last: bool,
) -> (u8, Extensions) {
    let none = Extensions::default();
    let immediate = immediate.filter(|_| is_last);
    // Opcodes go first, middle, last, last with immediate data, only, only with immediate data.
    let position = match (is_first, is_last) {
        (true, false) => 0,
        (false, false) => 1,
        (false, true) => 2,
        (true, true) => 4,
    };
    let plain = position + u8::from(immediate.is_some()) + if piece.is_reliable { 0 } else { 0x20 };
    match piece.operation {
        Operation::SendAndInvalidate(key) if is_last => {
            (0x16 + u8::from(is_first), none.with_word(Some(key)))
        }
        Operation::Write(at) => (
            plain + 6,
            none.with(is_first.then(|| reth(at, piece)))
                .with_word(immediate),
        ),
        Operation::Read(_) => (
            0x0d + position.min(3),
            none.with((position != 1).then_some(Aeth::ZERO)),
        ),
        Operation::CompareSwap(..) | Operation::FetchAdd(..) => (0x12, none.with(Some(Aeth::ZERO))),
        _ => (plain, none.with_word(immediate)),
    }
}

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

    /// A read or an atomic has a response only if it `has_arrived`.
    pub(super) fn add(&mut self, now_ms: u32, message: &Packet, payload: &[u8], has_arrived: bool) {
        let piece = match message.transport {
            Transport::Connected(piece) => piece,
            Transport::Datagram { qkey } => {
                let deth = Deth {
                    qkey,
                    reserved: 0,
                    source_qpn: message.source_qpn,
                };
                let headers = Extensions::default()
                    .with(Some(deth))
                    .with_word(message.immediate);
                let opcode = 0x64 + u8::from(message.immediate.is_some());
                return self.add_packet(now_ms, message, 0, (opcode, headers), payload);
            }
        };
        let mut carrier = *message;
        if let Some(request) = request_of(&piece) {
            if piece.offset == 0 {
                self.add_packet(now_ms, message, piece.psn, request, &[]);
            }
            if !has_arrived {
                return;
            }
            carrier = Packet {
                pkey: message.pkey,
                ..message.reply(message.from)
            };
        }
        let mut parts = payload.chunks(piece.mtu);
        for index in 0..message.count() as usize {
            let (start, data) = (
                piece.offset + index * piece.mtu,
                parts.next().unwrap_or_default(),
            );
            let is_last = start + data.len() == piece.total;
            let headers = carrier_of(&piece, message.immediate, start == 0, is_last);
            carrier.solicited = message.solicited && is_last;
            self.add_packet(
                now_ms,
                &carrier,
                piece.psn + (start / piece.mtu) as u32,
                headers,
                data,
            );
        }
    }

    /// The model has no checksums, so both are zero.
    fn add_packet(
        &mut self,
        now_ms: u32,
        message: &Packet,
        psn: u32,
        (opcode, headers): (u8, Extensions),
        data: &[u8],
    ) {
        let pad = data.len().next_multiple_of(4) - data.len();
        let transport_len = Bth::LEN + headers.len + data.len() + pad + ICRC_LEN;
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
            opcode,
            solicited: message.solicited,
            pad: pad as u8,
            pkey: message.pkey,
            qpn: message.qpn,
            psn,
            ..Bth::ZERO
        });
        self.extend(&headers.bytes[..headers.len]);
        self.extend(data);
        self.extend(&[0; 3 + ICRC_LEN + VCRC_LEN][3 - pad..]);
    }
}
