// SPDX-License-Identifier: GPL-2.0-only

//! The framing of commands by `write` and by ioctl, and what the device says of itself.

use super::support::*;
use crate::clients::uverbs::Request;
use method::{Invocation, Value};
use rdmatest_ops::uapi::ib_user_ioctl_cmds::*;

tests! {
    "uverbs.commands" { devices: ["rxe", "siw", "sim"] }
    device {}
    context_by_ioctl {}
    bad_writes {}
    bad_ioctls {}
}

/// The device and its port describe themselves as sysfs does.
fn device(device: &Loopback) -> Result<()> {
    expect_eq(
        "abi_version",
        files::read("/sys/class/infiniband_verbs/abi_version")?,
        IB_USER_VERBS_ABI_VERSION.to_string(),
    )?;
    device.each(&|host| {
        let got = host.context.query_device()?;
        let guid = files::read(format!("/sys/class/infiniband/{}/node_guid", device.name))?
            .replace(':', "");
        expect_eq("node GUID", format!("{:016x}", got.node_guid.0), guid)?;
        expect_eq("number of ports", got.phys_port_cnt, 1)?;
        let port = host.port()?;
        expect_eq(
            "state, MTU and link layer",
            (port.state, port.active_mtu, port.link_layer),
            match device.driver {
                Driver::Sim => (IB_PORT_ACTIVE, IB_MTU_4096, IB_LINK_LAYER_INFINIBAND),
                _ => (IB_PORT_ACTIVE, IB_MTU_1024, IB_LINK_LAYER_ETHERNET),
            },
        )?;
        expect_that(
            "messages of 2 GiB",
            port.max_msg_sz >= 1 << 31,
            port.max_msg_sz,
        )?;
        for port_num in [0, 2] {
            expect_errno(
                &format!("QUERY_PORT {port_num}"),
                host.context.query_port(port_num),
                Errno::EINVAL,
            )?;
        }
        Ok(())
    })
}

/// GET_CONTEXT works within an ioctl, like every other command.
fn context_by_ioctl(device: &Loopback) -> Result<()> {
    let mut context = Context::without_context(device.name, device.driver, Interface::Ioctl)?;
    context.get_context().context("GET_CONTEXT")?;
    expect_ok("ALLOC_PD", context.alloc_pd())?;
    Ok(())
}

/// A written command whose header, sizes or reply are wrong is refused.
fn bad_writes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let response = Pointer(host.memory.address(0));
    let alloc_pd = || Request::new(ib_uverbs_alloc_pd { response });
    let query_device = |response| Request::new(ib_uverbs_query_device { response });
    let with = |request: Request, change: fn(&mut ib_uverbs_cmd_hdr)| {
        let mut header = request.header();
        change(&mut header);
        request.written(header)
    };
    let mut half = with(alloc_pd(), |_| ());
    half.argument = half.argument.resized(4);
    for (what, call, errno) in [
        ("half a header", half, Errno::EINVAL),
        (
            "an unknown command",
            with(alloc_pd(), |hdr| hdr.command = 200),
            Errno::EOPNOTSUPP,
        ),
        (
            "an unknown flag",
            with(alloc_pd(), |hdr| hdr.command |= 1 << 24),
            Errno::EINVAL,
        ),
        (
            "a wrong length",
            with(alloc_pd(), |hdr| hdr.in_words += 1),
            Errno::EINVAL,
        ),
        (
            "a short request",
            with(alloc_pd(), |hdr| {
                (hdr.command, hdr.out_words) = (IB_USER_VERBS_CMD_REG_MR, 3)
            }),
            Errno::ENOSPC,
        ),
        (
            "a short reply",
            with(query_device(response), |hdr| hdr.out_words -= 1),
            Errno::ENOSPC,
        ),
        (
            "a null reply",
            with(query_device(Pointer(8)), |_| ()),
            Errno::EFAULT,
        ),
        (
            "a null command",
            with(alloc_pd(), |_| ()).placed(Placement::Null),
            Errno::EFAULT,
        ),
    ] {
        expect_errno(what, host.context.file.write(call), errno)?;
    }
    host.expect_memory(0, &[0; ib_uverbs_query_device_resp::LEN])
}

/// An ioctl whose header or attributes are wrong is refused, and destroys nothing.
fn bad_ioctls(device: &Loopback) -> Result<()> {
    const HANDLE: Attr = UVERBS_ATTR_DESTROY_PD_HANDLE;
    let host = device.open(Interface::Ioctl)?;
    let pd = u64::from(host.context.alloc_pd()?);
    let destroy = |attrs, change: fn(&mut ib_uverbs_ioctl_hdr)| {
        let invocation = Invocation::new(UVERBS_METHOD_PD_DESTROY, attrs);
        let mut header = invocation.header(device.driver);
        change(&mut header);
        invocation.call(header)
    };
    let with_header = |change| destroy(vec![(HANDLE, Value::Handle(pd))], change);
    let with_attrs = |attrs| destroy(attrs, |_| ());
    let ioctl = |call| host.context.file.ioctl(RDMA_VERBS_IOCTL, call).result;
    let unknown = Attr {
        attr_id: 20,
        ..HANDLE
    };
    for (what, call, errno) in [
        (
            "a wrong length",
            with_header(|hdr| hdr.length += 1),
            Errno::EINVAL,
        ),
        (
            "a reserved bit",
            with_header(|hdr| hdr.reserved1 = 1),
            Errno::EPROTONOSUPPORT,
        ),
        (
            "another driver",
            with_header(|hdr| hdr.driver_id += 1),
            Errno::EINVAL,
        ),
        (
            "an unknown method",
            with_header(|hdr| hdr.method_id = 20),
            Errno::EPROTONOSUPPORT,
        ),
        ("a missing attribute", with_attrs(vec![]), Errno::EINVAL),
        (
            "a handle with a length",
            with_attrs(vec![(HANDLE, Value::Constant(pd))]),
            Errno::EINVAL,
        ),
        (
            "an unknown attribute",
            with_attrs(vec![(unknown, Value::Handle(0))]),
            Errno::EPROTONOSUPPORT,
        ),
        (
            "a null ioctl",
            with_header(|_| ()).placed(Placement::Null),
            Errno::EFAULT,
        ),
    ] {
        expect_errno(what, ioctl(call), errno)?;
    }
    expect_refused(
        "a handle beyond 32 bits",
        ioctl(with_attrs(vec![(HANDLE, Value::Handle(pd | 1 << 32))])),
    )?;
    expect_ok("the method that destroys a PD", ioctl(with_header(|_| ())))?;
    expect_errno(
        "that method again",
        ioctl(with_header(|_| ())),
        Errno::ENOENT,
    )
}
