// SPDX-License-Identifier: GPL-2.0-only

//! rdma-core's examples, perftest and qperf, with the sizes and options of the incidents.

use crate::fixtures::rxe;
use crate::programs::{self, Daemon, Verbs};
use crate::sys::scheduler::{self, Rank};
use crate::tests::prelude::*;
use std::net::Ipv4Addr;

tests! {
    "interop.verbs" {
        devices: ["rxe", "sim"], sides: ["native"], seconds: 180, modules: ["ib_uverbs", "rdma_ucm"], manual_modules: ["ib_ipoib"],
    }
    rc_pingpong {}
    uc_pingpong {}
    ud_pingpong {}
    ud_pingpong_past_mtu {}
    srq_pingpong {}
    rping {}
    // These two run for a time, and one end may go while the other has sends under way.
    perftest { log_sets: ["rxe_failed_send"] }
    qperf { log_sets: ["rxe_failed_send"] }
    absent_device { devices: ["rxe"] }
}

/// Where the examples and perftest exchange their QP numbers.
const PORT: u16 = 18515;

fn address() -> Ipv4Addr {
    ib_wire::subject::IPV4.into()
}

/// The option that chooses a GID, with this `letter`. On the fabric, programs go by LID.
fn gid_option(device: &Verbs, letter: char) -> Result<String> {
    Ok(match device.driver {
        Driver::Sim => String::new(),
        _ => format!(
            "-{letter} {}",
            rxe::wait_for_gid(address().to_ipv6_mapped())?
        ),
    })
}

/// Gives the port an MTU of 4096.
fn enlarge_mtu() -> Result<()> {
    sys::write_text(format!("/sys/class/net/{}/mtu", rxe::CARRIER), 9000)
}

/// Runs a server and a client with the same `options`, and returns what the client said.
fn pair(device: &Verbs, program: &'static str, options: &str) -> Result<String> {
    let options = format!("-d {} {options}", device.name);
    let mut server = Daemon::start(program, &options)?;
    server.wait_for_port(PORT)?;
    let said = programs::run(program, &format!("{options} {}", address()))?;
    server.finish().map(|()| said)
}

/// `-c` has the server check its data, and `-e` leaves the one CPU to the device.
fn pingpong(
    device: &Verbs,
    program: &'static str,
    size: usize,
    rounds: usize,
    options: &str,
) -> Result<()> {
    let said = pair(
        device,
        program,
        &format!(
            "{} -e -c -s {size} -n {rounds} {options}",
            gid_option(device, 'g')?
        ),
    )?;
    let total = format!("{} bytes in ", 2 * size * rounds);
    expect_that(
        "every byte to be counted",
        said.lines().any(|line| line.starts_with(&total)),
        said,
    )
}

/// ibv_rc_pingpong runs with one byte and with many packets, through the wrap of its rings.
fn rc_pingpong(device: &Verbs) -> Result<()> {
    pingpong(device, "ibv_rc_pingpong", 1, 300, "-r 8")?;
    pingpong(device, "ibv_rc_pingpong", 65_537, 10, "")
}

/// ibv_ud_pingpong runs at 2048 bytes and above, up to the port's MTU.
fn ud_pingpong(device: &Verbs) -> Result<()> {
    if device.driver == Driver::Rxe {
        enlarge_mtu()?;
    }
    for size in [2048, 2049, 4096] {
        pingpong(device, "ibv_ud_pingpong", size, 20, "")?;
    }
    Ok(())
}

/// Runs a program that should fail, and checks that it exits with these `words`.
fn expect_complaint(program: &str, options: &str, words: &str) -> Result<()> {
    let (status, said) = programs::try_run(
        program,
        &options.split(' ').map(AsRef::as_ref).collect::<Vec<_>>(),
    )?;
    expect_that(
        "a complaint and an exit code",
        status.code().is_some_and(|code| code != 0) && said.contains(words),
        (program, status, said),
    )
}

