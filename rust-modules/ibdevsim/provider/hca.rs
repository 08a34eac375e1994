// SPDX-License-Identifier: GPL-2.0-only

//! Plugging an HCA in, and pulling it out.

use super::Engine;
use crate::fabric::subnet::{node_guid, Limits};
use crate::fabric::verbs::LOCAL_DMA_LKEY;
use crate::fabric::{self, Owner};
use crate::rdma::bindings::attribute_group;
use crate::rdma::provider::{Identity, Registration};
use kernel::prelude::*;
use kernel::sync::Arc;

#[allow(unsafe_code)]
unsafe extern "C" {
    /// It is a constant of `shim.c`.
    safe static ibdevsim_attr_group: attribute_group;
}

/// The model's HCA number `index`. Dropping it takes the HCA out of the model.
pub(super) struct Hca {
    pub(super) engine: Arc<Engine>,
    pub(super) index: u8,
    pub(super) limits: Limits,
}

impl Drop for Hca {
    fn drop(&mut self) {
        // Any callback may be of an object that a client has left behind.
        let _ = self
            .engine
            .between_callbacks(|_, _| true, |fabric| fabric.remove_adapter(self.index));
    }
}

/// An HCA as the kernel's device `ibdevsimN`.
///
/// Dropping it pulls the HCA out. The fabric runs on meanwhile, since clients drain their queues.
pub(crate) struct RegisteredHca {
    engine: Arc<Engine>,
    index: u8,
    registration: Registration<Hca>,
}

impl RegisteredHca {
    /// Adds HCA `index` to the model, which may refuse, and registers it. The kernel's clients bind
    /// during this call.
    pub(crate) fn new(
        engine: &Arc<Engine>,
        index: u8,
        limits: Limits,
    ) -> Result<fabric::Result<Self>> {
        let added = engine.change(|fabric| {
            fabric.subnet.add_adapter(index, limits)?;
            Ok(fabric.subnet.adapter(index)?.description)
        });
        let description = match added {
            Ok(description) => description,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let hca = Hca {
            engine: engine.clone(),
            index,
            limits,
        };
        let identity = Identity {
            name: core::ffi::CStr::from_bytes_until_nul(&description).map_err(|_| EINVAL)?,
            node_guid: node_guid(index),
            description,
            attributes: &ibdevsim_attr_group,
            ports: limits.ports,
            local_dma_lkey: LOCAL_DMA_LKEY,
        };
        #[allow(unsafe_code)]
        // SAFETY: `Hca` returns the model's completions as they are. The model makes one only as it
        // takes a request off its queue, with that request's id and its QP's owner, in that queue's
        // CQ. It purges a QP's completions when the QP is reset or destroyed, and reaches pages
        // only through an MR's present list.
        let registration = unsafe { Registration::new(hca, &identity) }?;
        let this = Self {
            engine: engine.clone(),
            index,
            registration,
        };
        // INVARIANT: Of `Engine`. `drop` takes the owner back before the registration goes.
        engine.change(|fabric| this.set_owner(fabric, Some(this.registration.handle())))?;
        Ok(Ok(this))
    }

    fn set_owner(&self, fabric: &mut fabric::Fabric, owner: Option<Owner>) -> fabric::Result {
        fabric.subnet.adapter_mut(self.index)?.owner = owner;
        Ok(())
    }
}

impl Drop for RegisteredHca {
    fn drop(&mut self) {
        let _ = self.engine.between_callbacks(
            |_, owner| owner == self.registration.handle(),
            |fabric| self.set_owner(fabric, None),
        );
    }
}
