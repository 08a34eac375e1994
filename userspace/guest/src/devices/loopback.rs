// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of user verbs: an rxe or siw device whose QPs talk to each other.

use super::{SoftDevice, rxe};
use crate::harness::fixture::Fixture;
use crate::ucma::Channel;
use crate::ucma::abi::{Parameters, TCP, event};
use crate::uverbs::abi::Path;
use crate::uverbs::{Host, Interface, Qp, Settings};
use anyhow::{Context, Result};
use rdmatest_protocol::Job;
use std::cell::RefCell;

pub struct Loopback {
    device: SoftDevice,
    /// From rxe to itself.
    pub path: Path,
    /// They keep siw's connections open.
    channels: RefCell<Vec<Channel>>,
}

impl Fixture for Loopback {
    fn set_up(job: &Job) -> Result<Self> {
        let device = SoftDevice::set_up(job)?;
        let index = if device.name == rxe::NAME {
            rxe::wait_for_gid(rxe::ADDRESS)?
        } else {
            0
        };
        Ok(Self {
            device,
            path: Path::new(index, rxe::ADDRESS),
            channels: RefCell::default(),
        })
    }

    fn tear_down(self) -> Result<()> {
        drop(self.channels);
        self.device.tear_down()
    }
}

impl Loopback {
    pub fn open(&self, interface: Interface) -> Result<Host> {
        Host::open(self.name, interface)
    }

    /// Runs `body` with a new context on each interface.
    pub fn each(&self, body: &dyn Fn(&Host) -> Result<()>) -> Result<()> {
        [Interface::Write, Interface::Ioctl, Interface::Methods]
            .into_iter()
            .try_for_each(|interface| {
                self.open(interface)
                    .and_then(|host| body(&host))
                    .with_context(|| format!("by {interface:?}"))
            })
    }

    pub fn join(&self, a: &Qp<'_>, b: &Qp<'_>) -> Result<()> {
        if self.name != rxe::NAME {
            return self.join_by_cm(a, b);
        }
        [(a, b), (b, a)].into_iter().try_for_each(|(own, peer)| {
            own.connect(
                self.path,
                Settings {
                    peer_qpn: peer.qpn,
                    ..Settings::USUAL
                },
            )
        })
    }

    /// iWARP has no other way.
    fn join_by_cm(&self, a: &Qp<'_>, b: &Qp<'_>) -> Result<()> {
        let address = SoftDevice::with_fresh_port(SoftDevice::IPV4);
        let parameters = |qp: &Qp<'_>| Parameters {
            reads_in: 4,
            reads_out: 4,
            ..Parameters::new(qp.qpn, &[])
        };
        let (near, far) = (self.channel()?, self.channel()?);
        let (listener, client) = (far.id(TCP)?.serve(address)?, near.id(TCP)?.reach(address)?);
        client.connect(parameters(a)).context("CONNECT")?;
        let (server, _) = listener.expect_request()?;
        server.accept(parameters(b)).context("ACCEPT")?;
        server.expect(event::ESTABLISHED)?;
        client.expect(event::ESTABLISHED)?;
        listener.destroy()?;
        self.channels.borrow_mut().extend([near, far]);
        Ok(())
    }

    /// Two new QPs that are connected to each other.
    pub fn pair<'a>(&self, host: &'a Host, kind: u8) -> Result<(Qp<'a>, Qp<'a>)> {
        let (a, b) = (host.qp(kind)?, host.qp(kind)?);
        self.join(&a, &b).map(|()| (a, b))
    }
}

impl std::ops::Deref for Loopback {
    type Target = SoftDevice;

    fn deref(&self) -> &SoftDevice {
        &self.device
    }
}
