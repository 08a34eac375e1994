// SPDX-License-Identifier: GPL-2.0-only

//! The life of a connection, for each protocol that gives processes a socket.

use crate::executor::{faults, trace};
use crate::fixtures::protocols::sockets::{Socket, Sockets};
use crate::fixtures::protocols::{RECOVERY, unload_when_free};
use crate::harness::{leaks, sweep};
use crate::tests::prelude::*;
use std::time::Duration;

tests! {
    "rds|smc.sockets" { devices: ["rxe"], sides: ["native"], seconds: 60 }

    transfer {}
    sizes {}
    many {}
    link_loss { idle: 600, log_sets: ["rxe_failed_send"] }
    peer_goes {}
    removal { idle: 600, log_sets: ["any_rxe_refused_modify_qp"] }
    unload {}
    failures { idle: 20000, seconds: 120, scans_leaks: true, log_sets: ["rxe_no_memory", "any_rxe_refused_modify_qp"], config: ["FAILSLAB", "FAULT_INJECTION_DEBUG_FS"] }
    worker_failures { idle: 2500, seconds: 120, scans_leaks: true, log_sets: ["rxe_no_memory", "any_rxe_refused_modify_qp"], config: ["FAULT_INJECTION_STACKTRACE_FILTER"] }
}

fn exchange([near, far]: &[Socket; 2], len: usize) -> Result<()> {
    near.transfer(far, len)
        .and_then(|()| far.transfer(near, len))
}

/// Two sockets find each other and move data each way, and so do two later ones.
fn transfer(sockets: &Sockets) -> Result<()> {
    exchange(&sockets.pair()?, 100)?;
    exchange(&sockets.pair()?, 10_000)
}

/// Data is right around the sizes of a fragment and of the buffers, up to the largest message.
fn sizes(sockets: &Sockets) -> Result<()> {
    let pair = sockets.pair()?;
    for len in [
        1,
        47,
        4095,
        4096,
        4097,
        16384,
        65535,
        65536,
        65537,
        300_000,
        Socket::ROOM,
    ] {
        exchange(&pair, len).with_context(|| format!("with {len} bytes"))?;
    }
    Ok(())
}

/// Many sockets share a connection, each gets its own data, and new ones take the places of closed ones.
fn many(sockets: &Sockets) -> Result<()> {
    for _ in 0..2 {
        let pairs = (0..12)
            .map(|_| sockets.pair())
            .collect::<Result<Vec<_>>>()?;
        let mut sent = Vec::new();
        for [near, _] in &pairs {
            sent.push(near.fill(0..3000));
            expect_eq("length of a send", near.send(0..3000, 0)?, 3000)?;
        }
        for ([_, far], sent) in pairs.iter().zip(sent).rev() {
            far.await_input()?;
            let len = far.receive(0..Socket::ROOM, 0)?;
            expect_bytes("the data", &far.bytes(0..len), &sent)?;
        }
    }
    Ok(())
}

/// Checks that the bytes which were `sent` before a loss either arrive, or end in an error with no wrong byte.
fn expect_data_or_end(socket: &Socket, sent: &[u8]) -> Result<()> {
    let mut received = 0;
    wait::until_within(
        "data or the end of the connection",
        RECOVERY,
        || match socket.receive(received..sent.len(), 0) {
            Err(Errno::EAGAIN) => Ok(None),
            Ok(0) | Err(_) => Ok(Some(())),
            Ok(len) => {
                received += len;
                Ok((received == sent.len()).then_some(()))
            }
        },
    )?;
    expect_bytes("the data", &socket.bytes(0..received), &sent[..received])
}

/// Data that is sent while the link is down arrives later, or its loss is reported. Then new sockets work.
fn link_loss(sockets: &Sockets) -> Result<()> {
    for seconds in [1, 40] {
        let pair @ [near, far] = &sockets.pair()?;
        exchange(pair, 5000)?;
        trace::without(|| {
            sockets.set_link(false)?;
            let sent = near.fill(0..20_000);
            let len = near.send(0..sent.len(), 0).unwrap_or(sent.len());
            std::thread::sleep(Duration::from_secs(seconds));
            sockets.set_link(true)?;
            expect_data_or_end(far, &sent[..len])
        })?;
    }
    exchange(&sockets.pair()?, 5000)
}

/// A socket may close with data unread. Its peer gets none of that back, and other sockets go on.
fn peer_goes(sockets: &Sockets) -> Result<()> {
    let other = sockets.pair()?;
    let [near, far] = sockets.pair()?;
    near.send(0..5000, 0).context("send")?;
    far.await_input()?;
    drop(far);
    wait::until_idle()?;
    let _ = near.send(0..5000, 0);
    wait::until_idle()?;
    let received = near.receive(0..5000, 0);
    expect_that(
        "no data from a closed peer",
        !matches!(received, Ok(1..)),
        received,
    )?;
    exchange(&other, 5000)
}

/// The device can go while data is under way, and the sockets can be used and closed afterwards.
fn removal(sockets: &Sockets) -> Result<()> {
    let pair @ [near, far] = &sockets.pair()?;
    exchange(pair, 5000)?;
    let sent = near.fill(0..Socket::ROOM);
    trace::without(|| {
        sys::scheduler::at(sys::scheduler::Rank::Above, || near.send(0..sent.len(), 0))
            .context("send")?;
        sockets.remove_device()?;
        let _ = near.send(0..100, 0);
        let received = far.receive(0..sent.len(), 0).unwrap_or(0);
        expect_bytes("the data", &far.bytes(0..received), &sent[..received])
    })
}

/// The module stays while it has a socket. Afterwards it takes its connections along, and can come back.
fn unload(sockets: &Sockets) -> Result<()> {
    let pair = sockets.pair()?;
    exchange(&pair, 100)?;
    let name = sockets.modules()[sockets.modules().len() - 1];
    expect_that(
        "a module that is in use",
        files::unload_module(name).is_err(),
        "it has gone",
    )?;
    drop(pair);
    wait::until_idle()?;
    sockets
        .modules()
        .iter()
        .try_for_each(|name| unload_when_free(name))?;
    sockets.unload()?;
    sockets.load()?;
    exchange(&sockets.pair()?, 100)
}

/// Whichever allocation of the first connection or of a transfer fails, data is right, and nothing is left or lost.
fn failures(sockets: &Sockets) -> Result<()> {
    let life = || exchange(&sockets.pair()?, 10_000);
    let start_anew = || faults::apart(|| sockets.unload().and_then(|()| sockets.load()));
    life().and_then(|()| start_anew())?;
    leaks::forget()?;
    sweep::fail_each(super::DENSITY, 1, life, start_anew)?;
    leaks::expect_none()
}

/// The same for what the protocol's module allocates in other tasks than ours.
fn worker_failures(sockets: &Sockets) -> Result<()> {
    let life = || exchange(&sockets.pair()?, 10_000);
    let start_anew = || sockets.unload().and_then(|()| sockets.load());
    life().and_then(|()| start_anew())?;
    leaks::forget()?;
    let module = sockets.modules()[sockets.modules().len() - 1];
    sweep::fail_each_in(module, life, start_anew)?;
    leaks::expect_none()
}
