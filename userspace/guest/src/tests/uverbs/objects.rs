// SPDX-License-Identifier: GPL-2.0-only

//! The lives of objects, and of the handles that name them.

use super::support::*;
use rustix::event::PollFlags;

tests! {
    "uverbs.objects" { devices: ["rxe", "siw", "sim"] }
    pd_in_use {}
    bad_handles {}
    close_with_objects {}
    // siw cannot take a context away, so its removal waits for the file to be closed.
    removal_with_objects { devices: ["rxe", "sim"], features: ["rxe_disassociate"] }
    poll_after_removal { devices: ["rxe", "sim"], features: ["rxe_disassociate"] }
}

/// An object, by its handle.
#[derive(Clone, Copy)]
enum Object {
    Qp(u32),
    Srq(u32),
    Cq(u32),
    Ah(u32),
    Mw(u32),
    Mr(u32),
    Pd(u32),
}

impl Object {
    fn destroy(self, context: &Context) -> Result<(), Errno> {
        match self {
            Self::Qp(handle) => context.destroy_qp(handle).map(drop),
            Self::Srq(handle) => context.destroy_srq(handle).map(drop),
            Self::Cq(handle) => context.destroy_cq(handle).map(drop),
            Self::Ah(handle) => context.destroy_ah(handle),
            Self::Mw(handle) => context.dealloc_mw(handle),
            Self::Mr(handle) => context.dereg_mr(handle),
            Self::Pd(handle) => context.dealloc_pd(handle),
        }
    }

    /// The one that destroys it. Checks are named after this, and saved ABI snapshots have those names.
    fn command(self) -> u32 {
        match self {
            Self::Qp(_) => IB_USER_VERBS_CMD_DESTROY_QP,
            Self::Srq(_) => IB_USER_VERBS_CMD_DESTROY_SRQ,
            Self::Cq(_) => IB_USER_VERBS_CMD_DESTROY_CQ,
            Self::Ah(_) => IB_USER_VERBS_CMD_DESTROY_AH,
            Self::Mw(_) => IB_USER_VERBS_CMD_DEALLOC_MW,
            Self::Mr(_) => IB_USER_VERBS_CMD_DEREG_MR,
            Self::Pd(_) => IB_USER_VERBS_CMD_DEALLOC_PD,
        }
    }

    /// One of the same kind.
    fn with_handle(mut self, other: u32) -> Self {
        let (Self::Qp(handle)
        | Self::Srq(handle)
        | Self::Cq(handle)
        | Self::Ah(handle)
        | Self::Mw(handle)
        | Self::Mr(handle)
        | Self::Pd(handle)) = &mut self;
        *handle = other;
        self
    }
}

/// One of each kind of object that belongs to the host's PD, but for its MR.
fn one_of_each(device: &Loopback, host: &Host) -> Result<Vec<Object>> {
    let mut objects = vec![
        Object::Qp(host.qp(IB_UVERBS_QPT_RC)?.handle),
        Object::Srq(host.srq(4)?.handle),
    ];
    if host.context.driver == Driver::Rxe {
        objects.push(Object::Ah(host.create_ah(device.path)?.handle));
        objects.push(Object::Mw(host.alloc_mw(IB_MW_TYPE_1)?.mw_handle));
    }
    Ok(objects)
}

/// Any one object keeps its PD alive, and a QP its CQ.
fn pd_in_use(device: &Loopback) -> Result<()> {
    device.each(&|host| {
        let free_pd = || host.context.dealloc_pd(host.pd);
        let free_cq = || Object::Cq(host.cq.handle).destroy(&host.context);
        expect_errno("DEALLOC_PD under a region", free_pd(), Errno::EBUSY)?;
        host.context.dereg_mr(host.mr.handle)?;
        for kept in 0..if host.context.driver == Driver::Rxe {
            4
        } else {
            2
        } {
            let mut objects = one_of_each(device, host)?;
            let last = objects.remove(kept);
            for object in objects {
                object.destroy(&host.context)?;
            }
            expect_errno(
                &format!("DEALLOC_PD before command {}", last.command()),
                free_pd(),
                Errno::EBUSY,
            )?;
            if let Object::Qp(_) = last {
                expect_errno("DESTROY_CQ under a QP", free_cq(), Errno::EBUSY)?;
            }
            last.destroy(&host.context)?;
        }
        expect_ok("DESTROY_CQ", free_cq())?;
        expect_ok("DEALLOC_PD", free_pd())
    })
}

