// SPDX-License-Identifier: GPL-2.0-only

//! The framing of commands on both interfaces, and what the device says of itself.

use super::support::*;
use crate::sys::raw_io::{self, BadBuffer};

tests! {
    "uverbs.commands" { devices: ["rxe"], features: ["rxe_disassociate"] }
    device {}
    context_by_ioctl {}
    bad_writes {}
    bad_ioctls {}
    ioctl_method {}
}

/// The device and its port describe themselves as sysfs does.
fn device(rxe: &Loopback) -> Result<()> {
    expect_eq(
        "abi_version",
        sys::read_text("/sys/class/infiniband_verbs/abi_version")?,
        "6".into(),
    )?;
    rxe.each(&|host| {
        let device: Device = host.context.call(command::QUERY_DEVICE, ())?;
        let guid = sys::read_text("/sys/class/infiniband/rxe0/node_guid")?.replace(':', "");
        expect_eq(
            "node GUID",
            crate::harness::surface::hex(&device.node_guid),
            guid,
        )?;
        expect_eq("number of ports", device.ports, 1)?;
        let port = host.port()?;
        expect_eq(
            "state, MTUs and link layer",
            (port.state, port.max_mtu, port.mtu, port.link_layer),
            (4, 5, 3, 2),
        )?;
        expect_eq("longest message", port.max_message_len, 1 << 31)?;
        [0_u8, 2].into_iter().try_for_each(|number| {
            let port = host
                .context
                .call::<PortAttributes>(command::QUERY_PORT, (number, [0; 7]));
            expect_errno(&format!("QUERY_PORT {number}"), port, Errno::EINVAL)
        })
    })
}

/// GET_CONTEXT works within an ioctl, like every other command.
fn context_by_ioctl(_: &Loopback) -> Result<()> {
    let context = Context::open_by(crate::devices::rxe::NAME, Interface::Ioctl)?;
    expect_ok("ALLOC_PD", context.call::<u32>(command::ALLOC_PD, ())).map(drop)
}

/// A written command whose header, sizes or reply are wrong is refused.
fn bad_writes(_: &Loopback) -> Result<()> {
    let host = Host::open(Interface::Write)?;
    let reply = host.memory.address(0);
    let command =
        |number: u32, words: [u16; 2], reply: u64| (number, words[0], words[1], reply).bytes();
    for (what, bytes, errno) in [
        ("half a header", vec![0; 4], Errno::EINVAL),
        (
            "an unknown command",
            command(200, [4, 1], reply),
            Errno::EOPNOTSUPP,
        ),
        (
            "an unknown flag",
            command(1 << 24 | command::ALLOC_PD, [4, 1], reply),
            Errno::EINVAL,
        ),
        (
            "a wrong length",
            command(command::ALLOC_PD, [5, 1], reply),
            Errno::EINVAL,
        ),
        (
            "a short request",
            command(command::REG_MR, [4, 3], reply),
            Errno::ENOSPC,
        ),
        (
            "a short reply",
            command(command::QUERY_DEVICE, [4, 43], reply),
            Errno::ENOSPC,
        ),
        (
            "a null reply",
            command(command::QUERY_DEVICE, [4, 44], 8),
            Errno::EFAULT,
        ),
    ] {
        expect_errno(
            what,
            rustix::io::write(&host.context.file, &bytes).map_err(Errno::from),
            errno,
        )?;
    }
    expect_errno(
        "a null command",
        BadBuffer::null().write(&host.context.file, 16),
        Errno::EFAULT,
    )?;
    host.expect_memory(0, &[0; 176])
}

const PD: u16 = 1;
const DESTROY: u16 = 0;

/// An ioctl whose header or attributes are wrong is refused, and destroys nothing.
fn bad_ioctls(_: &Loopback) -> Result<()> {
    let host = Host::open(Interface::Ioctl)?;
    let handle = (
        0,
        0,
        u64::from(host.context.call::<u32>(command::ALLOC_PD, ())?),
    );
    let good = Context::method(PD, DESTROY, &[handle]);
    let with = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        bytes
    };
    let call = |mut bytes: Vec<u8>| raw_io::ioctl(&host.context.file, Context::IOCTL, &mut bytes);
    for (what, bytes, errno) in [
        ("a wrong length", with(0), Errno::EINVAL),
        ("a reserved bit", with(8), Errno::EPROTONOSUPPORT),
        ("another driver", with(16), Errno::EINVAL),
        (
            "an unknown method",
            Context::method(PD, 20, &[handle]),
            Errno::EPROTONOSUPPORT,
        ),
        (
            "a missing attribute",
            Context::method(PD, DESTROY, &[]),
            Errno::EINVAL,
        ),
        (
            "a handle with a length",
            Context::method(PD, DESTROY, &[(0, 4, handle.2)]),
            Errno::EINVAL,
        ),
        (
            "a handle beyond 32 bits",
            Context::method(PD, DESTROY, &[(0, 0, handle.2 | 1 << 32)]),
            Errno::ENOENT,
        ),
        (
            "an unknown attribute",
            Context::method(PD, DESTROY, &[(20, 0, 0)]),
            Errno::EPROTONOSUPPORT,
        ),
    ] {
        expect_errno(what, call(bytes), errno)?;
    }
    expect_errno(
        "a null ioctl",
        BadBuffer::null().ioctl(&host.context.file, Context::IOCTL),
        Errno::EFAULT,
    )?;
    expect_ok("the method that destroys a PD", call(good.clone()))?;
    expect_errno("that method again", call(good), Errno::ENOENT)
}

/// A method writes its output, and marks the attribute as valid.
fn ioctl_method(rxe: &Loopback) -> Result<()> {
    const QUERY_GID_ENTRY: u16 = 6;
    const MANDATORY_AND_VALID: u16 = 3;
    const ROCE_V2: u32 = 2;
    let host = Host::open(Interface::Ioctl)?;
    let index = rxe.path.sgid_index;
    let attributes = [
        (0, 8, 1),
        (1, 8, index.into()),
        (2, 8, 0),
        (3, 32, host.memory.address(0)),
    ];
    let mut bytes = Context::method(0, QUERY_GID_ENTRY, &attributes);
    expect_ok(
        "QUERY_GID_ENTRY",
        raw_io::ioctl(&host.context.file, Context::IOCTL, &mut bytes),
    )?;
    expect_eq(
        "flags of the output",
        u16::parse(&bytes[bytes.len() - 12..]),
        MANDATORY_AND_VALID,
    )?;
    let interface = crate::devices::link::index(crate::devices::rxe::CARRIER)?;
    host.expect_memory(
        0,
        &(rxe.path.dgid, u32::from(index), 1_u32, ROCE_V2, interface).bytes(),
    )
}
