// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of rdma_cm: an rxe or siw device with an IPv4 and an IPv6 address.

use super::{link, nldev, port, rxe};
use crate::harness::fixture::Fixture;
use crate::ucma::Channel;
use anyhow::{Context, Result};
use rdmatest_protocol::Job;
use std::net::{IpAddr, SocketAddr};

pub struct SoftDevice {
    pub name: &'static str,
}

impl Fixture for SoftDevice {
    fn set_up(job: &Job) -> Result<Self> {
        if job.device.as_deref() == Some("rxe") {
            rxe::add().and_then(|_| rxe::add_ipv4())?;
            return Ok(Self { name: rxe::NAME });
        }
        rxe::add_carrier()?;
        link::add_address(rxe::CARRIER, Self::IPV4.ip(), 24)?;
        nldev::add("siw0", "siw", rxe::CARRIER).context("add a siw link")?;
        Ok(Self { name: "siw0" })
    }

    fn tear_down(self) -> Result<()> {
        if nldev::index(self.name).is_ok() {
            self.remove()?;
        }
        link::delete(rxe::CARRIER).context("delete the dummy interface")
    }
}

impl SoftDevice {
    pub const IPV4: SocketAddr = {
        let [a, b, c, d] = ib_wire::subject::IPV4;
        SocketAddr::new(IpAddr::V4(std::net::Ipv4Addr::new(a, b, c, d)), 7471)
    };
    pub const IPV6: SocketAddr = SocketAddr::new(IpAddr::V6(rxe::ADDRESS), 7471);

    pub fn channel(&self) -> Result<Channel> {
        Channel::open().context("open rdma_cm")
    }

    pub fn remove(&self) -> Result<()> {
        port::let_mads_arrive();
        nldev::delete(self.name)
    }
}
