// SPDX-License-Identifier: GPL-2.0-only

//! Address handles, multicast groups, and the requests that POST_SEND itself can carry.

use super::support::*;
use crate::clients::uverbs::Request;
use rdmatest_ops::uapi::padded;

tests! {
    "uverbs.datagrams" { devices: ["rxe", "sim"] }
    bad_addresses {}
    groups {}
    written_requests {}
}

/// An address needs a port, a global route and a source GID that exist.
fn bad_addresses(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let good = device.path;
        for (what, path, errno) in [
            (
                "port 2",
                ib_uverbs_qp_dest {
                    port_num: 2,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "no global route",
                ib_uverbs_qp_dest {
                    is_global: 0,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "an empty GID",
                ib_uverbs_qp_dest {
                    sgid_index: 9,
                    ..good
                },
                // The table of an HCA has no such entry.
                if device.driver == Driver::Sim {
                    Errno::EINVAL
                } else {
                    Errno::ENODATA
                },
            ),
        ] {
            // On InfiniBand, a LID is enough.
            if path.is_global == 0 && device.driver == Driver::Sim {
                continue;
            }
            expect_errno(
                &format!("CREATE_AH with {what}"),
                host.create_ah(path),
                errno,
            )?;
            let qp = host.qp(IB_UVERBS_QPT_UC)?;
            expect_that(
                &format!("MODIFY_QP with {what} to fail"),
                qp.connect(path, USUAL_ATTR).is_err(),
                "success",
            )?;
            qp.expect_state(IB_QPS_INIT)?;
        }
        Ok(())
    })
}

/// A QP of UD joins a group once, however often it asks, and cannot be destroyed until it has left.
fn groups(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let qp = host.qp(IB_UVERBS_QPT_UD)?;
        qp.connect(device.path, USUAL_ATTR)?;
        let group = |first| padded(&[&[first, 0x0e], &[7; 14][..]].concat());
        let attach = |qp: &Qp<'_>, first| qp.attach_mcast(group(first), MLID);
        let detach = || qp.detach_mcast(group(0xff), MLID);
        expect_errno(
            "ATTACH_MCAST of RC",
            attach(&host.qp(IB_UVERBS_QPT_RC)?, 0xff),
            Errno::EINVAL,
        )?;
        expect_errno("ATTACH_MCAST to one host", attach(&qp, 0xfd), Errno::EINVAL)?;
        for _ in 0..2 {
            expect_ok("ATTACH_MCAST", attach(&qp, 0xff))?;
        }
        expect_errno("DESTROY_QP in a group", qp.destroy(), Errno::EBUSY)?;
        expect_ok("DETACH_MCAST", detach())?;
        expect_errno("a second DETACH_MCAST", detach(), Errno::EINVAL)?;
        expect_ok("DESTROY_QP", qp.destroy())?;
        Ok(())
    })
}

/// The core checks the requests in a POST_SEND, and keeps none of the handles in them.
fn written_requests(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (connected, datagrams) = (
        device.pair(&host, IB_UVERBS_QPT_RC)?.0,
        device.pair(&host, IB_UVERBS_QPT_UD)?.0,
    );
    let ah = host.create_ah(device.path)?.handle;
    for (what, qp, opcode, num_sge, ah, errno) in [
        (
            "a write with immediate data",
            &connected,
            IB_UVERBS_WR_RDMA_WRITE_WITH_IMM,
            1,
            0,
            None,
        ),
        (
            "a send that invalidates",
            &connected,
            IB_UVERBS_WR_SEND_WITH_INV,
            0,
            0,
            None,
        ),
        (
            "an atomic",
            &connected,
            IB_UVERBS_WR_ATOMIC_FETCH_AND_ADD,
            1,
            0,
            None,
        ),
        ("a datagram", &datagrams, IB_UVERBS_WR_SEND, 1, ah, None),
        (
            "an unknown opcode",
            &connected,
            99,
            0,
            0,
            Some(Errno::EINVAL),
        ),
        (
            "a piece too many",
            &connected,
            IB_UVERBS_WR_SEND,
            2,
            0,
            Some(Errno::EINVAL),
        ),
        (
            "a read on UD",
            &datagrams,
            IB_UVERBS_WR_RDMA_READ,
            0,
            ah,
            Some(Errno::EINVAL),
        ),
        (
            "no address handle",
            &datagrams,
            IB_UVERBS_WR_SEND,
            0,
            0x7fff,
            Some(Errno::ENOENT),
        ),
    ] {
        let ud = ib_uverbs_send_wr_ud { ah, ..Record::ZERO };
        let wr = ib_uverbs_send_wr {
            wr_id: 1,
            num_sge,
            opcode,
            wr: padded(&ud.bytes()),
            ..Record::ZERO
        };
        let mut request = Request::new(ib_uverbs_post_send {
            qp_handle: qp.handle,
            wr_count: 1,
            sge_count: 1,
            wqe_size: ib_uverbs_send_wr::LEN as u32,
            ..Record::ZERO
        });
        request.core = request.core.and(wr).and(host.mr.sge(0..8));
        let result = host.context.submit(request);
        expect_eq(&format!("result of {what}"), result.err(), errno)?;
    }
    expect_ok("DESTROY_AH", host.context.destroy_ah(ah))
}
