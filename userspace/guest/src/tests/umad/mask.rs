// SPDX-License-Identifier: GPL-2.0-only

//! Which methods the kernel registers when a process asks for some.
//!
//! Two agents of one ABI are swapped alike, so their conflicts show nothing. Delivery does, and so
//! does a conflict with the other ioctl, with a process of the other width, or with the witness.

use super::support::{drain_port, queued, request};
use crate::fixtures::umad::peer::Peer;
use crate::fixtures::umad::registrar::{Local, Registrar, Witness};
use crate::harness::random;
use crate::tests::prelude::*;

tests! {
    "umad.mask" {
        devices: ["rxe", "sim"],
        guards: "IB/umad: Fix bit ordering and 32-on-64 problems on big endian systems",
    }
    register_agent {}
    register_agent2 {}
    between_ioctls { logs: ["ib_core: Method * already in use"] }
    between_widths { sides: ["compat"], logs: ["ib_core: Method * already in use"] }
    witness { modules: ["rdmatest_umad"], logs: ["ib_core: Method * already in use"] }
    empty_and_full {}
    random {}
    release { guards: "", logs: ["ib_core: Method * already in use"] }
}

/// Each of the 128 methods, asked for through REGISTER_AGENT, is the one delivered.
fn register_agent(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent, &single_methods())
}

/// Each of the 128 methods, asked for through REGISTER_AGENT2, is the one delivered.
fn register_agent2(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent2, &single_methods()).context(Ioctl::Agent2)
}

/// The two ioctls agree on every method.
fn between_ioctls(port: &Port) -> Result<()> {
    judge_by_conflict(
        Ioctl::Agent,
        &mut local(port, Ioctl::Agent)?,
        &mut local(port, Ioctl::Agent2)?,
    )
    .context("REGISTER_AGENT as REGISTER_AGENT2 sees it")
}

/// A 32-bit and a 64-bit process agree on every method, through each ioctl.
fn between_widths(port: &Port) -> Result<()> {
    each_ioctl(|ioctl| {
        judge_by_conflict(
            ioctl,
            &mut local(port, ioctl)?,
            &mut Peer::spawn(port, ioctl)?,
        )
    })
}

/// Each ioctl agrees on every method with an agent whose mask is set in the kernel.
fn witness(port: &Port) -> Result<()> {
    each_ioctl(|ioctl| {
        judge_by_conflict(ioctl, &mut local(port, ioctl)?, &mut Witness::open(port)?)
    })
}

/// Empty masks are accepted and claim nothing, so a full one beside them receives every method.
fn empty_and_full(port: &Port) -> Result<()> {
    each_ioctl(|ioctl| {
        judge_by_delivery(port, ioctl, &[Methods::NONE, Methods::ALL, Methods::NONE])
    })
}

/// Random masks that share out the methods each receive their own.
fn random(port: &Port) -> Result<()> {
    each_ioctl(|ioctl| judge_by_delivery(port, ioctl, &random_shares()))
}

/// UNREGISTER_AGENT, and closing a descriptor, free the agent's methods and no others.
fn release(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let shares = random_shares();
        let mut holder = local(port, ioctl)?;
        let mut bystander = local(port, ioctl)?;
        let mut prober = local(port, ioctl)?;
        holder.claim(shares[0])?.context(ioctl)?;
        bystander.claim(!shares[0])?.context(ioctl)?;
        expect_errno(
            &format!("{ioctl} of held methods"),
            prober.claim(shares[0])?,
            Errno::EINVAL,
        )?;

        holder.release()?;
        expect_ok(
            &format!("{ioctl} after UNREGISTER_AGENT"),
            prober.claim(shares[0])?,
        )?;
        drop(prober);
        expect_ok(&format!("{ioctl} after close"), holder.claim(shares[0])?)?;
        expect_errno(
            &format!("{ioctl} of a bystander's methods"),
            holder.claim(shares[1])?,
            Errno::EINVAL,
        )?;
    }
    Ok(())
}

fn each_ioctl(check: impl Fn(Ioctl) -> Result<()>) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        check(ioctl).context(ioctl)?;
    }
    Ok(())
}

fn local(port: &Port, ioctl: Ioctl) -> Result<Local> {
    Local::open(&port.path(), ioctl)
}

fn single_methods() -> Vec<Methods> {
    Methods::ALL.iter().map(Methods::only).collect()
}

