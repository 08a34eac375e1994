// SPDX-License-Identifier: GPL-2.0-only

//! Plugging HCAs in and out.

use super::super::{require, Error, Owner, Result};
use super::{Limits, Port, PortId, Subnet, ADAPTERS};

/// An HCA that is plugged in.
#[derive(Clone)]
pub struct Adapter {
    /// Fixed while it is there.
    pub limits: Limits,
    /// Who hears of its ports' events. Until there is one, they wait.
    pub owner: Option<Owner>,
    /// The HCA's NodeDescription.
    pub description: [u8; 64],
}

impl Subnet {
    /// Plugs an HCA in. If the subnet manager is on, its ports are active on return.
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
