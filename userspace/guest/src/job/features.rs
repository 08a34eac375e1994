// SPDX-License-Identifier: GPL-2.0-only

//! Asks a kernel whether it has a feature that is newer than its series, as a vendor's kernel may.
//! `ci/fixtures.toml` lists the features.

use crate::clients::{link, nldev};
use crate::executor::Namespace;
use crate::fixtures::rxe;
use crate::harness::{no_verdict, wait};
use crate::sys::{self, Errno};
use anyhow::{Context, Result, bail};
use rdmatest_ops::netlink::Body;
use rdmatest_protocol::{Job, Outcome, Verdict, paths};

/// The outcome of a `job` that cannot run. That of a skip has the feature's name as its message.
pub fn obstacle(job: &Job) -> Option<Outcome> {
    let doubted = sys::read_text(paths::DOUBTED_FEATURES).ok()?;
    for (test, feature) in doubted.lines().filter_map(|line| line.split_once(' ')) {
        if test != job.test {
            continue;
        }
        match kernel_has(feature) {
            Ok(true) => {}
            Ok(false) => {
                return Some(Outcome {
                    verdict: Verdict::Skip,
                    signature: String::new(),
                    message: feature.into(),
                });
            }
            Err(error) => {
                let why = format!("cannot tell whether this kernel has {feature}: {error:#}");
                return Some(no_verdict(why));
            }
        }
    }
    None
}

fn kernel_has(feature: &str) -> Result<bool> {
    match feature {
        "rxe_disassociate" => with_rxe(can_change_namespace),
        "rxe_port_counters" => with_rxe(|| {
            let counters = format!("/sys/class/infiniband/{}/ports/1/counters", rxe::NAME);
            Ok(std::fs::exists(counters)?)
        }),
        "rxe_namespaces" => {
            let listens = Namespace::new()?.enter(listens_beside_new_device);
            wait::until_idle()?;
            listens
        }
        _ => bail!("the guest driver has no probe for it"),
    }
}

fn with_rxe(ask: impl FnOnce() -> Result<bool>) -> Result<bool> {
    rxe::add()?;
    let answer = ask();
    rxe::remove()?;
    answer
}

/// The core moves only a device that can be taken from its users.
fn can_change_namespace() -> Result<bool> {
    nldev::with_exclusive_devices(|| {
        // The device returns as the namespace dies.
        let moved = nldev::move_to(rxe::NAME, &Namespace::new()?);
        wait::until("the device to return", || Ok(nldev::index(rxe::NAME).ok()))?;
        match moved {
            Err(error) if error.downcast_ref() == Some(&Errno::EOPNOTSUPP) => Ok(false),
            moved => moved.map(|()| true),
        }
    })
}

/// Whether a device in this thread's namespace gets a socket there.
fn listens_beside_new_device() -> Result<bool> {
    const ROCE_PORT: u16 = 4791;
    link::create(rxe::CARRIER, link::kind("dummy", Body::default()))?;
    nldev::add(rxe::NAME, "rxe", rxe::CARRIER).context("add an rxe link")?;
    let sockets = sys::read_text("/proc/thread-self/net/udp");
    rxe::remove()?;
    Ok(sockets?.contains(&format!(":{ROCE_PORT:04X} ")))
}
