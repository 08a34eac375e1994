// SPDX-License-Identifier: GPL-2.0-only

//! The peer's connection manager, on its QP1.

use super::Peer;
use super::packet::{SEND_ONLY, packet};
use crate::harness::check::{expect_eq, expect_that};
use anyhow::Result;
use ib_wire::cm::Message;
use ib_wire::mad::{GSI_QKEY, class};
use ib_wire::transport::Bth;
use ib_wire::{Layout, Mad};

const DETH_LEN: usize = 8;

pub struct Manager(pub Peer);

impl Manager {
    pub fn send<M: Message>(&self, message: M) -> Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with<M: Message>(&self, message: M, private_data: &[u8]) -> Result<()> {
        let mut mad = message.to_mad(fastrand::u64(..));
        mad.0[M::PRIVATE_DATA..][..private_data.len()].copy_from_slice(private_data);
        self.0
            .send(packet(SEND_ONLY, 0).word(GSI_QKEY).word(1).data(&mad.0))
    }

    /// Waits for a message, and checks its kind.
    #[track_caller]
    pub fn expect<M: Message>(&self) -> Result<M> {
        self.expect_with().map(|(message, _)| message)
    }

    /// The same, with its private data.
    #[track_caller]
    pub fn expect_with<M: Message>(&self) -> Result<(M, Vec<u8>)> {
        let bytes = self.0.receive()?.transport;
        expect_that(
            "a MAD",
            bytes.len() == Bth::LEN + DETH_LEN + Mad::LEN,
            bytes.len(),
        )?;
        let (bth, mad) = (
            Bth::decode(&bytes),
            Mad(bytes[Bth::LEN + DETH_LEN..].try_into()?),
        );
        expect_eq(
            "QP and class",
            (bth.qpn, mad.header().class),
            (1, class::COMMUNICATION),
        )?;
        expect_eq("kind of message", mad.header().attribute, M::ATTRIBUTE)?;
        Ok((M::of(&mad), mad.0[M::PRIVATE_DATA..].into()))
    }

    /// Sends `message`, and checks that the answer is `expected`.
    pub fn exchange<A: Message + PartialEq + std::fmt::Debug>(
        &self,
        message: impl Message,
        expected: A,
    ) -> Result<()> {
        self.send(message)?;
        expect_eq("answer", self.expect()?, expected)
    }

    /// Sends `message`, and checks that nothing is answered.
    #[track_caller]
    pub fn expect_ignored(&self, message: impl Message) -> Result<()> {
        self.send(message)?;
        self.0.expect_silence()
    }
}
