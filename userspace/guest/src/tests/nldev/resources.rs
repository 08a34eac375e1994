// SPDX-License-Identifier: GPL-2.0-only

//! The objects that the core tracks for `rdma resource`.

use super::support::*;
use crate::ucma::abi::{TCP, padded, socket_address};
use crate::uverbs::abi::{CreateQp, RC, state};
use crate::uverbs::{Interface, MEMORY_LEN, Qp};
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

/// The command that lists one kind of object, the attribute of its table, and that of an object's number.
type Kind = (u16, u16, u16);
const CONTEXTS: Kind = (command::RES_CTX_GET, RES_CTX, RES_CTXN);
const PDS: Kind = (command::RES_PD_GET, RES_PD, RES_PDN);
const CQS: Kind = (command::RES_CQ_GET, RES_CQ, RES_CQN);
const REGIONS: Kind = (command::RES_MR_GET, RES_MR, RES_MRN);
const SRQS: Kind = (command::RES_SRQ_GET, RES_SRQ, RES_SRQN);
const QPS: Kind = (command::RES_QP_GET, RES_QP, RES_LQPN);
const IDS: Kind = (command::RES_CM_ID_GET, RES_CM_ID, RES_CM_IDN);

fn list(device: &SoftDevice, (command, table, _): Kind) -> Result<Vec<Message>> {
    Ok(nldev::dump(command, about(device)?)?
        .iter()
        .flat_map(|reply| reply.table(table))
        .collect())
}

/// Those of this process.
fn own(device: &SoftDevice, kind: Kind) -> Result<Vec<Message>> {
    let mut all = list(device, kind)?;
    all.retain(|entry| entry.get(RES_PID) == Some(std::process::id()));
    Ok(all)
}

fn only(device: &SoftDevice, kind: Kind) -> Result<Message> {
    let mut own = own(device, kind)?;
    expect_eq(
        &format!("number of objects in table {}", kind.1),
        own.len(),
        1,
    )
    .map(|()| own.remove(0))
}

/// The summary counts each new object, and no longer once its file is closed.
fn summary(device: &Loopback) -> Result<()> {
    let counts = || -> Result<[u64; 6]> {
        let got = nldev::ask(command::RES_GET, about(device)?)?;
        expect_that(
            "the same in the dump",
            nldev::dump(command::RES_GET, Body::default())?.contains(&got),
            "another",
        )?;
        let entries = got.table(RES_SUMMARY);
        let count = |name| {
            entries
                .iter()
                .find(|entry| entry.text(RES_SUMMARY_ENTRY_NAME) == Some(name))?
                .get(RES_SUMMARY_ENTRY_CURR)
        };
        Ok(["ctx", "pd", "cq", "mr", "qp", "srq"].map(|name| count(name).unwrap_or(u64::MAX / 2)))
    };
    let before = counts()?;
    device.each(&|host| {
        host.qp(RC)?;
        host.srq(1)?;
        expect_eq("counts", counts()?, before.map(|count| count + 1))
    })?;
    wait::until_eq("counts after the close", counts, before)
}

/// Each object names what it belongs to, and can be asked for by its number.
fn objects(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    host.srq(1)?;
    let [context, pd, cq, region, srq] = [CONTEXTS, PDS, CQS, REGIONS, SRQS].map(|kind| {
        let entry = only(device, kind)?;
        let ask = |number: u32| {
            Ok::<_, anyhow::Error>(nldev::ask(kind.0, about(device)?.number(kind.2, number)))
        };
        let number = entry.get(kind.2).context("an object with no number")?;
        expect_eq(
            "number of a single object",
            ask(number)??.get(kind.2),
            Some(number),
        )?;
        expect_errno(
            &format!("command {} for no object", kind.0),
            ask(1 << 20)?,
            Errno::ENOENT,
        )
        .map(|()| entry)
    });
    let (context, pd, cq, region, srq) = (context?.get::<u32>(RES_CTXN), pd?, cq?, region?, srq?);
    expect_eq(
        "PD",
        (pd.get(RES_CTXN), pd.get(RES_USECNT)),
        (context, Some(2_u64)),
    )?;
    expect_eq(
        "CQ",
        (cq.get(RES_CTXN), cq.get(RES_CQE)),
        (context, Some(host.cq.len)),
    )?;
    expect_eq(
        "PDs of the region and the SRQ",
        [region.get::<u32>(RES_PDN), srq.get(RES_PDN)],
        [pd.get(RES_PDN); 2],
    )?;
    expect_eq(
        "region",
        (
            region.get(RES_LKEY),
            region.get(RES_RKEY),
            region.get(RES_MRLEN),
        ),
        (
            Some(host.region.lkey),
            Some(host.region.rkey),
            Some(MEMORY_LEN as u64),
        ),
    )?;
    // Only hardware has more to say.
    [
        (command::RES_CQ_GET_RAW, cq, RES_CQN),
        (command::RES_MR_GET_RAW, region, RES_MRN),
        (command::RES_SRQ_GET_RAW, srq, RES_SRQN),
    ]
    .into_iter()
    .try_for_each(|(command, entry, number)| {
        let body = about(device)?.number(number, entry.get(number).unwrap_or_default());
        expect_errno(
            &format!("command {command}"),
            nldev::ask(command, body),
            Errno::EINVAL,
        )
    })
}

