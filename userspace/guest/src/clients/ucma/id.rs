// SPDX-License-Identifier: GPL-2.0-only

//! An rdma_cm id, which is to RDMA what a socket is to TCP.

use super::abi::*;
use super::{Channel, written};
use crate::harness::check::expect_eq;
use crate::sys::Errno;
use anyhow::{Context, Result};
use rdmatest_ops::uapi::ib_user_verbs::ib_uverbs_qp_attr;
use rdmatest_ops::{Data, Kind, Record};
use std::net::SocketAddr;

#[derive(Clone, Copy)]
pub struct Id<'a> {
    pub channel: &'a Channel,
    pub id: u32,
    pub uid: u64,
}

impl Id<'_> {
    /// For an address or a route to be resolved.
    pub const TIMEOUT_MS: u32 = 2000;

    /// Waits for the channel's next event, which must be this id's.
    #[track_caller]
    pub fn expect_with(&self, event: u32, status: i32) -> Result<rdma_ucm_event_resp> {
        let got = self.channel.expect(event, status, self.uid)?;
        expect_eq("id of the event", got.id, self.id)?;
        Ok(got)
    }

    #[track_caller]
    pub fn expect(&self, event: u32) -> Result<rdma_ucm_event_resp> {
        self.expect_with(event, 0)
    }

    /// Waits for a request to this listener. Returns the id that the kernel has made for it too.
    #[track_caller]
    pub fn expect_request(&self) -> Result<(Self, rdma_ucm_event_resp)> {
        let event = self
            .channel
            .expect(RDMA_CM_EVENT_CONNECT_REQUEST, 0, self.uid)?;
        Ok((
            Self {
                id: event.id,
                uid: fastrand::u64(1..),
                ..*self
            },
            event,
        ))
    }

    pub fn bind(&self, address: SocketAddr) -> Result<(), Errno> {
        self.bind_to(&socket_address(address))
    }

    /// [`Id::bind`] for a `struct sockaddr` of any family.
    pub fn bind_to(&self, address: &[u8]) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_bind {
            id: self.id,
            addr_size: address.len() as u16,
            reserved: 0,
            addr: padded(address),
        })
    }

    pub fn listen(&self, backlog: u32) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_listen {
            id: self.id,
            backlog,
        })
    }

    pub fn serve(self, address: SocketAddr) -> Result<Self> {
        self.bind(address).context("BIND")?;
        self.listen(8).context("LISTEN")?;
        Ok(self)
    }

    pub fn resolve_address(&self, to: SocketAddr) -> Result<(), Errno> {
        self.resolve_to(&socket_address(to))
    }

    pub fn resolve_to(&self, to: &[u8]) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_resolve_addr {
            id: self.id,
            timeout_ms: Self::TIMEOUT_MS,
            dst_size: to.len() as u16,
            dst_addr: padded(to),
            ..Record::ZERO
        })
    }

    pub fn resolve_route(&self) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_resolve_route {
            id: self.id,
            timeout_ms: Self::TIMEOUT_MS,
        })
    }

    /// Resolves the address and the route, and waits for each.
    pub fn reach(self, to: SocketAddr) -> Result<Self> {
        self.resolve_address(to).context("RESOLVE_ADDR")?;
        self.expect(RDMA_CM_EVENT_ADDR_RESOLVED)?;
        self.resolve_route().context("RESOLVE_ROUTE")?;
        self.expect(RDMA_CM_EVENT_ROUTE_RESOLVED)?;
        Ok(self)
    }

    pub fn connect(&self, conn_param: rdma_ucm_conn_param) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_connect {
            conn_param,
            id: self.id,
            ..Record::ZERO
        })
    }

    /// With no valid parameters, this answers a response.
    pub fn accept(&self, conn_param: rdma_ucm_conn_param) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_accept {
            uid: self.uid,
            conn_param,
            id: self.id,
            ..Record::ZERO
        })
    }

    pub fn reject(&self, data: &[u8]) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_reject {
            id: self.id,
            private_data_len: data.len() as u8,
            private_data: padded(data),
            ..Record::ZERO
        })
    }

    pub fn disconnect(&self) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_disconnect { id: self.id })
    }

    /// Tells rdma_cm of an `ib_event_type` of the id's QP.
    pub fn notify(&self, event: u32) -> Result<(), Errno> {
        self.channel.call(rdma_ucm_notify { id: self.id, event })
    }

    /// Returns the group's own id. Its events have this id's `uid` plus one.
    pub fn join(&self, group: SocketAddr) -> Result<u32, Errno> {
        let group = socket_address(group);
        let request = rdma_ucm_join_mcast {
            uid: self.uid.wrapping_add(1),
            id: self.id,
            addr_size: group.len() as u16,
            addr: padded(&group),
            ..Record::ZERO
        };
        Ok(self.channel.call(request)?.id)
    }

    /// Sets an option of the level `RDMA_OPTION_ID`.
    pub fn set(&self, optname: u32, value: impl Record) -> Result<(), Errno> {
        self.set_at(RDMA_OPTION_ID, optname, value)
    }

    pub fn set_at<R: Record>(&self, level: u32, optname: u32, value: R) -> Result<(), Errno> {
        let request = rdma_ucm_set_option {
            id: self.id,
            level,
            optname,
            optlen: R::LEN as u32,
            ..Record::ZERO
        };
        let optval = Data::field("optval", Kind::Plain, value);
        self.channel.write(written(
            RDMA_USER_CM_CMD_SET_OPTION,
            Data::of(request),
            optval,
            0,
        ))?;
        Ok(())
    }

    pub fn query(&self, option: u32) -> rdma_ucm_query {
        rdma_ucm_query {
            id: self.id,
            option,
            ..Record::ZERO
        }
    }

    pub fn query_route(&self) -> Result<rdma_ucm_query_route_resp, Errno> {
        self.channel
            .call_as(RDMA_USER_CM_CMD_QUERY_ROUTE, self.query(0))
    }

    pub fn addresses(&self) -> Result<rdma_ucm_query_addr_resp> {
        self.channel
            .call(self.query(RDMA_USER_CM_QUERY_ADDR))
            .context("QUERY")
    }

    /// What a QP needs for its step into `qp_state`.
    pub fn init_qp_attr(&self, qp_state: u8) -> Result<ib_uverbs_qp_attr, Errno> {
        self.channel.call(rdma_ucm_init_qp_attr {
            id: self.id,
            qp_state: qp_state.into(),
            ..Record::ZERO
        })
    }

    /// Returns how many of its events were read.
    pub fn destroy(&self) -> Result<u32, Errno> {
        Ok(self
            .channel
            .call(rdma_ucm_destroy_id {
                id: self.id,
                ..Record::ZERO
            })?
            .events_reported)
    }
}
