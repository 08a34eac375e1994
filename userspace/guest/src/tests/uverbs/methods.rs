// SPDX-License-Identifier: GPL-2.0-only

//! The methods and the extended commands that no plain command stands for.

use super::support::*;
use crate::clients::uverbs::Request;
use method::Value::{Constant, In, New, Out};
use method::{Invocation, Outputs, Value};
use rdmatest_ops::Kind;
use rdmatest_ops::uapi::ib_user_ioctl_cmds::*;
use rdmatest_ops::uapi::siw_abi::siw_ureq_reg_mr;

tests! {
    "uverbs.methods" { devices: ["rxe", "siw", "sim"] }
    handles {}
    count_of_handles {}
    query_region {}
    register { devices: ["rxe"], features: ["uverbs_reg_mr_method"] }
    gid_table { devices: ["rxe"] }
    own_events { log_sets: ["rxe_full_cq"] }
    longer_input {}
    bad_objects {}
    failed_reply {
        logs: [
            "rxe0: rxe_create_cq: returned err = -14",
            "rxe0: rxe_create_qp: returned err = -14",
            "rxe0: rxe_create_srq: returned err = -14",
            "rxe0: qp#* rxe_init_sq: do_mmap_info failed, err = -14",
            "rxe_create_cq: * callbacks suppressed",
            "rxe_create_qp: * callbacks suppressed",
            "rxe_create_srq: * callbacks suppressed",
        ],
    }
    unsupported {}
    extended {}
}

/// Asks for the handles of one kind of object, with room for `len` bytes of them.
fn info_handles(host: &Host, object_id: u16, len: usize) -> Result<Outputs, Errno> {
    let attrs = vec![
        (UVERBS_ATTR_INFO_OBJECT_ID, Constant(object_id.into())),
        (
            UVERBS_ATTR_INFO_HANDLES_LIST,
            Out(Data::room::<[u32; 3]>().resized(len)),
        ),
        (UVERBS_ATTR_INFO_TOTAL_HANDLES, Value::output::<u32>()),
    ];
    host.context
        .invoke(Invocation::new(UVERBS_METHOD_INFO_HANDLES, attrs))
}

/// INFO_HANDLES lists the objects of one kind, as far as there is room.
fn handles(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let mut pds = [host.pd, host.context.alloc_pd()?];
    let list = |object_id, len| info_handles(&host, object_id, len);
    let mut got: [u32; 2] = list(UVERBS_OBJECT_PD, 8)?.get(UVERBS_ATTR_INFO_HANDLES_LIST);
    pds.sort();
    got.sort();
    expect_eq("handles of the PDs", got, pds)?;
    expect_errno(
        "INFO_HANDLES into half a handle",
        list(UVERBS_OBJECT_PD, 10),
        Errno::EINVAL,
    )?;
    expect_errno(
        "INFO_HANDLES of an unknown kind",
        list(200, 8),
        Errno::ENOENT,
    )
}

/// INFO_HANDLES counts the handles in the 32 bits that it declares.
fn count_of_handles(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let total: u32 = info_handles(&host, UVERBS_OBJECT_PD, 8)?.get(UVERBS_ATTR_INFO_TOTAL_HANDLES);
    expect_eq("number of PDs", total, 1)
}

/// An MR's two keys, its length and its IOVA.
fn query(host: &Host, handle: u32) -> Result<(u32, u32, u64, u64), Errno> {
    let attrs = vec![
        (UVERBS_ATTR_QUERY_MR_HANDLE, Value::handle(handle)),
        (UVERBS_ATTR_QUERY_MR_RESP_LKEY, Value::output::<u32>()),
        (UVERBS_ATTR_QUERY_MR_RESP_RKEY, Value::output::<u32>()),
        (UVERBS_ATTR_QUERY_MR_RESP_LENGTH, Value::output::<u64>()),
        (UVERBS_ATTR_QUERY_MR_RESP_IOVA, Value::output::<u64>()),
    ];
    let got = host
        .context
        .invoke(Invocation::new(UVERBS_METHOD_QUERY_MR, attrs))?;
    Ok((
        got.get(UVERBS_ATTR_QUERY_MR_RESP_LKEY),
        got.get(UVERBS_ATTR_QUERY_MR_RESP_RKEY),
        got.get(UVERBS_ATTR_QUERY_MR_RESP_LENGTH),
        got.get(UVERBS_ATTR_QUERY_MR_RESP_IOVA),
    ))
}

