// SPDX-License-Identifier: GPL-2.0-only

//! ICMP, UDP and TCP between hosts, with every payload checked.

use super::{Family, Host};
use crate::devices::link;
use crate::harness::check::{expect_bytes, expect_eq};
use crate::harness::{step, wait};
use crate::sys::Errno;
use crate::sys::scheduler::{self, Rank};
use anyhow::{Context, Result};
use rustix::net::{self, AddressFamily, SocketType, ipproto, sockopt};
use std::io::{Read, Write};
use std::net::{
    IpAddr, Ipv4Addr, Shutdown, SocketAddr, SocketAddrV6, TcpListener, TcpStream, UdpSocket,
};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// Lets a socket hold more than any test sends at once.
const SOCKET_BUFFER: usize = 4 << 20;
/// Well below `SKB_MAX_ALLOC`, from which on a packet is put into pages.
const LONGEST_IN_ONE_PIECE: usize = 12_000;

fn random_bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::fill(&mut bytes);
    bytes
}

fn call<T>(name: &'static str, result: std::io::Result<T>) -> Result<T> {
    result.map_err(Errno::from).context(name)
}

/// The next datagram, if one comes within `limit`.
fn receive(socket: &UdpSocket, limit: Duration) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(1 << 16);
    socket.set_read_timeout(Some(limit))?;
    match net::recv(
        socket,
        rustix::buffer::spare_capacity(&mut bytes),
        net::RecvFlags::empty(),
    )
    .map_err(Errno::from)
    {
        Err(Errno::EAGAIN) => Ok(None),
        result => result.map(|_| Some(bytes)).context("recv"),
    }
}

/// One echo request. The kernel fills in its id and checksum.
struct Echo {
    socket: UdpSocket,
    to: IpAddr,
    request: Vec<u8>,
}

impl Echo {
    fn new(from: &Host, to: &Host, family: Family, len: usize) -> Result<Self> {
        let (domain, protocol, kind) = match family {
            Family::V4 => (AddressFamily::INET, ipproto::ICMP, 8),
            Family::V6 => (AddressFamily::INET6, ipproto::ICMPV6, 128),
        };
        let socket = from
            .space
            .enter(|| net::socket(domain, SocketType::DGRAM, Some(protocol)))?;
        let request = [
            vec![kind, 0, 0, 0, 0, 0, 0, 0],
            random_bytes(len - family.headers()),
        ]
        .concat();
        Ok(Self {
            socket: socket.into(),
            to: to.ip(family),
            request,
        })
    }

    /// Over IPv4, `ping_getfrag` gets the checksum wrong if a piece of the request has an odd length.
    /// A long request is cut where its task's last packet has ended, so it goes from a new task.
    fn send(&self) -> std::io::Result<usize> {
        let send = || self.socket.send_to(&self.request, (self.to, 0));
        if self.to.is_ipv6() || self.request.len() <= LONGEST_IN_ONE_PIECE {
            return step::call(send);
        }
        step::call(|| std::thread::scope(|scope| scope.spawn(send).join()))
            .expect("the sender's thread")
    }

    /// Returns whether the reply has come within `limit`.
    fn try_once(&self, limit: Duration) -> Result<bool> {
        call("send an echo request", self.send())?;
        let Some(reply) = receive(&self.socket, limit)? else {
            return Ok(false);
        };
        expect_bytes("an echo reply", &reply[8..], &self.request[8..]).map(|()| true)
    }
}

impl Host {
    /// Checks that one echo request is answered.
    pub fn ping(&self, peer: &Self) -> Result<()> {
        self.ping_with(peer, Family::V4, 84)
    }

    /// Checks that `peer` answers one echo request, which is an IP packet of `len` bytes.
    pub fn ping_with(&self, peer: &Self, family: Family, len: usize) -> Result<()> {
        let answered = Echo::new(self, peer, family, len)?.try_once(wait::timeout())?;
        answered
            .then_some(())
            .ok_or_else(|| wait::timed_out("an echo reply"))
    }

    /// Checks that traffic recovers: sends echo requests until one is answered.
    pub fn reach(&self, peer: &Self) -> Result<()> {
        let echo = Echo::new(self, peer, Family::V4, 84)?;
        wait::until("traffic to recover", || {
            Ok(echo.try_once(Duration::from_millis(50))?.then_some(()))
        })
    }
}

/// UDP in one direction. Lengths are those of the IP packet.
pub struct Flow {
    sender: UdpSocket,
    receiver: UdpSocket,
    family: Family,
}

