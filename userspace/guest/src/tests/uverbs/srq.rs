// SPDX-License-Identifier: GPL-2.0-only

//! Shared receive queues.

use super::support::*;
use crate::uverbs::Srq;

tests! {
    "uverbs.srq" { devices: ["rxe", "siw"] }
    sharing {}
    limit {}
    resize { devices: ["rxe"] }
    bad_changes {
        devices: ["rxe"],
        logs: ["rxe0: srq#* rxe_modify_srq: returned err = -22", "rxe_modify_srq: * callbacks suppressed"],
    }
    last_entry { devices: ["rxe"] }
}

const MAX_REQUESTS: u32 = 1;
const LIMIT: u32 = 2;

/// A QP, and its peer that receives from `srq`.
fn pair<'a>(device: &Loopback, host: &'a Host, srq: &Srq) -> Result<(Qp<'a>, Qp<'a>)> {
    let request = CreateQp {
        srq: srq.handle,
        has_srq: 1,
        ..host.usual_qp(RC)
    };
    let (a, b) = (host.qp(RC)?, Qp::create(&host.context, request)?);
    device.join(&a, &b).map(|()| (a, b))
}

/// Sends from `from`, and checks that the receive `id` takes it.
fn deliver(host: &Host, from: &Qp<'_>, id: u64) -> Result<Completion> {
    from.post(Work::new(0, Operation::Send, &[]).unsignalled())?;
    host.cq.expect(id, Status::Success)
}

/// Its size and its limit.
fn query(host: &Host, srq: &Srq) -> Result<(u32, u32)> {
    let (len, _, limit, _): (u32, u32, u32, u32) =
        host.context.call(command::QUERY_SRQ, (srq.handle, 0_u32))?;
    Ok((len, limit))
}

/// Two QPs take an SRQ's receives in order, and keep it alive. Its size is the ring's real one.
fn sharing(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let srq = host.srq(4)?;
        let ring = srq.queue.capacity();
        expect_eq(
            "created and queried size",
            (srq.len, query(host, &srq)?.0),
            (ring.max(4), ring),
        )?;
        let pairs = [pair(device, host, &srq)?, pair(device, host, &srq)?];
        (0..4).try_for_each(|id| srq.queue.receive(id, &[]))?;
        for (id, (a, b)) in (0..4).zip(pairs.iter().cycle()) {
            expect_eq("receiving QP", deliver(host, a, id)?.qpn, b.qpn)?;
        }
        let destroy = || {
            host.context
                .call::<u32>(command::DESTROY_SRQ, (srq.handle, 0_u32))
        };
        for (_, b) in &pairs {
            expect_errno("DESTROY_SRQ under a QP", destroy(), Errno::EBUSY)?;
            b.destroy()?;
        }
        expect_ok("DESTROY_SRQ", destroy()).map(drop)
    })
}

/// An SRQ gives one event when it falls below its limit, which is then disarmed.
fn limit(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let srq = host.srq(4)?;
        let (a, _b) = pair(device, host, &srq)?;
        (0..3).try_for_each(|id| srq.queue.receive(id, &[]))?;
        host.context.call_driver::<(), ()>(
            command::MODIFY_SRQ,
            (srq.handle, LIMIT, 0_u32, 2_u32),
            0_u64,
        )?;
        for (id, limit, events) in [
            (0, 2, &[][..]),
            (1, 0, &[(Srq::COOKIE, event::SRQ_LIMIT)]),
            (2, 0, &[]),
        ] {
            deliver(host, &a, id)?;
            host.context.expect_events(events)?;
            // iWARP's verbs keep the limit, and have a flag of their own for being armed.
            let kept = host.context.provider == Provider::Siw;
            expect_eq("limit", query(host, &srq)?.1, if kept { 2 } else { limit })?;
        }
        Ok(())
    })
}

/// An SRQ that grows keeps its receives, and takes new ones after them.
fn resize(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let srq = host.srq(3)?;
        let (a, _b) = pair(device, host, &srq)?;
        (0..3).try_for_each(|id| srq.queue.receive(id, &[]))?;
        deliver(host, &a, 0)?;
        let request = (srq.handle, MAX_REQUESTS, 12_u32, 0_u32);
        host.context
            .call_driver::<(), ()>(command::MODIFY_SRQ, request, host.memory.address(0))?;
        let queue = host
            .context
            .map(Role::SharedReceives, &host.memory.read(0..16))?;
        expect_eq("new size", query(host, &srq)?.0, queue.capacity().max(12))?;
        (3..12).try_for_each(|id| queue.receive(id, &[]))?;
        (1..12).try_for_each(|id| deliver(host, &a, id).map(drop))
    })
}

/// An SRQ takes no size or limit that is out of range, and stays as it was.
fn bad_changes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let srq = host.srq(7)?;
    let modify = |mask: u32, value: u32| {
        let request = (srq.handle, mask, value, value);
        host.context
            .call_driver::<(), ()>(command::MODIFY_SRQ, request, host.memory.address(0))
    };
    modify(LIMIT, 5)?;
    for (what, mask, value) in [
        ("no room", MAX_REQUESTS, 0),
        ("less room than its limit", MAX_REQUESTS, 4),
        ("more room than the device has", MAX_REQUESTS, u32::MAX),
        ("a limit past its room", LIMIT, srq.len + 1),
        ("a limit past the device's room", LIMIT, u32::MAX),
    ] {
        expect_errno(
            &format!("MODIFY_SRQ to {what}"),
            modify(mask, value),
            Errno::EINVAL,
        )?;
    }
    expect_eq("size and limit", query(&host, &srq)?, (srq.len, 5))
}

/// A QP in error says that it takes no more from its SRQ, and flushes none of those receives.
fn last_entry(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let srq = host.srq(4)?;
    let (_a, b) = pair(device, &host, &srq)?;
    srq.queue.receive(1, &[])?;
    b.enter(state::ERROR)?;
    host.context
        .expect_events(&[(b.request.cookie, event::LAST_WQE)])?;
    host.cq.expect_no_more()
}
