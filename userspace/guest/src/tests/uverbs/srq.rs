// SPDX-License-Identifier: GPL-2.0-only

//! Shared receive queues.

use super::support::*;
use crate::clients::uverbs::Srq;
use rdmatest_ops::uapi::rdma_user_rxe::{mminfo, rxe_modify_srq_cmd};

tests! {
    "uverbs.srq" { devices: ["rxe", "siw", "sim"] }
    sharing {}
    limit {}
    resize { devices: ["rxe"] }
    bad_changes {
        devices: ["rxe"],
        logs: ["rxe0: srq#* rxe_modify_srq: returned err = -22", "rxe_modify_srq: * callbacks suppressed"],
    }
    last_entry { devices: ["rxe", "sim"] }
}

/// A QP, and its peer that receives from `srq`.
fn pair<'a>(device: &Loopback, host: &'a Host, srq: &Srq) -> Result<(Qp<'a>, Qp<'a>)> {
    let request = ib_uverbs_create_qp {
        srq_handle: srq.handle,
        is_srq: 1,
        ..host.usual_qp(IB_UVERBS_QPT_RC)
    };
    let (a, b) = (
        host.qp(IB_UVERBS_QPT_RC)?,
        Qp::create(&host.context, request)?,
    );
    device.join(&a, &b).map(|()| (a, b))
}

/// Sends from `from`, and checks that the receive `id` takes it.
fn deliver(host: &Host, from: &Qp<'_>, id: u64) -> Result<ib_uverbs_wc> {
    from.post(SendWr::new(0, Operation::Send, &[]).unsignalled())?;
    host.cq.expect(id, Status::Success)
}

/// Its size and its limit.
fn query(host: &Host, srq: &Srq) -> Result<(u32, u32)> {
    let got = host.context.call(ib_uverbs_query_srq {
        srq_handle: srq.handle,
        ..Record::ZERO
    })?;
    Ok((got.max_wr, got.srq_limit))
}

/// If that resizes it, rxe writes the new ring's `mminfo` to the start of the host's memory.
fn modify(
    host: &Host,
    srq: &Srq,
    attr_mask: u32,
    max_wr: u32,
    srq_limit: u32,
) -> Result<(), Errno> {
    let request = ib_uverbs_modify_srq {
        srq_handle: srq.handle,
        attr_mask,
        max_wr,
        srq_limit,
    };
    let mmap_info_addr = match host.context.driver {
        Driver::Rxe => Pointer(host.memory.address(0)),
        _ => Pointer::NULL,
    };
    host.context.call_driver(
        request,
        Data::of(rxe_modify_srq_cmd { mmap_info_addr }),
        Data::default(),
    )?;
    Ok(())
}

/// Two QPs take an SRQ's receives in order, and keep it alive. Its size is the ring's real one.
fn sharing(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let srq = host.srq(4)?;
        let ring = srq.queue.capacity();
        expect_eq(
            "created and queried size",
            (srq.max_wr, query(host, &srq)?.0),
            (ring.max(4), ring),
        )?;
        let pairs = [pair(device, host, &srq)?, pair(device, host, &srq)?];
        for id in 0..4 {
            srq.queue.receive(id, &[])?;
        }
        for (id, (a, b)) in (0..4).zip(pairs.iter().cycle()) {
            expect_eq("receiving QP", deliver(host, a, id)?.qp_num, b.qpn)?;
        }
        let destroy = || host.context.destroy_srq(srq.handle);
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
        for id in 0..3 {
            srq.queue.receive(id, &[])?;
        }
        modify(host, &srq, IB_SRQ_LIMIT, 0, 2)?;
        for (id, limit, events) in [
            (0, 2, &[][..]),
            (1, 0, &[(Srq::USER_HANDLE, IB_EVENT_SRQ_LIMIT_REACHED)]),
            (2, 0, &[]),
        ] {
            deliver(host, &a, id)?;
            host.context.expect_events(events)?;
            let got = query(host, &srq)?.1;
            // iWARP's verbs have a flag of their own for being armed, and say nothing of the limit after the event.
            if device.driver == Driver::Rxe || limit != 0 {
                expect_eq("limit", got, limit)?;
            }
        }
        Ok(())
    })
}

/// An SRQ that grows keeps its receives, and takes new ones after them.
fn resize(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let srq = host.srq(3)?;
        let (a, _b) = pair(device, host, &srq)?;
        for id in 0..3 {
            srq.queue.receive(id, &[])?;
        }
        deliver(host, &a, 0)?;
        modify(host, &srq, IB_SRQ_MAX_WR, 12, 0)?;
        let queue = host.context.map(
            Role::Srq,
            srq.handle,
            srq.max_wr,
            &host.memory.load::<mminfo>("mminfo", 0).bytes(),
        )?;
        expect_eq("new size", query(host, &srq)?.0, queue.capacity().max(12))?;
        for id in 3..12 {
            queue.receive(id, &[])?;
        }
        for id in 1..12 {
            deliver(host, &a, id)?;
        }
        Ok(())
    })
}

/// An SRQ takes no size or limit that is out of range, and stays as it was.
fn bad_changes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let srq = host.srq(7)?;
    let modify = |attr_mask, value| modify(&host, &srq, attr_mask, value, value);
    modify(IB_SRQ_LIMIT, 5)?;
    for (what, mask, value) in [
        ("no room", IB_SRQ_MAX_WR, 0),
        ("less room than its limit", IB_SRQ_MAX_WR, 4),
        ("more room than the device has", IB_SRQ_MAX_WR, u32::MAX),
        ("a limit past its room", IB_SRQ_LIMIT, srq.max_wr + 1),
        ("a limit past the device's room", IB_SRQ_LIMIT, u32::MAX),
    ] {
        expect_errno(
            &format!("MODIFY_SRQ to {what}"),
            modify(mask, value),
            Errno::EINVAL,
        )?;
    }
    expect_eq("size and limit", query(&host, &srq)?, (srq.max_wr, 5))
}

/// A QP in error says that it takes no more from its SRQ, and flushes none of those receives.
fn last_entry(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let srq = host.srq(4)?;
    let (_a, b) = pair(device, &host, &srq)?;
    srq.queue.receive(1, &[])?;
    b.enter(IB_QPS_ERR)?;
    host.context
        .expect_events(&[(b.request.user_handle, IB_EVENT_QP_LAST_WQE_REACHED)])?;
    host.cq.expect_no_more()
}