/// Past the port's MTU ibv_ud_pingpong says so, instead of failing with a bare status.
fn ud_pingpong_past_mtu(device: &Verbs) -> Result<()> {
    let mtu = if device.driver == Driver::Sim {
        4096
    } else {
        1024
    };
    let options = format!(
        "-d {} -s {} {}",
        device.name,
        2 * mtu + 1,
        gid_option(device, 'g')?
    );
    expect_complaint(
        "ibv_ud_pingpong",
        options.trim_end(),
        &format!("larger than port MTU ({mtu})"),
    )
}

/// ibv_uc_pingpong runs with messages of several packets.
fn uc_pingpong(device: &Verbs) -> Result<()> {
    pingpong(device, "ibv_uc_pingpong", 5000, 20, "")
}

/// ibv_srq_pingpong runs with 255 QPs, its most, and refuses 500 without a crash.
fn srq_pingpong(device: &Verbs) -> Result<()> {
    pingpong(device, "ibv_srq_pingpong", 100, 510, "-q 255 -r 500")?;
    expect_complaint(
        "ibv_srq_pingpong",
        &format!("-d {} -q 500 -r 500", device.name),
        "",
    )
}

/// rping connects through rdma_cm, and checks the data of its reads and writes.
fn rping(_: &Verbs) -> Result<()> {
    let options = format!("-a {} -C 5 -S 5000 -V", address());
    let mut server = Daemon::start("rping", &format!("-s {options}"))?;
    server.wait_until(|| Ok(programs::run("rdma", "resource show cm_id")?.contains("LISTEN")))?;
    let said = programs::run("rping", &format!("-c -v {options}"))?;
    expect_eq("pings", said.matches("ping data: rdma-ping-").count(), 5)?;
    server.finish()
}

/// perftest's sends, writes, reads and atomics run, and so do 128 QPs on one SRQ. For 500 it
/// would need a larger CQ than rxe has.
fn perftest(device: &Verbs) -> Result<()> {
    for (program, size, options) in [
        ("ib_send_bw", 1025, "-e"),
        ("ib_send_bw", 1024, "-e -c UD"),
        ("ib_send_bw", 64, "--use-srq -q 128 -t 2 -r 128 -D 2"),
        ("ib_write_bw", 65_536, "-t 4"),
        ("ib_read_bw", 4097, "-e"),
        ("ib_atomic_bw", 8, "-e"),
    ] {
        // A count of rounds would cap the depth of the SRQ.
        let rounds = if options.contains("-D") { "" } else { "-n 5" };
        let sizes = if program == "ib_atomic_bw" {
            String::new()
        } else {
            format!("-s {size}")
        };
        let said = pair(
            device,
            program,
            &format!("{} -F {rounds} {sizes} {options}", gid_option(device, 'x')?),
        )
        .context(options)?;
        expect_that(
            "a line of results",
            said.lines()
                .any(|line| line.split_whitespace().next() == Some(&size.to_string())),
            said,
        )?;
    }
    Ok(())
}

/// qperf's tests of connections run through rdma_cm.
fn qperf(_: &Verbs) -> Result<()> {
    const TESTS: [&str; 4] = ["rc_lat", "rc_bw", "rc_rdma_read_bw", "rc_rdma_write_bw"];
    // It names its port before it listens there, so it must not be overtaken.
    let mut server = scheduler::at(Rank::Above, || Daemon::start("qperf", ""))?;
    server.wait_for_port(19765)?;
    let said = programs::run(
        "qperf",
        &format!(
            "{} -cm1 -t 1 -to {} -m 1025 {}",
            address(),
            3 * wait::timeout().as_secs(),
            TESTS.join(" ")
        ),
    )?;
    expect_eq("results", said.matches(" = ").count(), TESTS.len()).context(said)?;
    server.stop()
}

/// Each program that is given a device that does not exist exits with an error.
fn absent_device(_: &Verbs) -> Result<()> {
    for program in [
        "ibv_devinfo",
        "ibv_rc_pingpong",
        "ibv_ud_pingpong",
        "ibv_srq_pingpong",
        "ib_send_bw",
    ] {
        expect_complaint(program, "-d absent0", "absent0")?;
    }
    Ok(())
}
