// SPDX-License-Identifier: GPL-2.0-only

//! libfabric and UCX, through which MPI reaches the verbs.

use crate::fixtures::rxe;
use crate::programs::{self, Daemon, Verbs};
use crate::tests::prelude::*;
use std::net::Ipv4Addr;

tests! {
    "mpi.libraries" { devices: ["rxe"], sides: ["native"], seconds: 300, modules: ["ib_uverbs", "rdma_ucm"] }
    // It finds the limit of inline data by asking for too much.
    libfabric { devices: ["rxe", "sim"], modules: ["ib_uverbs", "rdma_ucm", "ib_umad"], manual_modules: ["ib_ipoib"], logs: ["rxe0: rxe_create_qp: returned err = -22"] }
    ucx {}
}

/// Runs a command as a server on `port` and as its client, and returns what the client said.
fn pair(device: &Verbs, command: &str, port: u16) -> Result<String> {
    let address = Ipv4Addr::from(ib_wire::subject::IPV4);
    if device.driver == Driver::Rxe {
        rxe::wait_for_gid(address.to_ipv6_mapped())?;
    }
    let mut server = Daemon::start("env", command)?;
    server.wait_for_port(port)?;
    let said = programs::run("env", &format!("{command} {address}"))?;
    server.finish().map(|()| said)
}

/// fi_pingpong checks its messages over the verbs provider, with and without RxM above it.
fn libfabric(device: &Verbs) -> Result<()> {
    // Debian makes the link to this library in a script, which does not run when we unpack it.
    const PSM: &str = "/usr/lib/libpsm1";
    if std::fs::exists(PSM)? {
        programs::run("ldconfig", &format!("-n {PSM}"))?;
    }
    // RxM sizes its CQ by the number of peers, and by default asks for more than rxe has.
    let program = format!("LD_LIBRARY_PATH={PSM} FI_UNIVERSE_SIZE=2 fi_pingpong");
    for endpoint in ["msg -p verbs", "rdm -p verbs;ofi_rxm"] {
        let said = pair(
            device,
            &format!("{program} -e {endpoint} -c -S 4096 -I 10"),
            47592,
        )?;
        expect_that("ten answers", said.contains("=10 "), said)?;
    }
    Ok(())
}

/// ucx_perftest exchanges tagged messages over RC.
fn ucx(device: &Verbs) -> Result<()> {
    // UCX's check reads the IP version from a completion's SL, where only Mellanox's adapters put it.
    let said = pair(
        device,
        "UCX_TLS=rc,self UCX_UD_ETH_DGID_CHECK=n ucx_perftest -t tag_lat -s 4096 -n 10 -w 1",
        13337,
    )?;
    expect_that("a line of results", said.contains("Final:"), said)
}
