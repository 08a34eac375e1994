// SPDX-License-Identifier: GPL-2.0-only

//! Address handles, multicast groups, and the requests that POST_SEND itself can carry.

use super::support::*;

tests! {
    "uverbs.datagrams" { devices: ["rxe"] }
    bad_addresses {}
    groups {}
    written_requests {}
}

/// An address needs a port, a global route and a source GID that exist.
fn bad_addresses(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let good = device.path;
        for (what, path, errno) in [
            ("port 2", Path { port: 2, ..good }, Errno::EINVAL),
            (
                "no global route",
                Path {
                    is_global: 0,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "an empty GID",
                Path {
                    sgid_index: 9,
                    ..good
                },
                Errno(libc::ENODATA),
            ),
        ] {
            expect_errno(
                &format!("CREATE_AH with {what}"),
                host.address_handle(path),
                errno,
            )?;
            let qp = host.qp(UC)?;
            expect_that(
                &format!("MODIFY_QP with {what} to fail"),
                qp.connect(path, Settings::USUAL).is_err(),
                "success",
            )?;
            qp.expect_state(state::INIT)?;
        }
        Ok(())
    })
}

/// A QP of UD joins a group once, however often it asks, and cannot be destroyed until it has left.
fn groups(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let qp = host.qp(UD)?;
        qp.connect(device.path, Settings::USUAL)?;
        let group = |command, qp: &Qp<'_>, first: u8| {
            host.context.tell(
                command,
                (([first, 0x0e], [7; 14]), qp.handle, 0xc001_u16, 0_u16),
            )
        };
        expect_errno(
            "ATTACH_MCAST of RC",
            group(command::ATTACH_MCAST, &host.qp(RC)?, 0xff),
            Errno::EINVAL,
        )?;
        expect_errno(
            "ATTACH_MCAST to one host",
            group(command::ATTACH_MCAST, &qp, 0xfd),
            Errno::EINVAL,
        )?;
        (0..2)
            .try_for_each(|_| expect_ok("ATTACH_MCAST", group(command::ATTACH_MCAST, &qp, 0xff)))?;
        expect_errno("DESTROY_QP in a group", qp.destroy(), Errno::EBUSY)?;
        expect_ok("DETACH_MCAST", group(command::DETACH_MCAST, &qp, 0xff))?;
        expect_errno(
            "a second DETACH_MCAST",
            group(command::DETACH_MCAST, &qp, 0xff),
            Errno::EINVAL,
        )?;
        expect_ok("DESTROY_QP", qp.destroy()).map(drop)
    })
}

/// The core checks the requests in a POST_SEND, and keeps none of the handles in them.
fn written_requests(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (connected, datagrams) = (device.pair(&host, RC)?.0, device.pair(&host, UD)?.0);
    let (ah, _) = host.address_handle(device.path)?;
    for (what, qp, opcode, sges, ah, errno) in [
        ("a write with immediate data", &connected, 1, 1, 0, None),
        ("a send that invalidates", &connected, 9, 0, 0, None),
        ("an atomic", &connected, 6, 1, 0, None),
        ("a datagram", &datagrams, 2, 1, ah, None),
        (
            "an unknown opcode",
            &connected,
            99,
            0,
            0,
            Some(Errno::EINVAL),
        ),
        ("a piece too many", &connected, 2, 2, 0, Some(Errno::EINVAL)),
        ("a read on UD", &datagrams, 4, 0, ah, Some(Errno::EINVAL)),
        (
            "no address handle",
            &datagrams,
            2,
            0,
            0x7fff,
            Some(Errno::ENOENT),
        ),
    ] {
        let work: ((u64, u32, u32, u64), u32, [u8; 28]) = ((1, sges, opcode, 0), ah, [0; 28]);
        let result = host.context.call::<u32>(
            command::POST_SEND,
            (
                (qp.handle, 1_u32, 1_u32, 56_u32),
                work,
                host.region.sge(0..8),
            ),
        );
        expect_eq(&format!("result of {what}"), result.err(), errno)?;
    }
    expect_ok("DESTROY_AH", host.context.tell(command::DESTROY_AH, ah))
}
