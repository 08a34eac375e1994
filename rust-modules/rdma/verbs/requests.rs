// SPDX-License-Identifier: GPL-2.0-only

//! Work requests.

use super::super::bindings as c;
use super::Endpoint;
use crate::wire::verbs::SendRequest;
use core::ops::Range;
use kernel::error::{from_err_ptr, to_result};
use kernel::ffi::c_int;
use kernel::page::PAGE_SIZE;
use kernel::prelude::*;

/// The flags of a QP or a region.
#[allow(missing_docs)]
pub mod access {
    use super::c;

    pub const WRITE: i32 = c::IB_ACCESS_REMOTE_WRITE as i32;
    pub const READ: i32 = c::IB_ACCESS_REMOTE_READ as i32;
    pub const ATOMIC: i32 = c::IB_ACCESS_REMOTE_ATOMIC as i32;
    pub const ALL: i32 = WRITE | READ | ATOMIC;
}

/// A place in a peer's region.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

impl Remote {
    /// The place `offset` bytes on.
    pub fn at(self, offset: isize) -> Self {
        Self {
            address: self.address.wrapping_add_signed(offset as i64),
            ..self
        }
    }
}

/// What a connection can do beside a plain SEND. The first number of an atomic is what it adds or compares.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Operation {
    Write(Remote),
    Read(Remote),
    FetchAdd(Remote, u64),
    CompareSwap(Remote, u64, u64),
    Invalidate(u32),
    SendAndInvalidate(u32),
}

/// The common part of a request. It points into `sges`.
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

impl Endpoint {
    fn sges(&self, pieces: &[Range<usize>]) -> Result<KVec<c::ib_sge>> {
        // SAFETY: By the invariant of `Resources`.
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
        // SAFETY: The request is copied, and its memory outlives the queue.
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
        // SAFETY: The request is copied, and what it names outlives the queue.
        to_result(unsafe { c::shim_post_send(self.qp, core::ptr::from_ref(request).cast()) })
    }

    /// Whether the QP is RC.
    pub fn is_connected(&self) -> bool {
        // SAFETY: By the type's invariant.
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
            let (mut handles, mut address) = (
                self.address_handles.borrow_mut(),
                self.port.local_address(&request.to.address)?,
            );
            handles.reserve(1, GFP_KERNEL)?;
            // SAFETY: By the invariant of `Resources`, which destroy the handle.
            wr.ah = from_err_ptr(unsafe {
                c::rdma_create_ah(self.pd, &mut address, c::RDMA_CREATE_AH_SLEEPABLE)
            })?;
            handles.push(wr.ah, GFP_KERNEL)?;
        }
        // SAFETY: A datagram's struct starts with that of a connection's SEND.
        unsafe { self.post(&wr) }
    }

    /// Posts plain SENDs on a connection, as one list.
    pub fn send_list(&self, list: &[(SendRequest, &[Range<usize>])]) -> Result {
        if !self.is_connected() || list.is_empty() {
            return Err(EINVAL);
        }
        let (mut sges, mut requests) = (
            KVec::with_capacity(list.len(), GFP_KERNEL)?,
            KVec::<c::ib_send_wr>::with_capacity(list.len(), GFP_KERNEL)?,
        );
        for (request, pieces) in list {
            let mut own = self.sges(pieces)?;
            requests.push(header(request, c::IB_WR_SEND, &mut own), GFP_KERNEL)?;
            sges.push(own, GFP_KERNEL)?;
        }
        let first = requests.as_mut_ptr();
        for index in 1..requests.len() {
            // SAFETY: Both are elements of `requests`.
            unsafe { (*first.add(index - 1)).next = first.add(index) };
        }
        // SAFETY: The list is copied, and its memory outlives the queue.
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
        // SAFETY: Each opcode has its struct. A remote key reaches only a region of some `Resources`.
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
                Operation::Invalidate(key) => self.post(&invalidating(c::IB_WR_LOCAL_INV, key)),
                Operation::SendAndInvalidate(key) => {
                    self.post(&invalidating(c::IB_WR_SEND_WITH_INV, key))
                }
            }
        }
    }

    /// Posts the registration of the latest region, which must be invalid, under a new key.
    pub fn register_again(&self, request: SendRequest, flags: i32) -> Result<Remote> {
        let mr = *self
            .regions
            .borrow()
            .last()
            .filter(|_| self.is_connected())
            .ok_or(EINVAL)?;
        // SAFETY: The region is ours and mapped, and the low byte of its keys is its owner's to choose.
        unsafe {
            ((*mr).lkey, (*mr).rkey) = ((*mr).lkey ^ 0x55, (*mr).rkey ^ 0x55);
            self.post_registration(request, mr, flags)
        }
    }

    /// # Safety
    ///
    /// The QP must be RC, and `mr` must be a mapped region of its resources.
    unsafe fn post_registration(
        &self,
        request: SendRequest,
        mr: *mut c::ib_mr,
        flags: i32,
    ) -> Result<Remote> {
        let access = flags | c::IB_ACCESS_LOCAL_WRITE as i32;
        // SAFETY: By the caller's promise.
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
        let (start, mut regions) = (self.address_of(&bytes)?, self.regions.borrow_mut());
        regions.reserve(1, GFP_KERNEL)?;
        // SAFETY: The region covers only our memory, and the resources destroy it before that goes.
        unsafe {
            let mr = from_err_ptr(c::ib_alloc_mr(
                self.pd,
                c::IB_MR_TYPE_MEM_REG,
                (bytes.len() / PAGE_SIZE + 2) as u32,
            ))?;
            regions.push(mr, GFP_KERNEL)?;
            if c::shim_map_region(mr, start.cast(), bytes.len() as u32) != 1 {
                return Err(EFAULT);
            }
            self.post_registration(request, mr, flags)
        }
    }
}
