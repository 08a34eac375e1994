// SPDX-License-Identifier: GPL-2.0-only

//! Completion queues and their channels.

use super::support::*;
use rdmatest_ops::uapi::rdma_user_rxe::{rxe_create_cq_resp, rxe_resize_cq_resp};
use rdmatest_ops::uapi::siw_abi::{SIW_INVAL_UOBJ_KEY, siw_uresp_create_cq};

tests! {
    "uverbs.cq" { devices: ["rxe", "siw", "sim"] }
    sizes { log_sets: ["rxe_refused_cq_size"] }
    valid_offsets { devices: ["siw"] }
    no_stale_bytes { devices: ["rxe"] }
    notification {}
    solicited {}
    resize { devices: ["rxe"], log_sets: ["rxe_refused_cq_size"] }
    overrun { log_sets: ["rxe_full_cq"] }
}

/// The size that CREATE_CQ writes back is the ring's real one, and no less than was asked for.
fn sizes(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let most = host.context.query_device()?.max_cqe;
        let create = |request| Cq::create(&host.context, request);
        for len in [1, 2, 16, 100] {
            let cq = create(ib_uverbs_create_cq {
                cqe: len,
                ..USUAL_CQ
            })?;
            expect_eq("size of the CQ", cq.cqe, cq.queue.capacity().max(len))?;
            expect_eq("size of its ring", cq.queue.capacity(), cq.cqe)?;
        }
        for (what, request, errno) in [
            (
                "no entries",
                ib_uverbs_create_cq { cqe: 0, ..USUAL_CQ },
                Errno::EINVAL,
            ),
            (
                "too many entries",
                ib_uverbs_create_cq {
                    cqe: most + 1,
                    ..USUAL_CQ
                },
                Errno::EINVAL,
            ),
            (
                "a vector that does not exist",
                ib_uverbs_create_cq {
                    comp_vector: 4096,
                    ..USUAL_CQ
                },
                Errno::EINVAL,
            ),
            (
                "a channel that is none",
                ib_uverbs_create_cq {
                    comp_channel: 0,
                    ..USUAL_CQ
                },
                Errno::EBADF,
            ),
        ] {
            expect_errno(&format!("CREATE_CQ with {what}"), create(request), errno)?;
        }
        Ok(())
    })
}

/// Two connected QPs, of which the second completes its receives on `cq`.
fn receiving_on<'a>(device: &Loopback, host: &'a Host, cq: &Cq) -> Result<(Qp<'a>, Qp<'a>)> {
    let (a, b) = (
        host.qp(IB_UVERBS_QPT_RC)?,
        Qp::create(
            &host.context,
            ib_uverbs_create_qp {
                recv_cq_handle: cq.handle,
                ..host.usual_qp(IB_UVERBS_QPT_RC)
            },
        )?,
    );
    device.join(&a, &b).map(|()| (a, b))
}

/// No queue gets the offset that `siw-abi.h` reserves for a failure, which libsiw would refuse.
fn valid_offsets(device: &Loopback) -> Result<()> {
    const INVALID_KEY: u64 = SIW_INVAL_UOBJ_KEY as u64;
    device.each(&|host| {
        // Each takes one page.
        let request = ib_uverbs_create_cq { cqe: 1, ..USUAL_CQ };
        for _ in 0..=INVALID_KEY / 4096 {
            let (_, own) = host.context.call_driver(
                request,
                Data::default(),
                host.context.room_for(Role::Cq),
            )?;
            let key = siw_uresp_create_cq::parse(&own).cq_key;
            go_on(expect_that("a valid offset", key != INVALID_KEY, key));
        }
        Ok(())
    })
}

/// The padding in rxe's description of a queue shows nothing of the kernel's memory.
fn no_stale_bytes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let request = ib_uverbs_create_cq { cqe: 1, ..USUAL_CQ };
    let mut stale = 0;
    // All of them stay, so that each gets other memory.
    for _ in 0..128 {
        let room = host.context.room_for(Role::Cq);
        let (_, own) = host.context.call_driver(request, Data::default(), room)?;
        stale += usize::from(rxe_create_cq_resp::parse(&own).mi.pad != 0);
    }
    expect_eq("number of answers with stale bytes", stale, 0)
}

