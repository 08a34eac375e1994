// SPDX-License-Identifier: GPL-2.0-only

//! Memory regions at their edges.

use super::support::*;
use crate::uverbs::MEMORY_LEN;

tests! {
    "uverbs.memory" { devices: ["rxe", "siw"] }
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
        let (good, before) = (host.request(0..100, access::ALL), pinned_kib()?);
        for (what, request, errno) in [
            (
                "unmapped memory",
                RegisterRegion {
                    start: 4096,
                    iova: 4096,
                    ..good
                },
                Errno::EFAULT,
            ),
            (
                "another offset in the page",
                RegisterRegion {
                    iova: good.iova + 1,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "remote writes but no local ones",
                RegisterRegion {
                    access: access::REMOTE_WRITE,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "atomics but no local writes",
                RegisterRegion {
                    access: access::REMOTE_ATOMIC,
                    ..good
                },
                Errno::EINVAL,
            ),
            (
                "an unknown flag",
                RegisterRegion {
                    access: 1 << 19,
                    ..good
                },
                Errno::EINVAL,
            ),
        ] {
            expect_errno(
                &format!("REG_MR with {what}"),
                host.register(request),
                errno,
            )?;
        }
        expect_eq("pinned memory", pinned_kib()?, before)
    })
}

/// A region pins each page that it touches, until it is deregistered.
fn pinning(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let (before, page) = (pinned_kib()?, rustix::param::page_size());
        let region = host.register(host.request(4095..4097, access::ALL))?;
        expect_eq(
            "pinned bytes",
            (pinned_kib()? - before) * 1024,
            (4096 / page + 1) * page,
        )?;
        host.context.tell(command::DEREG_MR, region.handle)?;
        expect_eq("pinned memory", pinned_kib()?, before)
    })
}

/// A region that starts within a page is found by an address of its own, to its last byte.
fn other_address(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let (a, _b) = device.pair(&host, RC)?;
    let request = host.request(4090..MEMORY_LEN - 9, access::ALL);
    let region = host.register(RegisterRegion {
        iova: request.iova | 0xabcd << 48,
        ..request
    })?;
    let data = host.fill(0..100);
    for offset in [0, 4050, request.len as usize - 100] {
        let (write, from) = (Operation::Write(region.at(offset)), host.region.sge(0..100));
        // A refusal ends siw's connection, which would fail a write whose call has not returned.
        sys::scheduler::ahead_of_workers(|| a.post(Work::new(1, write, &[from])))?;
        host.cq.expect(1, Status::Success)?;
        // On iWARP a write completes once it is sent.
        wait::until_idle()?;
        host.expect_memory(4090 + offset, &data)?;
    }
    Ok(())
}

/// REREG_MR takes a permission away.
fn changed_access(device: &Loopback) -> Result<()> {
    const ACCESS: u32 = 4;
    device.each(&|host| {
        let (a, _b) = device.pair(host, RC)?;
        let request = host.request(0..100, access::LOCAL_WRITE);
        let (_, rkey): (u32, u32) = host
            .context
            .call(command::REREG_MR, (host.region.handle, ACCESS, request))?;
        expect_eq("key", rkey, host.region.rkey)?;
        a.post(Work::new(
            1,
            Operation::Read(host.region.at(0)),
            &[host.region.sge(8..16)],
        ))?;
        host.cq.expect(1, Status::RemoteAccess).map(drop)
    })
}

/// A READ into memory that its key does not cover, or may not write, fails and changes nothing.
fn bad_local_key(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    host.fill(0..8);
    for sge in [
        Sge {
            lkey: host.region.lkey ^ 1,
            ..host.region.sge(100..108)
        },
        host.register(host.request(100..107, access::ALL))?
            .sge(0..8),
        host.register(host.request(100..108, 0))?.sge(0..8),
    ] {
        let (a, _b) = device.pair(&host, RC)?;
        a.post(Work::new(1, Operation::Read(host.region.at(0)), &[sge]).unsignalled())?;
        host.cq.expect(1, Status::LocalProtection)?;
        host.expect_memory(100, &[])?;
    }
    Ok(())
}

/// A range that wraps is refused.
fn length_that_wraps(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Write)?;
    let request = RegisterRegion {
        len: u64::MAX - 100,
        ..host.request(0..100, access::ALL)
    };
    expect_errno("REG_MR", host.register(request), Errno::EINVAL)
}
