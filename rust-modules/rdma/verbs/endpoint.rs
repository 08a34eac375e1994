// SPDX-License-Identifier: GPL-2.0-only

//! A QP.

use super::super::client::Port;
use super::super::{bindings as c, convert};
use super::resources::{happened, Resources};
use super::Shape;
use crate::wire::verbs::{QpChanges, QpKind, QpState, QueueSize};
use crate::wire::Gid;
use core::cell::Cell;
use core::ptr::null_mut;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::prelude::*;
use kernel::sync::Arc;

/// A QP with its [`Resources`].
///
/// # Invariants
///
/// `qp` is ours, and was made on `resources`.
pub struct Endpoint {
    pub(super) qp: *mut c::ib_qp,
    attached: Cell<Option<(Gid, u16)>>,
    resources: Arc<Resources>,
}

impl core::ops::Deref for Endpoint {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        &self.resources
    }
}

fn create_plain(pd: *mut c::ib_pd, init: &mut c::ib_qp_init_attr) -> Result<*mut c::ib_qp> {
    // SAFETY: Only `Endpoint::on` calls this, with live objects.
    from_err_ptr(unsafe { c::shim_create_qp(pd, init) })
}

impl Endpoint {
    /// The QP starts in Reset.
    pub fn new(port: &Port, shape: Shape) -> Result<Self> {
        // SAFETY: `create_plain` returns a new QP.
        unsafe { Self::made_by(port, shape, create_plain) }
    }

    /// # Safety
    ///
    /// `create` must return a new QP made of its arguments, which is then this value's to destroy.
    pub unsafe fn made_by(
        port: &Port,
        shape: Shape,
        create: impl FnOnce(*mut c::ib_pd, &mut c::ib_qp_init_attr) -> Result<*mut c::ib_qp>,
    ) -> Result<Self> {
        Self::on(
            Arc::new(Resources::new(port, shape)?, GFP_KERNEL)?,
            shape.kind,
            [shape.queue; 2],
            create,
        )
    }

    /// Another QP on the same resources.
    pub fn sibling(&self, kind: QpKind, sends: QueueSize, receives: QueueSize) -> Result<Self> {
        Self::on(
            self.resources.clone(),
            kind,
            [sends, receives],
            create_plain,
        )
    }

    fn on(
        resources: Arc<Resources>,
        kind: QpKind,
        [sends, receives]: [QueueSize; 2],
        create: impl FnOnce(*mut c::ib_pd, &mut c::ib_qp_init_attr) -> Result<*mut c::ib_qp>,
    ) -> Result<Self> {
        let mut init = c::ib_qp_init_attr {
            event_handler: Some(happened),
            qp_context: resources.context(),
            send_cq: resources.cq,
            recv_cq: resources.cq,
            srq: resources.srq,
            cap: c::ib_qp_cap {
                max_send_wr: sends.requests,
                max_recv_wr: receives.requests,
                max_send_sge: sends.sges,
                max_recv_sge: receives.sges,
                ..Default::default()
            },
            sq_sig_type: c::IB_SIGNAL_REQ_WR,
            qp_type: kind as u32,
            ..Default::default()
        };
        Ok(Self {
            qp: create(resources.pd, &mut init)?,
            attached: Cell::new(None),
            resources,
        })
    }

    /// The QP's number.
    pub fn number(&self) -> u32 {
        // SAFETY: By the type's invariant.
        unsafe { (*self.qp).qp_num }
    }

    /// Whether the completion that was polled last is this QP's.
    pub fn owns_last_completion(&self) -> bool {
        self.details.get().qp == self.qp as usize
    }

    /// `ib_modify_qp`.
    pub fn modify(&self, changes: QpChanges) -> Result {
        // The core uses a kernel caller's port number as an index, unchecked.
        if changes
            .port
            .is_some_and(|port| u32::from(port) != self.port.as_raw().1)
        {
            return Err(EINVAL);
        }
        let mut attr = c::ib_qp_attr::default();
        let mask = convert::write_changes(&changes, &mut attr);
        if let Some(address) = &changes.address {
            attr.ah_attr = self.port.local_address(address)?;
        }
        // SAFETY: By the type's invariant.
        to_result(unsafe { c::ib_modify_qp(self.qp, &mut attr, mask as c_int) })
    }

    /// The QP's state, from `ib_query_qp`.
    pub fn state(&self) -> Result<QpState> {
        let (mut attr, mut init) = (c::ib_qp_attr::default(), c::ib_qp_init_attr::default());
        // SAFETY: By the type's invariant.
        to_result(unsafe {
            c::ib_query_qp(self.qp, &mut attr, c::IB_QP_STATE as c_int, &mut init)
        })?;
        QpState::from_number(attr.qp_state).ok_or(ERANGE)
    }

    /// Attaches the QP to a multicast group instead of the one before, or to none.
    pub fn attach(&self, group: Option<(Gid, u16)>) -> Result {
        if let Some((mgid, mlid)) = self.attached.take() {
            // SAFETY: By the type's invariant.
            to_result(unsafe {
                c::ib_detach_mcast(self.qp, &mut c::ib_gid { raw: mgid.0 }, mlid)
            })?;
        }
        if let Some((mgid, mlid)) = group {
            // SAFETY: By the type's invariant.
            to_result(unsafe {
                c::ib_attach_mcast(self.qp, &mut c::ib_gid { raw: mgid.0 }, mlid)
            })?;
        }
        self.attached.set(group);
        Ok(())
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let _ = self.attach(None);
        // SAFETY: By the type's invariant.
        unsafe { c::ib_destroy_qp_user(self.qp, null_mut()) };
    }
}
