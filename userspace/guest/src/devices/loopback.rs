// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of user verbs: an rxe device whose QPs talk to each other.

use super::{port, rxe};
use crate::harness::fixture::Fixture;
use crate::uverbs::abi::Path;
use crate::uverbs::{Host, Interface, Qp, Settings};
use anyhow::{Context, Result};
use rdmatest_protocol::Job;

pub struct Loopback {
    /// From the device to itself.
    pub path: Path,
}

impl Fixture for Loopback {
    fn set_up(_: &Job) -> Result<Self> {
        rxe::add().map(|index| Self {
            path: Path::new(index, rxe::GID.0.into()),
        })
    }

    fn tear_down(self) -> Result<()> {
        port::let_mads_arrive();
        rxe::remove()
    }
}

impl Loopback {
    /// Runs `body` with a new context on each of the two interfaces.
    pub fn each(&self, body: &dyn Fn(&Host) -> Result<()>) -> Result<()> {
        [Interface::Write, Interface::Ioctl]
            .into_iter()
            .try_for_each(|interface| {
                Host::open(interface)
                    .and_then(|host| body(&host))
                    .with_context(|| format!("by {interface:?}"))
            })
    }

    pub fn join(&self, a: &Qp<'_>, b: &Qp<'_>) -> Result<()> {
        a.connect(
            self.path,
            Settings {
                peer_qpn: b.qpn,
                ..Settings::USUAL
            },
        )?;
        b.connect(
            self.path,
            Settings {
                peer_qpn: a.qpn,
                ..Settings::USUAL
            },
        )
    }

    /// Two new QPs that are connected to each other.
    pub fn pair<'a>(&self, host: &'a Host, kind: u8) -> Result<(Qp<'a>, Qp<'a>)> {
        let (a, b) = (host.qp(kind)?, host.qp(kind)?);
        self.join(&a, &b).map(|()| (a, b))
    }
}
