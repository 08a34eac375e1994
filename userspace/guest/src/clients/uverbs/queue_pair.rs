// SPDX-License-Identifier: GPL-2.0-only

//! A queue pair, with its queues mapped.

use super::abi::*;
use super::{Context, Queue, Role, SendWr};
use crate::clients::Driver;
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context as _, Result};
use rdmatest_ops::{Data, Record};

pub struct Qp<'a> {
    context: &'a Context,
    pub request: ib_uverbs_create_qp,
    pub handle: u32,
    pub qpn: u32,
    /// As the kernel wrote them back.
    pub cap: ib_uverbs_qp_cap,
    pub sq: Box<dyn Queue>,
    /// `None` with an SRQ.
    pub rq: Option<Box<dyn Queue>>,
}

impl<'a> Qp<'a> {
    pub fn create(context: &'a Context, request: ib_uverbs_create_qp) -> Result<Self, Errno> {
        let (created, queues) =
            context.call_driver(request, Data::default(), context.room_for(Role::Sq))?;
        Ok(Self {
            context,
            request,
            handle: created.qp_handle,
            qpn: created.qpn,
            cap: created.cap(),
            sq: context.map(Role::Sq, created.qp_handle, created.max_send_wr, &queues)?,
            rq: match request.is_srq {
                0 => {
                    Some(context.map(Role::Rq, created.qp_handle, created.max_recv_wr, &queues)?)
                }
                _ => None,
            },
        })
    }

    /// The attributes that the specification requires for the step into `qp_state`.
    pub fn required(&self, qp_state: u8) -> u32 {
        const CONNECTED: u32 = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
        let others = match (qp_state, self.request.qp_type) {
            (IB_QPS_INIT, IB_UVERBS_QPT_UD) => IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY,
            (IB_QPS_INIT, _) => IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
            (IB_QPS_RTR, IB_UVERBS_QPT_RC) => {
                CONNECTED | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER
            }
            (IB_QPS_RTR, IB_UVERBS_QPT_UC) => CONNECTED,
            (IB_QPS_RTS, IB_UVERBS_QPT_RC) => {
                IB_QP_SQ_PSN
                    | IB_QP_TIMEOUT
                    | IB_QP_RETRY_CNT
                    | IB_QP_RNR_RETRY
                    | IB_QP_MAX_QP_RD_ATOMIC
            }
            (IB_QPS_RTS, _) => IB_QP_SQ_PSN,
            _ => 0,
        };
        IB_QP_STATE | others
    }

    pub fn modify(
        &self,
        attr_mask: u32,
        dest: ib_uverbs_qp_dest,
        attr: ib_uverbs_modify_qp,
    ) -> Result<(), Errno> {
        self.context.call(ib_uverbs_modify_qp {
            dest,
            qp_handle: self.handle,
            attr_mask,
            ..attr
        })
    }

    /// Takes a step that needs no attribute.
    pub fn enter(&self, qp_state: u8) -> Result<(), Errno> {
        self.modify(
            IB_QP_STATE,
            Record::ZERO,
            ib_uverbs_modify_qp {
                qp_state,
                ..Record::ZERO
            },
        )
    }

    /// Takes it from RESET to RTS.
    pub fn connect(&self, dest: ib_uverbs_qp_dest, attr: ib_uverbs_modify_qp) -> Result<()> {
        for qp_state in [IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS] {
            self.modify(
                self.required(qp_state),
                dest,
                ib_uverbs_modify_qp { qp_state, ..attr },
            )
            .with_context(|| format!("MODIFY_QP to state {qp_state}"))?;
        }
        Ok(())
    }

    pub fn query(&self) -> Result<ib_uverbs_query_qp_resp> {
        let attr_mask = (IB_QP_DEST_QPN << 1) - 1;
        self.context
            .call(ib_uverbs_query_qp {
                qp_handle: self.handle,
                attr_mask,
                ..Record::ZERO
            })
            .context("QUERY_QP")
    }

    #[track_caller]
    pub fn expect_state(&self, qp_state: u8) -> Result<()> {
        wait::until_eq("state of the QP", || Ok(self.query()?.qp_state), qp_state)
    }

    pub fn post(&self, wr: SendWr) -> Result<()> {
        self.sq.send(&wr)?;
        match self.context.driver {
            Driver::Sim => Ok(()),
            _ => self.ring().context("POST_SEND"),
        }
    }

    /// Tells the driver to look at the send queue, by a POST_SEND of no requests.
    pub fn ring(&self) -> Result<(), Errno> {
        let wqe_size = ib_uverbs_send_wr::LEN as u32;
        self.context.call(ib_uverbs_post_send {
            qp_handle: self.handle,
            wqe_size,
            ..Record::ZERO
        })?;
        Ok(())
    }

    pub fn receive(&self, wr_id: u64, sges: &[ib_uverbs_sge]) -> Result<()> {
        self.rq
            .as_ref()
            .context("the QP has an SRQ")?
            .receive(wr_id, sges)
    }

    pub fn attach_mcast(&self, gid: [u8; 16], mlid: u16) -> Result<(), Errno> {
        self.context.call(ib_uverbs_attach_mcast {
            gid,
            qp_handle: self.handle,
            mlid,
            reserved: 0,
        })
    }

    pub fn detach_mcast(&self, gid: [u8; 16], mlid: u16) -> Result<(), Errno> {
        self.context.call(ib_uverbs_detach_mcast {
            gid,
            qp_handle: self.handle,
            mlid,
            reserved: 0,
        })
    }

    /// Returns how many of its events were read.
    pub fn destroy(&self) -> Result<u32, Errno> {
        self.context.destroy_qp(self.handle)
    }
}
