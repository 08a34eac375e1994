// SPDX-License-Identifier: GPL-2.0-only

//! The objects that the core tracks for `rdma resource`.

use super::support::*;
use crate::clients::ucma::abi::*;
use crate::clients::uverbs::abi::*;
use crate::clients::uverbs::{Interface, MEMORY_LEN, Qp};
use nldev::Message;

tests! {
    "nldev.resources" { devices: ["rxe", "siw"], sides: ["native"] }
    summary {}
    objects { sides: ["native", "compat"] }
    queue_pairs {}
    of_the_kernel { devices: ["rxe"] }
    users_of_srq {}
    long_list {}
    ids {}
    secrets {}
}

/// How one kind of object is listed.
#[derive(Clone, Copy)]
struct Kind {
    command: u16,
    /// The attribute of the table.
    table: u16,
    /// The attribute of an object's number.
    number: u16,
}

const CONTEXTS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_CTX_GET,
    table: RDMA_NLDEV_ATTR_RES_CTX,
    number: RDMA_NLDEV_ATTR_RES_CTXN,
};
const PDS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_PD_GET,
    table: RDMA_NLDEV_ATTR_RES_PD,
    number: RDMA_NLDEV_ATTR_RES_PDN,
};
const CQS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_CQ_GET,
    table: RDMA_NLDEV_ATTR_RES_CQ,
    number: RDMA_NLDEV_ATTR_RES_CQN,
};
const MRS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_MR_GET,
    table: RDMA_NLDEV_ATTR_RES_MR,
    number: RDMA_NLDEV_ATTR_RES_MRN,
};
const SRQS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_SRQ_GET,
    table: RDMA_NLDEV_ATTR_RES_SRQ,
    number: RDMA_NLDEV_ATTR_RES_SRQN,
};
const QPS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_QP_GET,
    table: RDMA_NLDEV_ATTR_RES_QP,
    number: RDMA_NLDEV_ATTR_RES_LQPN,
};
const IDS: Kind = Kind {
    command: RDMA_NLDEV_CMD_RES_CM_ID_GET,
    table: RDMA_NLDEV_ATTR_RES_CM_ID,
    number: RDMA_NLDEV_ATTR_RES_CM_IDN,
};

fn list(device: &SoftDevice, kind: Kind) -> Result<Vec<Message>> {
    Ok(nldev::dump(kind.command, about(device)?)?
        .iter()
        .flat_map(|reply| reply.table(kind.table))
        .collect())
}

/// Those of this process.
fn own(device: &SoftDevice, kind: Kind) -> Result<Vec<Message>> {
    let mut all = list(device, kind)?;
    all.retain(|entry| entry.get(RDMA_NLDEV_ATTR_RES_PID) == Some(std::process::id()));
    Ok(all)
}

fn only(device: &SoftDevice, kind: Kind) -> Result<Message> {
    let mut own = own(device, kind)?;
    expect_eq(
        &format!("number of objects in table {}", kind.table),
        own.len(),
        1,
    )
    .map(|()| own.remove(0))
}

/// The summary counts each new object, and no longer once its file is closed.
fn summary(device: &Loopback) -> Result<()> {
    let counts = || -> Result<[u64; 6]> {
        let got = nldev::ask(RDMA_NLDEV_CMD_RES_GET, about(device)?)?;
        expect_that(
            "the same in the dump",
            nldev::dump(RDMA_NLDEV_CMD_RES_GET, Body::default())?.contains(&got),
            "another",
        )?;
        let entries = got.table(RDMA_NLDEV_ATTR_RES_SUMMARY);
        let count = |name| {
            entries
                .iter()
                .find(|entry| entry.text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME) == Some(name))?
                .get(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)
        };
        Ok(["ctx", "pd", "cq", "mr", "qp", "srq"].map(|name| count(name).unwrap_or(u64::MAX / 2)))
    };
    let before = counts()?;
    device.each(&|host| {
        host.qp(IB_UVERBS_QPT_RC)?;
        host.srq(1)?;
        expect_eq("counts", counts()?, before.map(|count| count + 1))
    })?;
    wait::until_eq("counts after the close", counts, before)
}

