// SPDX-License-Identifier: GPL-2.0-only

//! OpenSM as the fabric's SM.

use crate::fixtures::ipoib::{self, Interfaces};
use crate::programs::{self, OpenSm, WithPrograms};
use crate::tests::prelude::*;

tests! {
    "interop.opensm" { devices: ["sim"], sides: ["native"], seconds: 90 }
    activates {}
    notices_links {}
    ping { manual_modules: ["ib_ipoib"] }
    ping_without_it { manual_modules: ["ib_ipoib"] }
}

/// OpenSM takes every port from Init to Active, with a LID of its own.
fn activates(WithPrograms(net, _): &WithPrograms) -> Result<()> {
    let opensm = OpenSm::take_over()?;
    let mut lids = Vec::new();
    for port in net.ports() {
        expect_eq(
            "state and SM's LID",
            (port.number_of("state")?, port.number_of("sm_lid")?),
            (4, net.a.number_of("lid")?),
        )?;
        let lid = port.number_of("lid")?;
        expect_that("a LID of its own", lid != 0 && !lids.contains(&lid), lid)?;
        lids.push(lid);
    }
    opensm.stop()
}

/// With its periodic sweep off, the switch's trap makes OpenSM bring a returning link back up.
fn notices_links(WithPrograms(net, _): &WithPrograms) -> Result<()> {
    let opensm = OpenSm::take_over()?;
    control(Control::LinkDown(PORT_B))?;
    control(Control::LinkUp(PORT_B))?;
    wait::until("the port to be active again", || {
        Ok((net.b.number_of("state")? == 4).then_some(()))
    })?;
    let repressed = wait::until("a TrapRepress", || {
        Ok(fabric::view("traffic", "kind=smp method=0x7")?.pop())
    })?;
    expect_eq(
        "fate of the TrapRepress",
        repressed.get("fate"),
        "delivered",
    )?;
    opensm.stop()
}

/// ping crosses IPoIB between two namespaces under OpenSM.
fn ping(net: &Interfaces) -> Result<()> {
    ping_across(net, true)
}

/// ping crosses IPoIB under the built-in SM.
fn ping_without_it(net: &Interfaces) -> Result<()> {
    ping_across(net, false)
}

fn ping_across(net: &Interfaces, with_opensm: bool) -> Result<()> {
    net.add_adapters(Limits::DEFAULT)?;
    programs::enter_host_root().map_err(|error| HarnessError(format!("{error:#}")))?;
    let opensm = with_opensm.then(OpenSm::take_over).transpose()?;
    for command in [
        "netns add far",
        "link set ib1 netns far",
        "address add 192.0.2.1/24 dev ib0",
        "-n far address add 192.0.2.2/24 dev ib1",
        "link set ib0 up",
        "-n far link set ib1 up",
    ] {
        programs::run("ip", command)?;
    }
    ipoib::wait_for_carrier("ib0")?;
    wait::until("the far carrier", || {
        Ok(programs::run("ip", "-n far link show ib1")?
            .contains("LOWER_UP")
            .then_some(()))
    })?;
    let said = programs::run(
        "ping",
        &format!(
            "-c 3 -i 0.05 -s 2016 -M do -W {} 192.0.2.2",
            wait::timeout().as_secs() + 1
        ),
    )?;
    expect_that("three replies", said.contains(" 3 received"), said)?;
    opensm.map_or(Ok(()), OpenSm::stop)
}
