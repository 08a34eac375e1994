// SPDX-License-Identifier: GPL-2.0-only

//! Plugging adapters in and out.

use super::super::{require, Error, Owner, Result};
use super::{Port, PortId, Subnet, ADAPTERS};

/// The most SGEs that a work request can have on any adapter.
pub const MAX_SGE: u32 = 32;

/// Declares [`Limits`] from each one's name, default and range.
macro_rules! limits {
    ($($name:ident = $default:expr, $range:expr;)*) => {
        /// An adapter's limits and features. `docs/ibdevsim.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub struct Limits {
            $(pub $name: u32,)*
        }

        impl Limits {
            /// What an adapter has unless told otherwise.
            pub const DEFAULT: Self = Self { $($name: $default,)* };

            /// Sets one by its name.
            pub fn set(&mut self, name: &str, value: u32) -> Result {
                let (field, range) = match name {
                    $(stringify!($name) => (&mut self.$name, $range),)*
                    _ => return Err(Error::Invalid("no such limit")),
                };
                require(range.contains(&value), Error::Invalid("a limit is out of range"))?;
                *field = value;
                Ok(())
            }
        }
    };
}

// The lowest values are what ib_mad needs for two ports.
limits! {
    ports = 1, 1..=2;
    grh_required = 0, 0..=1;
    max_pd = 256, 2..=256;
    max_ah = 65536, 0..=1 << 24;
    max_cq = 1024, 2..=1024;
    max_cqe = 65536, 1280..=65536;
    max_qp = 1024, 4..=1024;
    max_qp_wr = 16384, 512..=16384;
    max_sge = MAX_SGE, 2..=MAX_SGE;
    max_srq = 64, 0..=64;
    max_srq_wr = 16384, 1..=16384;
    max_srq_sge = MAX_SGE, 1..=MAX_SGE;
    max_mcast_attach = 512, 0..=512;
}

/// An adapter that is plugged in.
#[derive(Clone)]
pub struct Adapter {
    /// Fixed while it is there.
    pub limits: Limits,
    /// Who hears of its ports' events. Until there is one, they wait.
    pub owner: Option<Owner>,
    /// Its NodeDescription.
    pub description: [u8; 64],
}

impl Subnet {
    /// Plugs an adapter in. If the subnet manager is on, its ports are active on return.
    pub fn add_adapter(&mut self, adapter: u8, limits: Limits) -> Result {
        require(
            adapter < ADAPTERS,
            Error::Invalid("adapters are numbered 0 to 7"),
        )?;
        require(
            self.adapter(adapter).is_err(),
            Error::Exists("that adapter is there already"),
        )?;
        let mut description = [0; 64];
        description[..8].copy_from_slice(b"ibdevsim");
        description[8] = b'0' + adapter;
        self.adapters[usize::from(adapter)] = Some(Adapter {
            limits,
            owner: None,
            description,
        });
        for number in 1..=limits.ports as u8 {
            let id = PortId { adapter, number };
            *self.port_mut(id) = Port::of_adapter();
            self.set_cable(id, true);
            // Its driver has yet to read the state that these events would announce.
            while self.port_mut(id).take_event().is_some() {}
        }
        Ok(())
    }

    pub(in super::super) fn remove_adapter(&mut self, adapter: u8) -> Result {
        for number in 1..=self.adapter(adapter)?.limits.ports as u8 {
            let id = PortId { adapter, number };
            self.set_cable(id, false);
            *self.port_mut(id) = Port::new();
        }
        self.adapters[usize::from(adapter)] = None;
        Ok(())
    }
}