/// Four disjoint sets of 24 methods, which leave 32 unclaimed.
fn random_shares() -> Vec<Methods> {
    let mut methods: Vec<u8> = Methods::ALL.iter().collect();
    random::shuffle(&mut methods);
    methods
        .chunks_exact(24)
        .take(4)
        .map(|share| share.iter().copied().collect())
        .collect()
}

/// Registers one agent for each of `masks`, sends every method, and sees who gets what.
fn judge_by_delivery(port: &Port, ioctl: Ioctl, masks: &[Methods]) -> Result<()> {
    // TrapRepress is routed as a response, so only a conflict shows who has it.
    let deliverable = !Methods::only(method::TRAP_REPRESS);
    let mut descriptors = Vec::new();
    // Well within the agent limit, which has a test of its own.
    for masks in masks.chunks(16) {
        let umad = port.open()?;
        let register = |&mask| Ok(umad.register(ioctl, Registration::of(mask))?.id);
        let ids: Vec<u32> = masks.iter().map(register).collect::<Result<_>>()?;
        descriptors.push((umad, ids));
    }

    let client = port.open()?;
    let sender = client.agent(Registration::CLIENT)?;
    for method in deliverable.iter() {
        sender.send(port.address, request(method, method.into()))?;
    }
    drain_port(port)?;

    let mut received = Vec::new();
    for (umad, ids) in &descriptors {
        let packets = queued(umad)?;
        received.extend(ids.iter().map(|&id| -> Methods {
            let own = packets.iter().filter(|packet| packet.header.agent == id);
            own.map(|packet| packet.mad().method & !method::RESPONSE)
                .collect()
        }));
    }
    if masks.len() == Methods::COUNT.into() {
        masks
            .iter()
            .zip(&received)
            .for_each(|(asked, got)| observe(format_args!("method.{asked}"), got));
    }
    judge(masks, &received, deliverable)
}

/// Has `holder` claim each method in turn through `ioctl`, and finds what `prober` then collides with.
fn judge_by_conflict(
    ioctl: Ioctl,
    holder: &mut impl Registrar,
    prober: &mut impl Registrar,
) -> Result<()> {
    let masks = single_methods();
    let mut taken = Vec::new();
    let mut swap = 0;
    for method in Methods::ALL.iter() {
        holder
            .claim(Methods::only(method))?
            .context("register one method")?;
        // The guess is checked in full. It only spares a kernel with a swap 128 searches.

        let found = if prober.collides_with_only(method ^ swap)? {
            Methods::only(method ^ swap)
        } else {
            search(prober, 0..Methods::COUNT)?.into_iter().collect()
        };
        swap = found.iter().next().map_or(swap, |found| found ^ method);
        taken.push(found);
    }
    masks
        .iter()
        .zip(&taken)
        .for_each(|(asked, got)| observe(format_args!("{}.{asked}", ioctl.key()), got));
    judge(&masks, &taken, Methods::ALL)
}

/// The methods of `range` that are taken, by halving.
fn search(prober: &mut impl Registrar, range: std::ops::Range<u8>) -> Result<Vec<u8>> {
    if !prober.collides(range.clone().collect())? {
        return Ok(Vec::new());
    }
    if range.len() == 1 {
        return Ok(vec![range.start]);
    }
    let middle = range.start.midpoint(range.end);
    Ok([
        search(prober, range.start..middle)?,
        search(prober, middle..range.end)?,
    ]
    .concat())
}

/// Compares what each agent asked for with what it `got`, as far as that is `visible`.
fn judge(asked: &[Methods], got: &[Methods], visible: Methods) -> Result<()> {
    let pairs = || asked.iter().copied().zip(got.iter().copied());
    let swapped = |mask: Methods, swap: u8| -> Methods {
        mask.iter()
            .map(|method| method ^ swap)
            .filter(|&method| visible.contains(method))
            .collect()
    };

    let Some((first, registered)) = pairs().find(|&(asked, got)| got != swapped(asked, 0)) else {
        return verdict(None);
    };
    let swap =
        (1..Methods::COUNT).find(|&swap| pairs().all(|(asked, got)| got == swapped(asked, swap)));
    let signature = match swap {
        Some(swap) => format!("registered method ^ {swap}"),
        None => "registered other methods".into(),
    };
    let noun = if first.iter().count() == 1 {
        "method"
    } else {
        "methods"
    };
    let message = format!("asked for {noun} {first}, the kernel registered {registered}");
    verdict(Some(Failure::new(signature, message)))
}
