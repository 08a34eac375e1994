// SPDX-License-Identifier: GPL-2.0-only

//! Queue pairs: their sizes, their states, and the work in their mapped queues.

use super::support::*;

tests! {
    "uverbs.qp" { devices: ["rxe", "sim"] }
    sizes { logs: ["rxe0: rxe_create_qp: returned err = -22", "rxe_create_qp: * callbacks suppressed"] }
    attributes {}
    no_stale_bytes { devices: ["siw"] }
    missing_attributes { log_sets: ["rxe_refused_modify_qp"] }
    bad_attributes { log_sets: ["rxe_refused_modify_qp"] }
    early_send { logs: ["rxe0: qp#* rxe_post_send: qp not ready to send", "rxe_post_send: * callbacks suppressed"] }
    transfers { devices: ["rxe", "siw", "sim"] }
    flush_and_reuse {}
    drain { devices: ["rxe"] }
    too_many_pieces { devices: ["rxe"], log_sets: ["rxe_failed_send", "rxe_failed_receive"] }
}

/// The sizes that CREATE_QP and QUERY_QP write back are the rings' real ones. Too large ones are refused.
fn sizes(device: &Loopback) -> Result<()> {
    // ibdevsim grants none, however much is asked for.
    let has_inline_data = device.driver != Driver::Sim;
    device.each(&|host| {
        let create = |sizes| {
            Qp::create(
                &host.context,
                host.usual_qp(IB_UVERBS_QPT_RC).with_cap(sizes),
            )
        };
        let asked = ib_uverbs_qp_cap {
            max_send_wr: 16,
            max_recv_wr: 5,
            max_send_sge: 2,
            max_recv_sge: 3,
            max_inline_data: if has_inline_data { 50 } else { 0 },
        };
        let qp = create(asked)?;
        let list = |of: ib_uverbs_qp_cap| {
            [
                of.max_send_wr,
                of.max_recv_wr,
                of.max_send_sge,
                of.max_recv_sge,
                of.max_inline_data,
            ]
        };
        expect_that(
            "the sizes asked for, or more",
            list(qp.cap)
                .iter()
                .zip(list(asked))
                .all(|(&got, asked)| got >= asked),
            qp.cap,
        )?;
        let rings = (
            qp.sq.capacity(),
            qp.rq.as_ref().map(|queue| queue.capacity()),
        );
        expect_eq(
            "sizes of the rings",
            rings,
            (qp.cap.max_send_wr, Some(qp.cap.max_recv_wr)),
        )?;
        expect_eq("queried sizes", qp.query()?.cap(), qp.cap)?;

        let most = host.context.query_device()?;
        for (what, sizes) in [
            (
                "sends",
                ib_uverbs_qp_cap {
                    max_send_wr: most.max_qp_wr + 1,
                    ..asked
                },
            ),
            (
                "receives",
                ib_uverbs_qp_cap {
                    max_recv_wr: most.max_qp_wr + 1,
                    ..asked
                },
            ),
            (
                "pieces of a send",
                ib_uverbs_qp_cap {
                    max_send_sge: most.max_sge + 1,
                    ..asked
                },
            ),
            (
                "pieces of a receive",
                ib_uverbs_qp_cap {
                    max_recv_sge: most.max_sge + 1,
                    ..asked
                },
            ),
            (
                "inline bytes",
                ib_uverbs_qp_cap {
                    max_inline_data: u32::MAX,
                    ..asked
                },
            ),
        ] {
            if sizes.max_inline_data != 0 && !has_inline_data {
                expect_eq("inline bytes", create(sizes)?.cap.max_inline_data, 0)?;
                continue;
            }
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
        let path = ib_uverbs_qp_dest {
            flow_label: 0x1_2345,
            traffic_class: 0x20,
            hop_limit: 9,
            ..device.path
        };
        let set = ib_uverbs_modify_qp {
            qkey: 0,
            sq_psn: 0x12_3456,
            dest_qp_num: 0x65_4321,
            path_mtu: 2,
            max_dest_rd_atomic: 8,
            timeout: 14,
            retry_cnt: 5,
            ..USUAL_ATTR
        };
        let qp = host.qp(IB_UVERBS_QPT_RC)?;
        qp.connect(path, set)?;
        let got = qp.query()?;
        let expected = ib_uverbs_query_qp_resp {
            dest: got.dest,
            alt_dest: got.alt_dest,
            rq_psn: set.rq_psn,
            sq_psn: set.sq_psn,
            dest_qp_num: set.dest_qp_num,
            qp_access_flags: set.qp_access_flags,
            qp_state: IB_QPS_RTS,
            cur_qp_state: IB_QPS_RTS,
            path_mtu: set.path_mtu,
            max_rd_atomic: set.max_rd_atomic,
            max_dest_rd_atomic: set.max_dest_rd_atomic,
            min_rnr_timer: set.min_rnr_timer,
            port_num: set.port_num,
            timeout: set.timeout,
            retry_cnt: set.retry_cnt,
            rnr_retry: set.rnr_retry,
            ..Record::ZERO
        };
        expect_eq("attributes", got, expected.with_cap(got.cap()))?;
        // The core takes the hop limit from the route.
        expect_eq(
            "path",
            ib_uverbs_qp_dest {
                hop_limit: 9,
                ..got.dest
            },
            path,
        )
    })
}

/// QUERY_QP shows nothing of the kernel's memory in the fields that a driver has no use for.
fn no_stale_bytes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let create = || Qp::create(&host.context, host.usual_qp(IB_UVERBS_QPT_RC));
    let (ours, other) = (create()?, create()?);
    let marked = ib_uverbs_modify_qp {
        qp_state: IB_QPS_ERR,
        sq_psn: 0x57_a1e5,
        ..Record::ZERO
    };
    let mut stale = 0;
    // A query often gets the memory in which the request before it had its attributes.
    for _ in 0..8 {
        // The core has copied them by the time that a driver can refuse them.
        let _ = other.modify(IB_QP_STATE | IB_QP_SQ_PSN, Record::ZERO, marked);
        stale += usize::from(ours.query()?.sq_psn == marked.sq_psn);
    }
    expect_eq("number of answers with another QP's PSN", stale, 0)
}