/// The method REG_MR makes an MR of the range that it is given.
fn register(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let request = ib_uverbs_reg_mr {
        hca_va: 0x7005,
        ..host.request(5..4000, ALL_ACCESS)
    };
    let made = host.context.invoke(method::reg_mr(request))?;
    let got = query(&host, made.handle(UVERBS_ATTR_REG_MR_HANDLE))?;
    let keys = (
        made.get(UVERBS_ATTR_REG_MR_RESP_LKEY),
        made.get(UVERBS_ATTR_REG_MR_RESP_RKEY),
    );
    expect_eq("keys", (got.0, got.1), keys)?;
    expect_eq("length and address", (got.2, got.3), (3995, 0x7005))
}

/// QUERY_MR gives back an MR's keys, length and address.
fn query_region(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let mr = host.reg_mr(host.request(5..4000, ALL_ACCESS))?;
        let expected = (mr.lkey, mr.rkey, 3995, mr.iova);
        expect_eq("region", query(host, mr.handle)?, expected)
    })
}

/// The GID table comes whole or by entry, in entries of the caller's size.
fn gid_table(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let index = device.path.sgid_index;
    let expected = ib_uverbs_gid_entry {
        gid: device.path.dgid,
        gid_index: index.into(),
        port_num: 1,
        gid_type: IB_UVERBS_GID_TYPE_ROCE_V2,
        netdev_ifindex: crate::clients::link::index(device.interface)?,
    }
    .bytes();
    let entry = |port, index| {
        let attrs = vec![
            (UVERBS_ATTR_QUERY_GID_ENTRY_PORT, Constant(port)),
            (UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX, Constant(index)),
            (UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS, Value::input(0_u32)),
            (
                UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY,
                Value::output::<ib_uverbs_gid_entry>(),
            ),
        ];
        let got = host
            .context
            .invoke(Invocation::new(UVERBS_METHOD_QUERY_GID_ENTRY, attrs))?;
        Ok::<_, Errno>(
            got.get::<ib_uverbs_gid_entry>(UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY)
                .bytes(),
        )
    };
    expect_bytes("the entry", &entry(1, index.into())?, &expected)?;
    expect_errno("an entry of port 2", entry(2, 0), Errno::EINVAL)?;
    expect_errno("an empty entry", entry(1, 9), Errno::ENODATA)?;

    let table = |size: usize, len| {
        let attrs = vec![
            (
                UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE,
                Constant(size as u64),
            ),
            (
                UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES,
                Value::output::<u64>(),
            ),
            (
                UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES,
                Out(Data::room::<[u8; 128]>().resized(len)),
            ),
        ];
        let got = host
            .context
            .invoke(Invocation::new(UVERBS_METHOD_QUERY_GID_TABLE, attrs))?;
        let count: u64 = got.get(UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES);
        Ok::<_, Errno>((
            count,
            got.get::<[u8; 128]>(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES),
        ))
    };
    for (size, len) in [(32, 128), (40, 120), (20, 120)] {
        let (count, entries) = table(size, len)?;
        expect_eq("number of GIDs", count, 3)?;
        expect_bytes(
            "the entry in the table",
            &entries[size * usize::from(index)..][..size],
            &[&expected[..], &[0; 8]].concat()[..size],
        )?;
    }
    expect_errno(
        "a table with too little room",
        table(120, 120),
        Errno::EINVAL,
    )?;
    expect_errno("a table of empty entries", table(0, 128), Errno::EINVAL)
}

/// An object that is made with a file of its own sends its events there, and not to the context's.
fn own_events(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let events = host.context.alloc_async_event()?;
    let mut create = method::create_cq(ib_uverbs_create_cq { cqe: 1, ..USUAL_CQ });
    create.attrs.push((
        UVERBS_ATTR_CREATE_CQ_EVENT_FD,
        Value::handle(events.fd() as u32),
    ));
    create
        .attrs
        .push((UVERBS_ATTR_UHW_OUT, Out(host.context.room_for(Role::Cq))));
    let made = host.context.invoke(create)?;
    let cq = made.handle(UVERBS_ATTR_CREATE_CQ_HANDLE);
    let len: u32 = made.get(UVERBS_ATTR_CREATE_CQ_RESP_CQE);
    let qp = Qp::create(
        &host.context,
        ib_uverbs_create_qp {
            recv_cq_handle: cq,
            ..host.usual_qp(IB_UVERBS_QPT_RC)
        },
    )?;
    let peer = host.qp(IB_UVERBS_QPT_RC)?;
    device.join(&peer, &qp)?;
    for id in 0..=len.into() {
        ping(&peer, &qp, id)?;
    }
    wait::until_idle()?;
    let got: ib_uverbs_async_event_desc = events
        .read("async event")
        .context("read the CQ's own events")?;
    expect_eq(
        "event",
        (got.element, got.event_type),
        (USUAL_CQ.user_handle, IB_EVENT_CQ_ERR),
    )?;
    expect_that(
        "no such event on the context",
        !host
            .context
            .events()?
            .contains(&(USUAL_CQ.user_handle, IB_EVENT_CQ_ERR)),
        "one",
    )
}

