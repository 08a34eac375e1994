// SPDX-License-Identifier: GPL-2.0-only

//! The management datagram and its common header.

use super::layout::{layout, Layout};

/// The Q_Key of every port's QP1.
pub const GSI_QKEY: u32 = 0x8001_0000;

/// Management classes.
#[allow(missing_docs)]
pub mod class {
    pub const SUBNET_LID_ROUTED: u8 = 0x01;
    pub const SUBNET_ADMINISTRATION: u8 = 0x03;
    pub const PERFORMANCE: u8 = 0x04;
    pub const COMMUNICATION: u8 = 0x07;
    /// The first vendor class without an OUI. Nothing in the kernel claims it.
    pub const VENDOR: u8 = 0x09;
    /// The first vendor class with an OUI and RMPP.
    pub const VENDOR_OUI: u8 = 0x30;
    pub const VENDOR_OUI_LAST: u8 = 0x4f;
    pub const SUBNET_DIRECTED: u8 = 0x81;
}

/// Methods.
#[allow(missing_docs)]
pub mod method {
    pub const GET: u8 = 0x01;
    pub const SET: u8 = 0x02;
    pub const SEND: u8 = 0x03;
    pub const TRAP: u8 = 0x05;
    /// Routed by transaction id as a response is, although [`RESPONSE`] is clear.
    pub const TRAP_REPRESS: u8 = 0x07;
    pub const GET_TABLE: u8 = 0x12;
    pub const DELETE: u8 = 0x15;
    /// The bit that marks a response.
    pub const RESPONSE: u8 = 0x80;
    pub const GET_RESPONSE: u8 = GET | RESPONSE;
}

/// The status codes that all classes share.
#[allow(missing_docs)]
pub mod status {
    pub const BAD_VERSION: u16 = 0x0004;
    pub const UNSUPPORTED_METHOD: u16 = 0x0008;
    pub const UNSUPPORTED_ATTRIBUTE: u16 = 0x000c;
    pub const INVALID_VALUE: u16 = 0x001c;
}

layout! {
    /// The first bytes of every MAD.
    pub struct MadHeader: 24 {
        base_version: u8 = 8,
        class: u8 = 8,
        class_version: u8 = 8,
        method: u8 = 8,
        status: u16 = 16,
        class_specific: u16 = 16,
        tid: u64 = 64,
        attribute: u16 = 16,
        reserved: u16 = 16,
        modifier: u32 = 32,
    }
}

impl MadHeader {
    /// A request of base and class version 1.
    pub const fn request(class: u8, method: u8, tid: u64) -> Self {
        Self {
            base_version: 1,
            class,
            class_version: 1,
            method,
            tid,
            ..Self::ZERO
        }
    }

    /// The header that answers this one.
    pub const fn response(self, status: u16) -> Self {
        let method = match self.method {
            method::SET => method::GET_RESPONSE,
            other => other | method::RESPONSE,
        };
        Self {
            method,
            status,
            ..self
        }
    }

    /// Whether the MAD goes to the sender of a request, and not to the owner of a method.
    pub const fn is_response(&self) -> bool {
        self.method & method::RESPONSE != 0 || self.method == method::TRAP_REPRESS
    }
}

layout! {
    /// What follows the RMPP header in the vendor classes that have an OUI.
    pub struct VendorHeader: 4 {
        reserved: u8 = 8,
        oui: u32 = 24,
    }
}

impl VendorHeader {
    /// Where it lies in a MAD.
    pub const OFFSET: usize = 36;
    /// Where the data after it starts.
    pub const DATA: usize = 40;
}

layout! {
    /// The start of the attribute by which a class says what it can do. The rest redirects.
    pub struct ClassPortInfo: 8 {
        base_version: u8 = 8,
        class_version: u8 = 8,
        capabilities: u16 = 16,
        capabilities2: u32 = 27,
        response_time: u8 = 5,
    }
}

impl ClassPortInfo {
    /// The attribute's id in every class.
    pub const ATTRIBUTE: u16 = 0x01;

    /// That of an agent that answers within a second.
    pub const fn new(class_version: u8, capabilities: u16, capabilities2: u32) -> Self {
        Self {
            base_version: 1,
            class_version,
            capabilities,
            capabilities2,
            response_time: 18,
        }
    }
}

/// One management datagram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mad(pub [u8; Mad::LEN]);

impl Mad {
    /// The size of every MAD.
    pub const LEN: usize = 256;

    /// A MAD with `header` and zeros after it.
    pub fn new(header: MadHeader) -> Self {
        Self([0; Self::LEN]).with(0, &header)
    }

    /// The common header.
    pub fn header(&self) -> MadHeader {
        self.get(0)
    }

    /// The record at byte `offset`.
    pub fn get<T: Layout>(&self, offset: usize) -> T {
        T::decode(&self.0[offset..])
    }

    /// Puts `record` at byte `offset`.
    pub fn put<T: Layout>(&mut self, offset: usize, record: &T) {
        record.encode(&mut self.0[offset..]);
    }

    /// This MAD with `record` at byte `offset`.
    pub fn with<T: Layout>(mut self, offset: usize, record: &T) -> Self {
        self.put(offset, record);
        self
    }
}

impl AsRef<[u8]> for Mad {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
