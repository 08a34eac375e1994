// SPDX-License-Identifier: GPL-2.0-only

//! Transport packets, as a test writes them down.

use super::encode;
use crate::clients::uverbs::Remote;
use ib_wire::transport::{AtomicEth, Bth, Reth};

pub const SEND_FIRST: u8 = 0x00;
pub const SEND_MIDDLE: u8 = 0x01;
pub const SEND_LAST: u8 = 0x02;
pub const SEND_LAST_IMMEDIATE: u8 = 0x03;
pub const SEND_ONLY: u8 = 0x04;
pub const SEND_ONLY_IMMEDIATE: u8 = 0x05;
pub const WRITE_FIRST: u8 = 0x06;
pub const WRITE_MIDDLE: u8 = 0x07;
pub const WRITE_LAST: u8 = 0x08;
pub const WRITE_LAST_IMMEDIATE: u8 = 0x09;
pub const WRITE_ONLY: u8 = 0x0a;
pub const WRITE_ONLY_IMMEDIATE: u8 = 0x0b;
pub const READ: u8 = 0x0c;
pub const RESPONSE_FIRST: u8 = 0x0d;
pub const RESPONSE_MIDDLE: u8 = 0x0e;
pub const RESPONSE_LAST: u8 = 0x0f;
pub const RESPONSE_ONLY: u8 = 0x10;
pub const ACKNOWLEDGE: u8 = 0x11;
pub const ATOMIC_ACKNOWLEDGE: u8 = 0x12;
pub const COMPARE_SWAP: u8 = 0x13;
pub const FETCH_ADD: u8 = 0x14;
pub const SEND_LAST_INVALIDATE: u8 = 0x16;
pub const SEND_ONLY_INVALIDATE: u8 = 0x17;
pub const FLUSH: u8 = 0x1c;
pub const ATOMIC_WRITE: u8 = 0x1d;

/// The first byte of an AETH.
pub mod syndrome {
    /// With no count of credits.
    pub const ACK: u8 = 0x1f;
    /// The timer's value goes into the low bits.
    pub const RNR: u8 = 0x20;
    pub const SEQUENCE: u8 = 0x60;
    pub const INVALID_REQUEST: u8 = 0x61;
    pub const ACCESS: u8 = 0x62;
    pub const OPERATION: u8 = 0x63;
}

/// The peer adds the transport's bits to the opcode, the QP's number, and the first PSN.
#[derive(Clone, Debug)]
pub struct Packet {
    pub bth: Bth,
    /// The extended headers, the payload and the padding.
    pub body: Vec<u8>,
}

/// The packet with this `opcode`, whose PSN is the `nth` of its direction, from 0.
pub fn packet(opcode: u8, nth: u32) -> Packet {
    Packet {
        bth: Bth {
            opcode,
            psn: nth,
            pkey: 0xffff,
            ..Bth::ZERO
        },
        body: Vec::new(),
    }
}

/// Acknowledges the `nth` packet, after `messages` whole ones.
pub fn ack(nth: u32, messages: u32) -> Packet {
    packet(ACKNOWLEDGE, nth).acking(messages)
}

pub fn nak(syndrome: u8, nth: u32, messages: u32) -> Packet {
    packet(ACKNOWLEDGE, nth).word(u32::from(syndrome) << 24 | messages)
}

impl Packet {
    fn and(mut self, bytes: &[u8]) -> Self {
        self.body.extend(bytes);
        self
    }

    /// Adds a header of 32 bits, such as immediate data or a key to invalidate.
    pub fn word(self, word: u32) -> Self {
        self.and(&word.to_be_bytes())
    }

    /// Adds an AETH that is an ACK.
    pub fn acking(self, messages: u32) -> Self {
        self.word(u32::from(syndrome::ACK) << 24 | messages)
    }

    /// Adds a RETH.
    pub fn rdma(self, Remote { address, rkey }: Remote, len: usize) -> Self {
        self.and(&encode(&Reth {
            address,
            rkey,
            len: len as u32,
        }))
    }

    /// Adds an AtomicETH.
    pub fn atomic(self, Remote { address, rkey }: Remote, swap_or_add: u64, compare: u64) -> Self {
        self.and(&encode(&AtomicEth {
            address,
            rkey,
            swap_or_add,
            compare,
        }))
    }

    /// Adds the payload, and pads it.
    pub fn data(mut self, payload: &[u8]) -> Self {
        let pad = payload.len().next_multiple_of(4) - payload.len();
        self.bth.pad = pad as u8;
        self.and(payload).and(&[0; 3][..pad])
    }

    /// Asks for an acknowledgement.
    pub fn asking(self) -> Self {
        self.changed(|bth| bth.ack_request = true)
    }

    pub fn changed(mut self, change: impl FnOnce(&mut Bth)) -> Self {
        change(&mut self.bth);
        self
    }

    pub(super) fn is_response(&self) -> bool {
        (RESPONSE_FIRST..=ATOMIC_ACKNOWLEDGE).contains(&self.bth.opcode)
    }

    /// Its body without what the receiver ignores: the credits in an ACK, whether the first packet
    /// of a read's response counts that read, and what a FETCH ADD has for a value to compare.
    pub(super) fn essence(&self) -> Vec<u8> {
        let mut body = self.body.clone();
        if let (FETCH_ADD, Some(compare)) = (self.bth.opcode, body.last_chunk_mut()) {
            *compare = [0; 8];
        }
        if let [first @ ..syndrome::RNR, a, b, c, ..] = &mut body[..]
            && self.is_response()
            && self.bth.opcode != RESPONSE_MIDDLE
        {
            *first = syndrome::ACK;
            if self.bth.opcode == RESPONSE_FIRST {
                (*a, *b, *c) = (0, 0, 0);
            }
        }
        body
    }
}
