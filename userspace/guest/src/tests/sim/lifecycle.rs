// SPDX-License-Identifier: GPL-2.0-only

//! Loading and unloading the simulator and its clients. The `debug` flavour gives this its teeth.

use crate::clients::link;
use crate::fixtures::ipoib::{self, Sockets};
use crate::harness::fixture::Fixture;
use crate::harness::leaks;
use crate::sys::module;
use crate::sys::scheduler::{self, Rank};
use crate::tests::prelude::*;
use rdmatest_protocol::Job;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

tests! {
    "sim.lifecycle" {
        devices: ["sim"],
        manual_modules: ["ib_ipoib", "rdma_cm"],
        sides: ["native"],
    }
    reload { seconds: 90, scans_leaks: true }
}

/// Each after those that it needs.
const CLIENTS: [&str; 5] = ["ib_umad", "ib_cm", "iw_cm", "rdma_cm", "ib_ipoib"];

/// Four rounds, three of them with traffic, leave no report and no leak.
fn reload(_: &Unloaded) -> Result<()> {
    rounds(4)
}

/// The fixture of a guest with neither the simulator nor its clients. It holds what it has unloaded.
pub struct Unloaded(Vec<String>);

impl Unloaded {
    fn unload_with_users(&mut self, name: &str) -> Result<()> {
        if !module::is_loaded(name) {
            return Ok(());
        }
        for user in files::list(format!("/sys/module/{name}/holders"))?.iter() {
            self.unload_with_users(user)?;
        }
        crate::fixtures::capture::leave_fabric();
        files::unload_module(name).map(|()| self.0.push(name.into()))
    }
}

impl Fixture for Unloaded {
    fn set_up(_: &Job) -> Result<Self> {
        let mut unloaded = Self(Vec::new());
        for name in CLIENTS.into_iter().chain(["ibdevsim"]) {
            unloaded.unload_with_users(name)?;
        }
        Ok(unloaded)
    }

    fn tear_down(self) -> Result<()> {
        for name in self.0.iter().rev() {
            files::load_module(name, "")?;
        }
        Ok(())
    }
}

/// Rounds take turns at who goes first. Three of every ten have traffic.
pub fn rounds(count: usize) -> Result<()> {
    leaks::forget()?;

    for round in 0..count {
        let mode = [None, Some("datagram"), Some("datagram"), Some("connected")]
            .get(round % 10)
            .copied()
            .flatten();
        one_round(round % 4 < 2, (round + round / 10) % 2 == 1, mode)
            .with_context(|| format!("round {round}"))?;
    }

    leaks::expect_none()
}

fn one_round(
    adapters_come_first: bool,
    adapters_go_first: bool,
    traffic: Option<&str>,
) -> Result<()> {
    let add_adapters = || {
        files::load_module("ibdevsim", "")
            .and_then(|()| control(Control::Add(0, Limits::DEFAULT)))
            .and_then(|()| control(Control::Add(1, Limits::DEFAULT)))
    };
    // Full rings would only make each round slower.
    let add_clients = || {
        for name in CLIENTS {
            files::load_module(
                name,
                if name == "ib_ipoib" {
                    "recv_queue_size=8"
                } else {
                    ""
                },
            )?;
        }
        Ok(())
    };
    if adapters_come_first {
        add_adapters().and_then(|()| add_clients())
    } else {
        add_clients().and_then(|()| add_adapters())
    }?;
    expect_eq("IPoIB interfaces", interfaces()?, 2)?;
    Requester::open(&Port::simulated(0, 1, None)?)?.ask(
        Address::gsi(4),
        Mad::new(MadHeader::request(class::VENDOR, method::GET, 0)),
    )?;

    let sockets = traffic.map(Sockets::open).transpose()?;
    for sockets in sockets.iter() {
        sockets.exchange(1000)?;
    }
    wait::until_idle()?;
    // Three known issues limit what can be under way here, and `ipoib.removal.*` has their tests:
    // connections must be idle and closed first, and the driver must outlive its workers.
    let busy = sockets.as_ref().filter(|_| traffic == Some("datagram"));
    if adapters_go_first && busy.is_some() {
        while_sending(busy, || files::unload_module("ibdevsim"))?;
        wait::until_idle()?;
    } else {
        while_sending(busy, || {
            for name in ["ib0", "ib1"] {
                link::set_up(name, false)?;
            }
            Ok(())
        })?;
        ipoib::wait_until_stopped()?;
        adapters_go_first
            .then(|| files::unload_module("ibdevsim"))
            .transpose()?;
    }
    for name in CLIENTS
        .into_iter()
        .rev()
        .chain((!adapters_go_first).then_some("ibdevsim"))
    {
        files::unload_module(name)?;
    }
    expect_eq("IPoIB interfaces after unloading", interfaces()?, 0)
}

fn while_sending(sockets: Option<&Sockets>, change: impl FnOnce() -> Result<()>) -> Result<()> {
    let stop = AtomicBool::new(false);
    scheduler::at(Rank::Below, || {
        std::thread::scope(|scope| {
            for socket in sockets.iter().flat_map(|sockets| &sockets.0) {
                scope.spawn(|| {
                    // Sends fail once the interface is down.
                    while !stop.load(Relaxed) {
                        let _ = socket.send(&[0; 1000]);
                        std::thread::sleep(std::time::Duration::from_millis(2));
                    }
                });
            }
            let result = change();
            stop.store(true, Relaxed);
            result
        })
    })
}

fn interfaces() -> Result<usize> {
    Ok(files::list("/sys/class/net")?
        .iter()
        .filter(|name| name.starts_with("ib"))
        .count())
}
