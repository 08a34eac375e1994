// SPDX-License-Identifier: GPL-2.0-only

//! Which methods the kernel registers when a process asks for some.
//!
//! Two agents of one ABI are swapped alike, so their conflicts show nothing. Delivery does, and so
//! does a conflict with the other ioctl, with a process of the other width, or with the witness.

use super::support::{drain_port, queued, request};
use crate::tests::prelude::*;
use crate::umad::peer::Peer;
use crate::umad::registrar::{Local, Registrar, Witness};

tests! {
    "umad.mask" {
        devices: ["rxe"],
        guards: "IB/umad: Fix bit ordering and 32-on-64 problems on big endian systems",
        logs: ["*Method * already in use"],
    }
    register_agent {}
    register_agent2 {}
    between_ioctls {}
    between_widths { sides: ["compat"] }
    between_widths2 { sides: ["compat"] }
    witness { modules: ["rdmatest_umad"] }
    witness2 { modules: ["rdmatest_umad"] }
    empty {}
    full {}
    random {}
    random2 {}
    release_on_unregister { guards: "" }
    release_on_close { guards: "" }
}

/// Each of the 128 methods, asked for through REGISTER_AGENT, is the one delivered.
fn register_agent(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent, &single_methods())
}

/// Each of the 128 methods, asked for through REGISTER_AGENT2, is the one delivered.
fn register_agent2(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent2, &single_methods())
}

/// The two ioctls agree on every method.
fn between_ioctls(port: &Port) -> Result<()> {
    judge_by_conflict(&mut local(port, Ioctl::Agent)?, &mut local(port, Ioctl::Agent2)?)
        .context("REGISTER_AGENT as REGISTER_AGENT2 sees it")
}

/// A 32-bit and a 64-bit process agree on every method of REGISTER_AGENT.
fn between_widths(port: &Port) -> Result<()> {
    judge_by_conflict(&mut local(port, Ioctl::Agent)?, &mut Peer::spawn(port, Ioctl::Agent)?)
}

/// A 32-bit and a 64-bit process agree on every method of REGISTER_AGENT2.
fn between_widths2(port: &Port) -> Result<()> {
    judge_by_conflict(&mut local(port, Ioctl::Agent2)?, &mut Peer::spawn(port, Ioctl::Agent2)?)
}

/// REGISTER_AGENT agrees on every method with an agent whose mask is set in the kernel.
fn witness(port: &Port) -> Result<()> {
    judge_by_conflict(&mut local(port, Ioctl::Agent)?, &mut Witness::open(port)?)
}

/// REGISTER_AGENT2 agrees on every method with an agent whose mask is set in the kernel.
fn witness2(port: &Port) -> Result<()> {
    judge_by_conflict(&mut local(port, Ioctl::Agent2)?, &mut Witness::open(port)?)
}

/// An empty mask is accepted and claims nothing.
fn empty(port: &Port) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let (umad, other) = (port.open()?, port.open()?);
        umad.register(ioctl, Registration::of(Methods::NONE))?;
        let all = other.try_register(ioctl, Registration::SERVER);
        expect_ok(&format!("{ioctl} of every method beside an empty mask"), all)?;
        umad.register(ioctl, Registration::of(Methods::NONE))?;
    }
    Ok(())
}

/// A full mask receives every method.
fn full(port: &Port) -> Result<()> {
    Ioctl::BOTH.into_iter().try_for_each(|ioctl| judge_by_delivery(port, ioctl, &[Methods::ALL]).context(ioctl))
}

/// Random masks that share out the methods through REGISTER_AGENT each receive their own.
fn random(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent, &random_shares())
}

/// Random masks that share out the methods through REGISTER_AGENT2 each receive their own.
fn random2(port: &Port) -> Result<()> {
    judge_by_delivery(port, Ioctl::Agent2, &random_shares())
}

/// UNREGISTER_AGENT frees the agent's methods and no others.
fn release_on_unregister(port: &Port) -> Result<()> {
    judge_release(port, |holder| holder.as_mut().map_or(Ok(()), Registrar::release))
}

/// Closing a descriptor frees the methods of its agents and no others.
fn release_on_close(port: &Port) -> Result<()> {
    judge_release(port, |holder| {
        *holder = None;
        Ok(())
    })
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
    fastrand::shuffle(&mut methods);
    methods.chunks_exact(24).take(4).map(|share| share.iter().copied().collect()).collect()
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
            own.map(|packet| packet.mad().method & !method::RESPONSE).collect()
        }));
    }
    judge(masks, &received, deliverable)
}

/// Has `holder` claim each method in turn, and finds what `prober` then collides with.
fn judge_by_conflict(holder: &mut impl Registrar, prober: &mut impl Registrar) -> Result<()> {
    let masks = single_methods();
    let mut taken = Vec::new();
    let mut swap = 0;
    for method in Methods::ALL.iter() {
        holder.claim(Methods::only(method))?.context("register one method")?;
        // The guess is checked in full. It only spares a kernel with a swap 128 searches.
        let guess = Methods::only(method ^ swap);
        let found = if prober.collides(guess)? && !prober.collides(!guess)? {
            guess
        } else {
            search(prober, 0..Methods::COUNT)?.into_iter().collect()
        };
        swap = found.iter().next().map_or(swap, |found| found ^ method);
        taken.push(found);
    }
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
    Ok([search(prober, range.start..middle)?, search(prober, middle..range.end)?].concat())
}

/// Compares what each agent asked for with what it `got`, as far as that is `visible`.
fn judge(asked: &[Methods], got: &[Methods], visible: Methods) -> Result<()> {
    let pairs = || asked.iter().copied().zip(got.iter().copied());
    let swapped = |mask: Methods, swap: u8| -> Methods {
        mask.iter().map(|method| method ^ swap).filter(|&method| visible.contains(method)).collect()
    };
    if asked.len() == usize::from(Methods::COUNT) {
        pairs().for_each(|(asked, got)| observe(format_args!("method.{asked}"), got));
    }
    let Some((first, registered)) = pairs().find(|&(asked, got)| got != swapped(asked, 0)) else {
        return verdict(None);
    };
    let swap = (1..Methods::COUNT).find(|&swap| pairs().all(|(asked, got)| got == swapped(asked, swap)));
    let signature = match swap {
        Some(swap) => format!("registered method ^ {swap}"),
        None => "registered other methods".into(),
    };
    let noun = if first.iter().count() == 1 { "method" } else { "methods" };
    let message = format!("asked for {noun} {first}, the kernel registered {registered}");
    verdict(Some(Wrong { signature, message }))
}

fn judge_release(port: &Port, release: fn(&mut Option<Local>) -> Result<()>) -> Result<()> {
    for ioctl in Ioctl::BOTH {
        let shares = random_shares();
        let (mut holder, mut bystander) = (local(port, ioctl)?, local(port, ioctl)?);
        let mut prober = local(port, ioctl)?;
        holder.claim(shares[0])?.context(ioctl)?;
        bystander.claim(!shares[0])?.context(ioctl)?;
        expect_errno(&format!("{ioctl} of held methods"), prober.claim(shares[0])?, Errno::EINVAL)?;

        let mut holder = Some(holder);
        release(&mut holder)?;
        expect_ok(&format!("{ioctl} of released methods"), prober.claim(shares[0])?)?;
        expect_errno(&format!("{ioctl} of a bystander's methods"), prober.claim(shares[1])?, Errno::EINVAL)?;
    }
    Ok(())
}
