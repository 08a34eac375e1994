// SPDX-License-Identifier: GPL-2.0-only

//! The methods and the extended commands that no plain command stands for.

use super::support::*;
use crate::uverbs::method::Attribute::{Constant, Handle, In, New, Out};
use crate::uverbs::method::{input, object};
use std::io::Read;

tests! {
    "uverbs.methods" { devices: ["rxe", "siw"] }
    handles {}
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

/// INFO_HANDLES lists the objects of one kind, as far as there is room.
fn handles(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let mut pds = [host.pd, host.context.call(command::ALLOC_PD, ())?];
    let list = |kind: u16, len| {
        host.context.invoke::<(u32, u32, u32)>(
            object::DEVICE,
            1,
            &[(0, Constant(kind.into())), (2, Out(len)), (1, Out(4))],
        )
    };
    let (first, second, _) = list(object::PD, 8)?;
    let mut got = [first, second];
    pds.sort();
    got.sort();
    expect_eq("handles of the PDs", got, pds)?;
    expect_errno(
        "INFO_HANDLES into half a handle",
        list(object::PD, 10),
        Errno::EINVAL,
    )?;
    expect_errno(
        "INFO_HANDLES of an unknown kind",
        list(200, 8),
        Errno::ENOENT,
    )
}

/// A region's two keys, its length and its address.
fn query(host: &Host, handle: u32) -> Result<(u32, u32, u64, u64), Errno> {
    let attributes = [
        (0, Handle(handle)),
        (1, Out(4)),
        (2, Out(4)),
        (3, Out(8)),
        (4, Out(8)),
    ];
    host.context.invoke(object::MR, 3, &attributes)
}

/// The method REG_MR makes a region of the range that it is given.
fn register(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let request = RegisterRegion {
        iova: 0x7005,
        ..host.request(5..4000, access::ALL)
    };
    let (object, number, attributes) = method::register(request);
    let (handle, lkey, rkey): (u32, u32, u32) = host.context.invoke(object, number, &attributes)?;
    let got = query(&host, handle)?;
    expect_eq("keys", (got.0, got.1), (lkey, rkey))?;
    expect_eq("length and address", (got.2, got.3), (3995, 0x7005))
}

/// QUERY_MR gives back a region's keys, length and address.
fn query_region(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let region = host.register(host.request(5..4000, access::ALL))?;
        let expected = (region.lkey, region.rkey, 3995, region.iova);
        expect_eq("region", query(host, region.handle)?, expected)
    })
}