impl Flow {
    pub fn new(from: &Host, to: &Host) -> Result<Self> {
        Self::to(from, to, to.ip(Family::V4))
    }

    /// To `address`, which is one of `to`'s own, its broadcast address, or a group that it has then joined.
    pub fn to(from: &Host, to: &Host, address: IpAddr) -> Result<Self> {
        let flow = Self::joining(from, to, address)?;
        if address.is_multicast() {
            to.wait_until_member(address)?;
        }
        Ok(flow)
    }

    /// A flow to a multicast group that `to` has only begun to join. The fabric drops what is sent
    /// before the join ends.
    pub fn joining(from: &Host, to: &Host, address: IpAddr) -> Result<Self> {
        let family = if address.is_ipv4() {
            Family::V4
        } else {
            Family::V6
        };
        let scoped = |host: &Host, port| {
            Ok::<SocketAddr, anyhow::Error>(match address {
                IpAddr::V4(address) => (address, port).into(),
                IpAddr::V6(address) => {
                    SocketAddrV6::new(address, port, 0, host.with_link(link::index)?).into()
                }
            })
        };
        let open = |host: &Host, at: SocketAddr| {
            let socket = call("bind", host.space.enter(|| UdpSocket::bind(at)))?;
            sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER)?;
            sockopt::set_socket_send_buffer_size_force(&socket, SOCKET_BUFFER)?;
            Ok::<_, anyhow::Error>(socket)
        };
        let sender = open(from, (from.ip(family), 0).into())?;
        let receiver = open(to, scoped(to, 0)?)?;
        match (address, to.ip(family)) {
            (IpAddr::V4(group), IpAddr::V4(own)) if group.is_multicast() => {
                call("join", receiver.join_multicast_v4(&group, &own))?
            }
            (IpAddr::V6(group), _) if group.is_multicast() => call(
                "join",
                receiver.join_multicast_v6(&group, to.with_link(link::index)?),
            )?,
            _ => sender.set_broadcast(address == Ipv4Addr::BROADCAST)?,
        }
        call(
            "connect",
            sender.connect(scoped(from, receiver.local_addr()?.port())?),
        )?;
        Ok(Self {
            sender,
            receiver,
            family,
        })
    }

    /// Sends random bytes, and returns them.
    pub fn send(&self, len: usize) -> Result<Vec<u8>> {
        let payload = random_bytes(len - self.family.headers());
        // An ICMP error about an earlier datagram would fail this one.
        self.sender.take_error()?;
        call("send", step::call(|| self.sender.send(&payload))).map(|_| payload)
    }

    /// Sends `count` small datagrams, and returns them.
    pub fn burst(&self, count: usize) -> Result<Vec<Vec<u8>>> {
        (0..count).map(|_| self.send(100)).collect()
    }

    /// Checks that these are the next to arrive.
    #[track_caller]
    pub fn expect(&self, payloads: &[Vec<u8>]) -> Result<()> {
        payloads.iter().try_for_each(|payload| {
            let got = receive(&self.receiver, wait::timeout())?
                .ok_or_else(|| wait::timed_out("a UDP datagram"))?;
            expect_bytes("the UDP payload", &got, payload)
        })
    }

    /// Checks that a datagram gets across.
    pub fn carry(&self, len: usize) -> Result<()> {
        self.expect(&[self.send(len)?])
    }

    /// Checks that nothing more has arrived once the kernel is idle.
    #[track_caller]
    pub fn expect_no_more(&self) -> Result<()> {
        wait::until_idle()?;
        expect_eq(
            "bytes waiting in a datagram",
            rustix::io::ioctl_fionread(&self.receiver)?,
            0,
        )
    }

    /// What the sender takes for the path's MTU.
    pub fn path_mtu(&self) -> Result<u32> {
        self.sender.connect(self.sender.peer_addr()?)?;
        Ok(match self.family {
            Family::V4 => sockopt::ip_mtu(&self.sender),
            Family::V6 => sockopt::ipv6_mtu(&self.sender),
        }?)
    }

    /// Runs `body` while datagrams are being sent, whatever becomes of them.
    pub fn keep_sending<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let stop = AtomicBool::new(false);
        let sent = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                scheduler::at(Rank::Below, || {
                    while !stop.load(Relaxed) {
                        let _ = self.sender.send(&[0; 1000]);
                        sent.fetch_add(1, Relaxed);
                        std::thread::sleep(Duration::from_millis(1));
                    }
                })
            });
            let result = wait::until("the first datagrams", || {
                Ok((sent.load(Relaxed) > 2).then_some(()))
            })
            .and_then(|()| body());
            stop.store(true, Relaxed);
            result
        })
    }
}

