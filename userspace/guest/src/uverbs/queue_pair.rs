// SPDX-License-Identifier: GPL-2.0-only

//! A queue pair, with its queues mapped.

use super::abi::attribute::*;
use super::abi::*;
use super::{Context, Queue, Role, Work};
use crate::harness::wait;
use crate::record::Record;
use crate::sys::Errno;
use anyhow::{Context as _, Result};

/// All that a QP is given on its way to RTS.
pub type Settings = Attributes;

impl Settings {
    /// An MTU of 256 bytes keeps messages of several packets small, and every such message passes
    /// the wrap of the PSNs. With no timeout, nothing is sent again unless a test asks for that.
    pub const USUAL: Self = Self {
        qkey: 0x1122_3344,
        receive_psn: 0xff_fffe,
        send_psn: 0xff_fffe,
        access: access::REMOTE | access::FLUSH_GLOBAL,
        mtu: 1,
        reads_out: 4,
        reads_in: 4,
        rnr_timer: 12,
        port: 1,
        retries: 3,
        rnr_retries: 3,
        ..Self::ZERO
    };
}

pub struct Qp<'a> {
    context: &'a Context,
    pub request: CreateQp,
    pub handle: u32,
    pub qpn: u32,
    /// As the kernel wrote them back.
    pub sizes: QueueSizes,
    pub sends: Box<dyn Queue>,
    /// `None` with an SRQ.
    pub receives: Option<Box<dyn Queue>>,
}

impl<'a> Qp<'a> {
    pub fn create(context: &'a Context, request: CreateQp) -> Result<Self, Errno> {
        let (
            CreatedQp {
                handle, qpn, sizes, ..
            },
            places,
        ): (_, [u8; 32]) = context.call_driver(command::CREATE_QP, request, ())?;
        Ok(Self {
            context,
            request,
            handle,
            qpn,
            sizes,
            sends: context.map(Role::Sends, &places)?,
            receives: (request.has_srq == 0)
                .then(|| context.map(Role::Receives, &places))
                .transpose()?,
        })
    }

    /// The attributes that the specification requires for the step into `state`.
    pub fn required(&self, state: u8) -> u32 {
        const CONNECTED: u32 = PATH | MTU | PEER_QPN | RECEIVE_PSN;
        STATE
            | match (state, self.request.kind) {
                (state::INIT, UD) => PKEY_INDEX | PORT | QKEY,
                (state::INIT, _) => PKEY_INDEX | PORT | ACCESS,
                (state::RTR, RC) => CONNECTED | READS_IN | RNR_TIMER,
                (state::RTR, UC) => CONNECTED,
                (state::RTS, RC) => SEND_PSN | TIMEOUT | RETRIES | RNR_RETRIES | READS_OUT,
                (state::RTS, _) => SEND_PSN,
                _ => 0,
            }
    }

    pub fn modify(&self, mask: u32, path: Path, attributes: Attributes) -> Result<(), Errno> {
        let request = ModifyQp {
            path,
            handle: self.handle,
            mask,
            attributes,
            ..ModifyQp::ZERO
        };
        self.context.tell(command::MODIFY_QP, request)
    }

    /// Takes a step that needs no attribute.
    pub fn enter(&self, state: u8) -> Result<(), Errno> {
        self.modify(
            STATE,
            Path::ZERO,
            Attributes {
                state,
                ..Attributes::ZERO
            },
        )
    }

    /// Takes it from RESET to RTS.
    pub fn connect(&self, path: Path, settings: Settings) -> Result<()> {
        [state::INIT, state::RTR, state::RTS]
            .into_iter()
            .try_for_each(|state| {
                self.modify(self.required(state), path, Settings { state, ..settings })
                    .with_context(|| format!("MODIFY_QP to state {state}"))
            })
    }

    pub fn query(&self) -> Result<QueriedQp> {
        self.context
            .call(command::QUERY_QP, (self.handle, (PEER_QPN << 1) - 1))
            .context("QUERY_QP")
    }

    #[track_caller]
    pub fn expect_state(&self, state: u8) -> Result<()> {
        wait::until_eq(
            "state of the QP",
            || Ok(self.query()?.attributes.state),
            state,
        )
    }

    pub fn post(&self, work: Work) -> Result<()> {
        self.sends.send(&work)?;
        self.ring().context("POST_SEND")
    }

    /// Tells the driver to look at the send queue, by a POST_SEND of no requests.
    pub fn ring(&self) -> Result<(), Errno> {
        const REQUEST_LEN: u32 = 56;
        self.context
            .call::<u32>(command::POST_SEND, (self.handle, 0_u64, REQUEST_LEN))
            .map(drop)
    }

    pub fn receive(&self, id: u64, sges: &[Sge]) -> Result<()> {
        self.receives
            .as_ref()
            .context("the QP has an SRQ")?
            .receive(id, sges)
    }

    /// Returns how many of its events were read.
    pub fn destroy(&self) -> Result<u32, Errno> {
        self.context.call(command::DESTROY_QP, (self.handle, 0_u32))
    }
}