/// A handle means nothing in another context, for another kind of object, or once it is destroyed.
fn bad_handles(device: &Loopback) -> Result<()> {
    let other = Context::open(device.name, device.driver, Interface::Write)?;
    device.each(&|host| {
        let own = [
            Object::Mr(host.mr.handle),
            Object::Cq(host.cq.handle),
            Object::Pd(host.pd),
        ];
        for object in one_of_each(device, host)?.into_iter().chain(own) {
            let check = |what: &str, result, errno| {
                expect_errno(
                    &format!("command {} {what}", object.command()),
                    result,
                    errno,
                )
            };
            let destroy = |handle| object.with_handle(handle).destroy(&host.context);
            check("in another context", object.destroy(&other), Errno::ENOENT)?;
            check("with no handle", destroy(0x7fff_ffff), Errno::ENOENT)?;
            if !matches!(object, Object::Pd(_)) {
                check("on a PD", destroy(host.pd), Errno::EINVAL)?;
            }
            object.destroy(&host.context)?;
            check("twice", object.destroy(&host.context), Errno::ENOENT)?;
        }
        Ok(())
    })
}

/// A context with objects that refer to each other, and with work that cannot end.
fn busy_host(device: &Loopback) -> Result<Host> {
    let host = device.open(Interface::Write)?;
    one_of_each(device, &host)?;
    device
        .pair(&host, IB_UVERBS_QPT_RC)?
        .1
        .receive(1, &[host.mr.sge(0..8)])?;
    if host.context.driver == Driver::Rxe {
        start_roce_work(device, &host)?;
    }
    expect_that("pinned memory", pinned_kib()? > 0, 0)?;
    Ok(host)
}

/// Binds an MW, joins a group, and reads from a peer that never answers.
fn start_roce_work(device: &Loopback, host: &Host) -> Result<()> {
    let (a, b) = (host.qp(IB_UVERBS_QPT_RC)?, host.qp(IB_UVERBS_QPT_UD)?);
    a.connect(
        device.path,
        ib_uverbs_modify_qp {
            dest_qp_num: 0x1234,
            timeout: 20,
            ..USUAL_ATTR
        },
    )?;
    let old = host.alloc_mw(IB_MW_TYPE_2)?.rkey;
    a.post(SendWr::new(
        1,
        Operation::Bind {
            old,
            new: old,
            memory: host.mr.sge(0..8),
            access: REMOTE_ACCESS,
        },
        &[],
    ))?;
    a.post(SendWr::new(
        2,
        Operation::Read(host.mr.at(0)),
        &[host.mr.sge(0..8)],
    ))?;
    b.attach_mcast([0xff; 16], MLID)?;
    host.cq.expect(1, Status::Success)?;
    Ok(())
}

/// Closing the file frees all its objects, and unpins their memory.
fn close_with_objects(device: &Loopback) -> Result<()> {
    drop(busy_host(device)?);
    wait::until_eq("pinned memory", pinned_kib, 0)
}

/// Removing the device does the same, and the queues can still be read.
fn removal_with_objects(device: &Loopback) -> Result<()> {
    let host = busy_host(device)?;
    wait::until_idle()?;
    device.remove()?;
    expect_eq("pinned memory", pinned_kib()?, 0)?;
    expect_errno(
        "ALLOC_PD after removal",
        host.context.alloc_pd(),
        Errno::EIO,
    )?;
    expect_eq("completion", host.cq.queue.pop(), None)
}

/// A process that polls an empty completion channel learns that no event will ever come.
fn poll_after_removal(device: &Loopback) -> Result<()> {
    let host = busy_host(device)?;
    let channel = host.context.create_comp_channel()?;
    device.remove()?;
    let ready = channel.poll(PollFlags::IN, Some(wait::timeout()))?;
    expect_eq("events of the channel", ready, PollFlags::ERR)
}
