// SPDX-License-Identifier: GPL-2.0-only

//! What ibacm does: it answers the kernel's requests for paths and GIDs, over RDMA netlink.

use crate::executor::{self, File};
use crate::harness::check::{expect_eq, expect_that};
use crate::sys::Errno;
use anyhow::Result;
use rdmatest_ops::netlink::Body;
use rdmatest_ops::uapi::net::{NLM_F_REQUEST, nlmsghdr};
use rdmatest_ops::uapi::rdma_netlink::*;
use rdmatest_ops::{Data, Op, Record, Via};
use std::time::Duration;

pub struct LocalService(File);

/// One of the kernel's.
pub struct Request(Vec<u8>);

impl Request {
    pub fn operation(&self) -> u16 {
        nlmsghdr::parse(&self.0).nlmsg_type & 0x3ff
    }

    /// Empty if it has none.
    pub fn attribute(&self, nla_type: u16) -> &[u8] {
        let found = local_service_attributes(&self.0).find(|(own, _)| *own == nla_type);
        found.map_or(&[], |(_, value)| value)
    }
}

impl LocalService {
    pub fn open() -> Result<Self, Errno> {
        File::subscribe(libc::NETLINK_RDMA, RDMA_NL_GROUP_LS).map(Self)
    }

    pub fn has_message(&self) -> Result<bool, Errno> {
        self.0.is_readable_within(Duration::ZERO)
    }

    pub fn next_request(&self) -> Result<Request> {
        let is_asked = self.0.is_readable_within(Duration::from_secs(1))?;
        expect_that("a request to the local service", is_asked, "none")?;
        let message = self
            .0
            .receive("request", LOCAL_SERVICE, 1024, libc::MSG_DONTWAIT)?;
        expect_eq(
            "client of the message",
            nlmsghdr::parse(&message).nlmsg_type >> 10,
            RDMA_NL_LS,
        )?;
        Ok(Request(message))
    }

    pub fn answer(&self, request: &Request, nlmsg_flags: u16, body: Body) -> Result<(), Errno> {
        self.send(
            request.operation(),
            nlmsg_flags,
            nlmsghdr::parse(&request.0).nlmsg_seq,
            body,
        )
    }

    /// For how long the kernel waits for a path, before it asks the SA.
    pub fn set_timeout(&self, ms: u32) -> Result<(), Errno> {
        let body = Body::default().number(LS_NLA_TYPE_TIMEOUT, ms);
        self.send(RDMA_NL_LS_OP_SET_TIMEOUT, NLM_F_REQUEST, 0, body)
    }

    fn send(
        &self,
        operation: u16,
        nlmsg_flags: u16,
        nlmsg_seq: u32,
        body: Body,
    ) -> Result<(), Errno> {
        let header = nlmsghdr {
            nlmsg_len: (nlmsghdr::LEN + body.0.len()) as u32,
            nlmsg_type: RDMA_NL_LS << 10 | operation,
            nlmsg_flags,
            nlmsg_seq,
            nlmsg_pid: 0,
        };
        let op = Op::Send {
            fd: self.0.fd(),
            name: local_service_operations
                .name(operation.into())
                .unwrap_or_default(),
            packet: Data::from_bytes("", LOCAL_SERVICE, Body::new(header).and(body).0),
            via: Via::Udp,
        };
        executor::step(op).result.map(drop)
    }
}
