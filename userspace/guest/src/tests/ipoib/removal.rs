// SPDX-License-Identifier: GPL-2.0-only

//! An HCA that is removed under IPoIB.

use super::support::*;
use crate::fixtures::ipoib::{Interfaces, Sockets};
use crate::sys::kernel_log;
use crate::sys::scheduler::{self, Rank};
use crate::tests::prelude::*;

tests! {
    "ipoib.removal" { devices: ["sim"], sides: ["native"] }
    under_traffic { log_sets: ["ipoib_port_event"] }
    with_children {}
    during_requests {}
    unacknowledged_send { config: ["INFINIBAND_IPOIB_CM"], logs: ["ib*: timing out; 1 sends not completed"] }
    send_in_flight { log_sets: ["task_dump"] }
}

/// Checks that `a`'s interfaces have gone with its HCA, and that a new HCA works.
fn replace_adapter(net: &TwoHosts) -> Result<()> {
    expect_eq(
        "interfaces after removal",
        net.a.space.interfaces()?,
        vec![],
    )?;
    net.plug_in(&net.a, Limits::DEFAULT)?;
    net.wait_until_ready()?;
    // The new interface has another QPN.
    net.pin_neighbours()
}

/// An HCA can be removed while it sends and receives.
fn under_traffic(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    let out = Flow::new(&net.a, &net.b)?;
    let back = Flow::new(&net.b, &net.a)?;
    // At this rank each send has completed before the removal goes on. `send_in_flight` has the other case.
    out.keep_sending(|| {
        back.keep_sending(|| scheduler::at(Rank::Below, || control(Control::Remove(0))))
    })?;
    replace_adapter(net)
}

/// Removing an HCA removes the running children of its interface, of both kinds and in any namespace.
fn with_children(net: &TwoHosts) -> Result<()> {
    add_partition(&net.hosts(), 0x8001)?;
    net.a.write("create_child", "0x8001")?;
    let children = [
        sysfs_child(&net.a, "ib0.8001")?,
        net.a
            .add_child("blue", Options::default().body())?
            .move_to(Host::quiet_namespace()?)?,
    ];
    for child in children.iter() {
        child.bring_up()?;
    }
    TwoHosts::wait_for(&children.each_ref())?;
    control(Control::Remove(0))?;
    expect_eq("whether the far child exists", children[1].exists()?, false)?;
    replace_adapter(net)
}

/// An HCA can be removed while a path query waits for its answer, with packets queued behind it.
fn during_requests(net: &TwoHosts) -> Result<()> {
    net.a.pin(&net.b)?;
    let query = Fault::set(PATH_QUERY.hold())?;
    Flow::new(&net.a, &net.b)?.burst(PATH_QUEUE)?;
    query.wait(1)?;
    control(Control::Remove(0))?;
    drop(query);
    replace_adapter(net)
}

/// An interface that goes down with a send in flight leaves no work item behind. One that is left
/// uses the interface after a removal has freed it, or runs in a module that is gone.
fn send_in_flight(net: &TwoHosts) -> Result<()> {
    net.pin_neighbours()?;
    control(Control::Interrupts(true))?;
    let stall = Fault::set(Packets::UD.from(PORT_A).stall())?;
    Flow::new(&net.a, &net.b)?.send(100)?;
    stall.wait(1)?;
    let dump = scheduler::at(Rank::Above, || {
        net.a.set_up(false).and_then(|()| kernel_log::task_dump())
    })?;
    expect_that(
        "a list of work items",
        dump.iter()
            .any(|line| line.contains("Showing busy workqueues")),
        "none",
    )?;
    // An item is pending, or a worker of the system's own queue has just taken it.
    let is_work = |line: &str| line.contains("pending:") || line.contains("Workqueue: events ");
    let left = dump
        .iter()
        .find(|line| is_work(line) && line.contains("[ib_ipoib]"));
    expect_that("no NAPI work after the stop", left.is_none(), left)
}

/// An interface whose connected peer has stopped answering can be removed, and leaves nothing.
fn unacknowledged_send(net: &Interfaces) -> Result<()> {
    let sockets = net.plug_in(Limits::DEFAULT, "connected")?;
    control(Control::Fault("silence", Packets::RC.from(PORT_A).hold()))?;
    let Sockets([socket, _]) = &sockets;
    socket.send(&[0; 100])?;
    fabric::expect_hits("silence", 1)?;
    control(Control::Remove(0))?;
    expect_eq(
        "faults of the adapter's users",
        fabric::view("state", "violations=0")?.len(),
        1,
    )
}
