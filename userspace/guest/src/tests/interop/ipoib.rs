// SPDX-License-Identifier: GPL-2.0-only

//! iproute2 and iperf3 on IPoIB.

use crate::programs::{self, Daemon, WithPrograms};
use crate::tests::prelude::*;

tests! {
    "interop.ipoib" {
        devices: ["sim"], sides: ["native"], seconds: 120, manual_modules: ["ib_ipoib"], config: ["INFINIBAND_IPOIB_CM"],
    }
    iproute2 {}
    iperf3 {}
}

/// `ip` makes, shows, changes and deletes a child, and shows a neighbour's 20-byte address.
fn iproute2(WithPrograms(net, _): &WithPrograms<TwoHosts>) -> Result<()> {
    let ip = |arguments: &str| net.a.space.enter(|| programs::run("ip", arguments));
    let expect_words = |arguments, words: &str| {
        ip(arguments).and_then(|said| {
            expect_that(
                "words in the output of ip",
                said.split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
                    .contains(words),
                &said,
            )
            .with_context(|| format!("no {words:?}"))
        })
    };
    ip("link add link ib0 name blue type ipoib pkey 0x8001 mode connected")?;
    expect_words(
        "-details link show blue",
        "ipoib pkey 0x8001 mode connected umcast 0000",
    )?;
    ip("link set blue type ipoib mode datagram")?;
    expect_eq(
        "mode",
        net.a.child("blue").options()?.mode,
        Some(Mode::Datagram as u16),
    )?;
    ip("link delete blue")?;
    expect_eq(
        "whether the child exists",
        net.a.child("blue").exists()?,
        false,
    )?;

    net.a.ping(&net.b)?;
    expect_words(
        "neighbour show",
        &format!(
            "{} dev ib0 lladdr {}",
            net.b.ip(Family::V4),
            net.b.read("address")?
        ),
    )?;
    expect_words(
        "link show ib0",
        &format!(
            "link/infiniband {} brd {}",
            net.a.read("address")?,
            net.a.read("broadcast")?
        ),
    )
}

/// iperf3 runs four TCP streams in each mode.
fn iperf3(WithPrograms(net, _): &WithPrograms<TwoHosts>) -> Result<()> {
    for mode in [Mode::Datagram, Mode::Connected] {
        net.set_mode(mode)?;
        let before = net.b.counter("rx_bytes")?;
        let mut server = net
            .b
            .space
            .enter(|| Daemon::start("iperf3", "--server --one-off"))?;
        server.wait_for_port(5201)?;
        net.a.space.enter(|| {
            programs::run(
                "iperf3",
                &format!(
                    "--client {} --parallel 4 --bytes 8M --window 128K",
                    net.b.ip(Family::V4)
                ),
            )
        })?;
        server.finish()?;
        // It counts what it has written, and does not wait for its sockets to empty.
        let carried = net.b.counter("rx_bytes")? - before;
        expect_that("most of 8 MiB to cross IPoIB", carried > 6 << 20, carried)?;
        wait::until_idle()?;
    }
    Ok(())
}
