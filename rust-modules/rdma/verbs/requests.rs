// SPDX-License-Identifier: GPL-2.0-only

//! Work requests.

use super::super::bindings as c;
use super::Endpoint;
use crate::wire::verbs::{access, Operation, Remote, SendRequest};
use core::ops::Range;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;

/// The common part of a request, which points into `sges`.
fn header(request: &SendRequest, opcode: u32, sges: &mut [c::ib_sge]) -> c::ib_send_wr {
    let flag = |wanted: bool, flag| if wanted { flag } else { 0 };
    let mut wr = c::ib_send_wr {
        sg_list: sges.as_mut_ptr(),
        num_sge: sges.len() as c_int,
        opcode,
        send_flags: flag(request.signalled, c::IB_SEND_SIGNALED)
            | flag(request.solicited, c::IB_SEND_SOLICITED),
        ..Default::default()
    };
    wr.__bindgen_anon_1.wr_id = request.id;
    wr.ex.imm_data = request.immediate.unwrap_or(0).to_be();
    wr
}

/// The flags of an MR with this remote [`access`]. Any other flag could change what its addresses
/// mean.
fn region_access(flags: i32) -> Result<i32> {
    if flags & !access::ALL != 0 {
        return Err(EINVAL);
    }
    Ok(flags | access::LOCAL_WRITE)
}

impl Endpoint {
    fn sges(&self, pieces: &[Range<usize>]) -> Result<KVec<c::ib_sge>> {
        // SAFETY: By the invariant of `Resources` the PD is live, and its key never changes.
        let lkey = unsafe { (*self.pd).local_dma_lkey }.wrapping_add(self.lkey_error.get());
        let mut sges = KVec::new();
        for piece in pieces {
            sges.push(
                c::ib_sge {
                    addr: self.address_of(piece)? as usize as u64,
                    length: piece.len() as u32,
                    lkey,
                },
                GFP_KERNEL,
            )?;
        }
        Ok(sges)
    }

    /// Posts a receive, to the SRQ if there is one.
    pub fn receive(&self, id: u64, pieces: &[Range<usize>]) -> Result {
        let mut sges = self.sges(pieces)?;
        let mut request = c::ib_recv_wr {
            sg_list: sges.as_mut_ptr(),
            num_sge: sges.len() as c_int,
            ..Default::default()
        };
        request.__bindgen_anon_1.wr_id = id;
        // SAFETY: By the invariants of both types the QP and any SRQ are live. The driver copies
        // the request and its SGEs, which name only `memory`, and that outlives both queues.
        to_result(unsafe {
            if self.srq.is_null() {
                c::shim_post_recv(self.qp, &request)
            } else {
                c::shim_post_srq_recv(self.srq, &request)
            }
        })
    }

    /// # Safety
    ///
    /// `request` must be the struct that the QP's type and the opcode call for, and name only
    /// memory and objects of this endpoint's resources.
    unsafe fn post<T>(&self, request: &T) -> Result {
        // SAFETY: By the type's invariant the QP is live. The caller passes the right struct, which
        // the driver copies, and the resources keep what it names for as long as the QP exists.
        to_result(unsafe { c::shim_post_send(self.qp, core::ptr::from_ref(request).cast()) })
    }

    /// Whether the QP is RC.
    pub fn is_connected(&self) -> bool {
        // SAFETY: By the type's invariant the QP is live, and its type never changes.
        unsafe { (*self.qp).qp_type == c::IB_QPT_RC }
    }

    /// Posts a SEND.
    pub fn send(&self, request: SendRequest, pieces: &[Range<usize>]) -> Result {
        let mut sges = self.sges(pieces)?;
        let wr = header(
            &request,
            request
                .immediate
                .map_or(c::IB_WR_SEND, |_| c::IB_WR_SEND_WITH_IMM),
            &mut sges,
        );
        let mut wr = c::ib_ud_wr {
            wr,
            remote_qpn: request.to.qpn,
            remote_qkey: request.to.qkey,
            ..Default::default()
        };
        if !self.is_connected() {
            let mut address = self.port.local_address(&request.to.address)?;
            let mut handles = self.address_handles.borrow_mut();
            handles.reserve(1, GFP_KERNEL)?;
            // SAFETY: By the invariant of `Resources` the PD is live, and `local_address` has
            // checked the port. The resources destroy the address handle (AH) after the QP.
            wr.ah = from_err_ptr(unsafe {
                c::rdma_create_ah(self.pd, &mut address, c::RDMA_CREATE_AH_SLEEPABLE)
            })?;
            handles.push(wr.ah, GFP_KERNEL)?;
        }
        // SAFETY: A datagram's struct starts with that of a connection's SEND, so it suits both
        // types of QP. Its SGEs are from `sges`, and on a UD QP its AH is one of the resources'.
        unsafe { self.post(&wr) }
    }

    /// Posts plain SENDs on a connection, as one list.
    pub fn send_list(&self, list: &[(SendRequest, &[Range<usize>])]) -> Result {
        if !self.is_connected() || list.is_empty() {
            return Err(EINVAL);
        }
        let mut sges = KVec::with_capacity(list.len(), GFP_KERNEL)?;
        let mut requests = KVec::<c::ib_send_wr>::with_capacity(list.len(), GFP_KERNEL)?;
        for (request, pieces) in list {
            let mut own = self.sges(pieces)?;
            requests.push(header(request, c::IB_WR_SEND, &mut own), GFP_KERNEL)?;
            sges.push(own, GFP_KERNEL)?;
        }
        let first = requests.as_mut_ptr();
        for index in 1..requests.len() {
            // SAFETY: Both indices are below the length of `requests`, which nothing borrows.
            unsafe { (*first.add(index - 1)).next = first.add(index) };
        }
        // SAFETY: By the type's invariant the QP is live, and it is RC, whose SENDs need no more
        // than this struct. `requests` and `sges` outlive the call, and the memory outlives the QP.
        to_result(unsafe { c::shim_post_send(self.qp, first) })
    }

