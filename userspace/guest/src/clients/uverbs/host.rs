// SPDX-License-Identifier: GPL-2.0-only

//! What most tests of user verbs start from: a context with a PD, a CQ and registered memory.

use super::abi::*;
use super::{Context, Interface, Qp, Queue, Remote, Role};
use crate::clients::Driver;
use crate::executor::Memory;
use crate::harness::check::{expect_bytes, expect_eq, refusal_if};
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context as _, Result};
use ib_wire::verbs::Status;
use rdmatest_ops::uapi::rdma_user_rxe::rxe_create_ah_resp;
use rdmatest_ops::uapi::siw_abi::{siw_ureq_reg_mr, siw_uresp_reg_mr};
use rdmatest_ops::{Data, Record};
use std::ops::Range;

pub const MEMORY_LEN: usize = 3 * 4096;

#[derive(Clone, Copy)]
pub struct Mr {
    pub handle: u32,
    pub lkey: u32,
    pub rkey: u32,
    /// The address by which work requests name its first byte.
    pub iova: u64,
}

impl Mr {
    pub fn sge(&self, range: Range<usize>) -> ib_uverbs_sge {
        ib_uverbs_sge {
            addr: self.iova + range.start as u64,
            length: range.len() as u32,
            lkey: self.lkey,
        }
    }

    pub fn at(&self, offset: usize) -> Remote {
        Remote {
            address: self.iova + offset as u64,
            rkey: self.rkey,
        }
    }
}

pub struct Cq {
    pub handle: u32,
    /// As the kernel wrote it back.
    pub cqe: u32,
    pub queue: Box<dyn Queue>,
}

impl Cq {
    pub fn create(context: &Context, request: ib_uverbs_create_cq) -> Result<Self, Errno> {
        let (created, place) =
            context.call_driver(request, Data::default(), context.room_for(Role::Cq))?;
        Ok(Self {
            handle: created.cq_handle,
            cqe: created.cqe,
            queue: context.map(Role::Cq, created.cq_handle, created.cqe, &place)?,
        })
    }

    /// Asks for an event at the next completion.
    pub fn arm(&self, context: &Context, solicited_only: bool) -> Result<(), Errno> {
        if self.queue.arm(solicited_only) {
            return Ok(());
        }
        context.call(ib_uverbs_req_notify_cq {
            cq_handle: self.handle,
            solicited_only: solicited_only.into(),
        })
    }

    /// Waits for the next completion.
    pub fn next(&self) -> Result<ib_uverbs_wc> {
        wait::until("a completion", || Ok(self.queue.pop()))
    }

    /// Waits for the next completion, and checks whose it is and how it ended.
    #[track_caller]
    pub fn expect(&self, wr_id: u64, status: Status) -> Result<ib_uverbs_wc> {
        let got = self.next()?;
        expect_eq("completed request", got.wr_id, wr_id)?;
        let named = Status::from_number(got.status).ok_or(got.status);
        let is_error = named != Ok(Status::Success);
        refusal_if(is_error, expect_eq("status", named, Ok(status)))?;
        Ok(got)
    }

    /// [`Cq::expect`] for a success.
    #[track_caller]
    pub fn expect_done(&self, wr_id: u64, opcode: u32, byte_len: usize) -> Result<ib_uverbs_wc> {
        let got = self.expect(wr_id, Status::Success)?;
        expect_eq(
            "completed operation and length",
            (got.opcode, got.byte_len as usize),
            (opcode, byte_len),
        )?;
        Ok(got)
    }

    #[track_caller]
    pub fn expect_no_more(&self) -> Result<()> {
        wait::until_idle()?;
        let more = self.queue.pop().map(|got| (got.wr_id, got.status));
        expect_eq("further completion", more, None)
    }
}

#[derive(Debug)]
pub struct Ah {
    pub handle: u32,
    /// The number by which work requests name it.
    pub ah_num: u32,
}

pub struct Srq {
    pub handle: u32,
    /// As the kernel wrote it back.
    pub max_wr: u32,
    pub queue: Box<dyn Queue>,
}

impl Srq {
    pub const USER_HANDLE: u64 = 0xe0e1_e2e3_e4e5_e6e7;
}

pub struct Host {
    pub context: Context,
    pub pd: u32,
    pub cq: Cq,
    pub memory: Memory,
    /// All of `memory`, with every access.
    pub mr: Mr,
}

impl Host {
    pub fn open(device: &str, driver: Driver, interface: Interface) -> Result<Self> {
        let context = Context::open(device, driver, interface)?;
        let pd = context.alloc_pd().context("ALLOC_PD")?;
        let memory = Memory::new(MEMORY_LEN)?;
        let access = match driver {
            Driver::Siw | Driver::Sim => ALL_ACCESS,
            Driver::Rxe => ALL_ACCESS | IB_UVERBS_ACCESS_FLUSH_GLOBAL,
        };
        Ok(Self {
            cq: Cq::create(&context, USUAL_CQ).context("CREATE_CQ")?,
            mr: reg_mr(&context, request(&memory, pd, 0..MEMORY_LEN, access)).context("REG_MR")?,
            context,
            pd,
            memory,
        })
    }

