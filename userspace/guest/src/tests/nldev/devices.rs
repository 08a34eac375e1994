// SPDX-License-Identifier: GPL-2.0-only

//! Devices and their ports: what they say of themselves, and making, renaming and removing them.

use super::support::*;

use crate::clients::uverbs::{Host, Interface, Operation, Qp, SendWr, abi::*};

tests! {
    "nldev.devices" { devices: ["rxe", "siw"], sides: ["native"] }
    description { devices: ["rxe", "siw", "sim"], sides: ["native", "compat"], manual_modules: ["ib_ipoib"] }
    bad_requests {
        logs: ["netlink: 'init': attribute type 1 has an invalid length.", "validate_nla: * callbacks suppressed"],
    }
    bad_links {
        logs: [
            "rdma_rxe: rxe_newlink: failed to add spare",
            "rxe_newlink: * callbacks suppressed",
            "siw: device registration error -23",
        ],
    }
    hardware_stays { devices: ["sim"], manual_modules: ["ib_ipoib"] }
    on_ipoib { devices: ["sim"], manual_modules: ["ib_ipoib"], modules: ["rdma_rxe"], config: ["RDMA_RXE"] }
    rename {}
    monitor { features: ["nldev_rename_event"] }
    permissions {}
    device_files {}
    settings { devices: ["siw"] }
    counters { devices: ["rxe"] }
    standard_counters { devices: ["rxe"], features: ["rxe_port_counters"] }
    region_pools { features: ["nldev_pools"] }
}

/// A device and its port describe themselves as sysfs does, alone and in a dump.
fn description(device: &SoftDevice) -> Result<()> {
    let got = nldev::ask(RDMA_NLDEV_CMD_GET, about(device)?)?;
    expect_that(
        "the same in the dump",
        nldev::dump(RDMA_NLDEV_CMD_GET, Body::default())?.contains(&got),
        "another",
    )?;
    let guid = u64::from_str_radix(&sysfs(device, "node_guid")?.replace(':', ""), 16)?;
    let (kind, protocol) = match device.driver {
        Driver::Rxe => (RDMA_NODE_IB_CA, "roce"),
        Driver::Siw => (RDMA_NODE_RNIC, "iw"),
        Driver::Sim => (RDMA_NODE_IB_CA, "ib"),
    };
    expect_eq(
        "device",
        (
            got.text(RDMA_NLDEV_ATTR_DEV_NAME),
            got.get(RDMA_NLDEV_ATTR_NODE_GUID),
            got.get(RDMA_NLDEV_ATTR_DEV_NODE_TYPE),
            got.text(RDMA_NLDEV_ATTR_DEV_PROTOCOL),
        ),
        (Some(device.name), Some(guid), Some(kind), Some(protocol)),
    )?;

    let port = nldev::ask(
        RDMA_NLDEV_CMD_PORT_GET,
        about(device)?.number(RDMA_NLDEV_ATTR_PORT_INDEX, 1),
    )?;
    let ports = nldev::dump(RDMA_NLDEV_CMD_PORT_GET, about(device)?)?;
    expect_eq(
        "ports in the dump",
        (Some(ports.len() as u32), ports.first()),
        (got.get(RDMA_NLDEV_ATTR_PORT_INDEX), Some(&port)),
    )?;
    expect_eq(
        "states",
        (
            port.get(RDMA_NLDEV_ATTR_PORT_STATE),
            port.get(RDMA_NLDEV_ATTR_PORT_PHYS_STATE),
        ),
        (Some(IB_PORT_ACTIVE), Some(IB_PORT_PHYS_STATE_LINK_UP)),
    )?;
    if protocol == "ib" {
        return expect_eq(
            "LID",
            port.get(RDMA_NLDEV_ATTR_LID)
                .map(|lid: u32| format!("{lid:#x}")),
            Some(sysfs(device, "ports/1/lid")?),
        );
    }
    expect_eq(
        "interface",
        (
            port.text(RDMA_NLDEV_ATTR_NDEV_NAME),
            port.get(RDMA_NLDEV_ATTR_NDEV_INDEX),
        ),
        (Some(device.interface), Some(link::index(device.interface)?)),
    )
}