/// An armed CQ gives one event with its cookie.
fn notification(device: &Loopback) -> Result<()> {
    expect_notifications(
        device,
        &[
            ("an unarmed CQ", None, false, false),
            ("an armed CQ", Some(false), false, true),
            ("a second completion", None, false, false),
        ],
    )
}

/// A CQ that is armed for solicited completions gives its event only for one of those.
fn solicited(device: &Loopback) -> Result<()> {
    expect_notifications(
        device,
        &[
            ("an unsolicited completion", Some(true), false, false),
            ("a solicited completion", None, true, true),
        ],
    )
}

/// Each step has its name, how the CQ is armed before it, whether its send is solicited, and whether that notifies.
fn expect_notifications(
    device: &Loopback,
    steps: &[(&str, Option<bool>, bool, bool)],
) -> Result<()> {
    device.each(&|host| {
        let channel = host.context.create_comp_channel()?;
        let cq = Cq::create(
            &host.context,
            ib_uverbs_create_cq {
                comp_channel: channel.fd(),
                ..USUAL_CQ
            },
        )?;
        let (a, b) = receiving_on(device, host, &cq)?;
        let plain = SendWr::new(0, Operation::Send, &[]).unsignalled();
        let mut events = 0;
        for &(what, arm, solicited, notifies) in steps {
            arm.map_or(Ok(()), |only_solicited| {
                cq.arm(&host.context, only_solicited)
            })?;
            b.receive(1, &[])?;
            a.post(if solicited {
                plain.clone().solicited()
            } else {
                plain.clone()
            })?;
            cq.expect(1, Status::Success)?;
            wait::until_idle()?;
            let event = channel.read::<ib_uverbs_comp_event_desc>("completion event");
            let event = event.ok().map(|event| event.cq_handle);
            events += u32::from(event.is_some());
            go_on(expect_eq(
                &format!("event for {what}"),
                event,
                notifies.then_some(USUAL_CQ.user_handle),
            ));
        }
        b.destroy()?;
        let counts = host.context.destroy_cq(cq.handle)?;
        expect_eq(
            "counts of events",
            (counts.comp_events_reported, counts.async_events_reported),
            (events, 0),
        )
    })
}

/// A CQ that is resized while its ring has wrapped keeps its entries, and cannot shrink below them.
fn resize(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let mut cq = Cq::create(&host.context, ib_uverbs_create_cq { cqe: 3, ..USUAL_CQ })?;
        let (a, b) = receiving_on(device, host, &cq)?;
        for id in 0..2 {
            ping(&a, &b, id).and_then(|()| cq.expect(id, Status::Success))?;
        }
        for id in 2..5 {
            ping(&a, &b, id)?;
        }
        wait::until_idle()?;
        let resize = |cqe| {
            let request = ib_uverbs_resize_cq {
                cq_handle: cq.handle,
                cqe,
                ..Record::ZERO
            };
            host.context
                .call_driver(request, Data::default(), Data::room::<rxe_resize_cq_resp>())
        };
        expect_errno("RESIZE_CQ below its entries", resize(2), Errno::EINVAL)?;
        let (ib_uverbs_resize_cq_resp { cqe: len, .. }, place) = resize(20)?;
        cq.queue = host.context.map(Role::Cq, cq.handle, cq.cqe, &place)?;
        expect_eq("new size", (len >= 20, len), (true, cq.queue.capacity()))?;
        for id in 5..9 {
            ping(&a, &b, id)?;
        }
        for id in 2..9 {
            cq.expect(id, Status::Success)?;
        }
        Ok(())
    })
}

/// A completion too many overwrites none, and gives an event with the CQ's cookie.
fn overrun(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let cq = Cq::create(&host.context, ib_uverbs_create_cq { cqe: 3, ..USUAL_CQ })?;
    let (a, b) = receiving_on(device, &host, &cq)?;
    // An overrun ends siw's connection, which would fail a send whose call has not returned.
    sys::scheduler::ahead_of_workers(|| (0..=cq.cqe.into()).try_for_each(|id| ping(&a, &b, id)))?;
    host.context
        .expect_events(&[(USUAL_CQ.user_handle, IB_EVENT_CQ_ERR)])?;
    for id in 0..cq.cqe.into() {
        cq.expect(id, Status::Success)?;
    }
    Ok(())
}
