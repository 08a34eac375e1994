// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of the kernel side's IPoIB tests: the interface that they talk to.

use super::{Host, Mode, TwoHosts};
use crate::devices::fabric::control;
use crate::devices::link;
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::module::Loaded;
use anyhow::Result;
use ib_wire::control::{Control, Limits, PORT_A, PORT_B};
use ib_wire::subject::{IPV4, IPV6, PKEY, QKEY};
use rdmatest_protocol::Job;

/// An interface as [`ib_wire::subject`] describes it.
pub struct Subject {
    host: Host,
    driver: Loaded,
}

impl Subject {
    /// The HCA on which the test plays the peer.
    pub const PEER: &str = "ibdevsim1";
}

impl Fixture for Subject {
    fn set_up(job: &Job) -> Result<Self> {
        control(Control::Add(0, Limits::DEFAULT))?;
        control(Control::Add(1, Limits::DEFAULT))?;
        control(Control::Pkeys(PORT_A, &[PKEY, 0xffff]))?;
        control(Control::Pkeys(PORT_B, &[0xffff, PKEY]))?;
        control(Control::Partition {
            pkey: PKEY,
            mtu: None,
            qkey: Some(QKEY),
        })?;
        wait::until_idle()?;
        let driver = super::load("")?;
        let host = Host {
            space: Host::quiet_namespace()?,
            name: "ib0".into(),
            adapter: 0,
            network: 0,
            number: 1,
        };
        link::move_to(&host.name, &host.space)?;
        host.space.set("ipv4/icmp_echo_ignore_broadcasts", 0)?;
        host.space.set("ipv6/conf/ib0/disable_ipv6", 0)?;
        if job.test.starts_with("ipoib.handshake.") {
            host.set_mode(Mode::Connected)?;
        }
        host.set_up(true)?;
        host.with_link(|name| {
            link::add_address(name, IPV4.into(), 24).and(link::add_address(name, IPV6.into(), 64))
        })?;
        TwoHosts::wait_for(&[&host])?;
        Ok(Self { host, driver })
    }

    fn tear_down(self) -> Result<()> {
        let stop = || {
            control(Control::ClearAll)?;
            wait::until_idle()?;
            if self.host.exists()? {
                self.host.set_up(false)?;
            }
            super::wait_until_stopped()
        };
        stop().and(super::unload(self.driver))
    }
}