/// An input of a later, longer form is taken only if the rest is zero. A shorter one is refused.
fn longer_input(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let usual = host.usual_qp(IB_UVERBS_QPT_RC);
    let create = |cap: Data| {
        let mut create = method::create_qp(usual);
        create
            .attrs
            .retain(|(attr, _)| attr.name != UVERBS_ATTR_CREATE_QP_CAP.name);
        create.attrs.push((UVERBS_ATTR_CREATE_QP_CAP, In(cap)));
        create
            .attrs
            .push((UVERBS_ATTR_UHW_OUT, Out(host.context.room_for(Role::Sq))));
        host.context.invoke(create)
    };
    let cap = || Data::of(usual.cap());
    expect_ok("sizes with zeros after them", create(cap().and(0_u64)))?;
    expect_errno(
        "sizes with more after them",
        create(cap().and(1_u64)),
        Errno::EOPNOTSUPP,
    )?;
    expect_errno("half the sizes", create(cap().resized(12)), Errno::EINVAL)
}

/// A QP cannot be made of handles that are missing or of another kind, and the attempt keeps none of the others.
fn bad_objects(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (usual, missing) = (host.usual_qp(IB_UVERBS_QPT_RC), 0x7fff);
        for (what, request) in [
            (
                "no PD",
                ib_uverbs_create_qp {
                    pd_handle: missing,
                    ..usual
                },
            ),
            (
                "no send CQ",
                ib_uverbs_create_qp {
                    send_cq_handle: missing,
                    ..usual
                },
            ),
            (
                "a PD as its receive CQ",
                ib_uverbs_create_qp {
                    recv_cq_handle: host.pd,
                    ..usual
                },
            ),
            (
                "no SRQ",
                ib_uverbs_create_qp {
                    srq_handle: missing,
                    is_srq: 1,
                    ..usual
                },
            ),
            (
                "the type of QP1",
                ib_uverbs_create_qp {
                    qp_type: IB_QPT_GSI,
                    ..usual
                },
            ),
            (
                "the type of an XRC target",
                ib_uverbs_create_qp {
                    qp_type: IB_UVERBS_QPT_XRC_TGT,
                    ..usual
                },
            ),
        ] {
            expect_that(
                &format!("CREATE_QP with {what} to fail"),
                Qp::create(&host.context, request).is_err(),
                "success",
            )?;
        }
        expect_nothing_kept(host)
    })
}

fn expect_nothing_kept(host: &Host) -> Result<()> {
    host.context.dereg_mr(host.mr.handle)?;
    expect_ok("DESTROY_CQ", host.context.destroy_cq(host.cq.handle))?;
    expect_ok("DEALLOC_PD", host.context.dealloc_pd(host.pd))?;
    wait::until_eq("pinned memory", pinned_kib, 0)
}

/// A command whose reply cannot be written fails, and leaves no object behind.
fn failed_reply(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    // Nothing is mapped there.
    let response = Pointer(4096);
    let mut reg_mr = Request::new(ib_uverbs_reg_mr {
        response,
        ..host.request(0..100, ALL_ACCESS)
    });
    if device.driver == Driver::Siw {
        reg_mr.driver = Data::of(siw_ureq_reg_mr::ZERO);
    }
    for request in [
        Request::new(ib_uverbs_alloc_pd { response }),
        Request::new(ib_uverbs_create_comp_channel { response }),
        reg_mr,
        Request::new(ib_uverbs_create_cq {
            response,
            ..USUAL_CQ
        }),
        Request::new(ib_uverbs_create_qp {
            response,
            ..host.usual_qp(IB_UVERBS_QPT_RC)
        }),
        Request::new(ib_uverbs_create_srq {
            response,
            ..host.usual_srq(4)
        }),
    ] {
        let what = format!("command {} with no room for its reply", request.command);
        // Enough for the driver's part of each response too.
        let header = ib_uverbs_cmd_hdr {
            out_words: 16,
            ..request.header()
        };
        expect_errno(
            &what,
            host.context.file.write(request.written(header)),
            Errno::EFAULT,
        )?;
    }
    expect_nothing_kept(&host)
}