    /// The request that registers a `range` of the memory.
    pub fn request(&self, range: Range<usize>, access_flags: u32) -> ib_uverbs_reg_mr {
        request(&self.memory, self.pd, range, access_flags)
    }

    pub fn reg_mr(&self, request: ib_uverbs_reg_mr) -> Result<Mr, Errno> {
        reg_mr(&self.context, request)
    }

    /// The request for a QP of this type.
    pub fn usual_qp(&self, qp_type: u8) -> ib_uverbs_create_qp {
        ib_uverbs_create_qp {
            user_handle: 0xd0d1_d2d3_d4d5_d6d7,
            pd_handle: self.pd,
            send_cq_handle: self.cq.handle,
            recv_cq_handle: self.cq.handle,
            max_send_wr: 15,
            max_recv_wr: 15,
            max_send_sge: 4,
            max_recv_sge: 4,
            max_inline_data: 64,
            qp_type,
            ..Record::ZERO
        }
    }

    pub fn qp(&self, qp_type: u8) -> Result<Qp<'_>> {
        Qp::create(&self.context, self.usual_qp(qp_type)).context("CREATE_QP")
    }

    /// The request for an SRQ of this size.
    pub fn usual_srq(&self, max_wr: u32) -> ib_uverbs_create_srq {
        ib_uverbs_create_srq {
            user_handle: Srq::USER_HANDLE,
            pd_handle: self.pd,
            max_wr,
            max_sge: 1,
            ..Record::ZERO
        }
    }

    pub fn srq(&self, max_wr: u32) -> Result<Srq, Errno> {
        let room = self.context.room_for(Role::Srq);
        let (created, place) =
            self.context
                .call_driver(self.usual_srq(max_wr), Data::default(), room)?;
        Ok(Srq {
            handle: created.srq_handle,
            max_wr: created.max_wr,
            queue: self
                .context
                .map(Role::Srq, created.srq_handle, created.max_wr, &place)?,
        })
    }

    pub fn create_ah(&self, dest: ib_uverbs_qp_dest) -> Result<Ah, Errno> {
        let request = ib_uverbs_create_ah {
            pd_handle: self.pd,
            attr: dest.into(),
            ..Record::ZERO
        };
        if self.context.driver == Driver::Sim {
            return self.context.call(request).map(|created| Ah {
                handle: created.ah_handle,
                ah_num: created.ah_handle,
            });
        }
        let (created, own) = self.context.call_driver(
            request,
            Data::default(),
            Data::room::<rxe_create_ah_resp>(),
        )?;
        Ok(Ah {
            handle: created.ah_handle,
            ah_num: rxe_create_ah_resp::parse(&own).ah_num,
        })
    }

    pub fn alloc_mw(&self, mw_type: u8) -> Result<ib_uverbs_alloc_mw_resp, Errno> {
        self.context.call(ib_uverbs_alloc_mw {
            pd_handle: self.pd,
            mw_type,
            ..Record::ZERO
        })
    }

    pub fn port(&self) -> Result<ib_uverbs_query_port_resp> {
        self.context.query_port(1).context("QUERY_PORT")
    }

    /// Puts random bytes into the memory, and returns them.
    pub fn fill(&self, range: Range<usize>) -> Vec<u8> {
        let bytes = random(range.len());
        self.memory.write(range.start, &bytes);
        bytes
    }

    /// Checks that `bytes` are at `offset`, and that the eight after them are still zero.
    #[track_caller]
    pub fn expect_memory(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // The check says all that there is to say, and an atomic's result is in the CPU's byte order.
        let mut got = vec![0; bytes.len() + 8];
        self.memory.copy_to(offset, &mut got);
        expect_bytes("the memory", &got, &[bytes, &[0; 8]].concat())
    }
}

/// Bytes that are not zero, so that they differ from fresh memory.
pub fn random(len: usize) -> Vec<u8> {
    (0..len).map(|_| fastrand::u8(1..)).collect()
}

fn request(
    memory: &Memory,
    pd_handle: u32,
    range: Range<usize>,
    access_flags: u32,
) -> ib_uverbs_reg_mr {
    let start = memory.address(range.start);
    ib_uverbs_reg_mr {
        start,
        length: range.len() as u64,
        hca_va: start,
        pd_handle,
        access_flags,
        ..Record::ZERO
    }
}

fn reg_mr(context: &Context, request: ib_uverbs_reg_mr) -> Result<Mr, Errno> {
    let created = match context.driver {
        // The process chooses the last byte of the key.
        Driver::Siw => {
            let own = Data::of(siw_ureq_reg_mr {
                stag_key: 0x5a,
                ..Record::ZERO
            });
            context
                .call_driver(request, own, Data::room::<siw_uresp_reg_mr>())?
                .0
        }
        _ => context.call(request)?,
    };
    Ok(Mr {
        handle: created.mr_handle,
        lkey: created.lkey,
        rkey: created.rkey,
        iova: request.hca_va,
    })
}
