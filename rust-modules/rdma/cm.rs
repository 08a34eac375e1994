// SPDX-License-Identifier: GPL-2.0-only

//! Connections through the RDMA connection manager, over IPv4.
//!
//! C header: [`include/rdma/rdma_cm.h`](srctree/include/rdma/rdma_cm.h)

use crate::rdma::bindings as c;
use crate::rdma::client::Port;
use crate::rdma::sync::{IrqLock, Signal};
use crate::rdma::verbs::{Endpoint, EndpointConfig};
use core::cell::OnceCell;
use core::net::SocketAddrV4;
use core::ptr;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::{c_int, c_ulong};
use kernel::prelude::*;

/// The start of a message's private data.
pub type Greeting = [u8; 8];

/// Values of [`Event::kind`].
#[allow(missing_docs)]
pub mod kind {
    pub use super::c::{
        RDMA_CM_EVENT_ADDR_RESOLVED as ADDRESS_RESOLVED, RDMA_CM_EVENT_CONNECT_REQUEST as REQUEST,
        RDMA_CM_EVENT_DISCONNECTED as DISCONNECTED, RDMA_CM_EVENT_ESTABLISHED as ESTABLISHED,
        RDMA_CM_EVENT_REJECTED as REJECTED, RDMA_CM_EVENT_ROUTE_RESOLVED as ROUTE_RESOLVED,
    };
}

/// What the connection manager has reported.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Event {
    pub kind: u32,
    pub status: i32,
    pub greeting: Greeting,
}

#[derive(Default)]
struct Inbox {
    /// Oldest first.
    events: [Option<Event>; 8],
    /// The id of the first connection request, or zero.
    request: usize,
}

#[pin_data]
struct Mailbox {
    #[pin]
    inbox: IrqLock<Inbox>,
    signal: Signal,
}

/// One end of one connection. A listener stands for the first request that it gets, too.
///
/// # Invariants
///
/// `raw`, and the inbox's `request` unless it is zero, are ids that only `drop` destroys:
/// [`handle`] returns an error for neither. Their context is `mailbox`. The type is not `Sync`, so
/// calls on them do not overlap.
pub struct Id {
    raw: *mut c::rdma_cm_id,
    endpoint: OnceCell<Endpoint>,
    mailbox: Pin<KBox<Mailbox>>,
}

/// A `struct sockaddr_in`.
fn socket_address(address: SocketAddrV4) -> [u32; 4] {
    const AF_INET: u16 = 2;
    let [a, b] = AF_INET.to_ne_bytes();
    let [c, d] = address.port().to_be_bytes();
    [
        u32::from_ne_bytes([a, b, c, d]),
        u32::from_ne_bytes(address.ip().octets()),
        0,
        0,
    ]
}

/// The parameters of a connection. They point to `greeting`.
fn parameters(greeting: &Greeting) -> c::rdma_conn_param {
    c::rdma_conn_param {
        private_data: greeting.as_ptr().cast(),
        private_data_len: greeting.len() as u8,
        responder_resources: 2,
        initiator_depth: 2,
        retry_count: 7,
        rnr_retry_count: 7,
        ..Default::default()
    }
}

impl Id {
    /// An id for a reliable connection.
    pub fn new() -> Result<Self> {
        let mailbox = KBox::pin_init(
            pin_init!(Mailbox { inbox <- crate::new_irq_lock!(c"rdmatest cm", Inbox::default()), signal: Signal::new() }),
            GFP_KERNEL,
        )?;
        let context = ptr::from_ref::<Mailbox>(&mailbox).cast_mut().cast();
        // SAFETY: The context is a mailbox, as `handle` asks, and `drop` destroys the id before
        // that goes. The namespace and the name are static.
        let raw = from_err_ptr(unsafe {
            c::__rdma_create_kernel_id(
                c::shim_init_net(),
                Some(handle),
                context,
                c::RDMA_PS_TCP,
                c::IB_QPT_RC,
                c"rdmatest".to_bytes().as_ptr().cast(),
            )
        })?;
        Ok(Self {
            raw,
            endpoint: OnceCell::new(),
            mailbox,
        })
    }

    fn request(&self) -> Option<*mut c::rdma_cm_id> {
        let request = self.mailbox.inbox.with(|inbox| inbox.request);
        (request != 0).then_some(request as *mut _)
    }

    fn connection(&self) -> *mut c::rdma_cm_id {
        self.request().unwrap_or(self.raw)
    }

    /// The oldest event, within `ms`.
    pub fn next(&self, ms: u32) -> Option<Event> {
        self.mailbox.signal.wait_for(ms, || {
            self.mailbox.inbox.with(|inbox| {
                let event = inbox.events[0].take()?;
                inbox.events.rotate_left(1);
                Some(event)
            })
        })
    }

