// SPDX-License-Identifier: GPL-2.0-only

//! A QP.

use super::super::client::Port;
use super::super::{bindings as c, convert};
use super::resources::{happened, Resources};
use super::EndpointConfig;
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
/// `qp` is a live RC or UD QP that only `drop` destroys. It was made on the PD, the CQ and the SRQ
/// of `resources`, with their context. The type is not `Sync`, so calls on the QP do not overlap.
pub struct Endpoint {
    pub(super) qp: *mut c::ib_qp,
    /// Whether the connection manager changes the QP, which it does from threads of its own.
    pub(super) managed: bool,
    attached: Cell<Option<(Gid, u16)>>,
    resources: Arc<Resources>,
}

impl core::ops::Deref for Endpoint {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        &self.resources
    }
}

impl Endpoint {
    /// Makes a QP, in Reset, on resources of its own.
    pub fn new(port: &Port, config: EndpointConfig) -> Result<Self> {
        let resources = Arc::new(Resources::new(port, config)?, GFP_KERNEL)?;
        Self::plain(resources, config.kind, [config.queue; 2])
    }

    /// Makes a QP for the connection manager, with room for one [`Endpoint::transfer`].
    /// [`Endpoint::modify`] refuses to change it.
    ///
    /// # Safety
    ///
    /// `create` must return a new QP made of its arguments, which is then this value's to destroy.
    /// Every other use of the QP must end before this value is dropped.
    pub unsafe fn managed(
        port: &Port,
        config: EndpointConfig,
        create: impl FnOnce(*mut c::ib_pd, &mut c::ib_qp_init_attr) -> Result<*mut c::ib_qp>,
    ) -> Result<Self> {
        let resources = Arc::new(Resources::new(port, config)?, GFP_KERNEL)?;
        let with_contexts = |pd: *mut c::ib_pd, init: &mut c::ib_qp_init_attr| {
            (init.port_num, init.cap.max_rdma_ctxs) = (port.as_raw().1, 1);
            create(pd, init)
        };
        // SAFETY: The caller says that `create` returns a new QP made of its arguments.
        let mut this =
            unsafe { Self::on(resources, config.kind, [config.queue; 2], with_contexts) }?;
        this.managed = true;
        Ok(this)
    }

    /// Makes another QP on the same resources.
    pub fn sibling(&self, kind: QpKind, sends: QueueSize, receives: QueueSize) -> Result<Self> {
        Self::plain(self.resources.clone(), kind, [sends, receives])
    }

    fn plain(resources: Arc<Resources>, kind: QpKind, sizes: [QueueSize; 2]) -> Result<Self> {
        // SAFETY: `on` passes the live PD and queues of `resources`, and `ib_create_qp` returns a
        // new QP made of them.
        unsafe {
            Self::on(resources, kind, sizes, |pd, init| {
                from_err_ptr(c::shim_create_qp(pd, init))
            })
        }
    }

    /// # Safety
    ///
    /// `create` must return a new QP made of its arguments, which is then this value's to destroy.
    unsafe fn on(
        resources: Arc<Resources>,
        kind: QpKind,
        [sends, receives]: [QueueSize; 2],
        create: impl FnOnce(*mut c::ib_pd, &mut c::ib_qp_init_attr) -> Result<*mut c::ib_qp>,
    ) -> Result<Self> {
        // QP0 and QP1 belong to the MAD layer.
        if !matches!(kind, QpKind::Rc | QpKind::Ud) {
            return Err(EINVAL);
        }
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
            managed: false,
            attached: Cell::new(None),
            resources,
        })
    }

    /// The QP's number.
    pub fn number(&self) -> u32 {
        // SAFETY: By the type's invariant the QP is live, and its number never changes.
        unsafe { (*self.qp).qp_num }
    }

    /// Whether the completion that was polled last is this QP's.
    pub fn owns_last_completion(&self) -> bool {
        self.last_qp.get() == self.qp as usize
    }

    /// Changes the QP with `ib_modify_qp`.
    pub fn modify(&self, changes: QpChanges) -> Result {
        // The core does not lock a QP against two changes at once.
        if self.managed {
            return Err(EBUSY);
        }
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
        // SAFETY: By the type's invariant the QP is live, and nobody else is changing it. `attr` is
        // a local that has all that `mask` names, and both of its port numbers are checked.
        to_result(unsafe { c::ib_modify_qp(self.qp, &mut attr, mask as c_int) })
    }

    /// The QP's state, from `ib_query_qp`.
    pub fn state(&self) -> Result<QpState> {
        let mut attr = c::ib_qp_attr::default();
        let mut init = c::ib_qp_init_attr::default();
        // SAFETY: By the type's invariant the QP is live, and both answers go to locals.
        to_result(unsafe {
            c::ib_query_qp(self.qp, &mut attr, c::IB_QP_STATE as c_int, &mut init)
        })?;
        QpState::from_number(attr.qp_state).ok_or(ERANGE)
    }

    /// Attaches the QP to a multicast group instead of the one before, or to none.
    pub fn attach(&self, group: Option<(Gid, u16)>) -> Result {
        if let Some((mgid, mlid)) = self.attached.get() {
            // SAFETY: By the type's invariant the QP is live, and the driver copies the GID.
            to_result(unsafe {
                c::ib_detach_mcast(self.qp, &mut c::ib_gid { raw: mgid.0 }, mlid)
            })?;
            self.attached.set(None);
        }
        if let Some((mgid, mlid)) = group {
            // SAFETY: By the type's invariant the QP is live, and the driver copies the GID.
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
        // SAFETY: By the type's invariant the QP is live, and nothing uses it after this.
        if unsafe { c::ib_destroy_qp_user(self.qp, null_mut()) } != 0 {
            self.resources.has_leaked_qp.set(true);
        }
    }
}