/// Each step towards RTS is refused while any attribute that it requires is missing, or one step early.
fn missing_attributes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    for kind in [IB_UVERBS_QPT_RC, IB_UVERBS_QPT_UC, IB_UVERBS_QPT_UD] {
        let qp = host.qp(kind)?;
        let step = |state, without: u32| {
            qp.modify(
                qp.required(state) & !without,
                device.path,
                ib_uverbs_modify_qp {
                    qp_state: state,
                    ..USUAL_ATTR
                },
            )
        };
        for state in [IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS] {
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
            if state != IB_QPS_RTS {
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
    let qp = host.qp(IB_UVERBS_QPT_RC)?;
    let usual = USUAL_ATTR;
    let step = |state, settings| {
        qp.modify(
            qp.required(state),
            device.path,
            ib_uverbs_modify_qp {
                qp_state: state,
                ..settings
            },
        )
    };
    let wrong = [
        (
            IB_QPS_INIT,
            "port",
            ib_uverbs_modify_qp {
                port_num: 2,
                ..usual
            },
        ),
        (
            IB_QPS_INIT,
            "access",
            ib_uverbs_modify_qp {
                qp_access_flags: 1 << 19,
                ..usual
            },
        ),
        (
            IB_QPS_RTR,
            "MTU",
            ib_uverbs_modify_qp {
                path_mtu: 6,
                ..usual
            },
        ),
        (
            IB_QPS_RTS,
            "timeout",
            ib_uverbs_modify_qp {
                timeout: 32,
                ..usual
            },
        ),
        (
            IB_QPS_RTS,
            "number of reads",
            ib_uverbs_modify_qp {
                max_rd_atomic: 255,
                ..usual
            },
        ),
    ];
    for state in [IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS] {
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
    device.each(&|host| {
        let qp = host.qp(IB_UVERBS_QPT_RC)?;
        let posted = match device.driver {
            Driver::Sim => qp
                .post(SendWr::new(1, Operation::Send, &[]))
                .map_err(|error| error.downcast().unwrap_or(Errno::EIO)),
            _ => qp.ring(),
        };
        expect_errno("POST_SEND in RESET", posted, Errno::EINVAL)
    })
}

/// Each kind of request works from this kind of process, with an id of 64 bits, as the rings wrap.
fn transfers(device: &Loopback) -> Result<()> {
    const ID: u64 = 0x0102_0304_0506_0700;
    let host = device.open(Interface::Ioctl)?;
    let (a, b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
    let mr = host.mr;
    for round in 0..9_u64 {
        let data = host.fill(0..700);
        b.receive(ID, &[mr.sge(1000..1001), mr.sge(0..0), mr.sge(1001..1700)])?;
        a.post(SendWr::new(0, Operation::Send, &[mr.sge(0..300), mr.sge(300..700)]).unsignalled())?;
        host.cq.expect_done(ID, IB_WC_RECV, 700)?;
        a.post(SendWr::new(
            ID + 1,
            Operation::Write(mr.at(3900)),
            &[mr.sge(1000..1700)],
        ))?;
        a.post(SendWr::new(
            ID + 2,
            Operation::Read(mr.at(3900)),
            &[mr.sge(8000..8700)],
        ))?;
        host.cq.expect_done(ID + 1, IB_WC_RDMA_WRITE, 700)?;
        host.cq.expect_done(ID + 2, IB_WC_RDMA_READ, 700)?;
        host.expect_memory(8000, &data)?;
        if host.context.driver != Driver::Siw {
            a.post(SendWr::new(
                ID + 3,
                Operation::FetchAdd(mr.at(9000), 1 << 32),
                &[mr.sge(9100..9108)],
            ))?;
            host.cq.expect_done(ID + 3, IB_WC_FETCH_ADD, 8)?;
            host.expect_memory(9100, &(round << 32).bytes())?;
        }
    }
    host.cq.expect_no_more()
}

/// A QP in error flushes its receives in order, and works again after a reset.
fn flush_and_reuse(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (a, b) = device.pair(host, IB_UVERBS_QPT_RC)?;
        ping(&a, &b, 0).and_then(|()| host.cq.expect(0, Status::Success))?;
        for id in 1..4 {
            b.receive(id, &[])?;
        }
        b.enter(IB_QPS_ERR)?;
        for id in 1..4 {
            host.cq.expect(id, Status::Flushed)?;
        }
        wait::until_idle()?;
        for qp in [&a, &b] {
            qp.enter(IB_QPS_RESET)?;
        }
        device.join(&a, &b)?;
        ping(&a, &b, 4).and_then(|()| host.cq.expect(4, Status::Success))?;
        host.cq.expect_no_more()
    })
}

/// In SQD a QP says that it has drained, and holds new sends until it is back in RTS.
fn drain(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (a, b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
    a.modify(
        IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY,
        ib_uverbs_qp_dest::ZERO,
        ib_uverbs_modify_qp {
            qp_state: IB_QPS_SQD,
            en_sqd_async_notify: 1,
            ..ib_uverbs_modify_qp::ZERO
        },
    )?;
    host.context
        .expect_events(&[(a.request.user_handle, IB_EVENT_SQ_DRAINED)])?;
    ping(&a, &b, 1)?;
    host.cq.expect_no_more()?;
    a.enter(IB_QPS_RTS)?;
    a.ring()?;
    host.cq.expect(1, Status::Success)?;
    expect_eq("count of events", a.destroy()?, 1)
}

/// An entry that the process has written with more SGEs than its queue allows is not carried out.
fn too_many_pieces(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let five = [host.mr.sge(0..1); 5];
    let (a, _b) = device.pair(&host, IB_UVERBS_QPT_UC)?;
    a.post(SendWr::new(1, Operation::Send, &five))?;
    let got = host.cq.next()?;
    expect_that("a failed send", got.status != 0, got)?;

    let (a, b) = device.pair(&host, IB_UVERBS_QPT_UC)?;
    b.receive(2, &five)?;
    a.post(
        SendWr::new(0, Operation::Send, &[])
            .inline(b"x")
            .unsignalled(),
    )?;
    b.expect_state(IB_QPS_ERR)?;
    host.expect_memory(0, &[])
}
