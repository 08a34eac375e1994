// SPDX-License-Identifier: GPL-2.0-only

//! What an HCA's interrupt tells the core and the ULPs.
//!
//! Handlers post and poll, so a provider makes these calls with none of its own locks held. An
//! object is *live* from the success of its `create_` operation until its `destroy_` operation
//! returns.

use super::super::bindings::{self as c, ib_event__bindgen_ty_1 as Element};
use super::Handle;
use crate::wire::verbs::Event;

fn event(device: *mut c::ib_device, kind: Event, element: Element) -> c::ib_event {
    c::ib_event {
        device,
        element,
        event: kind as u32,
    }
}

/// Says that an armed CQ has a new entry.
///
/// # Safety
///
/// `cq` must be a CQ that stays live during the call, and that no other call of this function names
/// meanwhile.
pub unsafe fn completion(cq: Handle) {
    let cq = cq as *mut c::ib_cq;
    // SAFETY: The CQ is live, and its ULP keeps the handler's context valid for as long as it is.
    // `__ib_alloc_cq` sets the handler after `create_cq`, but before it arms the CQ.
    unsafe {
        if let Some(handler) = (*cq).comp_handler {
            handler(cq, (*cq).cq_context);
        }
    }
}

/// Reports an event of a CQ.
///
/// # Safety
///
/// `cq` must be a CQ that stays live during the call, and `kind` an event of CQs.
pub unsafe fn cq_event(cq: Handle, kind: Event) {
    let cq = cq as *mut c::ib_cq;
    // SAFETY: The CQ is live, and its ULP keeps the handler's context valid for as long as it is.
    unsafe {
        if let Some(handler) = (*cq).event_handler {
            let mut event = event((*cq).device, kind, Element { cq });
            handler(&mut event, (*cq).cq_context);
        }
    }
}

/// Reports an event of a QP.
///
/// # Safety
///
/// `qp` must be a QP that stays live during the call, and `kind` an event of QPs.
pub unsafe fn qp_event(qp: Handle, kind: Event) {
    let qp = qp as *mut c::ib_qp;
    // SAFETY: The QP is live, and its ULP keeps the handler's context valid for as long as it is.
    unsafe {
        if let Some(handler) = (*qp).event_handler {
            let mut event = event((*qp).device, kind, Element { qp });
            handler(&mut event, (*qp).qp_context);
        }
    }
}

/// Reports an event of an SRQ.
///
/// # Safety
///
/// `srq` must be an SRQ that stays live during the call, and `kind` an event of SRQs.
pub unsafe fn srq_event(srq: Handle, kind: Event) {
    let srq = srq as *mut c::ib_srq;
    // SAFETY: The SRQ is live, and its ULP keeps the handler's context valid for as long as it is.
    unsafe {
        if let Some(handler) = (*srq).event_handler {
            let mut event = event((*srq).device, kind, Element { srq });
            handler(&mut event, (*srq).srq_context);
        }
    }
}

/// Reports an event of a port.
///
/// # Safety
///
/// `device` must be the handle of a [`Registration`](super::Registration) that is not dropped
/// before the call returns. `port` must be one of its ports, and `kind` an event of ports.
pub unsafe fn port_event(device: Handle, port: u32, kind: Event) {
    let event = event(device as *mut _, kind, Element { port_num: port });
    // SAFETY: The device is registered. The core copies the event into work, which unregistering
    // flushes.
    unsafe { c::ib_dispatch_event(&event) }
}