    /// Posts an `operation` on a connection. Only a write heeds the request's immediate data.
    pub fn perform(
        &self,
        operation: Operation,
        request: SendRequest,
        pieces: &[Range<usize>],
    ) -> Result {
        if !self.is_connected() {
            return Err(EINVAL);
        }
        let mut sges = self.sges(pieces)?;
        let wr = header(&request, 0, &mut sges);
        let with = |opcode| c::ib_send_wr { opcode, ..wr };
        let rdma = |opcode, to: Remote| c::ib_rdma_wr {
            wr: with(opcode),
            remote_addr: to.address,
            rkey: to.key,
        };
        let atomic = |opcode, to: Remote, compare_add, swap| c::ib_atomic_wr {
            wr: with(opcode),
            remote_addr: to.address,
            rkey: to.key,
            compare_add,
            swap,
            ..Default::default()
        };
        let invalidating = |opcode, key| {
            let mut wr = with(opcode);
            wr.ex.invalidate_rkey = key;
            wr
        };
        // SAFETY: The QP is RC, each opcode has its own struct, and the SGEs are from `sges`. The
        // responder checks a remote key and address against an MR of its own PD.
        unsafe {
            match operation {
                Operation::Write(to) => self.post(&rdma(
                    request
                        .immediate
                        .map_or(c::IB_WR_RDMA_WRITE, |_| c::IB_WR_RDMA_WRITE_WITH_IMM),
                    to,
                )),
                Operation::Read(from) => self.post(&rdma(c::IB_WR_RDMA_READ, from)),
                Operation::FetchAdd(to, add) => {
                    self.post(&atomic(c::IB_WR_ATOMIC_FETCH_AND_ADD, to, add, 0))
                }
                Operation::CompareSwap(to, old, new) => {
                    self.post(&atomic(c::IB_WR_ATOMIC_CMP_AND_SWP, to, old, new))
                }
                // These have methods of their own.
                Operation::Send | Operation::Register(..) => Err(EINVAL),
                Operation::Invalidate(key) => self.post(&invalidating(c::IB_WR_LOCAL_INV, key)),
                Operation::SendAndInvalidate(key) => {
                    self.post(&invalidating(c::IB_WR_SEND_WITH_INV, key))
                }
            }
        }
    }

    /// Posts the registration of the latest MR, which must be invalid, under a new key.
    pub fn register_again(&self, request: SendRequest, flags: i32) -> Result<Remote> {
        let access = region_access(flags)?;
        let mr = *self
            .regions
            .borrow()
            .last()
            .filter(|_| self.is_connected())
            .ok_or(EINVAL)?;
        // SAFETY: The QP is RC, and by the invariant of `Resources` the MR is live and mapped. The
        // low byte of its keys is its owner's to choose.
        unsafe {
            (*mr).lkey ^= 0x55;
            (*mr).rkey ^= 0x55;
            self.post_registration(request, mr, access)
        }
    }

    /// # Safety
    ///
    /// The QP must be RC, and `mr` must be a mapped MR of its resources, and `access` must be from
    /// [`region_access`].
    unsafe fn post_registration(
        &self,
        request: SendRequest,
        mr: *mut c::ib_mr,
        access: i32,
    ) -> Result<Remote> {
        // SAFETY: The opcode has its own struct, and the caller passes an MR of the resources,
        // which keep it live for as long as the QP exists.
        unsafe {
            self.post(&c::ib_reg_wr {
                wr: header(&request, c::IB_WR_REG_MR, &mut []),
                mr,
                key: (*mr).rkey,
                access,
            })?;
            Ok(Remote {
                address: (*mr).iova,
                key: (*mr).rkey,
            })
        }
    }

    /// Posts the registration of `bytes` with these [`access`] flags, on a connection.
    pub fn register(
        &self,
        request: SendRequest,
        bytes: Range<usize>,
        flags: i32,
    ) -> Result<Remote> {
        if !self.is_connected() {
            return Err(EINVAL);
        }
        let access = region_access(flags)?;
        let start = self.address_of(&bytes)?;
        let mut regions = self.regions.borrow_mut();
        regions.reserve(1, GFP_KERNEL)?;
        // SAFETY: The QP is RC, and by the invariant of `Resources` the PD is live. `address_of`
        // has checked that the MR covers only `memory`. The resources get the MR once it is mapped,
        // and until then nobody else has it.
        unsafe {
            let mr = from_err_ptr(c::ib_alloc_mr(
                self.pd,
                c::IB_MR_TYPE_MEM_REG,
                (bytes.len() / PAGE_SIZE + 2) as u32,
            ))?;
            if c::shim_map_region(mr, start.cast(), bytes.len() as u32) != 1 {
                c::ib_dereg_mr_user(mr, core::ptr::null_mut());
                return Err(EFAULT);
            }
            regions.push(mr, GFP_KERNEL)?;
            self.post_registration(request, mr, access)
        }
    }
}
