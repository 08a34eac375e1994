// SPDX-License-Identifier: GPL-2.0-only

//! What several groups of umad tests share.

use crate::executor::File;
use crate::harness::random;
use crate::sys::process;
use crate::tests::prelude::*;
use ib_wire::mad::VendorHeader;
use rustix::event::PollFlags;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::Pid;
use std::sync::mpsc::{self, Receiver};

/// An OUI whose three bytes differ, so that a wrong order shows.
pub const OUI: u32 = 0x0a_1b_2c;

/// A request of [`class::VENDOR`] with no data.
pub fn request(method: u8, tid: u32) -> Mad {
    Mad::new(MadHeader::request(class::VENDOR, method, tid.into()))
}

/// A request of [`class::VENDOR`] with random data.
pub fn random_request(method: u8, tid: u32) -> Mad {
    let mut mad = request(method, tid);
    random::fill(&mut mad.0[MadHeader::LEN..]);
    mad
}

/// A Send of a vendor class with an OUI.
pub fn vendor_send(class: u8, oui: u32, tid: u32) -> Mad {
    Mad::new(MadHeader::request(class, method::SEND, tid.into()))
        .with(VendorHeader::OFFSET, &VendorHeader { reserved: 0, oui })
}

/// Checks a received request against the one sent. The upper half of its id is the kernel's.
pub fn expect_request(got: &Packet, sent: impl AsRef<[u8]>) -> Result<()> {
    let mut sent = sent.as_ref().to_vec();
    sent[8..12].copy_from_slice(&got.data[8..12]);
    expect_bytes("the MAD", &got.data, &sent)
}

/// Returns when every MAD that `port` has sent to itself is delivered or dropped, and its send is complete.
///
/// A port handles its MADs in order, so this sends one more, in a class of its own, and waits for
/// it. That is how a test sees that something did not arrive, with no timeout.
pub fn drain_port(port: &Port) -> Result<()> {
    const CLASS: u8 = class::VENDOR + 1;
    let umad = port.open()?;
    let agent = umad.agent(Registration {
        class: CLASS,
        ..Registration::SERVER
    })?;
    agent.send(
        port.address,
        Mad::new(MadHeader::request(CLASS, method::SEND, 0)),
    )?;
    umad.receive()?;
    // Sends complete in order, and closing a descriptor waits for its own.
    drop(umad);
    crate::clients::umad::sends_have_completed();
    Ok(())
}

/// Everything that is queued on `umad`.
pub fn queued(umad: &Umad) -> Result<Vec<Packet>> {
    let mut packets = Vec::new();
    let mut buffer = vec![0; umad.header_len() + Mad::LEN];
    loop {
        let len = match umad.read(&mut buffer) {
            Err(Errno::EAGAIN) => return Ok(packets),
            result => result.context("read")?,
        };
        packets.push(Packet::decode(&buffer[..len], umad.header_len())?);
    }
}

/// Checks that nothing more is queued on `umad`, or on its way there.
pub fn expect_no_more(port: &Port, umad: &Umad) -> Result<()> {
    drain_port(port)?;
    let extra: Vec<MadHeader> = queued(umad)?.iter().map(Packet::mad).collect();
    expect_that("no further MAD", extra.is_empty(), extra)
}

/// A thread that sleeps in a system call.
pub struct Sleeper<T> {
    thread: Pid,
    result: Receiver<T>,
}

impl<T: Send + 'static> Sleeper<T> {
    /// Makes `umad` blocking, and returns once `call` has gone to sleep on it.
    pub fn start(umad: &Umad, call: fn(File) -> T) -> Result<Self> {
        fcntl_setfl(&*umad.file, OFlags::empty())?;
        let file = umad.file.clone();
        Self::spawn(move || call(file))
    }

    /// Returns once `call` has gone to sleep.
    pub fn spawn(call: impl FnOnce() -> T + Send + 'static) -> Result<Self> {
        let (send_id, id) = mpsc::channel();
        let (send_result, result) = mpsc::channel();
        std::thread::spawn(move || {
            let _ = send_id.send(rustix::thread::gettid());
            let _ = send_result.send(call());
        });
        let sleeper = Self {
            thread: id.recv()?,
            result,
        };
        expect_that(
            "a call that blocks",
            sleeper.settle()?.is_none(),
            "one that returned",
        )?;
        Ok(sleeper)
    }

    /// The call's result, or `None` if it is asleep. A wake-up makes the thread runnable at once,
    /// so after one, `None` means that the call went back to sleep.
    pub fn settle(&self) -> Result<Option<T>> {
        wait::until("the call to return or sleep", || {
            let asleep = process::is_asleep(self.thread)?;
            let result = self.result.try_recv().ok();
            Ok((asleep || result.is_some()).then_some(result))
        })
    }
}

/// A blocking read of one MAD.
pub fn read_one(file: File) -> Result<usize, Errno> {
    let call = Call::new(
        "read umad",
        Data::room::<[u8; ib_user_mad_hdr::LEN + Mad::LEN]>(),
    );
    crate::executor::execute(rdmatest_ops::Op::Read {
        fd: file.fd(),
        call,
    })
    .result
}

/// A `poll` for input with no timeout.
pub fn poll_forever(file: File) -> Result<PollFlags, Errno> {
    file.poll(PollFlags::IN, None)
}

/// Checks that `packet` reports the timeout of the request with this id.
pub fn expect_timed_out(packet: &Packet, tid: u32) -> Result<()> {
    let status = if packet.header.status == 0 {
        Ok(())
    } else {
        Err(Errno(packet.header.status as i32))
    };
    expect_errno("status of an unanswered request", status, Errno::ETIMEDOUT)?;
    expect_eq("id of the request that timed out", packet.tid(), tid)
}
