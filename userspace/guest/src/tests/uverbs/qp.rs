// SPDX-License-Identifier: GPL-2.0-only

//! Queue pairs: their sizes, their states, and the work in their mapped queues.

use super::support::*;

tests! {
    "uverbs.qp" { devices: ["rxe"] }
    sizes { logs: ["rxe0: rxe_create_qp: returned err = -22", "rxe_create_qp: * callbacks suppressed"] }
    attributes {}
    missing_attributes { log_sets: ["rxe_refused_modify_qp"] }
    bad_attributes { log_sets: ["rxe_refused_modify_qp"] }
    early_send { logs: ["rxe0: qp#* rxe_post_send: qp not ready to send", "rxe_post_send: * callbacks suppressed"] }
    transfers { devices: ["rxe", "siw"] }
    flush_and_reuse {}
    drain {}
    too_many_pieces { log_sets: ["rxe_failed_send", "rxe_failed_receive"] }
}

/// The sizes that CREATE_QP and QUERY_QP write back are the rings' real ones. Too large ones are refused.
fn sizes(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let create = |sizes| {
            Qp::create(
                &host.context,
                CreateQp {
                    sizes,
                    ..host.usual_qp(RC)
                },
            )
        };
        let asked = QueueSizes {
            sends: 16,
            receives: 5,
            send_sges: 2,
            receive_sges: 3,
            inline: 50,
        };
        let qp = create(asked)?;
        let list = |of: QueueSizes| {
            [
                of.sends,
                of.receives,
                of.send_sges,
                of.receive_sges,
                of.inline,
            ]
        };
        expect_that(
            "the sizes asked for, or more",
            list(qp.sizes)
                .iter()
                .zip(list(asked))
                .all(|(&got, asked)| got >= asked),
            qp.sizes,
        )?;
        let rings = (
            qp.sends.capacity(),
            qp.receives.as_ref().map(|queue| queue.capacity()),
        );
        expect_eq(
            "sizes of the rings",
            rings,
            (qp.sizes.sends, Some(qp.sizes.receives)),
        )?;
        expect_eq("queried sizes", qp.query()?.sizes, qp.sizes)?;

        let most: Device = host.context.call(command::QUERY_DEVICE, ())?;
        for (what, sizes) in [
            (
                "sends",
                QueueSizes {
                    sends: most.max_requests + 1,
                    ..asked
                },
            ),
            (
                "receives",
                QueueSizes {
                    receives: most.max_requests + 1,
                    ..asked
                },
            ),
            (
                "pieces of a send",
                QueueSizes {
                    send_sges: most.max_sges + 1,
                    ..asked
                },
            ),
            (
                "pieces of a receive",
                QueueSizes {
                    receive_sges: most.max_sges + 1,
                    ..asked
                },
            ),
            (
                "inline bytes",
                QueueSizes {
                    inline: u32::MAX,
                    ..asked
                },
            ),
        ] {
            expect_errno(
                &format!("CREATE_QP with too many {what}"),
                create(sizes),
                Errno::EINVAL,
            )?;
        }
        Ok(())
    })
}

/// QUERY_QP gives back what MODIFY_QP has set.
fn attributes(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let path = Path {
            flow_label: 0x1_2345,
            traffic_class: 0x20,
            hop_limit: 9,
            ..device.path
        };
        let set = Settings {
            qkey: 0,
            send_psn: 0x12_3456,
            peer_qpn: 0x65_4321,
            mtu: 2,
            reads_in: 8,
            timeout: 14,
            retries: 5,
            ..Settings::USUAL
        };
        let qp = host.qp(RC)?;
        qp.connect(path, set)?;
        let got = qp.query()?;
        expect_eq(
            "attributes",
            got.attributes,
            Settings {
                state: state::RTS,
                current_state: state::RTS,
                ..set
            },
        )?;
        // The core takes the hop limit from the route.
        expect_eq(
            "path",
            Path {
                hop_limit: 9,
                ..got.path
            },
            path,
        )
    })
}

/// Each step towards RTS is refused while any attribute that it requires is missing, or one step early.
fn missing_attributes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    for kind in [RC, UC, UD] {
        let qp = host.qp(kind)?;
        let step = |state, without: u32| {
            qp.modify(
                qp.required(state) & !without,
                device.path,
                Settings {
                    state,
                    ..Settings::USUAL
                },
            )
        };
        for state in [state::INIT, state::RTR, state::RTS] {
            for bit in (1..32)
                .map(|bit| 1 << bit)
                .filter(|bit| qp.required(state) & bit != 0)
            {
                expect_errno(
                    &format!("type {kind} to state {state} without {bit:#x}"),
                    step(state, bit),
                    Errno::EINVAL,
                )?;
            }
            if state != state::RTS {
                expect_errno(
                    &format!("type {kind} past state {state}"),
                    step(state + 1, 0),
                    Errno::EINVAL,
                )?;
            }
            qp.expect_state(state - 1)?;
            step(state, 0).context("MODIFY_QP")?;
        }
    }
    Ok(())
}