/// Each object names what it belongs to, and can be asked for by its number.
fn objects(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    host.srq(1)?;
    let [context, pd, cq, mr, srq] = [CONTEXTS, PDS, CQS, MRS, SRQS].map(|kind| {
        let entry = only(device, kind)?;
        let ask = |number: u32| {
            Ok::<_, anyhow::Error>(nldev::ask(
                kind.command,
                about(device)?.number(kind.number, number),
            ))
        };
        let number = entry.get(kind.number).context("an object with no number")?;
        expect_eq(
            "number of a single object",
            ask(number)??.get(kind.number),
            Some(number),
        )?;
        expect_errno(
            &format!("command {} for no object", kind.command),
            ask(1 << 20)?,
            Errno::ENOENT,
        )
        .map(|()| entry)
    });
    let (context, pd, cq, mr, srq) = (
        context?.get::<u32>(RDMA_NLDEV_ATTR_RES_CTXN),
        pd?,
        cq?,
        mr?,
        srq?,
    );
    expect_eq(
        "PD",
        (
            pd.get(RDMA_NLDEV_ATTR_RES_CTXN),
            pd.get(RDMA_NLDEV_ATTR_RES_USECNT),
        ),
        (context, Some(2_u64)),
    )?;
    expect_eq(
        "CQ",
        (
            cq.get(RDMA_NLDEV_ATTR_RES_CTXN),
            cq.get(RDMA_NLDEV_ATTR_RES_CQE),
        ),
        (context, Some(host.cq.cqe)),
    )?;
    expect_eq(
        "PDs of the region and the SRQ",
        [
            mr.get::<u32>(RDMA_NLDEV_ATTR_RES_PDN),
            srq.get(RDMA_NLDEV_ATTR_RES_PDN),
        ],
        [pd.get(RDMA_NLDEV_ATTR_RES_PDN); 2],
    )?;
    expect_eq(
        "region",
        (
            mr.get(RDMA_NLDEV_ATTR_RES_LKEY),
            mr.get(RDMA_NLDEV_ATTR_RES_RKEY),
            mr.get(RDMA_NLDEV_ATTR_RES_MRLEN),
        ),
        (
            Some(host.mr.lkey),
            Some(host.mr.rkey),
            Some(MEMORY_LEN as u64),
        ),
    )?;
    // Only hardware has more to say.
    for (command, entry, number) in [
        (RDMA_NLDEV_CMD_RES_CQ_GET_RAW, cq, RDMA_NLDEV_ATTR_RES_CQN),
        (RDMA_NLDEV_CMD_RES_MR_GET_RAW, mr, RDMA_NLDEV_ATTR_RES_MRN),
        (
            RDMA_NLDEV_CMD_RES_SRQ_GET_RAW,
            srq,
            RDMA_NLDEV_ATTR_RES_SRQN,
        ),
    ] {
        let body = about(device)?.number(number, entry.get(number).unwrap_or_default());
        expect_errno(
            &format!("command {command}"),
            nldev::ask(command, body),
            Errno::EINVAL,
        )?;
    }
    Ok(())
}

/// A QP is listed with its type and state until it is destroyed.
fn queue_pairs(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let (a, b) = device.pair(&host, IB_UVERBS_QPT_RC)?;
    let got = own(device, QPS)?;
    let got = got.iter().map(|qp| {
        (
            qp.get(RDMA_NLDEV_ATTR_RES_LQPN),
            qp.get(RDMA_NLDEV_ATTR_RES_TYPE),
            qp.get(RDMA_NLDEV_ATTR_RES_STATE),
        )
    });
    expect_eq(
        "QPs",
        Vec::from_iter(got),
        [&a, &b]
            .map(|qp| (Some(qp.qpn), Some(IB_UVERBS_QPT_RC), Some(IB_QPS_RTS)))
            .into(),
    )?;
    a.destroy()?;
    expect_eq(
        "QP that is left",
        only(device, QPS)?.get(RDMA_NLDEV_ATTR_RES_LQPN),
        Some(b.qpn),
    )
}

