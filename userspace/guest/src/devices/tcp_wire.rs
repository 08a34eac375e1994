// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of siw against a scripted peer, which meet on the loopback interface.

use super::SoftDevice;
use crate::harness::fixture::Fixture;
use crate::iwarp::{Peer, Startup};
use crate::sys::Setting;
use crate::ucma::abi::{Parameters, TCP, event};
use crate::ucma::{Channel, Id};
use crate::uverbs::abi::RC;
use crate::uverbs::{Host, Interface, Qp};
use anyhow::{Context, Result};
use rdmatest_protocol::Job;
use std::net::{TcpListener, TcpStream};

pub struct TcpWire {
    host: Host,
    pub channel: Channel,
    pub device: SoftDevice,
    /// Ethernet's, so that a message of a few pages has several segments.
    _mtu: Setting,
}

/// One connection, from both of its ends.
pub struct Link<'a> {
    pub qp: Qp<'a>,
    pub id: Id<'a>,
    pub peer: Peer,
}

impl Fixture for TcpWire {
    fn set_up(job: &Job) -> Result<Self> {
        let device = SoftDevice::set_up(job)?;
        Ok(Self {
            host: Host::open(device.name, Interface::Methods)?,
            channel: device.channel()?,
            device,
            _mtu: Setting::change("/sys/class/net/lo/mtu", 1500)?,
        })
    }

    fn tear_down(self) -> Result<()> {
        drop((self.channel, self.host));
        self.device.tear_down()
    }
}

impl TcpWire {
    /// How many reads each side takes and sends at once.
    pub const READS: u8 = 2;

    pub fn parameters(qp: &Qp<'_>, data: &[u8]) -> Parameters {
        Parameters {
            reads_in: Self::READS,
            reads_out: Self::READS,
            ..Parameters::new(qp.qpn, data)
        }
    }

    /// A listener of siw, and a peer that has connected to it and said nothing yet.
    pub fn listen(&self) -> Result<(Id<'_>, Peer)> {
        let address = SoftDevice::with_fresh_port(SoftDevice::IPV4);
        let listener = self.channel.id(TCP)?.serve(address)?;
        Ok((
            listener,
            Peer::new(TcpStream::connect(address).context("connect to siw")?)?,
        ))
    }

    /// Has siw connect to the peer, which has read nothing yet.
    pub fn dial(&self, data: &[u8]) -> Result<Link<'_>> {
        let listener = TcpListener::bind((SoftDevice::IPV4.ip(), 0))?;
        let (qp, id) = (
            self.qp(RC)?,
            self.channel.id(TCP)?.reach(listener.local_addr()?)?,
        );
        id.connect(Self::parameters(&qp, data)).context("CONNECT")?;
        Ok(Link {
            qp,
            id,
            peer: Peer::new(listener.accept()?.0)?,
        })
    }

    /// A connection with CRCs that the peer has started, and on which it therefore sends first.
    pub fn accept(&self) -> Result<Link<'_>> {
        let (listener, mut peer) = self.listen()?;
        peer.write(&usual(Startup::request()).with(Startup::CRC).encode())?;
        let (qp, (id, _)) = (self.qp(RC)?, listener.expect_request()?);
        id.accept(Self::parameters(&qp, &[])).context("ACCEPT")?;
        id.expect(event::ESTABLISHED)?;
        peer.expect_startup(usual(Startup::reply()).with(Startup::CRC))?;
        peer.has_crc = true;
        listener.destroy()?;
        Ok(Link { qp, id, peer })
    }

    /// A connection with CRCs that siw has started.
    pub fn connect(&self) -> Result<Link<'_>> {
        let mut link = self.dial(&[])?;
        link.peer.expect_startup(usual(Startup::request()))?;
        link.peer
            .write(&usual(Startup::reply()).with(Startup::CRC).encode())?;
        link.peer.has_crc = true;
        link.id.expect(event::ESTABLISHED).map(|_| link)
    }
}

pub fn usual(frame: Startup) -> Startup {
    frame.reads(TcpWire::READS.into(), TcpWire::READS.into())
}

impl std::ops::Deref for TcpWire {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}
