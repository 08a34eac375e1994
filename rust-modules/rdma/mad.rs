// SPDX-License-Identifier: GPL-2.0-only

//! MAD agents.
//!
//! C header: [`include/rdma/ib_mad.h`](srctree/include/rdma/ib_mad.h)

use super::bindings;
use super::client::{Address, Port};
use super::sync::{IrqLock, Signal};
use crate::wire::{Layout, Mad, MadHeader, Methods};
use core::ptr;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::prelude::*;

/// The requests that an agent asks for.
#[derive(Clone, Copy)]
pub struct Registration {
    /// The management class.
    pub class: u8,
    /// The class's version.
    pub class_version: u8,
    /// For the vendor classes that have one.
    pub oui: [u8; 3],
    /// Set bit by bit with the kernel's own `__set_bit`.
    pub methods: Methods,
}

impl Registration {
    /// `methods` of version 1 of `class`.
    pub const fn new(class: u8, methods: Methods) -> Self {
        Self {
            class,
            class_version: 1,
            oui: [0; 3],
            methods,
        }
    }
}

/// How a send ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendStatus {
    /// It went out, and was answered if it had a timeout.
    Success,
    /// No response came.
    TimedOut,
    /// Any other `enum ib_wc_status`.
    Failed(u32),
}

/// What the MAD layer told an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A MAD arrived.
    Received(MadHeader),
    /// The send of the MAD with this transaction id ended, after this many retries.
    Sent(u64, SendStatus, u32),
}

#[pin_data]
struct Inbox {
    /// An error once an event was lost for lack of memory.
    #[pin]
    events: IrqLock<Result<KVec<Event>>>,
    arrived: Signal,
}

impl Inbox {
    fn push(&self, event: Event) {
        self.events.with(|events| {
            if events
                .as_mut()
                .is_ok_and(|list| list.push(event, GFP_ATOMIC).is_err())
            {
                *events = Err(ENOMEM);
            }
        });
        self.arrived.notify();
    }
}

/// An agent on QP1, which queues its events.
///
/// # Invariants
///
/// `raw` is registered on `port`, and its context is `inbox`.
pub struct Agent {
    raw: *mut bindings::ib_mad_agent,
    inbox: Pin<KBox<Inbox>>,
    port: Port,
}

// SAFETY: The MAD layer locks its agents itself, and ties none to a thread.
unsafe impl Send for Agent {}

impl Agent {
    /// With no `registration`, the agent receives only responses.
    pub fn register(port: &Port, registration: Option<Registration>) -> Result<Self> {
        let inbox = pin_init!(Inbox {
            events <- crate::new_irq_lock!(c"mad inbox", Ok(KVec::new())),
            arrived: Signal::new(),
        });
        let inbox = KBox::pin_init(inbox, GFP_KERNEL)?;
        let mut request = registration.map(|registration| {
            let mut request = bindings::ib_mad_reg_req {
                mgmt_class: registration.class,
                mgmt_class_version: registration.class_version,
                oui: registration.oui,
                ..Default::default()
            };
            for method in registration.methods.iter() {
                // SAFETY: The bitmap has a bit for each of the 128 methods.
                unsafe { bindings::shim_set_bit(method.into(), request.method_mask.as_mut_ptr()) };
            }
            request
        });
        let (device, number) = port.as_raw();
        // SAFETY: The port exists, the request is copied, and `drop` unregisters the agent before
        // the inbox is freed.
        let raw = from_err_ptr(unsafe {
            bindings::ib_register_mad_agent(
                device,
                number,
                bindings::IB_QPT_GSI,
                request.as_mut().map_or(ptr::null_mut(), ptr::from_mut),
                0,
                Some(sent),
                Some(received),
                ptr::from_ref::<Inbox>(&inbox).cast_mut().cast(),
                0,
            )
        })?;
        Ok(Self {
            raw,
            inbox,
            port: port.clone(),
        })
    }

    /// A transaction id whose responses are routed to this agent.
    pub fn tid(&self, low: u32) -> u64 {
        // SAFETY: The agent is registered, and `hi_tid` does not change.
        u64::from(unsafe { (*self.raw).hi_tid }) << 32 | u64::from(low)
    }

