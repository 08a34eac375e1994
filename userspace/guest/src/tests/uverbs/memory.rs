// SPDX-License-Identifier: GPL-2.0-only

//! MRs at their edges.

use super::support::*;
use crate::clients::uverbs::MEMORY_LEN;

tests! {
    "uverbs.memory" { devices: ["rxe", "siw", "sim"] }
    refusals { log_sets: ["rxe_refused_region"] }
    length_that_wraps { log_sets: ["rxe_refused_region"] }
    pinning {}
    other_address {}
    changed_access { devices: ["rxe"], log_sets: ["rxe_failed_send"] }
    bad_local_key {
        log_sets: ["rxe_failed_send"],
        logs: ["siw: got TERMINATE. layer 1, type 1, code 0", "siw: got TERMINATE. layer 1, type 1, code 1"],
    }
}

/// Memory that is not there, and flags that make no sense are refused.
fn refusals(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (good, before) = (host.request(0..100, ALL_ACCESS), pinned_kib()?);
        for (what, request, errno) in [
            (
                "unmapped memory",
                ib_uverbs_reg_mr {
                    start: 4096,
                    hca_va: 4096,
                    ..good
                },
                Errno::EFAULT,
            ),
            (
                "another offset in the page",
                ib_uverbs_reg_mr {
                    hca_va: good.hca_va + 1,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "remote writes but no local ones",
                ib_uverbs_reg_mr {
                    access_flags: IB_UVERBS_ACCESS_REMOTE_WRITE,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "atomics but no local writes",
                ib_uverbs_reg_mr {
                    access_flags: IB_UVERBS_ACCESS_REMOTE_ATOMIC,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "an unknown flag",
                ib_uverbs_reg_mr {
                    access_flags: 1 << 19,
                    ..good
                },
                Errno::EINVAL,
            ),
        ] {
            expect_errno(&format!("REG_MR with {what}"), host.reg_mr(request), errno)?;
        }
        expect_eq("pinned memory", pinned_kib()?, before)
    })
}

/// An MR pins each page that it touches, until it is deregistered.
fn pinning(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (before, page) = (pinned_kib()?, rustix::param::page_size());
        let mr = host.reg_mr(host.request(4095..4097, ALL_ACCESS))?;
        expect_eq(
            "pinned bytes",
            (pinned_kib()? - before) * 1024,
            (4096 / page + 1) * page,
        )?;
        host.context.dereg_mr(mr.handle)?;
        expect_eq("pinned memory", pinned_kib()?, before)
    })
}

/// An MR that starts within a page is found by an address of its own, to its last byte.
fn other_address(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (a, _b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
    let request = host.request(4090..MEMORY_LEN - 9, ALL_ACCESS);
    let mr = host.reg_mr(ib_uverbs_reg_mr {
        hca_va: request.hca_va | 0xabcd << 48,
        ..request
    })?;
    let data = host.fill(0..100);
    for offset in [0, 4050, request.length as usize - 100] {
        let (write, from) = (Operation::Write(mr.at(offset)), host.mr.sge(0..100));
        // A refusal ends siw's connection, which would fail a write whose call has not returned.
        sys::scheduler::ahead_of_workers(|| a.post(SendWr::new(1, write, &[from])))?;
        host.cq.expect(1, Status::Success)?;
        // On iWARP a write completes once it is sent.
        wait::until_idle()?;
        host.expect_memory(4090 + offset, &data)?;
    }
    Ok(())
}

/// REREG_MR takes a permission away.
fn changed_access(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (a, _b) = device.pair(host, IB_UVERBS_QPT_RC)?;
        let request = host.request(0..100, IB_UVERBS_ACCESS_LOCAL_WRITE);
        let rereg = ib_uverbs_rereg_mr {
            mr_handle: host.mr.handle,
            flags: IB_MR_REREG_ACCESS,
            start: request.start,
            length: request.length,
            hca_va: request.hca_va,
            pd_handle: host.pd,
            access_flags: request.access_flags,
            ..Record::ZERO
        };
        let rkey = host.context.call(rereg)?.rkey;
        expect_eq("key", rkey, host.mr.rkey)?;
        a.post(SendWr::new(
            1,
            Operation::Read(host.mr.at(0)),
            &[host.mr.sge(8..16)],
        ))?;
        host.cq.expect(1, Status::RemoteAccess).map(drop)
    })
}

/// A READ into memory that its key does not cover, or may not write, fails and changes nothing.
fn bad_local_key(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    host.fill(0..8);
    for sge in [
        ib_uverbs_sge {
            lkey: host.mr.lkey ^ 1,
            ..host.mr.sge(100..108)
        },
        host.reg_mr(host.request(100..107, ALL_ACCESS))?.sge(0..8),
        host.reg_mr(host.request(100..108, 0))?.sge(0..8),
    ] {
        let (a, _b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
        a.post(SendWr::new(1, Operation::Read(host.mr.at(0)), &[sge]).unsignalled())?;
        host.cq.expect(1, Status::LocalProtection)?;
        host.expect_memory(100, &[])?;
    }
    Ok(())
}

/// A range that wraps is refused.
fn length_that_wraps(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let request = ib_uverbs_reg_mr {
        length: u64::MAX - 100,
        ..host.request(0..100, ALL_ACCESS)
    };
    expect_errno("REG_MR", host.reg_mr(request), Errno::EINVAL)
}