/// TCP in one direction.
pub struct Stream {
    sender: TcpStream,
    receiver: TcpStream,
    /// The stream repeats this. Its length is a prime, so no lost or doubled segment goes unseen.
    pattern: Vec<u8>,
    received: AtomicUsize,
    stop: AtomicBool,
}

impl Stream {
    pub fn connect(from: &Host, to: &Host, family: Family) -> Result<Self> {
        let listener = call(
            "listen",
            to.space.enter(|| TcpListener::bind((to.ip(family), 0))),
        )?;
        let address = listener.local_addr()?;
        let sender = call(
            "connect",
            from.space
                .enter(|| TcpStream::connect_timeout(&address, wait::timeout())),
        )?;
        sockopt::set_socket_timeout(&listener, sockopt::Timeout::Recv, Some(wait::timeout()))?;
        let (receiver, _) = call("accept", listener.accept())?;
        // A reset leaves no socket behind that would keep the namespace alive.
        for socket in [&sender, &receiver] {
            sockopt::set_socket_linger(socket, Some(Duration::ZERO))?;
        }
        // Retransmissions back off while the fabric is away.
        receiver.set_read_timeout(Some(6 * wait::timeout()))?;
        Ok(Self {
            sender,
            receiver,
            pattern: random_bytes(65_537),
            received: 0.into(),
            stop: false.into(),
        })
    }

    /// The bytes that have arrived and been checked. On a 32-bit target it wraps.
    pub fn received(&self) -> usize {
        self.received.load(Relaxed)
    }

    /// Waits until `len` more bytes have arrived.
    pub fn advance(&self, len: usize) -> Result<()> {
        let start = self.received();
        wait::until_within("a TCP stream to advance", 6 * wait::timeout(), || {
            Ok(
                (self.received().wrapping_sub(start) >= len || self.stop.load(Relaxed))
                    .then_some(()),
            )
        })
    }

    /// Returns how much it has sent.
    fn send(&self) -> Result<usize> {
        let mut sent = 0_usize;
        while !self.stop.load(Relaxed) {
            call("write", (&self.sender).write_all(&self.pattern))?;
            sent = sent.wrapping_add(self.pattern.len());
        }
        call("shutdown", self.sender.shutdown(Shutdown::Write)).map(|()| sent)
    }

    fn check(&self) -> Result<()> {
        let mut buffer = vec![0; self.pattern.len()];
        let mut at = 0;
        loop {
            let len = match (&self.receiver)
                .read(&mut buffer[at..])
                .map_err(Errno::from)
            {
                Err(Errno::EAGAIN) => return Err(wait::timed_out("a TCP stream to advance")),
                Ok(0) => return Ok(()),
                result => result.context("read")?,
            };
            expect_bytes(
                "a TCP stream",
                &buffer[at..at + len],
                &self.pattern[at..at + len],
            )?;
            self.received.fetch_add(len, Relaxed);
            at = (at + len) % buffer.len();
        }
    }

    fn abort(&self) {
        self.stop.store(true, Relaxed);
        let _ = self.sender.shutdown(Shutdown::Both);
        let _ = self.receiver.shutdown(Shutdown::Both);
    }

    /// Runs `body` while `streams` flow, then checks that every byte that was sent has arrived.
    pub fn during<T>(streams: &[Self], body: impl FnOnce() -> Result<T>) -> Result<T> {
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for stream in streams {
                // Keeps what is under way at the end small.
                sockopt::set_socket_send_buffer_size(&stream.sender, 128 << 10)?;
                threads.push((
                    stream,
                    scope.spawn(|| stream.check().inspect_err(|_| stream.abort())),
                    scope.spawn(|| stream.send()),
                ));
            }
            let result = body().inspect_err(|_| streams.iter().for_each(Self::abort));
            streams
                .iter()
                .for_each(|stream| stream.stop.store(true, Relaxed));
            let value = result?;
            for (stream, checker, sender) in threads {
                checker.join().expect("the receiver's thread")?;
                expect_eq(
                    "length of a TCP stream",
                    stream.received(),
                    sender.join().expect("the sender's thread")?,
                )?;
            }
            Ok(value)
        })
    }

    /// Checks that at least `len` bytes get across.
    pub fn carry(from: &Host, to: &Host, family: Family, len: usize) -> Result<()> {
        let streams = [Self::connect(from, to, family)?];
        Self::during(&streams, || streams[0].advance(len))
    }
}
