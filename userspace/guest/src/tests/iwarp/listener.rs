// SPDX-License-Identifier: GPL-2.0-only

//! A peer that comes while a listener is still being set up.

use super::support::*;
use crate::executor::File;
use crate::fixtures::SoftDevice;
use crate::sys::Errno;
use crate::sys::scheduler::{self, Rank};
use std::net::SocketAddr;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

tests! {
    "iwarp.listener" { devices: ["siw"], sides: ["native"] }
    closed_during_listen {}
}

/// A listener outlives a peer that connects and hangs up before LISTEN has returned.
///
/// This is a race, which a run can miss. The peer wakes from a timer and preempts LISTEN. It comes
/// earlier after each round in which it got through, and later after each in which it was refused.
/// The steps shrink at each turn, so it closes in on the moment at which the port opens.
fn closed_during_listen(wire: &TcpWire) -> Result<()> {
    const ROUNDS: usize = 60;
    // The first round is no race, and a kernel that fails it does so in the same way each time.
    round(wire, Duration::from_millis(100))?;
    let mut delay = Duration::from_millis(1);
    let (mut factor, mut was_open) = (2.0_f64, true);
    for _ in 0..ROUNDS {
        let is_open = round(wire, delay)?;
        if is_open != was_open {
            factor = factor.powf(0.7).max(1.003);
        }
        delay = delay.mul_f64(if is_open { 1.0 / factor } else { factor });
        delay = delay.min(Duration::from_millis(10));
        was_open = is_open;
    }
    Ok(())
}

fn connect(address: SocketAddr) -> Result<File, Errno> {
    File::dial(address)
}

/// Has the peer come `delay` after the start of a LISTEN. Returns whether the port was open by then.
fn round(wire: &TcpWire, delay: Duration) -> Result<bool> {
    let address = SoftDevice::with_fresh_port(SoftDevice::IPV4);
    let listener = wire.channel.id(RDMA_PS_TCP)?;
    listener.bind(address).context("BIND")?;
    let ready = Barrier::new(2);
    let peer = || {
        ready.wait();
        thread::sleep(delay);
        // The first connection stays, and holds a reference to the listener. A kernel that drops
        // one too many then does not call through freed memory.
        let silent = connect(address)?;
        connect(address).map(|_closed_at_once| silent)
    };
    let (listening, silent) = thread::scope(|scope| {
        let peer = scope.spawn(|| scheduler::at(Rank::Above, peer));
        ready.wait();
        (listener.listen(8), peer.join().unwrap())
    });
    listening.context("LISTEN")?;
    if matches!(silent, Err(Errno::ECONNREFUSED)) {
        listener.destroy()?;
        return Ok(false);
    }
    let silent = silent.context("connect to siw")?;
    wait::until_idle()?;
    let second = expect_ok("a second connection", connect(address));
    wait::until_idle()?;
    listener.destroy()?;
    drop(silent);
    if second.is_err() {
        wait::until_idle()?;
    }
    second.map(|_| true)
}
