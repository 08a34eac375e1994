// SPDX-License-Identifier: GPL-2.0-only

//! DDP segments with their RDMAP messages, as a test writes them down.

use crate::clients::uverbs::Remote;

pub const WRITE: u8 = 0;
pub const READ: u8 = 1;
pub const RESPONSE: u8 = 2;
pub const SEND: u8 = 3;
pub const SEND_INVALIDATE: u8 = 4;
pub const SEND_SOLICITED: u8 = 5;
pub const SEND_SOLICITED_INVALIDATE: u8 = 6;
pub const TERMINATE: u8 = 7;

const TAGGED: u8 = 0x80;
const LAST: u8 = 0x40;
const DDP_VERSION: u8 = 1;
const RDMAP_VERSION: u8 = 1 << 6;

/// What a TERMINATE gives as its cause: a layer, a type of error and a code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause(pub u8, pub u8, pub u8);

impl Cause {
    pub const LOCAL: Self = Self(0, 0, 0xff);
    pub const READ_STAG: Self = Self(0, 1, 0);
    pub const READ_BOUNDS: Self = Self(0, 1, 1);
    pub const READ_RIGHTS: Self = Self(0, 1, 2);
    pub const READ_OWNER: Self = Self(0, 1, 3);
    pub const FOREIGN_INVALIDATION: Self = Self(0, 1, 9);
    pub const RDMAP_VERSION: Self = Self(0, 2, 5);
    pub const OPCODE: Self = Self(0, 2, 6);
    pub const STREAM: Self = Self(0, 2, 7);
    pub const INVALIDATION: Self = Self(0, 2, 9);
    pub const PLACEMENT: Self = Self(1, 0, 0);
    pub const STAG: Self = Self(1, 1, 0);
    pub const BOUNDS: Self = Self(1, 1, 1);
    pub const OWNER: Self = Self(1, 1, 2);
    pub const TAGGED_VERSION: Self = Self(1, 1, 4);
    pub const QUEUE: Self = Self(1, 2, 1);
    pub const NO_BUFFER: Self = Self(1, 2, 2);
    pub const SEQUENCE: Self = Self(1, 2, 3);
    pub const OFFSET: Self = Self(1, 2, 4);
    pub const TOO_LONG: Self = Self(1, 2, 5);
    pub const UNTAGGED_VERSION: Self = Self(1, 2, 6);
    pub const CRC: Self = Self(2, 0, 2);
    pub const FRAMING: Self = Self(2, 0, 3);

    /// The first two bytes of a TERMINATE's payload.
    pub fn encode(self) -> [u8; 2] {
        [self.0 << 4 | self.1, self.2]
    }
}

/// It is the last of its message, unless [`Segment::more`] says otherwise.
#[derive(Clone)]
pub struct Segment(pub Vec<u8>);

/// One that says where its data goes.
pub fn tagged(opcode: u8, to: Remote) -> Segment {
    Segment(vec![TAGGED | LAST | DDP_VERSION, RDMAP_VERSION | opcode]).remote(to)
}

/// The first of the `nth` message in its queue, from 1.
pub fn untagged(opcode: u8, nth: u32) -> Segment {
    let queue: u32 = match opcode {
        READ => 1,
        TERMINATE => 2,
        _ => 0,
    };
    [0, queue, nth, 0].into_iter().fold(
        Segment(vec![LAST | DDP_VERSION, RDMAP_VERSION | opcode]),
        Segment::word,
    )
}

pub fn read_request(nth: u32, into: Remote, len: usize, from: Remote) -> Segment {
    untagged(READ, nth)
        .remote(into)
        .word(len as u32)
        .remote(from)
}

impl Segment {
    pub const UNTAGGED_LEN: usize = 18;

    pub fn data(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn word(self, word: u32) -> Self {
        self.data(&word.to_be_bytes())
    }

    fn remote(self, at: Remote) -> Self {
        self.word(at.rkey).data(&at.address.to_be_bytes())
    }

    fn with_word(mut self, at: usize, word: u32) -> Self {
        self.0[at..at + 4].copy_from_slice(&word.to_be_bytes());
        self
    }

    pub fn invalidating(self, stag: u32) -> Self {
        self.with_word(2, stag)
    }

    pub fn in_queue(self, queue: u32) -> Self {
        self.with_word(6, queue)
    }

    /// Where in its untagged message it starts.
    pub fn at(self, offset: usize) -> Self {
        self.with_word(14, offset as u32)
    }

    pub fn more(self) -> Self {
        self.flip(0, LAST)
    }

    pub fn flip(mut self, byte: usize, bits: u8) -> Self {
        self.0[byte] ^= bits;
        self
    }
}
