// SPDX-License-Identifier: GPL-2.0-only

//! Jobs of Open MPI with one rank on each of two IPoIB hosts. NetPIPE checks every word that arrives.

use crate::programs::{self, WithPrograms};
use crate::tests::prelude::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

tests! {
    "mpi.ipoib" {
        devices: ["sim"], sides: ["native"], seconds: 300, manual_modules: ["ib_ipoib"], config: ["INFINIBAND_IPOIB_CM"],
    }
    datagram {}
    connected {}
    datagram_with_faults { logs: ["ib0: failed send event (status=21, wrid=* vend_err 0x0)"] }
    connected_with_faults { logs: ["ib0: ipoib_cm_handle_tx_wc: failed cm send event (status=*, wrid=* vend_err 0x0)"] }
}

type Cluster = WithPrograms<TwoHosts>;

/// What mpirun calls in place of ssh.
const AGENT: &str = "/run/on_host_b";
/// Several packets of the largest MTU, and past Open MPI's limit for eager sends.
const LARGEST_MESSAGE: u64 = 1 << 18;

fn job(net: &TwoHosts, mode: Mode) -> Result<()> {
    let space = format!(
        "/proc/{}/fd/{}",
        std::process::id(),
        net.b.space.descriptor()
    );
    fs::write(
        AGENT,
        format!(
            "#!/bin/sh\nshift\nexec nsenter --net={space} unshare --uts sh -c \"hostname b; $*\"\n"
        ),
    )?;
    fs::set_permissions(AGENT, fs::Permissions::from_mode(0o755))?;
    rustix::system::sethostname(b"a")?;
    net.set_mode(mode)?;
    for host in [&net.a, &net.b] {
        host.space
            .enter(|| crate::clients::link::set_up("lo", true))?;
    }
    let options = format!(
        "--allow-run-as-root --bind-to none --host {},{} --mca plm_rsh_agent {AGENT} --mca oob_tcp_if_include ib0 \
         --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include ib0 --mca mpi_yield_when_idle 1 \
         NPopenmpi -i -n 3 -p 0 -u {LARGEST_MESSAGE} -o /dev/null",
        net.a.ip(Family::V4),
        net.b.ip(Family::V4),
    );
    let mut mpirun = programs::command("orterun", &options);
    let (status, said) = net
        .a
        .space
        .enter(|| programs::output_of(mpirun.env("HOME", "/run")))?;
    println!("{said}");
    let damage = said
        .lines()
        .find(|line| line.contains("Integrity check failed"));
    expect_eq("report of damaged data", damage, None)?;
    verdict((!status.success()).then(|| programs::failure("mpirun", status)))?;
    expect_that(
        "checked messages",
        said.contains("Integrity check passed"),
        (),
    )?;
    let carried = net.b.counter("rx_bytes")?;
    expect_that(
        "the messages to cross IPoIB",
        carried > 3 * LARGEST_MESSAGE,
        carried,
    )
}

/// Each fault comes once the job is under way.
fn job_with_faults(net: &TwoHosts, mode: Mode, traffic: Packets) -> Result<()> {
    let faults = [
        Fault::set(traffic.from(PORT_A).drop().skip(60).count(2))?,
        Fault::set(traffic.from(PORT_B).delay_ms(20).skip(90).count(5))?,
        Fault::set(
            traffic
                .from(PORT_A)
                .send_error(Status::General)
                .skip(150)
                .once(),
        )?,
    ];
    job(net, mode)?;
    for fault in faults.iter() {
        fault.wait(1)?;
    }
    Ok(())
}

/// Messages of up to 256 KiB arrive whole in datagram mode.
fn datagram(WithPrograms(net, _): &Cluster) -> Result<()> {
    job(net, Mode::Datagram)
}

/// Messages of up to 256 KiB arrive whole in connected mode.
fn connected(WithPrograms(net, _): &Cluster) -> Result<()> {
    job(net, Mode::Connected)
}

/// A job outlasts lost, late and failed datagrams.
fn datagram_with_faults(WithPrograms(net, _): &Cluster) -> Result<()> {
    job_with_faults(net, Mode::Datagram, Packets::UD)
}

/// A job outlasts lost and late packets, and a failed send that ends IPoIB's connection.
fn connected_with_faults(WithPrograms(net, _): &Cluster) -> Result<()> {
    job_with_faults(net, Mode::Connected, Packets::RC)
}