/// The GID table comes whole or by entry, in entries of the caller's size.
fn gid_table(device: &Loopback) -> Result<()> {
    const ROCE_V2: u32 = 2;
    let host = device.open(Interface::Methods)?;
    let index = device.path.sgid_index;
    let expected = (
        device.path.dgid,
        u32::from(index),
        1_u32,
        ROCE_V2,
        crate::devices::link::index(device.interface)?,
    )
        .bytes();
    let entry = |port, index| {
        host.context.invoke::<[u8; 32]>(
            object::DEVICE,
            6,
            &[
                (0, Constant(port)),
                (1, Constant(index)),
                (2, input(0_u32)),
                (3, Out(32)),
            ],
        )
    };
    expect_bytes("the entry", &entry(1, index.into())?, &expected)?;
    expect_errno("an entry of port 2", entry(2, 0), Errno::EINVAL)?;
    expect_errno("an empty entry", entry(1, 9), Errno(libc::ENODATA))?;

    let table = |size: usize, len| {
        host.context.invoke::<(u64, [u8; 120])>(
            object::DEVICE,
            5,
            &[(0, Constant(size as u64)), (3, Out(8)), (2, Out(len))],
        )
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
    let descriptor = host.context.invoke(object::ASYNC_EVENT, 0, &[(0, New)])?;
    let mut events = Context::adopt(descriptor)?;
    let attributes = [
        (0, New),
        (1, input(1_u32)),
        (2, input(Cq::USUAL.cookie)),
        (4, input(0_u32)),
        (6, Out(4)),
        (7, Handle(descriptor)),
        (method::DRIVER_OUT, Out(16)),
    ];
    let (cq, len): (u32, u32) = host.context.invoke(object::CQ, 0, &attributes)?;
    let qp = Qp::create(
        &host.context,
        CreateQp {
            receive_cq: cq,
            ..host.usual_qp(RC)
        },
    )?;
    let peer = host.qp(RC)?;
    device.join(&peer, &qp)?;
    (0..=len.into()).try_for_each(|id| ping(&peer, &qp, id))?;
    wait::until_idle()?;
    let mut bytes = [0; 16];
    events
        .read_exact(&mut bytes)
        .context("read the CQ's own events")?;
    expect_eq(
        "event",
        Record::parse(&bytes),
        (Cq::USUAL.cookie, event::CQ_ERROR),
    )?;
    expect_that(
        "no such event on the context",
        !host
            .context
            .events()?
            .contains(&(Cq::USUAL.cookie, event::CQ_ERROR)),
        "one",
    )
}

/// An input of a later, longer form is taken only if the rest is zero. A shorter one is refused.
fn longer_input(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let usual = host.usual_qp(RC);
    let create = |sizes: Vec<u8>| {
        let (object, number, mut attributes) = method::create_qp(usual);
        attributes.retain(|(id, _)| *id != 8);
        attributes.extend([(8, In(sizes)), (method::DRIVER_OUT, Out(32))]);
        host.context.invoke::<u32>(object, number, &attributes)
    };
    expect_ok(
        "sizes with zeros after them",
        create((usual.sizes, 0_u64).bytes()),
    )?;
    expect_errno(
        "sizes with more after them",
        create((usual.sizes, 1_u64).bytes()),
        Errno::EOPNOTSUPP,
    )?;
    expect_errno(
        "half the sizes",
        create(usual.sizes.bytes()[..12].into()),
        Errno::EINVAL,
    )
}

/// A QP cannot be made of handles that are missing or of another kind, and the attempt keeps none of the others.
fn bad_objects(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (usual, missing) = (host.usual_qp(RC), 0x7fff);
        for (what, request) in [
            (
                "no PD",
                CreateQp {
                    pd: missing,
                    ..usual
                },
            ),
            (
                "no send CQ",
                CreateQp {
                    send_cq: missing,
                    ..usual
                },
            ),
            (
                "a PD as its receive CQ",
                CreateQp {
                    receive_cq: host.pd,
                    ..usual
                },
            ),
            (
                "no SRQ",
                CreateQp {
                    srq: missing,
                    has_srq: 1,
                    ..usual
                },
            ),
            ("the type of QP1", CreateQp { kind: 1, ..usual }),
            ("the type of an XRC target", CreateQp { kind: 10, ..usual }),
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
    host.context.tell(command::DEREG_MR, host.region.handle)?;
    expect_ok(
        "DESTROY_CQ",
        host.context
            .call::<u64>(command::DESTROY_CQ, (host.cq.handle, 0_u32)),
    )?;
    expect_ok(
        "DEALLOC_PD",
        host.context.tell(command::DEALLOC_PD, host.pd),
    )?;
    wait::until_eq("pinned memory", pinned_kib, 0)
}

/// A command whose reply cannot be written fails, and leaves no object behind.
fn failed_reply(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let region = (host.request(0..100, access::ALL), 0_u64).bytes();
    let region = &region[..if host.context.provider == Provider::Siw {
        40
    } else {
        32
    }];
    for (number, request) in [
        (command::ALLOC_PD, Vec::new()),
        (command::CREATE_COMP_CHANNEL, Vec::new()),
        (command::REG_MR, region.into()),
        (command::CREATE_CQ, Cq::USUAL.bytes()),
        (command::CREATE_QP, host.usual_qp(RC).bytes()),
        (
            command::CREATE_SRQ,
            (0_u64, host.pd, 4_u32, 1_u32, 0_u32).bytes(),
        ),
    ] {
        let header = (number, (16 + request.len() as u16) / 4, 16_u16, 4096_u64);
        let result = rustix::io::write(&host.context.file, &[header.bytes(), request].concat());
        expect_errno(
            &format!("command {number} with no room for its reply"),
            result.map_err(Errno::from),
            Errno::EFAULT,
        )?;
    }
    expect_nothing_kept(&host)
}

/// Objects and commands that the driver lacks are refused as such.
fn unsupported(device: &Loopback) -> Result<()> {
    const POLL_CQ: u32 = 21;
    const POST_RECV: u32 = 29;
    const OPEN_XRCD: u32 = 37;
    const CREATE_FLOW: u32 = 50;
    const CREATE_WQ: u32 = 52;
    let host = device.open(Interface::Write)?;
    for number in [POLL_CQ, POST_RECV, OPEN_XRCD] {
        expect_errno(
            &format!("command {number}"),
            host.context.call::<u64>(number, [0; 32]),
            Errno::EOPNOTSUPP,
        )?;
    }
    for number in [CREATE_FLOW, CREATE_WQ] {
        expect_errno(
            &format!("extended command {number}"),
            host.context.call_extended::<[u8; 32], ()>(number, [0; 64]),
            Errno::EOPNOTSUPP,
        )?;
    }
    // WQ, DM and counters.
    [12, 14, 15].into_iter().try_for_each(|object| {
        expect_errno(
            &format!("a method of object {object}"),
            host.context.invoke::<u32>(object, 0, &[(0, New)]),
            Errno::EPROTONOSUPPORT,
        )
    })
}

/// The extended commands do what the plain ones do, and say how much of their reply they know.
fn extended(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let context = &host.context;
    let query = |mask: u32| {
        context.call_extended::<(Device, u32, u32), ()>(command::QUERY_DEVICE, (mask, 0_u32))
    };
    let ((got, _, len), ()) = query(0)?;
    expect_eq(
        "device and length",
        (got, len),
        (context.call(command::QUERY_DEVICE, ())?, 184),
    )?;
    expect_errno("QUERY_DEVICE with an unknown mask", query(1), Errno::EINVAL)?;

    let cq = |mask: u32| {
        context.call_extended::<(u32, u32, u32, u32), [u8; 16]>(
            command::CREATE_CQ,
            (
                CreateCq {
                    reserved: mask,
                    ..Cq::USUAL
                },
                0_u64,
            ),
        )
    };
    let ((handle, entries, _, len), _) = cq(0)?;
    expect_eq("entries and length", (entries, len), (host.cq.len, 16))?;
    expect_errno("CREATE_CQ with an unknown mask", cq(1 << 20), Errno::EINVAL)?;

    let qp = |mask: u32| {
        context.call_extended::<(CreatedQp, u32, u32), [u8; 32]>(
            command::CREATE_QP,
            (
                CreateQp {
                    send_cq: handle,
                    ..host.usual_qp(RC)
                },
                mask,
                [0; 12],
            ),
        )
    };
    let ((created, _, len), _) = qp(0)?;
    expect_eq(
        "sizes and length",
        (created.sizes, len),
        (host.qp(RC)?.sizes, 40),
    )?;
    expect_errno("CREATE_QP with an unknown mask", qp(1 << 20), Errno::EINVAL)?;

    let attributes = Attributes {
        state: state::INIT,
        ..Settings::USUAL
    };
    let modify = |mask| {
        context.call_extended::<u64, ()>(
            command::MODIFY_QP,
            (
                ModifyQp {
                    handle: created.handle,
                    mask,
                    attributes,
                    ..ModifyQp::ZERO
                },
                0_u64,
            ),
        )
    };
    expect_errno(
        "MODIFY_QP with an unknown mask",
        modify(1 << 30),
        Errno::EOPNOTSUPP,
    )?;
    expect_ok("MODIFY_QP", modify(host.qp(RC)?.required(state::INIT)))?;
    let got: QueriedQp = context.call(command::QUERY_QP, (created.handle, attribute::STATE))?;
    expect_eq("state", got.attributes.state, state::INIT)
}