/// A QP is listed with its type and state until it is destroyed.
fn queue_pairs(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let (a, b) = device.pair(&host, RC)?;
    let got = own(device, QPS)?;
    let got = got
        .iter()
        .map(|qp| (qp.get(RES_LQPN), qp.get(RES_TYPE), qp.get(RES_STATE)));
    expect_eq(
        "QPs",
        Vec::from_iter(got),
        [&a, &b]
            .map(|qp| (Some(qp.qpn), Some(RC), Some(state::RTS)))
            .into(),
    )?;
    a.destroy()?;
    expect_eq(
        "QP that is left",
        only(device, QPS)?.get(RES_LQPN),
        Some(b.qpn),
    )
}

/// The kernel's own QP1 is listed under its module's name.
fn of_the_kernel(device: &Loopback) -> Result<()> {
    let got = nldev::ask(
        command::RES_QP_GET,
        about(device)?
            .number(PORT_INDEX, 1)
            .number(RES_LQPN, 1 << 24 | 1),
    )?;
    expect_eq(
        "QP1",
        (
            got.get(RES_LQPN),
            got.text(RES_KERN_NAME),
            got.get::<u32>(RES_PID),
        ),
        (Some(1_u32), Some("ib_core"), None),
    )?;
    [CQS, PDS].into_iter().try_for_each(|kind| {
        let all = list(device, kind)?;
        expect_that(
            "objects of ib_core",
            all.iter()
                .any(|entry| entry.text(RES_KERN_NAME) == Some("ib_core")),
            all,
        )
    })
}

/// An SRQ lists its QPs, and runs of them as ranges.
fn users_of_srq(device: &Loopback) -> Result<()> {
    let host = device.open(Interface::Methods)?;
    let srq = host.srq(1)?.handle;
    let make = |has_srq| {
        Qp::create(
            &host.context,
            CreateQp {
                srq,
                has_srq,
                ..host.usual_qp(RC)
            },
        )
        .map(|qp| Some(qp.qpn))
    };
    let [first, second, _, fourth] = [make(1)?, make(1)?, make(0)?, make(1)?];
    let got = only(device, SRQS)?.table(RES_QP);
    let got = got
        .iter()
        .map(|entry| [MIN_RANGE, MAX_RANGE, RES_LQPN].map(|kind| entry.get(kind)));
    expect_eq(
        "QPs of the SRQ",
        Vec::from_iter(got),
        vec![[first, second, None], [None, None, fourth]],
    )
}

/// A list that needs several messages has each object once.
fn long_list(device: &Loopback) -> Result<()> {
    const COUNT: usize = 300;
    let host = device.open(Interface::Write)?;
    (1..COUNT).try_for_each(|_| {
        host.context
            .call::<u32>(crate::uverbs::abi::command::ALLOC_PD, ())
            .map(drop)
    })?;
    let all = own(device, PDS)?;
    let numbers =
        std::collections::BTreeSet::from_iter(all.iter().map(|pd| pd.get::<u32>(RES_PDN)));
    expect_eq(
        "PDs, and different ones",
        (all.len(), numbers.len()),
        (COUNT, COUNT),
    )
}

/// An id of rdma_cm is listed with its port space and its addresses.
fn ids(device: &Loopback) -> Result<()> {
    let channel = device.channel()?;
    let id = channel.id(TCP)?.reach(SoftDevice::IPV4)?;
    let (got, addresses) = (only(device, IDS)?, id.addresses()?);
    let destination = padded::<128>(&socket_address(SoftDevice::IPV4));
    expect_eq(
        "id",
        (
            got.get(RES_PS),
            got.get(RES_SRC_ADDR),
            got.get(RES_DST_ADDR),
        ),
        (
            Some(u32::from(TCP)),
            Some(addresses.source),
            Some(destination),
        ),
    )?;
    id.destroy()?;
    expect_eq("ids that are left", own(device, IDS)?.len(), 0)
}

/// Only an administrator sees keys.
fn secrets(device: &Loopback) -> Result<()> {
    let _host = device.open(Interface::Write)?;
    let (region, pd) = unprivileged(|| (only(device, REGIONS), only(device, PDS)))?;
    let region = region?;
    expect_eq(
        "keys",
        [
            region.get::<u32>(RES_LKEY),
            region.get(RES_RKEY),
            pd?.get(RES_LOCAL_DMA_LKEY),
        ],
        [None; 3],
    )
}
