// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of rdma_cm: a device of any kind, with an IPv4 and an IPv6 address.

use super::{fabric, ipoib, link, nldev, port, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::module::Loaded;
use crate::ucma::Channel;
use anyhow::{Context, Result};
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::Job;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

pub struct SoftDevice {
    pub name: &'static str,
    /// The one that has the addresses.
    pub interface: &'static str,
    /// On the simulator.
    ipoib: Option<Loaded>,
}

impl Fixture for SoftDevice {
    fn set_up(job: &Job) -> Result<Self> {
        let on_carrier = |name| Self {
            name,
            interface: rxe::CARRIER,
            ipoib: None,
        };
        match job.device.as_deref() {
            Some("rxe") => rxe::add()
                .and_then(|_| rxe::add_ipv4())
                .map(|()| on_carrier(rxe::NAME)),
            Some("siw") => {
                rxe::add_carrier()?;
                link::add_address(rxe::CARRIER, Self::IPV4.ip(), 24)?;
                nldev::add("siw0", "siw", rxe::CARRIER).context("add a siw link")?;
                Ok(on_carrier("siw0"))
            }
            _ => Self::simulated(),
        }
    }

    fn tear_down(self) -> Result<()> {
        if let Some(driver) = self.ipoib {
            wait::until_idle()?;
            // The test may have removed the HCA.
            let _ = link::try_set_up(self.interface, false);
            return wait::until_idle().and(ipoib::unload(driver));
        }
        if nldev::index(self.name).is_ok() {
            self.remove()?;
        }
        link::delete(self.interface).context("delete the dummy interface")
    }
}

impl SoftDevice {
    pub const IPV4: SocketAddr = {
        let [a, b, c, d] = ib_wire::subject::IPV4;
        SocketAddr::new(IpAddr::V4(std::net::Ipv4Addr::new(a, b, c, d)), 7471)
    };
    pub const IPV6: SocketAddr = SocketAddr::new(IpAddr::V6(rxe::ADDRESS), 7471);

    fn simulated() -> Result<Self> {
        let interface = "ib0";
        // It has the same addresses, and other tests leave it behind.
        let _ = link::delete(rxe::CARRIER);
        fabric::control(Control::Add(0, Limits::DEFAULT))?;
        let driver = ipoib::load("")?;
        link::set_up("lo", true)?;
        link::set_up_quietly(interface)?;
        ipoib::wait_for_carrier(interface)?;
        link::add_address(interface, Self::IPV4.ip(), 24)?;
        link::add_address(interface, Self::IPV6.ip(), 64)?;
        wait::until_idle()?;
        Ok(Self {
            name: "ibdevsim0",
            interface,
            ipoib: Some(driver),
        })
    }

    /// A port on which no other listener of this test is, below those that the kernel hands out.
    pub fn with_fresh_port(address: SocketAddr) -> SocketAddr {
        static TAKEN: AtomicU16 = AtomicU16::new(0);
        SocketAddr::new(address.ip(), 10_000 + TAKEN.fetch_add(1, Relaxed) % 20_000)
    }

    pub fn channel(&self) -> Result<Channel> {
        Channel::open().context("open rdma_cm")
    }

    pub fn remove(&self) -> Result<()> {
        port::let_mads_arrive();
        if self.ipoib.is_none() {
            return nldev::delete(self.name);
        }
        link::set_up(self.interface, false)?;
        wait::until_idle().and_then(|()| fabric::reset())
    }
}
