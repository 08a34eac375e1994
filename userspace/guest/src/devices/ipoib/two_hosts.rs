// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of most IPoIB tests.

use super::{Host, Mode};
use crate::devices::fabric::control;
use crate::devices::link;
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys::module::Loaded;
use anyhow::Result;
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::Job;

/// Two namespaces, each with an `ib0` on its own HCA: up, in datagram mode, and with IPv4 only.
pub struct TwoHosts {
    pub a: Host,
    pub b: Host,
    driver: Loaded,
}

impl Fixture for TwoHosts {
    fn set_up(_: &Job) -> Result<Self> {
        Self::new("")
    }

    /// The simulator reports every object that is left at removal, which fails the test.
    fn tear_down(self) -> Result<()> {
        let stopped = self.stop();
        stopped.and(super::unload(self.driver))
    }
}

impl TwoHosts {
    /// With `parameters` for the driver.
    pub fn new(parameters: &str) -> Result<Self> {
        let host = |adapter| {
            Ok::<_, anyhow::Error>(Host {
                space: Host::quiet_namespace()?,
                name: "ib0".into(),
                adapter,
                network: 0,
                number: adapter + 1,
            })
        };
        let net = Self {
            a: host(0)?,
            b: host(1)?,
            driver: super::load(parameters)?,
        };

        net.plug_in_both(Limits::DEFAULT).map(|()| net)
    }

    pub fn hosts(&self) -> [&Host; 2] {
        [&self.a, &self.b]
    }

    /// Adds the HCA of `host`, with `limits`, and brings its interface up.
    pub fn plug_in(&self, host: &Host, limits: Limits) -> Result<()> {
        control(Control::Add(host.adapter, limits))?;
        link::move_to(&host.name, &host.space)?;
        host.bring_up()
    }

    fn plug_in_both(&self, limits: Limits) -> Result<()> {
        self.hosts()
            .into_iter()
            .try_for_each(|host| self.plug_in(host, limits))?;
        self.wait_until_ready()
    }

    /// Starts again, on new HCAs with `limits`.
    pub fn replace_adapters(&self, limits: Limits) -> Result<()> {
        self.stop()?;
        self.hosts()
            .into_iter()
            .try_for_each(|host| control(Control::Remove(host.adapter)))?;
        self.plug_in_both(limits)
    }

    /// Waits until both hosts have dealt with every event, and can send.
    pub fn wait_until_ready(&self) -> Result<()> {
        Self::wait_for(&self.hosts())
    }

    /// Waits until each of `hosts` has dealt with every event, and can send.
    pub fn wait_for(hosts: &[&Host]) -> Result<()> {
        wait::until("the carrier and the broadcast group", || {
            wait::until_idle()?;
            for host in hosts {
                if !host.is_ready()? {
                    return Ok(None);
                }
            }
            Ok(Some(()))
        })?;
        wait::until_idle()
    }

    /// Turns ARP off between the hosts, and has each learn its path to the other.
    pub fn pin_neighbours(&self) -> Result<()> {
        self.a.pin(&self.b)?;
        self.b.pin(&self.a)?;
        self.a.ping(&self.b)?;
        wait::until_idle()
    }

    pub fn enable_ipv6(&self) -> Result<()> {
        self.hosts().into_iter().try_for_each(Host::enable_ipv6)
    }

    pub fn set_mode(&self, mode: Mode) -> Result<()> {
        self.hosts()
            .into_iter()
            .try_for_each(|host| host.set_mode(mode))
    }

    /// Connected mode and pinned neighbours, with a connection open each way.
    pub fn connect(&self) -> Result<()> {
        self.set_mode(Mode::Connected)?;
        self.pin_neighbours()
    }

    /// Takes every interface down.
    pub fn stop(&self) -> Result<()> {
        control(Control::ClearAll)?;
        wait::until_idle()?;
        for Host { space, .. } in self.hosts() {
            for name in space.interfaces()? {
                space.enter(|| link::set_up(&name, false))?;
            }
        }
        super::wait_until_stopped()
    }
}