/// The kernel's own QP1 is listed under its module's name.
fn of_the_kernel(device: &Loopback) -> Result<()> {
    let got = nldev::ask(
        RDMA_NLDEV_CMD_RES_QP_GET,
        about(device)?
            .number(RDMA_NLDEV_ATTR_PORT_INDEX, 1)
            .number(RDMA_NLDEV_ATTR_RES_LQPN, 1 << 24 | 1),
    )?;
    expect_eq(
        "QP1",
        (
            got.get(RDMA_NLDEV_ATTR_RES_LQPN),
            got.text(RDMA_NLDEV_ATTR_RES_KERN_NAME),
            got.get::<u32>(RDMA_NLDEV_ATTR_RES_PID),
        ),
        (Some(1_u32), Some("ib_core"), None),
    )?;
    for kind in [CQS, PDS] {
        let all = list(device, kind)?;
        expect_that(
            "objects of ib_core",
            all.iter()
                .any(|entry| entry.text(RDMA_NLDEV_ATTR_RES_KERN_NAME) == Some("ib_core")),
            all,
        )?;
    }
    Ok(())
}

/// An SRQ lists its QPs, each alone or within a range.
fn users_of_srq(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let srq = host.srq(1)?.handle;
    let make = |has_srq| {
        Qp::create(
            &host.context,
            ib_uverbs_create_qp {
                srq_handle: srq,
                is_srq: has_srq,
                ..host.usual_qp(IB_UVERBS_QPT_RC)
            },
        )
        .map(|qp| qp.qpn)
    };
    let [first, second, _, fourth] = [make(1)?, make(1)?, make(0)?, make(1)?];
    let mut listed = Vec::new();
    for entry in only(device, SRQS)?.table(RDMA_NLDEV_ATTR_RES_QP) {
        let [min, max, one] = [
            RDMA_NLDEV_ATTR_MIN_RANGE,
            RDMA_NLDEV_ATTR_MAX_RANGE,
            RDMA_NLDEV_ATTR_RES_LQPN,
        ]
        .map(|kind| entry.get::<u32>(kind));
        listed.extend(one);
        if let Some((min, max)) = min.zip(max) {
            listed.extend((min..=max).take(100));
        }
    }
    let mut expected = vec![first, second, fourth];
    expected.sort_unstable();
    expect_eq("QPs of the SRQ", listed, expected)
}

/// A list that needs several messages has each object once.
fn long_list(device: &Loopback) -> Result<()> {
    const COUNT: usize = 300;
    let host = device.open(Interface::Write)?;
    for _ in 1..COUNT {
        host.context.alloc_pd()?;
    }
    let all = own(device, PDS)?;
    let numbers = std::collections::BTreeSet::from_iter(
        all.iter().map(|pd| pd.get::<u32>(RDMA_NLDEV_ATTR_RES_PDN)),
    );
    expect_eq(
        "PDs, and different ones",
        (all.len(), numbers.len()),
        (COUNT, COUNT),
    )
}

/// An id of rdma_cm is listed with its port space and its addresses.
fn ids(device: &Loopback) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(RDMA_PS_TCP)?.reach(SoftDevice::IPV4)?;
    let (got, addresses) = (only(device, IDS)?, id.addresses()?);
    let destination = padded::<128>(&socket_address(SoftDevice::IPV4));
    expect_eq(
        "id",
        (
            got.get(RDMA_NLDEV_ATTR_RES_PS),
            got.get(RDMA_NLDEV_ATTR_RES_SRC_ADDR),
            got.get(RDMA_NLDEV_ATTR_RES_DST_ADDR),
        ),
        (
            Some(u32::from(RDMA_PS_TCP)),
            Some(addresses.src_addr),
            Some(destination),
        ),
    )?;
    id.destroy()?;
    expect_eq("ids that are left", own(device, IDS)?.len(), 0)
}

/// Only an administrator sees keys.
fn secrets(device: &Loopback) -> Result<()> {
    let _host = device.open(Interface::Write)?;
    let (mr, pd) = unprivileged(|| (only(device, MRS), only(device, PDS)))?;
    let mr = mr?;
    expect_eq(
        "keys",
        [
            mr.get::<u32>(RDMA_NLDEV_ATTR_RES_LKEY),
            mr.get(RDMA_NLDEV_ATTR_RES_RKEY),
            pd?.get(RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY),
        ],
        [None; 3],
    )
}