/// Every command refuses a device or a port that is missing, and lets go of the device, which can still be removed.
fn bad_requests(device: &SoftDevice) -> Result<()> {
    const OF_PORTS: [u16; 8] = [
        RDMA_NLDEV_CMD_PORT_GET,
        RDMA_NLDEV_CMD_RES_QP_GET,
        RDMA_NLDEV_CMD_RES_CM_ID_GET,
        RDMA_NLDEV_CMD_GET_CHARDEV,
        RDMA_NLDEV_CMD_STAT_SET,
        RDMA_NLDEV_CMD_STAT_GET,
        RDMA_NLDEV_CMD_STAT_DEL,
        RDMA_NLDEV_CMD_STAT_GET_STATUS,
    ];
    const OF_DEVICES: [u16; 8] = [
        RDMA_NLDEV_CMD_GET,
        RDMA_NLDEV_CMD_SET,
        RDMA_NLDEV_CMD_DELLINK,
        RDMA_NLDEV_CMD_RES_GET,
        RDMA_NLDEV_CMD_RES_CQ_GET,
        RDMA_NLDEV_CMD_RES_PD_GET,
        RDMA_NLDEV_CMD_NEWDEV,
        RDMA_NLDEV_CMD_DELDEV,
    ];
    let rest = [
        RDMA_NLDEV_ATTR_RES_LQPN,
        RDMA_NLDEV_ATTR_RES_CM_IDN,
        RDMA_NLDEV_ATTR_RES_CQN,
        RDMA_NLDEV_ATTR_RES_PDN,
        RDMA_NLDEV_ATTR_STAT_MODE,
        RDMA_NLDEV_ATTR_STAT_COUNTER_ID,
    ]
    .into_iter()
    .fold(Body::default(), |body, kind| body.number(kind, 1));
    let rest = rest
        .number(RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP.into())
        .string(RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs")
        .string(RDMA_NLDEV_ATTR_DEV_NAME, "other")
        .bytes(RDMA_NLDEV_ATTR_DEV_TYPE, &[RDMA_DEVICE_TYPE_SMI]);
    let refuse = |number: u16, what: &str, body: Body| {
        expect_errno(
            &format!("command {number} {what}"),
            nldev::ask(number, body.and(rest.clone())),
            Errno::EINVAL,
        )
    };
    for number in OF_PORTS.into_iter().chain(OF_DEVICES) {
        refuse(
            number,
            "of no device",
            Body::default().number(RDMA_NLDEV_ATTR_PORT_INDEX, 1),
        )?;
        refuse(
            number,
            "of an unknown device",
            nldev::about(1 << 20).number(RDMA_NLDEV_ATTR_PORT_INDEX, 1),
        )?;
        refuse(
            number,
            "with a short index",
            Body::default().bytes(RDMA_NLDEV_ATTR_DEV_INDEX, &[1]),
        )?;
    }
    for number in OF_PORTS {
        refuse(
            number,
            "of port 2",
            about(device)?.number(RDMA_NLDEV_ATTR_PORT_INDEX, 2),
        )?;
    }
    for command in [
        RDMA_NLDEV_CMD_PORT_GET,
        RDMA_NLDEV_CMD_RES_QP_GET,
        RDMA_NLDEV_CMD_STAT_GET,
    ] {
        expect_dump_needs_device(command)?;
    }
    expect_errno(
        "a dump of the QPs of port 2",
        nldev::dump(
            RDMA_NLDEV_CMD_RES_QP_GET,
            about(device)?.number(RDMA_NLDEV_ATTR_PORT_INDEX, 2),
        ),
        Errno::EINVAL,
    )?;
    expect_errno(
        "an unknown command",
        nldev::ask(200, Body::default()),
        Errno::EINVAL,
    )?;
    // Only hardware has these.
    expect_errno(
        "a device within it",
        nldev::ask(RDMA_NLDEV_CMD_NEWDEV, about(device)?.and(rest)),
        Errno::EOPNOTSUPP,
    )?;
    expect_errno(
        "DELDEV of a whole device",
        nldev::ask(RDMA_NLDEV_CMD_DELDEV, about(device)?),
        Errno::EOPNOTSUPP,
    )?;
    expect_errno(
        "adaptive moderation",
        nldev::ask(
            RDMA_NLDEV_CMD_SET,
            about(device)?.bytes(RDMA_NLDEV_ATTR_DEV_DIM, &[2]),
        ),
        Errno::EINVAL,
    )
}

fn expect_dump_needs_device(number: u16) -> Result<()> {
    for (what, body) in [
        ("no device", Body::default()),
        ("an unknown device", nldev::about(1 << 20)),
    ] {
        expect_errno(
            &format!("dump {number} of {what}"),
            nldev::dump(number, body),
            Errno::EINVAL,
        )?;
    }
    Ok(())
}

/// A software device has no pools of MRs, and their dump needs a device.
fn region_pools(device: &SoftDevice) -> Result<()> {
    expect_dump_needs_device(RDMA_NLDEV_CMD_FRMR_POOLS_GET)?;
    expect_eq(
        "pools of regions",
        nldev::dump(RDMA_NLDEV_CMD_FRMR_POOLS_GET, about(device)?)?.len(),
        0,
    )
}

/// A new link needs a plain name of its own, a known kind and an interface.
fn bad_links(device: &SoftDevice) -> Result<()> {
    let kind = device.driver.name();
    link::create("spare", link::kind("dummy", Body::default()))?;
    let result = [
        (
            "a pattern for a name",
            "new%d",
            kind,
            "spare",
            Errno::EINVAL,
        ),
        ("an empty name", "", kind, "spare", Errno::EINVAL),
        ("an unknown kind", "new", "none", "spare", Errno::EINVAL),
        ("no interface", "new", kind, "absent", Errno::ENODEV),
    ]
    .into_iter()
    .try_for_each(|(what, name, kind, interface, errno)| {
        expect_errno(
            &format!("a link with {what}"),
            nldev::add(name, kind, interface),
            errno,
        )
    });
    let result = result.and_then(|()| {
        expect_refused(
            "a link with a name in use",
            nldev::add(device.name, kind, "spare"),
        )
    });
    result.and(link::delete("spare").context("delete the spare interface"))
}

/// A device that no link command has made cannot be removed by one.
fn hardware_stays(device: &SoftDevice) -> Result<()> {
    expect_errno(
        "DELLINK",
        nldev::ask(RDMA_NLDEV_CMD_DELLINK, about(device)?),
        Errno::EINVAL,
    )
}

/// rxe can be put on an interface that is no Ethernet and has no carrier, and its port is then down.
fn on_ipoib(device: &SoftDevice) -> Result<()> {
    link::set_up(device.interface, false)?;
    wait::until_idle()?;
    expect_ok("NEWLINK", nldev::add("upper", "rxe", device.interface))?;
    let port = Host::open("upper", Driver::Rxe, Interface::Methods)
        .and_then(|host| Ok(host.context.query_port(1)?));
    nldev::delete("upper")?;
    expect_eq("state of the port", port?.state, IB_PORT_DOWN)
}

fn rename_to(index: u32, name: &str) -> Result<(), Errno> {
    nldev::ask(
        RDMA_NLDEV_CMD_SET,
        nldev::about(index).string(RDMA_NLDEV_ATTR_DEV_NAME, name),
    )?;
    Ok(())
}

/// A renamed device keeps its index and its verbs file.
fn rename(device: &SoftDevice) -> Result<()> {
    let (index, file) = (
        nldev::index(device.name)?,
        crate::clients::uverbs::Context::path(device.name)?,
    );
    expect_errno("an empty name", rename_to(index, ""), Errno::EINVAL)?;
    expect_ok("a new name", rename_to(index, "renamed"))?;
    let now = (
        nldev::index("renamed"),
        crate::clients::uverbs::Context::path("renamed"),
        files::exists("/sys/class/infiniband/renamed"),
    );
    rename_to(index, device.name)?;
    expect_eq(
        "index, file and folder",
        (now.0?, now.1?, now.2?),
        (index, file, true),
    )
}

/// A listener hears, in order, of a device that is renamed, removed and made again.
fn monitor(device: &SoftDevice) -> Result<()> {
    let monitor = nldev::Monitor::open()?;
    let expect = |what: &str, expected: &[(u8, &str)]| {
        wait::until_idle()?;
        let mut events = monitor.events();
        // A driver is free to let go of its interface before it unregisters.
        if events
            .iter()
            .map(|event| event.get(RDMA_NLDEV_ATTR_EVENT_TYPE))
            .eq([RDMA_NETDEV_DETACH_EVENT, RDMA_UNREGISTER_EVENT].map(Some))
        {
            events.remove(0);
        }
        let got = events.iter().map(|event| {
            (
                event.get(RDMA_NLDEV_ATTR_EVENT_TYPE).unwrap_or(u8::MAX),
                event
                    .text(RDMA_NLDEV_ATTR_NDEV_NAME)
                    .or(event.text(RDMA_NLDEV_ATTR_DEV_NAME))
                    .unwrap_or_default(),
            )
        });
        expect_eq(
            &format!("events of {what}"),
            &Vec::from_iter(got)[..],
            expected,
        )
    };
    let index = nldev::index(device.name)?;
    for name in ["renamed", device.name] {
        rename_to(index, name)?;
    }
    expect(
        "two renames",
        &[
            (RDMA_RENAME_EVENT, "renamed"),
            (RDMA_RENAME_EVENT, device.name),
        ],
    )?;
    device.remove()?;
    expect("a removal", &[(RDMA_UNREGISTER_EVENT, device.name)])?;
    nldev::add(device.name, device.driver.name(), device.interface)?;
    expect(
        "a new link",
        &[
            (RDMA_REGISTER_EVENT, device.name),
            (RDMA_NETDEV_ATTACH_EVENT, device.interface),
        ],
    )
}

/// Anybody may look, and only an administrator may change anything.
fn permissions(device: &SoftDevice) -> Result<()> {
    let body = about(device)?;
    unprivileged(|| {
        expect_ok("GET", nldev::ask(RDMA_NLDEV_CMD_GET, body.clone()))?;
        for number in [
            RDMA_NLDEV_CMD_SET,
            RDMA_NLDEV_CMD_NEWLINK,
            RDMA_NLDEV_CMD_DELLINK,
            RDMA_NLDEV_CMD_SYS_SET,
            RDMA_NLDEV_CMD_STAT_SET,
            RDMA_NLDEV_CMD_STAT_DEL,
            RDMA_NLDEV_CMD_RES_QP_GET_RAW,
            RDMA_NLDEV_CMD_NEWDEV,
            RDMA_NLDEV_CMD_DELDEV,
        ] {
            expect_errno(
                &format!("command {number}"),
                nldev::ask(number, body.clone()),
                Errno::EPERM,
            )?;
        }
        Ok(())
    })?
}

/// The verbs file of a device, and the one file of rdma_cm, are found by their kinds.
fn device_files(device: &SoftDevice) -> Result<()> {
    let find = |body: Body, kind| {
        nldev::ask(
            RDMA_NLDEV_CMD_GET_CHARDEV,
            body.string(RDMA_NLDEV_ATTR_CHARDEV_TYPE, kind),
        )
    };
    for (got, path) in [
        (
            find(about(device)?, "uverbs")?,
            crate::clients::uverbs::Context::path(device.name)?,
        ),
        (
            find(Body::default(), "rdma_cm")?,
            "/dev/infiniband/rdma_cm".into(),
        ),
    ] {
        expect_eq(
            "file",
            (
                got.text(RDMA_NLDEV_ATTR_CHARDEV_NAME),
                got.get(RDMA_NLDEV_ATTR_CHARDEV),
            ),
            (path.rsplit('/').next(), Some(files::stat(&path)?.rdev)),
        )?;
    }
    expect_errno(
        "a file of an unknown kind",
        find(about(device)?, "none"),
        Errno::EOPNOTSUPP,
    )
}

/// The system's settings read back as they were set, and take only 0 and 1.
fn settings(_: &SoftDevice) -> Result<()> {
    let set = |kind, value: u8| {
        nldev::ask(
            RDMA_NLDEV_CMD_SYS_SET,
            Body::default().bytes(kind, &[value]),
        )
    };
    let get =
        |kind| nldev::ask(RDMA_NLDEV_CMD_SYS_GET, Body::default()).map(|got| got.get::<u8>(kind));
    expect_eq(
        "sharing and copying",
        (
            get(RDMA_NLDEV_SYS_ATTR_NETNS_MODE)?,
            get(RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK)?,
        ),
        (Some(1), Some(1)),
    )?;
    for value in [1, 0] {
        set(RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE, value)?;
        expect_eq(
            "mode of Q_Keys",
            get(RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE)?,
            Some(value),
        )?;
    }
    for kind in [
        RDMA_NLDEV_SYS_ATTR_NETNS_MODE,
        RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE,
        RDMA_NLDEV_ATTR_DEV_DIM,
    ] {
        expect_errno(&format!("setting {kind} to 2"), set(kind, 2), Errno::EINVAL)?;
    }
    Ok(())
}

/// Returns the QP that has sent them.
fn send_three_packets<'a>(device: &Loopback, host: &'a Host) -> Result<Qp<'a>> {
    let (a, _b) = device.pair(host, IB_UVERBS_QPT_UC)?;
    a.post(SendWr::new(
        1,
        Operation::Write(host.mr.at(1000)),
        &[host.mr.sge(0..700)],
    ))?;
    wait::until_idle().map(|()| a)
}

