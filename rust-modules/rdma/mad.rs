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
/// `raw` is registered on `port` until `drop`, and its context is `inbox`. Each of its sends has an
/// address handle (AH) of its own.
pub struct Agent {
    raw: *mut bindings::ib_mad_agent,
    inbox: Pin<KBox<Inbox>>,
    port: Port,
}

// SAFETY: Any thread may send on an agent or unregister it, and the other members are `Send`.
unsafe impl Send for Agent {}

impl Agent {
    /// Registers an agent. With no `registration`, it receives only responses.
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
                // SAFETY: `Methods` yields numbers below 128, and the bitmap has that many bits.
                unsafe { bindings::shim_set_bit(method.into(), request.method_mask.as_mut_ptr()) };
            }
            request
        });
        let (device, number) = port.as_raw();
        // SAFETY: `port` keeps the device and its MAD layer there, and the core copies the request.
        // The context is an inbox, as both handlers ask, and `drop` unregisters the agent before
        // that goes.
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
        // SAFETY: By the type's invariant the agent is registered, and only registering writes
        // `hi_tid`.
        u64::from(unsafe { (*self.raw).hi_tid }) << 32 | u64::from(low)
    }

    /// Sends `mad` to QP1 at `to`. With a `timeout_ms` above zero, it awaits a response.
    pub fn send(&self, to: Address, mad: &Mad, timeout_ms: u16, retries: u8) -> Result {
        let ah = self.create_ah(to)?;
        let header_len = MadHeader::LEN as c_int;
        let data_len = (Mad::LEN - MadHeader::LEN) as c_int;
        let gfp = kernel::bindings::GFP_KERNEL;
        // SAFETY: By the type's invariant the agent is registered. The two lengths give the buffer
        // room for one MAD. We own it and `ah` unless the post succeeds, and then `sent` frees
        // both.
        unsafe {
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
        // SAFETY: `port` keeps the device registered, and it has this port. By the type's invariant
        // the agent is registered, so the MAD layer keeps its QP and that QP's PD.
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
    ///
    /// `enough` runs under a spinlock, so it must not sleep.
    pub fn events(&self, ms: u32, enough: impl Fn(&[Event]) -> bool) -> Result<KVec<Event>> {
        let events = &self.inbox.events;
        let ready = || events.with(|events| events.as_ref().map_or(true, |list| enough(list)));
        self.inbox.arrived.wait_for(ms, || ready().then_some(()));
        events.with(|events| core::mem::replace(events, Ok(KVec::new())))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the agent is registered. The call cancels its sends and
        // waits for its handlers, so the inbox can go afterwards.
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
    // SAFETY: By the invariant of `Agent` the context is an inbox, and the send has its own AH. The
    // MAD layer calls this once for each send, and so gives back the buffer, which holds a whole
    // MAD.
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
    // SAFETY: By the invariant of `Agent` the context is an inbox. The MAD layer gives the handler
    // the buffer to free, and both members of the union point to a whole MAD.
    unsafe {
        let mad = (*completion).recv_buf.__bindgen_anon_1.mad;
        let header = MadHeader::decode(&*mad.cast::<[u8; MadHeader::LEN]>());
        (*(*agent).context.cast::<Inbox>()).push(Event::Received(header));
        bindings::ib_free_recv_mad(completion);
    }
}