    /// Binds to `address`, and listens there.
    pub fn listen(&self, address: SocketAddrV4) -> Result {
        // SAFETY: By the type's invariant the id is live. The core copies the address, whose family
        // gives its length, and checks the id's state.
        unsafe {
            to_result(c::rdma_bind_addr(
                self.raw,
                socket_address(address).as_mut_ptr().cast(),
            ))?;
            to_result(c::rdma_listen(self.raw, 1))
        }
    }

    /// Starts to resolve the peer's address.
    pub fn resolve_address(&self, peer: SocketAddrV4, ms: u32) -> Result {
        let mut own = socket_address(SocketAddrV4::new(*peer.ip(), 0));
        // SAFETY: By the type's invariant the id is live. The core copies both addresses, whose
        // family gives their length, and checks the id's state.
        to_result(unsafe {
            c::rdma_resolve_addr(
                self.raw,
                own.as_mut_ptr().cast(),
                socket_address(peer).as_ptr().cast(),
                ms as c_ulong,
            )
        })
    }

    /// Starts to resolve the route.
    pub fn resolve_route(&self, ms: u32) -> Result {
        // SAFETY: By the type's invariant the id is live, and the core checks its state.
        to_result(unsafe { c::rdma_resolve_route(self.raw, ms as c_ulong) })
    }

    /// Makes the connection's QP, whose states the connection manager then changes.
    pub fn endpoint(&self, port: &Port, config: EndpointConfig) -> Result<&Endpoint> {
        if let Some(endpoint) = self.endpoint.get() {
            return Ok(endpoint);
        }
        let id = self.connection();
        // SAFETY: By the type's invariant the id is live. `rdma_create_qp` checks that it is on the
        // PD's device, and leaves a new QP in it. An id never destroys its QP, and `drop` destroys
        // the ids before the endpoint.
        let endpoint = unsafe {
            Endpoint::managed(port, config, |pd, init| {
                to_result(c::rdma_create_qp(id, pd, init)).map(|()| (*id).qp)
            })
        }?;
        Ok(self.endpoint.get_or_init(|| endpoint))
    }

    /// The QP, once [`Id::endpoint`] has made it.
    pub fn made_endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.get()
    }

    /// Sends a connection request.
    pub fn connect(&self, greeting: &Greeting) -> Result {
        // SAFETY: By the type's invariant the id is live. The core checks its state, and copies the
        // greeting before it returns.
        to_result(unsafe { c::rdma_connect(self.raw, &mut parameters(greeting)) })
    }

    /// Accepts or rejects the listener's request.
    pub fn answer(&self, accept: bool, greeting: &Greeting) -> Result {
        let id = self.request().ok_or(EINVAL)?;
        // SAFETY: By the type's invariant the request's id is live. `rdma_accept` needs the
        // handler's lock, and both calls copy the greeting before they return.
        unsafe {
            c::rdma_lock_handler(id);
            let result = if accept {
                c::rdma_accept(id, &mut parameters(greeting))
            } else {
                c::rdma_reject(
                    id,
                    greeting.as_ptr().cast(),
                    greeting.len() as u8,
                    crate::wire::cm::reason::CONSUMER as u8,
                )
            };
            c::rdma_unlock_handler(id);
            to_result(result)
        }
    }

    /// Ends the connection.
    pub fn disconnect(&self) -> Result {
        // SAFETY: By the type's invariant the id is live, and the core checks that it has a
        // connection.
        to_result(unsafe { c::rdma_disconnect(self.connection()) })
    }
}

impl Drop for Id {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant nothing else destroys these ids. Each call waits for the
        // id's handler, so no request can come once the listener is gone.
        unsafe {
            c::rdma_destroy_id(self.raw);
            if let Some(request) = self.request() {
                c::rdma_destroy_id(request);
            }
        }
    }
}

/// # Safety
///
/// `id` must be an [`Id`]'s or a request to it, and `event` must be valid.
unsafe extern "C" fn handle(id: *mut c::rdma_cm_id, event: *mut c::rdma_cm_event) -> c_int {
    // SAFETY: By the invariant of `Id` the context is a mailbox, and a request inherits its
    // listener's.
    let mailbox = unsafe { &*(*id).context.cast::<Mailbox>() };
    // SAFETY: The core passes an event on its stack. It zeroes each, and fills only `conn` for a
    // connected id, so the private data has the length that is given.
    let event = unsafe {
        let given = (*event).param.conn;
        let mut greeting = Greeting::default();
        if usize::from(given.private_data_len) >= greeting.len() {
            greeting = given.private_data.cast::<Greeting>().read();
        }
        Event {
            kind: (*event).event,
            status: (*event).status,
            greeting,
        }
    };
    let result = mailbox.inbox.with(|inbox| {
        if event.kind == kind::REQUEST {
            // The caller destroys a request that we refuse.
            if inbox.request != 0 {
                return EBUSY.to_errno();
            }
            inbox.request = id as usize;
        }
        if let Some(free) = inbox.events.iter_mut().find(|slot| slot.is_none()) {
            *free = Some(event);
        }
        0
    });
    mailbox.signal.notify();
    result
}
