// SPDX-License-Identifier: GPL-2.0-only

//! The two frames with which MPA starts a connection.

#[derive(Clone, Debug, PartialEq)]
pub struct Startup {
    pub key: [u8; 16],
    pub flags: u8,
    pub revision: u8,
    pub data: Vec<u8>,
}

impl Startup {
    pub const MARKERS: u8 = 0x80;
    pub const CRC: u8 = 0x40;
    pub const REJECT: u8 = 0x20;
    pub const ENHANCED: u8 = 0x10;
    pub const HEADER_LEN: usize = 20;

    /// Of revision 1, with no private data.
    pub fn request() -> Self {
        Self {
            key: *b"MPA ID Req Frame",
            flags: 0,
            revision: 1,
            data: Vec::new(),
        }
    }

    pub fn reply() -> Self {
        Self {
            key: *b"MPA ID Rep Frame",
            ..Self::request()
        }
    }

    pub fn with(mut self, flags: u8) -> Self {
        self.flags |= flags;
        self
    }

    /// Makes it one of revision 2, whose data starts with how many reads its sender takes and sends.
    pub fn reads(self, taken: u16, sent: u16) -> Self {
        Self {
            revision: 2,
            ..self
        }
        .with(Self::ENHANCED)
        .data(&taken.to_be_bytes())
        .data(&sent.to_be_bytes())
    }

    pub fn data(mut self, bytes: &[u8]) -> Self {
        self.data.extend(bytes);
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        [
            &self.key[..],
            &[self.flags, self.revision],
            &(self.data.len() as u16).to_be_bytes(),
            &self.data,
        ]
        .concat()
    }
}
