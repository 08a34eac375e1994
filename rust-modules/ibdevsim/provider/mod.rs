// SPDX-License-Identifier: GPL-2.0-only

//! The binding layer between the RDMA core and the model. It decides nothing.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)
//!
//! Everything here rests on two contracts.
//!
//! - *The core's:* it calls an operation only on an [`Adapter`] that is not yet freed, with valid
//!   arguments and with objects that our `create_` operations have accepted. Its users keep the
//!   memory of a work request alive until that completes, or its queue is reset or destroyed.
//! - *The model's:* the [`Owner`](crate::fabric::Owner)s that it hands back are those of objects
//!   that it still holds, and it uses memory as [`Memory`] says.

mod adapter;
mod export;
mod objects;
mod ports;
mod requests;

pub(crate) use adapter::{Adapter, Parent};
pub(crate) use export::Export;

use crate::engine::Engine;
use crate::fabric::subnet::Limits;
use crate::fabric::{Memory, Notice};
use crate::rdma::bindings as c;
use crate::wire::verbs::Sge;
use kernel::ffi::c_int;
use kernel::prelude::*;

/// What the core allocates for one of its structs: the struct, then our part.
#[repr(C)]
struct Object<C, S> {
    core: C,
    ours: S,
}

/// Our part of one of the core's structs.
trait Extended: Sized {
    type Ours;
    const SIZE: usize = size_of::<Object<Self, Self::Ours>>();
}

/// Where our part of `object` is.
fn ours<C: Extended>(object: *mut C) -> *mut C::Ours {
    object
        .wrapping_byte_add(core::mem::offset_of!(Object<C, C::Ours>, ours))
        .cast()
}

/// Our part of a device.
#[derive(Clone, Copy)]
struct Context {
    engine: *const Engine,
    index: u8,
    limits: Limits,
}

impl Extended for c::ib_device {
    type Ours = Context;
}

/// The engine of a device, and its adapter's number.
///
/// # Safety
///
/// `device` must be an [`Adapter`]'s, which must outlive the reference.
unsafe fn context<'a>(device: *mut c::ib_device) -> (&'a Engine, u8) {
    // SAFETY: By the caller's promise. The adapter holds a reference on the engine.
    unsafe { (&*(*ours(device)).engine, (*ours(device)).index) }
}

/// Runs an operation's body, and returns 0 or its errno.
fn errno(body: impl FnOnce() -> Result) -> c_int {
    body().map_or_else(Error::to_errno, |()| 0)
}

/// With no DMA device, an SGE's address is a kernel virtual address.
pub(crate) struct VirtualDma(());

/// For the engine to pass to the model.
pub(crate) const MEMORY: VirtualDma = VirtualDma(());

impl Memory for VirtualDma {
    fn read(&self, from: &Sge, to: &mut [u8]) {
        assert!(to.len() <= from.len as usize);
        // SAFETY: By both contracts, `from` is memory that is still posted.
        unsafe {
            c::shim_memcpy(
                to.as_mut_ptr().cast(),
                from.address as usize as *const _,
                to.len(),
            )
        }
    }

    fn write(&self, to: &Sge, offset: usize, from: &[u8]) {
        assert!(offset + from.len() <= to.len as usize);
        // SAFETY: By both contracts, `to` is memory that is still posted.
        unsafe {
            c::shim_memcpy(
                (to.address as usize + offset) as *mut _,
                from.as_ptr().cast(),
                from.len(),
            )
        }
    }
}

/// Makes a callback that the model has just handed out. The engine calls this with no spinlock
/// held, since handlers post again, and keeps the object from being destroyed meanwhile.
pub(crate) fn call_back(notice: Notice) {
    let event = |device, kind: crate::wire::verbs::Event, element| c::ib_event {
        device,
        element,
        event: kind as u32,
    };
    // SAFETY: By the model's contract, each owner is a live object of the notice's kind. Handlers
    // are read now, because the core installs a CQ's after it is created.
    unsafe {
        match notice {
            Notice::Completion(owner) => {
                let cq = owner as *mut c::ib_cq;
                (*cq)
                    .comp_handler
                    .into_iter()
                    .for_each(|handler| handler(cq, (*cq).cq_context));
            }
            Notice::Cq(owner, kind) => {
                let cq = owner as *mut c::ib_cq;
                let mut event = event((*cq).device, kind, c::ib_event__bindgen_ty_1 { cq });
                (*cq)
                    .event_handler
                    .into_iter()
                    .for_each(|handler| handler(&mut event, (*cq).cq_context));
            }
            Notice::Qp(owner, kind) => {
                let qp = owner as *mut c::ib_qp;
                let mut event = event((*qp).device, kind, c::ib_event__bindgen_ty_1 { qp });
                (*qp)
                    .event_handler
                    .into_iter()
                    .for_each(|handler| handler(&mut event, (*qp).qp_context));
            }
            Notice::Srq(owner, kind) => {
                let srq = owner as *mut c::ib_srq;
                let mut event = event((*srq).device, kind, c::ib_event__bindgen_ty_1 { srq });
                (*srq)
                    .event_handler
                    .into_iter()
                    .for_each(|handler| handler(&mut event, (*srq).srq_context));
            }
            Notice::Port(owner, port, kind) => {
                c::ib_dispatch_event(&event(
                    owner as *mut c::ib_device,
                    kind,
                    c::ib_event__bindgen_ty_1 {
                        port_num: port.into(),
                    },
                ));
            }
        }
    }
}

/// [`call_back`] in process context. As after an interrupt, NAPI then runs at once and not in ksoftirqd.
pub(crate) fn call_back_from_task(notice: Notice) {
    // SAFETY: The calls are paired, and a task may make them.
    unsafe {
        c::shim_local_bh_disable();
        call_back(notice);
        c::shim_local_bh_enable();
    }
}