/// A port's counters count its packets, and have the names of sysfs.
fn counters(device: &Loopback) -> Result<()> {
    let port = || Ok::<_, anyhow::Error>(about(device)?.number(RDMA_NLDEV_ATTR_PORT_INDEX, 1));
    let host = device.open(Interface::Write)?;
    let a = send_three_packets(device, &host)?;
    let counters =
        nldev::ask(RDMA_NLDEV_CMD_STAT_GET, port()?)?.table(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
    let sent = counters
        .iter()
        .find(|entry| entry.text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME) == Some("sent_pkts"));
    expect_eq(
        "packets sent",
        sent.and_then(|entry| entry.get(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE)),
        Some(3_u64),
    )?;
    let status =
        nldev::ask(RDMA_NLDEV_CMD_STAT_GET_STATUS, port()?)?.table(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
    expect_eq("number of counters", status.len(), counters.len())?;
    for entry in status {
        sysfs(
            device,
            &format!(
                "ports/1/hw_counters/{}",
                entry
                    .text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME)
                    .context("a counter with no name")?
            ),
        )?;
    }

    let of_qps = |mode: u32| {
        Ok::<_, anyhow::Error>(
            port()?
                .number(RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_QP.into())
                .number(RDMA_NLDEV_ATTR_STAT_MODE, mode)
                .number(RDMA_NLDEV_ATTR_RES_LQPN, a.qpn),
        )
    };
    expect_eq(
        "mode",
        nldev::ask(RDMA_NLDEV_CMD_STAT_GET, of_qps(RDMA_COUNTER_MODE_NONE)?)?
            .get(RDMA_NLDEV_ATTR_STAT_MODE),
        Some(RDMA_COUNTER_MODE_NONE),
    )?;
    expect_eq(
        "counters of QPs",
        nldev::dump(RDMA_NLDEV_CMD_STAT_GET, of_qps(RDMA_COUNTER_MODE_NONE)?)?.len(),
        0,
    )?;
    // Whether the driver can count for one QP is only recorded.
    let _ = nldev::ask(RDMA_NLDEV_CMD_STAT_SET, of_qps(RDMA_COUNTER_MODE_MANUAL)?);
    let unknown =
        of_qps(RDMA_COUNTER_MODE_MANUAL)?.number(RDMA_NLDEV_ATTR_STAT_COUNTER_ID, 1 << 20);
    expect_errno(
        "freeing a counter that it lacks",
        nldev::ask(RDMA_NLDEV_CMD_STAT_DEL, unknown),
        Errno::EINVAL,
    )?;
    let switch = |index: Option<u32>| {
        Ok::<_, anyhow::Error>(nldev::ask(
            RDMA_NLDEV_CMD_STAT_SET,
            port()?.nested(
                RDMA_NLDEV_ATTR_STAT_HWCOUNTERS,
                index.map_or(Body::default(), |index| {
                    Body::default().number(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, index)
                }),
            ),
        ))
    };
    expect_errno(
        "switching a fixed counter on",
        switch(Some(0))?,
        Errno::EINVAL,
    )?;
    expect_ok("switching all optional counters off", switch(None)?)?;
    Ok(())
}

/// The counters that sysfs gets from rxe's performance agent count packets, and data in words.
fn standard_counters(device: &Loopback) -> Result<()> {
    let read =
        |name: &str| Ok::<u64, anyhow::Error>(sysfs(device, &format!("ports/1/{name}"))?.parse()?);
    let host = device.open(Interface::Write)?;
    send_three_packets(device, &host)?;
    // The core caches these for their `lifespan`.
    wait::until_eq("packets received", || read("hw_counters/rcvd_pkts"), 3)?;
    for (name, expected) in [
        ("port_xmit_packets", 3),
        ("port_rcv_packets", 3),
        ("port_xmit_data", read("hw_counters/sent_bytes")? / 4),
        ("port_rcv_data", read("hw_counters/rcvd_bytes")? / 4),
        ("link_downed", 0),
    ] {
        expect_eq(name, read(&format!("counters/{name}"))?, expected)?;
    }
    Ok(())
}
