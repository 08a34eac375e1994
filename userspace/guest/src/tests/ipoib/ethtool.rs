// SPDX-License-Identifier: GPL-2.0-only

//! The ethtool ioctl.

use crate::tests::prelude::*;

tests! {
    "ipoib.ethtool" { devices: ["sim"] }
    driver {}
    link {}
    coalescing {}
    statistics {}
}

fn string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').into()
}

/// ethtool names the driver, and the HCA's parent device as its bus.
fn driver(net: &TwoHosts) -> Result<()> {
    let info = expect_ok(
        "GDRVINFO",
        net.a.ethtool(ethtool_drvinfo {
            cmd: ETHTOOL_GDRVINFO,
            ..Record::ZERO
        }),
    )?;
    let parent = std::fs::read_link("/sys/class/infiniband/ibdevsim0/device")?;
    expect_eq("driver", &*string(&info.driver), "ib_ipoib")?;
    expect_eq(
        "bus",
        Some(string(&info.bus_info).as_ref()),
        parent.file_name(),
    )
}

/// Link, speed and duplex follow the port: four lanes of 10 Gb/s, or unknown.
fn link(net: &TwoHosts) -> Result<()> {
    let state = || {
        let settings = net.a.ethtool(ethtool_cmd {
            cmd: ETHTOOL_GSET,
            ..Record::ZERO
        })?;
        let link = net.a.ethtool(ethtool_value {
            cmd: ETHTOOL_GLINK,
            data: 0,
        })?;
        Ok((link.data, settings.speed, settings.duplex))
    };
    expect_eq("link, speed and duplex", state()?, (1, 40_000, 1))?;
    control(Control::LinkDown(PORT_A))?;
    wait::until_eq("link, speed and duplex", state, (0, 0xffff, 0xff))
}

/// Receive coalescing is kept if each value fits 16 bits, and any other kind is refused.
fn coalescing(net: &TwoHosts) -> Result<()> {
    let set = |rx_coalesce_usecs, rx_max_coalesced_frames, tx_coalesce_usecs| {
        net.a.ethtool(ethtool_coalesce {
            cmd: ETHTOOL_SCOALESCE,
            rx_coalesce_usecs,
            rx_max_coalesced_frames,
            tx_coalesce_usecs,
            ..Record::ZERO
        })
    };
    expect_ok("SCOALESCE", set(0xffff, 7, 0))?;
    expect_errno(
        "SCOALESCE of too long a time",
        set(0x1_0000, 1, 0),
        Errno::EINVAL,
    )?;
    expect_errno(
        "SCOALESCE of too many frames",
        set(1, 0x1_0000, 0),
        Errno::EINVAL,
    )?;
    expect_errno("SCOALESCE of sends", set(0, 0, 1), Errno::EOPNOTSUPP)?;
    let kept = net.a.ethtool(ethtool_coalesce {
        cmd: ETHTOOL_GCOALESCE,
        ..Record::ZERO
    })?;
    expect_eq(
        "time and frames",
        (kept.rx_coalesce_usecs, kept.rx_max_coalesced_frames),
        (0xffff, 7),
    )
}

/// Each statistic has the value that sysfs shows under its name, which is what was sent.
fn statistics(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let flow = Flow::new(&net.a, &net.b)?;
    for len in [100, 200, 300] {
        flow.carry(len)?;
    }
    wait::until_idle()?;
    for (what, host, direction) in [("sent", &net.a, "tx"), ("received", &net.b, "rx")] {
        let packets = host.counter(&format!("{direction}_packets"))?;
        // Whether IPoIB's own four bytes count is the driver's choice.
        let bytes = host.counter(&format!("{direction}_bytes"))?;
        let claim = format!("3 packets {what}, with 600 bytes of IP");
        expect_that(
            &claim,
            packets == 3 && [600, 612].contains(&bytes),
            (packets, bytes),
        )?;
    }
    let mut wrong = Vec::new();
    for (side, host) in ["sender", "receiver"].into_iter().zip(net.hosts()) {
        let strings = ethtool_gstrings {
            cmd: ETHTOOL_GSTRINGS,
            string_set: ETH_SS_STATS,
            ..Record::ZERO
        };
        let names = expect_ok("GSTRINGS", host.ethtool(strings))?;
        let values = expect_ok(
            "GSTATS",
            host.ethtool(ethtool_stats {
                cmd: ETHTOOL_GSTATS,
                ..Record::ZERO
            }),
        )?;
        expect_that("some statistics", values.n_stats > 0, "none")?;
        let names = names.data.chunks(ETH_GSTRING_LEN).map(string);
        for (name, got) in names.zip(values.data).take(values.n_stats as usize) {
            let expected = host.counter(&name)?;
            if got != expected {
                wrong.push(format!("{side}'s {name} is {got}, not {expected}"));
            }
        }
    }
    expect_eq("value of a statistic", wrong, Vec::new())
}