    /// Sends `mad` to QP1 at `to`. With a `timeout_ms` above zero, it awaits a response.
    pub fn send(&self, to: Address, mad: &Mad, timeout_ms: u16, retries: u8) -> Result {
        let ah = self.create_ah(to)?;
        // SAFETY: The buffer has room for one MAD. Until it is posted we own it and `ah`; after
        // that `sent` frees both.
        unsafe {
            let (header_len, data_len) = (
                MadHeader::LEN as c_int,
                (Mad::LEN - MadHeader::LEN) as c_int,
            );
            let gfp = kernel::bindings::GFP_KERNEL;
            from_err_ptr(bindings::ib_create_send_mad(
                self.raw, 1, 0, 0, header_len, data_len, gfp, 1,
            ))
            .and_then(|buffer| {
                (*buffer).mad.cast::<[u8; Mad::LEN]>().write(mad.0);
                (*buffer).ah = ah;
                (*buffer).timeout_ms = timeout_ms.into();
                (*buffer).retries = retries.into();
                to_result(bindings::ib_post_send_mad(buffer, ptr::null_mut()))
                    .inspect_err(|_| bindings::ib_free_send_mad(buffer))
            })
            .inspect_err(|_| bindings::shim_destroy_ah(ah))
        }
    }

    fn create_ah(&self, to: Address) -> Result<*mut bindings::ib_ah> {
        let (device, number) = self.port.as_raw();
        let mut attr = bindings::rdma_ah_attr::default();
        // SAFETY: The port exists, and a registered agent has a QP with a PD.
        unsafe {
            match to {
                Address::Lid(lid) => bindings::shim_ah_init(&mut attr, device, number, lid.into()),
                Address::Gid(raw, index) => {
                    bindings::shim_ah_init(&mut attr, device, number, 0);
                    bindings::shim_ah_set_grh(&mut attr, &mut bindings::ib_gid { raw }, index, 64);
                }
            }
            // Unlike `rdma_create_ah`, this finds the MAC address on RoCE.
            from_err_ptr(bindings::rdma_create_user_ah(
                (*(*self.raw).qp).pd,
                &mut attr,
                ptr::null_mut(),
            ))
        }
    }

    /// Takes the events so far, once they satisfy `enough` or after `ms` at most.
    pub fn events(&self, ms: u32, enough: impl Fn(&[Event]) -> bool) -> Result<KVec<Event>> {
        let events = &self.inbox.events;
        let ready = || events.with(|events| events.as_ref().map_or(true, |list| enough(list)));
        self.inbox.arrived.wait_for(ms, || ready().then_some(()));
        events.with(|events| core::mem::replace(events, Ok(KVec::new())))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // SAFETY: The agent is registered. No handler runs once this returns.
        unsafe { bindings::ib_unregister_mad_agent(self.raw) }
    }
}

/// # Safety
///
/// `agent` must belong to an [`Agent`], and `completion` to a send that [`Agent::send`] posted.
unsafe extern "C" fn sent(
    agent: *mut bindings::ib_mad_agent,
    completion: *mut bindings::ib_mad_send_wc,
) {
    // SAFETY: By the caller's promise, the context is an inbox, and the buffer is ours again.
    unsafe {
        let buffer = (*completion).send_buf;
        let header = MadHeader::decode(&*(*buffer).mad.cast::<[u8; MadHeader::LEN]>());
        let status = match (*completion).status {
            bindings::IB_WC_SUCCESS => SendStatus::Success,
            bindings::IB_WC_RESP_TIMEOUT_ERR => SendStatus::TimedOut,
            other => SendStatus::Failed(other),
        };
        (*(*agent).context.cast::<Inbox>()).push(Event::Sent(
            header.tid,
            status,
            (*buffer).retries as u32,
        ));
        bindings::shim_destroy_ah((*buffer).ah);
        bindings::ib_free_send_mad(buffer);
    }
}

/// # Safety
///
/// `agent` must belong to an [`Agent`], and `completion` must be a MAD for us to free.
unsafe extern "C" fn received(
    agent: *mut bindings::ib_mad_agent,
    _request: *mut bindings::ib_mad_send_buf,
    completion: *mut bindings::ib_mad_recv_wc,
) {
    // SAFETY: By the caller's promise. Both members of the union point to a MAD.
    unsafe {
        let mad = (*completion).recv_buf.__bindgen_anon_1.mad;
        let header = MadHeader::decode(&*mad.cast::<[u8; MadHeader::LEN]>());
        (*(*agent).context.cast::<Inbox>()).push(Event::Received(header));
        bindings::ib_free_recv_mad(completion);
    }
}
