// SPDX-License-Identifier: GPL-2.0-only

//! The arguments of the two registration ioctls.

use ib_wire::Methods;
use ib_wire::mad::class;
use rdmatest_ops::uapi::ib_user_mad::*;
use rdmatest_ops::{Call, Data, Record};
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
            Self::Agent => IB_USER_MAD_REGISTER_AGENT,
            Self::Agent2 => IB_USER_MAD_REGISTER_AGENT2,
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

    /// What `ioctl` is given for it.
    pub fn call(&self, ioctl: Ioctl) -> Call {
        let [_, oui @ ..] = self.oui.to_be_bytes();
        let argument = match ioctl {
            Ioctl::Agent => Data::of(ib_user_mad_reg_req {
                method_mask: method_mask(self.methods, size_of::<c_ulong>()),
                qpn: self.qpn as u8,
                mgmt_class: self.class,
                mgmt_class_version: self.class_version,
                oui,
                rmpp_version: self.rmpp_version,
                ..Record::ZERO
            }),
            Ioctl::Agent2 => Data::of(ib_user_mad_reg_req2 {
                qpn: self.qpn,
                mgmt_class: self.class,
                mgmt_class_version: self.class_version,
                flags: self.flags,
                method_mask: method_mask(self.methods, size_of::<u64>()),
                oui: self.oui,
                rmpp_version: self.rmpp_version,
                ..Record::ZERO
            }),
        };
        let name = ioctls.name(ioctl.number().into()).unwrap_or_default();
        Call::new(name, argument.input_and_output())
    }
}
