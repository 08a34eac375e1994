// SPDX-License-Identifier: GPL-2.0-only

//! The framing of commands by `write` and by ioctl, and what the device says of itself.

use super::support::*;
use crate::sys::raw_io::{self, BadBuffer};
use method::object::PD;

tests! {
    "uverbs.commands" { devices: ["rxe", "siw"] }
    device {}
    context_by_ioctl {}
    bad_writes {}
    bad_ioctls {}
}

/// The device and its port describe themselves as sysfs does.
fn device(device: &Loopback) -> Result<()> {
    expect_eq(
        "abi_version",
        sys::read_text("/sys/class/infiniband_verbs/abi_version")?,
        "6".into(),
    )?;
    device.each(&|host| {
        let got: Device = host.context.call(command::QUERY_DEVICE, ())?;
        let guid = sys::read_text(format!("/sys/class/infiniband/{}/node_guid", device.name))?
            .replace(':', "");
        expect_eq(
            "node GUID",
            crate::harness::surface::hex(&got.node_guid),
            guid,
        )?;
        expect_eq("number of ports", got.ports, 1)?;
        let port = host.port()?;
        expect_eq(
            "state, MTU and link layer",
            (port.state, port.mtu, port.link_layer),
            (4, 3, 2),
        )?;
        expect_that(
            "messages of 2 GiB",
            port.max_message_len >= 1 << 31,
            port.max_message_len,
        )?;
        [0_u8, 2].into_iter().try_for_each(|number| {
            let port = host
                .context
                .call::<PortAttributes>(command::QUERY_PORT, (number, [0; 7]));
            expect_errno(&format!("QUERY_PORT {number}"), port, Errno::EINVAL)
        })
    })
}

/// GET_CONTEXT works within an ioctl, like every other command.
fn context_by_ioctl(device: &Loopback) -> Result<()> {
    let mut context = Context::without_context(device.name, Interface::Ioctl)?;
    context.get_context().context("GET_CONTEXT")?;
    expect_ok("ALLOC_PD", context.call::<u32>(command::ALLOC_PD, ())).map(drop)
}

/// A written command whose header, sizes or reply are wrong is refused.
fn bad_writes(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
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

const DESTROY: u16 = 0;

/// An ioctl whose header or attributes are wrong is refused, and destroys nothing.
fn bad_ioctls(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Ioctl)?;
    let handle = (
        0,
        0,
        u64::from(host.context.call::<u32>(command::ALLOC_PD, ())?),
    );
    let good = host.context.argument(PD, DESTROY, &[handle]);
    let with = |at: usize| {
        let mut bytes = good.clone();
        bytes[at] ^= 1;
        bytes
    };
    let call = |mut bytes: Vec<u8>| raw_io::ioctl(&host.context.file, method::IOCTL, &mut bytes);
    for (what, bytes, errno) in [
        ("a wrong length", with(0), Errno::EINVAL),
        ("a reserved bit", with(8), Errno::EPROTONOSUPPORT),
        ("another driver", with(16), Errno::EINVAL),
        (
            "an unknown method",
            host.context.argument(PD, 20, &[handle]),
            Errno::EPROTONOSUPPORT,
        ),
        (
            "a missing attribute",
            host.context.argument(PD, DESTROY, &[]),
            Errno::EINVAL,
        ),
        (
            "a handle with a length",
            host.context.argument(PD, DESTROY, &[(0, 4, handle.2)]),
            Errno::EINVAL,
        ),
        (
            "a handle beyond 32 bits",
            host.context
                .argument(PD, DESTROY, &[(0, 0, handle.2 | 1 << 32)]),
            if sys::kernel_has("64BIT")? {
                Errno::ENOENT
            } else {
                Errno::EINVAL
            },
        ),
        (
            "an unknown attribute",
            host.context.argument(PD, DESTROY, &[(20, 0, 0)]),
            Errno::EPROTONOSUPPORT,
        ),
    ] {
        expect_errno(what, call(bytes), errno)?;
    }
    expect_errno(
        "a null ioctl",
        BadBuffer::null().ioctl(&host.context.file, method::IOCTL),
        Errno::EFAULT,
    )?;
    expect_ok("the method that destroys a PD", call(good.clone()))?;
    expect_errno("that method again", call(good), Errno::ENOENT)
}