/// An attribute that is out of range is refused, and leaves the QP in its state.
fn bad_attributes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let qp = host.qp(RC)?;
    let usual = Settings::USUAL;
    let step = |state, settings| {
        qp.modify(
            qp.required(state),
            device.path,
            Settings { state, ..settings },
        )
    };
    let wrong = [
        (state::INIT, "port", Settings { port: 2, ..usual }),
        (
            state::INIT,
            "access",
            Settings {
                access: 1 << 19,
                ..usual
            },
        ),
        (state::RTR, "MTU", Settings { mtu: 6, ..usual }),
        (
            state::RTS,
            "timeout",
            Settings {
                timeout: 32,
                ..usual
            },
        ),
        (
            state::RTS,
            "number of reads",
            Settings {
                reads_out: 255,
                ..usual
            },
        ),
    ];
    for state in [state::INIT, state::RTR, state::RTS] {
        for (_, what, settings) in wrong.iter().filter(|(own, ..)| *own == state) {
            expect_errno(
                &format!("MODIFY_QP with a bad {what}"),
                step(state, *settings),
                Errno::EINVAL,
            )?;
        }
        qp.expect_state(state - 1)?;
        step(state, usual).context("MODIFY_QP")?;
    }
    Ok(())
}

/// A send cannot be posted before RTS.
fn early_send(device: &Loopback) -> Result<()> {
    device.each(&|host| expect_errno("POST_SEND in RESET", host.qp(RC)?.ring(), Errno::EINVAL))
}

/// Each kind of request works from this kind of process, with an id of 64 bits, as the rings wrap.
fn transfers(device: &Loopback) -> Result<()> {
    const ID: u64 = 0x0102_0304_0506_0700;
    let host = device.open(Interface::Ioctl)?;
    let (a, b) = device.pair(&host, RC)?;
    let region = host.region;
    for round in 0..9_u64 {
        let data = host.fill(0..700);
        b.receive(
            ID,
            &[
                region.sge(1000..1001),
                region.sge(0..0),
                region.sge(1001..1700),
            ],
        )?;
        a.post(
            Work::new(
                0,
                Operation::Send,
                &[region.sge(0..300), region.sge(300..700)],
            )
            .unsignalled(),
        )?;
        host.cq.expect_done(ID, completed::RECEIVE, 700)?;
        a.post(Work::new(
            ID + 1,
            Operation::Write(region.at(3900)),
            &[region.sge(1000..1700)],
        ))?;
        a.post(Work::new(
            ID + 2,
            Operation::Read(region.at(3900)),
            &[region.sge(8000..8700)],
        ))?;
        host.cq.expect_done(ID + 1, completed::WRITE, 700)?;
        host.cq.expect_done(ID + 2, completed::READ, 700)?;
        host.expect_memory(8000, &data)?;
        if host.context.provider == Provider::Rxe {
            a.post(Work::new(
                ID + 3,
                Operation::FetchAdd(region.at(9000), 1 << 32),
                &[region.sge(9100..9108)],
            ))?;
            host.cq.expect_done(ID + 3, completed::FETCH_ADD, 8)?;
            host.expect_memory(9100, &(round << 32).bytes())?;
        }
    }
    host.cq.expect_no_more()
}

/// A QP in error flushes its receives in order, and works again after a reset.
fn flush_and_reuse(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (a, b) = device.pair(host, RC)?;
        ping(&a, &b, 0).and_then(|()| host.cq.expect(0, Status::Success))?;
        (1..4).try_for_each(|id| b.receive(id, &[]))?;
        b.enter(state::ERROR)?;
        (1..4).try_for_each(|id| host.cq.expect(id, Status::Flushed).map(drop))?;
        wait::until_idle()?;
        [&a, &b]
            .into_iter()
            .try_for_each(|qp| qp.enter(state::RESET))?;
        device.join(&a, &b)?;
        ping(&a, &b, 4).and_then(|()| host.cq.expect(4, Status::Success))?;
        host.cq.expect_no_more()
    })
}

/// In SQD a QP says that it has drained, and holds new sends until it is back in RTS.
fn drain(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (a, b) = device.pair(&host, RC)?;
    a.modify(
        attribute::STATE | attribute::NOTIFY_OF_DRAIN,
        Path::ZERO,
        Settings {
            state: state::SQD,
            draining: 1,
            ..Settings::ZERO
        },
    )?;
    host.context
        .expect_events(&[(a.request.cookie, event::SQ_DRAINED)])?;
    ping(&a, &b, 1)?;
    host.cq.expect_no_more()?;
    a.enter(state::RTS)?;
    a.ring()?;
    host.cq.expect(1, Status::Success)?;
    expect_eq("count of events", a.destroy()?, 1)
}

/// An entry that the process has written with more pieces than its queue allows is not carried out.
fn too_many_pieces(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let five = [host.region.sge(0..1); 5];
    let (a, _b) = device.pair(&host, UC)?;
    a.post(Work::new(1, Operation::Send, &five))?;
    let got = host.cq.next()?;
    expect_that("a failed send", got.status != 0, got)?;

    let (a, b) = device.pair(&host, UC)?;
    b.receive(2, &five)?;
    a.post(
        Work::new(0, Operation::Send, &[])
            .inline(b"x")
            .unsignalled(),
    )?;
    b.expect_state(state::ERROR)?;
    host.expect_memory(0, &[])
}
