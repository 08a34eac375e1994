// SPDX-License-Identifier: GPL-2.0-only

//! The arguments of the two registration ioctls.

use super::abi::{self, put, reg_req, reg_req2};
use ib_wire::Methods;
use ib_wire::mad::class;
use std::ffi::c_ulong;
use std::fmt;

/// A way to register an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ioctl {
    /// REGISTER_AGENT, whose mask is the process's longs.
    Agent,
    /// REGISTER_AGENT2, whose mask is two 64-bit words.
    Agent2,
}

impl Ioctl {
    pub const BOTH: [Self; 2] = [Self::Agent, Self::Agent2];

    /// A short name for the keys of observations.
    pub fn key(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Agent2 => "agent2",
        }
    }

    pub fn number(self) -> u32 {
        match self {
            Self::Agent => abi::REGISTER_AGENT,
            Self::Agent2 => abi::REGISTER_AGENT2,
        }
    }
}

impl fmt::Display for Ioctl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Agent => "REGISTER_AGENT",
            Self::Agent2 => "REGISTER_AGENT2",
        })
    }
}

/// What an agent asks for.
#[derive(Clone, Copy, Debug)]
pub struct Registration {
    pub qpn: u32,
    pub class: u8,
    pub class_version: u8,
    pub methods: Methods,
    pub oui: u32,
    pub rmpp_version: u8,
    /// REGISTER_AGENT2 only.
    pub flags: u32,
}

impl Registration {
    /// An agent that sends, and receives only responses.
    pub const CLIENT: Self = Self {
        class: 0,
        class_version: 0,
        ..Self::of(Methods::NONE)
    };
    /// An agent that receives every request of [`class::VENDOR`].
    pub const SERVER: Self = Self::of(Methods::ALL);

    /// `methods` of [`class::VENDOR`], on QP1.
    pub const fn of(methods: Methods) -> Self {
        Self {
            qpn: 1,
            class: class::VENDOR,
            class_version: 1,
            methods,
            oui: 0,
            rmpp_version: 0,
            flags: 0,
        }
    }

    /// Every method of [`class::VENDOR_OUI`] for one vendor.
    pub const fn vendor(oui: u32) -> Self {
        Self {
            class: class::VENDOR_OUI,
            oui,
            ..Self::SERVER
        }
    }

    /// The argument of `ioctl`.
    pub fn encode(&self, ioctl: Ioctl) -> Vec<u8> {
        match ioctl {
            Ioctl::Agent => {
                let mut bytes = vec![0; reg_req::LEN];
                put(
                    &mut bytes,
                    reg_req::METHOD_MASK,
                    mask(self.methods, size_of::<c_ulong>()),
                );
                put(&mut bytes, reg_req::QPN, [self.qpn as u8]);
                put(&mut bytes, reg_req::MGMT_CLASS, [self.class]);
                put(
                    &mut bytes,
                    reg_req::MGMT_CLASS_VERSION,
                    [self.class_version],
                );
                put(&mut bytes, reg_req::OUI, &self.oui.to_be_bytes()[1..]);
                put(&mut bytes, reg_req::RMPP_VERSION, [self.rmpp_version]);
                bytes
            }
            Ioctl::Agent2 => {
                let mut bytes = vec![0; reg_req2::LEN];
                put(&mut bytes, reg_req2::QPN, self.qpn.to_ne_bytes());
                put(&mut bytes, reg_req2::MGMT_CLASS, [self.class]);
                put(
                    &mut bytes,
                    reg_req2::MGMT_CLASS_VERSION,
                    [self.class_version],
                );
                put(&mut bytes, reg_req2::FLAGS, self.flags.to_ne_bytes());
                put(
                    &mut bytes,
                    reg_req2::METHOD_MASK,
                    mask(self.methods, size_of::<u64>()),
                );
                put(&mut bytes, reg_req2::OUI, self.oui.to_ne_bytes());
                put(&mut bytes, reg_req2::RMPP_VERSION, [self.rmpp_version]);
                bytes
            }
        }
    }
}

/// Method m is bit `m % W` of word `m / W`, in this process's byte order.
fn mask(methods: Methods, word_len: usize) -> [u8; 16] {
    let mut bytes = methods
        .iter()
        .fold(0_u128, |bits, method| bits | 1 << method)
        .to_le_bytes();
    if cfg!(target_endian = "big") {
        bytes.chunks_mut(word_len).for_each(<[u8]>::reverse);
    }
    bytes
}
