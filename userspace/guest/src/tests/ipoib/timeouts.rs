// SPDX-License-Identifier: GPL-2.0-only

//! The long timers of IPoIB, the SA client and the CM.

use super::support::*;
use crate::fixtures::ipoib::SEND_RING;
use crate::tests::prelude::*;
use std::time::{Duration, Instant};

tests! {
    "ipoib.timeouts" { devices: ["sim"], sides: ["native"] }
    idle_neighbour { idle: 240, config: ["INFINIBAND_IPOIB_CM"] }
    idle_connection { idle: 1900, config: ["INFINIBAND_IPOIB_CM"] }
    unanswered_request { idle: 150, config: ["INFINIBAND_IPOIB_CM"] }
    unanswered_path_query { idle: 2 }
    join_back_off { idle: 600, logs: ["ib0: multicast join failed for *, status -22"] }
    transmit_watchdog {
        idle: 15,
        logs: [
            "*ib0: NETDEV WATCHDOG: CPU: *: transmit queue 0 timed out * ms",
            "ib0: transmit timeout: latency * msecs",
            "ib0: queue stopped 1, tx_head *, tx_tail *, global_tx_head *, global_tx_tail *",
        ],
    }
}

/// Sends a packet every 20 seconds for `time`, and one at the end.
fn keep_using(flow: &Flow, time: Duration) -> Result<()> {
    let packets = time.as_secs() as u32 / 20 + 1;
    for _ in 0..packets {
        std::thread::sleep(time / packets);
        flow.carry(100)?;
    }
    Ok(())
}

/// A neighbour that is in use stays. One that has been idle for two of ARP's collection periods goes,
/// and its connection with it.
fn idle_neighbour(net: &TwoHosts) -> Result<()> {
    net.connect()?;
    let requests = Fault::set(REQUEST.watch())?;
    keep_using(&Flow::new(&net.a, &net.b)?, Duration::from_secs(120))?;
    requests.expect_hits("connection requests to a neighbour in use", 0)?;
    let is_closed = wait::by_sleeping(|| Ok(fabric::objects("rc_qps")? == 0));
    wait::expect_timer("end of an idle neighbour", 60_000..=90_000, is_closed)?;
    net.a.ping(&net.b)
}

/// The passive end of a connection whose DREQ was lost is closed in the end, and one that is in use
/// stays. When that is, is the driver's choice, and only recorded.
fn idle_connection(net: &TwoHosts) -> Result<()> {
    const MINUTE: Duration = Duration::from_secs(60);
    net.connect()?;
    let requests = Fault::set(REQUEST.watch())?;
    let goodbyes = Fault::set(CM.from(PORT_B).drop())?;
    let flow = Flow::new(&net.a, &net.b)?;
    let mut minutes = 0;
    while fabric::objects("rc_qps")? != 2 {
        expect_that(
            "the end of an idle connection",
            minutes < 30,
            "none in half an hour",
        )?;
        keep_using(&flow, MINUTE)?;
        minutes += 1;
    }
    observe("minutes until an idle connection ends", minutes);
    goodbyes.wait(1)?;
    requests.expect_hits("connection requests while a connection is in use", 0)
}

/// The CM repeats a lost REQ 15 times, and then IPoIB gives the connection up.
fn unanswered_request(net: &TwoHosts) -> Result<()> {
    // IPoIB's response time of 4096 ms, and the path's packet lifetime there and back.
    const TIMEOUT_MS: u64 = 4096 + 2 * 1024;
    net.set_mode(Mode::Connected)?;
    net.a.pin(&net.b)?;
    let requests = Fault::set(REQUEST.drop())?;
    let flow = Flow::new(&net.a, &net.b)?;
    flow.send(100)?;
    requests.wait(1)?;
    for count in 2..=16 {
        wait::expect_timer("next REQ", TIMEOUT_MS..=TIMEOUT_MS, |time| {
            requests.gets(count, time)
        })?;
        if count == 9 {
            // Or else the neighbour would be idle for long enough to go first.
            flow.send(100)?;
        }
    }
    let is_closed = wait::by_sleeping(|| Ok(fabric::objects("rc_qps")? == 0));
    wait::expect_timer(
        "end of an unanswered connection",
        TIMEOUT_MS..=TIMEOUT_MS,
        is_closed,
    )?;
    requests.expect_hits("REQs of one connection", 16)?;
    drop(requests);
    expect_recovery(net)
}

/// A path query that gets no answer is given up after a second, with the packet that waited for it.
fn unanswered_path_query(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let queries = Fault::set(PATH_QUERY.drop())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    queries.wait(1)?;
    // The SA client may spread the second over ten retries, and waits after the last one too.
    let is_dropped = wait::by_sleeping(|| Ok(net.a.counter("tx_dropped")? > 0));
    wait::expect_timer("drop of a packet without a path", 1000..=1100, is_dropped)?;
    drop(queries);
    expect_recovery(net)
}

/// A refused join is tried again after a pause that does not get shorter, and the join that works brings
/// the carrier. How long the pauses are is only recorded.
fn join_back_off(net: &TwoHosts) -> Result<()> {
    net.a.set_up(false)?;
    wait::until_idle()?;
    let joins = Fault::set(JOIN.watch())?;
    let _refusals = Fault::set(JOIN.refuse(NO_RESOURCES).count(5))?;
    net.a.set_up(true)?;
    joins.wait(1)?;
    let mut pauses = Vec::new();
    for count in 2..=6 {
        let start = Instant::now();
        expect_that(
            "another join",
            joins.gets(count, Duration::from_secs(120))?,
            "none",
        )?;
        // The timer wheel may be late by an eighth, so only the nearest power of two says anything.
        pauses.push(start.elapsed().as_secs_f32().log2().round().exp2());
    }
    observe("seconds between joins", format!("{pauses:?}"));
    expect_that(
        "pauses that grow",
        pauses.is_sorted() && pauses[0] < pauses[4],
        &pauses,
    )?;
    expect_recovery(net)
}

/// When no send has completed for ten seconds, the driver restarts the interface, and traffic flows again.
fn transmit_watchdog(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let stall = Fault::set(Packets::UD.from(PORT_A).stall().once())?;
    Flow::new(&net.a, &net.b)?.burst(2 * SEND_RING)?;
    stall.wait(1)?;
    // The watchdog rounds its timer to a whole second.
    let has_fired = wait::by_sleeping(|| Ok(net.a.read("queues/tx-0/tx_timeout")? != "0"));
    wait::expect_timer("transmit timeout", 10_000..=11_000, has_fired)?;
    expect_recovery(net)
}