/// Commands and methods that a driver need not have are refused if they are empty. The errno shows
/// whether the driver has them, and is only recorded.
fn unsupported(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let empty = |command, is_extended, len, response| Request {
        name: "ib_uverbs_cmd_hdr",
        command,
        is_extended,
        core: Data::from_bytes("", Kind::Plain, vec![0; len]),
        response,
        driver: Data::default(),
        driver_response: Data::default(),
    };
    for command in [
        IB_USER_VERBS_CMD_POLL_CQ,
        IB_USER_VERBS_CMD_POST_RECV,
        IB_USER_VERBS_CMD_OPEN_XRCD,
    ] {
        let mut request = empty(command, false, 32, Data::room::<u64>());
        request.core = Data::of(Pointer::BUFFER).chain(request.core);
        expect_refused(&format!("command {command}"), host.context.submit(request))?;
    }
    for command in [
        IB_USER_VERBS_EX_CMD_CREATE_FLOW,
        IB_USER_VERBS_EX_CMD_CREATE_WQ,
    ] {
        let request = empty(command, true, 64, Data::room::<[u8; 32]>());
        expect_refused(
            &format!("extended command {command}"),
            host.context.submit(request),
        )?;
    }
    for object_id in [UVERBS_OBJECT_WQ, UVERBS_OBJECT_DM, UVERBS_OBJECT_COUNTERS] {
        let name = uverbs_default_objects
            .name(object_id.into())
            .unwrap_or_default();
        let handle = Attr {
            name: "handle",
            attr_id: 0,
            kind: Kind::Ignored,
        };
        let create = Invocation::new(
            Method {
                name,
                object_id,
                method_id: 0,
            },
            vec![(handle, New)],
        );
        expect_refused(
            &format!("a method of object {object_id}"),
            host.context.invoke(create),
        )?;
    }
    Ok(())
}

/// The extended commands do what the plain ones do, and say how much of their reply they know.
fn extended(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let context = &host.context;
    let query = |comp_mask| {
        context.call(ib_uverbs_ex_query_device {
            comp_mask,
            reserved: 0,
        })
    };
    let got = query(0)?;
    expect_eq(
        "device and length",
        (got.base, got.response_length),
        (context.query_device()?, 184),
    )?;
    expect_errno("QUERY_DEVICE with an unknown mask", query(1), Errno::EINVAL)?;

    let cq = |comp_mask| {
        let request = ib_uverbs_ex_create_cq {
            cqe: USUAL_CQ.cqe,
            comp_channel: -1,
            comp_mask,
            ..Record::ZERO
        };
        context.call_driver(request, Data::default(), context.room_for(Role::Cq))
    };
    let (made, _) = cq(0)?;
    expect_eq(
        "entries and length",
        (made.base.cqe, made.response_length),
        (host.cq.cqe, 16),
    )?;
    expect_errno("CREATE_CQ with an unknown mask", cq(1 << 20), Errno::EINVAL)?;

    let qp = |comp_mask| {
        let request = ib_uverbs_ex_create_qp {
            pd_handle: host.pd,
            send_cq_handle: made.base.cq_handle,
            recv_cq_handle: host.cq.handle,
            qp_type: IB_UVERBS_QPT_RC,
            comp_mask,
            ..Record::ZERO
        };
        let request = request.with_cap(host.usual_qp(IB_UVERBS_QPT_RC).cap());
        context.call_driver(request, Data::default(), context.room_for(Role::Sq))
    };
    let (made, _) = qp(0)?;
    expect_eq(
        "sizes and length",
        (made.base.cap(), made.response_length),
        (host.qp(IB_UVERBS_QPT_RC)?.cap, 40),
    )?;
    expect_errno("CREATE_QP with an unknown mask", qp(1 << 20), Errno::EINVAL)?;

    let qp_handle = made.base.qp_handle;
    let modify = |attr_mask| {
        let base = ib_uverbs_modify_qp {
            qp_handle,
            attr_mask,
            qp_state: IB_QPS_INIT,
            ..USUAL_ATTR
        };
        context.call(ib_uverbs_ex_modify_qp {
            base,
            ..Record::ZERO
        })
    };
    expect_errno(
        "MODIFY_QP with an unknown mask",
        modify(1 << 30),
        Errno::EOPNOTSUPP,
    )?;
    expect_ok(
        "MODIFY_QP",
        modify(host.qp(IB_UVERBS_QPT_RC)?.required(IB_QPS_INIT)),
    )?;
    let got = context.call(ib_uverbs_query_qp {
        qp_handle,
        attr_mask: IB_QP_STATE,
        ..Record::ZERO
    })?;
    expect_eq("state", got.qp_state, IB_QPS_INIT)
}
