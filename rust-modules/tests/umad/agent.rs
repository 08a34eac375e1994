// SPDX-License-Identifier: GPL-2.0-only

//! `ib_register_mad_agent` and `ib_unregister_mad_agent`.

use crate::kunit_helpers::{Outcome, Test};
use crate::rdma::mad::{Agent, Registration};
use crate::wire::mad::class;
use crate::wire::Methods;
use kernel::prelude::*;

crate::tests! {
    "umad.agent" { devices: ["rxe", "sim"] }
    one_owner_per_method { logs: ["ib_core: Method * already in use"] }
    refusal_claims_nothing { logs: ["ib_core: Method * already in use"] }
    release { logs: ["ib_core: Method * already in use"] }
    separate_tables {}
    class_zero {}
}

/// Each method has one owner, who keeps nobody from the other 127.
fn one_owner_per_method(t: &Test<'_>) -> Outcome {
    for method in Methods::ALL.iter() {
        let _owner = claim(t, Methods::only(method))?;
        t.expect_error(
            "claim of a held method",
            claim(t, Methods::only(method)),
            EINVAL,
        )?;
        claim(t, !Methods::only(method))?;
    }
    Ok(())
}

/// A mask that overlaps in its last method is refused whole, and the owner keeps that method.
fn refusal_claims_nothing(t: &Test<'_>) -> Outcome {
    let last = Methods::only(Methods::COUNT - 1);
    let _owner = claim(t, last)?;
    t.expect_error("claim that overlaps", claim(t, Methods::ALL), EINVAL)?;
    let _rest = claim(t, !last)?;
    t.expect_error("claim after a refusal", claim(t, last), EINVAL)
}

/// Unregistering frees exactly the agent's methods.
fn release(t: &Test<'_>) -> Outcome {
    let share: Methods = Methods::ALL
        .iter()
        .filter(|_| t.random() & 1 != 0)
        .collect();
    let leaver = claim(t, share)?;
    let _stayer = claim(t, !share)?;
    drop(leaver);
    let free: Methods = Methods::ALL
        .iter()
        .filter(|&method| claim(t, Methods::only(method)).is_ok())
        .collect();
    t.expect_eq("free methods", free, share)
}

/// Agents that differ in class, version or OUI may all have every method.
fn separate_tables(t: &Test<'_>) -> Outcome {
    let all = |class| Registration::new(class, Methods::ALL);
    let mut agents = KVec::new();
    for registration in [
        all(class::VENDOR),
        all(class::VENDOR + 1),
        Registration {
            class_version: 2,
            ..all(class::VENDOR)
        },
        Registration {
            oui: [0, 0, 1],
            ..all(class::VENDOR_OUI)
        },
        Registration {
            oui: [1, 0, 0],
            ..all(class::VENDOR_OUI)
        },
        Registration {
            oui: [1, 0, 0],
            ..all(class::VENDOR_OUI_LAST)
        },
    ] {
        let agent = Agent::register(&t.port, Some(registration));
        t.expect_eq("error beside another table", agent.as_ref().err(), None)?;
        agents.push(agent?, GFP_KERNEL)?;
    }
    Ok(())
}

/// Class 0 is refused, since the tables use its place for directed-route SMPs. `ib_umad` never
/// passes it on, so only the kernel can ask.
fn class_zero(t: &Test<'_>) -> Outcome {
    let agent = Agent::register(&t.port, Some(Registration::new(0, Methods::ALL)));
    t.expect_error("registration of class 0", agent, EINVAL)
}

fn claim(t: &Test<'_>, methods: Methods) -> Result<Agent> {
    Agent::register(&t.port, Some(Registration::new(class::VENDOR, methods)))
}
