// SPDX-License-Identifier: GPL-2.0-only

//! What only RTRS and RNBD have: several paths, and the controls of a mapped device.

use crate::clients::link;
use crate::fixtures::SoftDevice;
use crate::fixtures::protocols::rtrs::{self, CLIENT_SESSION, MAP_DEVICE, SERVER_SESSION};
use crate::fixtures::protocols::storage::{DISK_LEN, Storage};
use crate::fixtures::protocols::{OTHER_IPV4, RECOVERY};
use crate::tests::prelude::*;

tests! {
    "rtrs.sessions" { devices: ["rxe"], sides: ["native"] }

    options {}
    two_families {}
    paths {}
    dropped_by_server { idle: 200 }
    read_only {}
    controls {}
    discard {}
}

fn map(more: &str) -> Result<(), Errno> {
    files::request(
        MAP_DEVICE,
        format!("sessname=session path=ip:{} {more}", SoftDevice::IPV4.ip()),
    )
}

/// Options that are missing, unknown or out of range map nothing, and neither does a device that is mapped already.
fn options(storage: &Storage) -> Result<()> {
    for options in [
        "",
        "colour=red",
        "device_path=/dev/ram0 access_mode=none",
        "device_path=/dev/ram0 dest_port=70000",
        "device_path=/dev/ram0 path=ip:none",
        "device_path=/dev/../dev/ram0",
    ] {
        expect_refused(&format!("map with {options:?}"), map(options))?;
        storage.disconnect()?;
    }
    storage.connect()?;
    expect_errno("map twice", map("device_path=/dev/ram0"), Errno::EEXIST)
}

fn add_path(address: std::net::IpAddr) -> Result<(), Errno> {
    files::request(
        format!("{CLIENT_SESSION}/add_path"),
        format!("ip:{address},ip:{address}"),
    )
}

/// A session takes a path over IPv6 beside one over IPv4, and no second one between the same addresses.
fn two_families(storage: &Storage) -> Result<()> {
    storage.connect()?;
    expect_errno(
        "add the same path",
        add_path(SoftDevice::IPV4.ip()),
        Errno::EEXIST,
    )?;
    expect_ok("add a path over IPv6", add_path(SoftDevice::IPV6.ip()))
}

/// A session takes a second path, uses both under each policy, and goes on while either is down or removed.
fn paths(storage: &Storage) -> Result<()> {
    let disks = storage.open(&storage.connect()?)?;
    let exchange = || (0..3).try_for_each(|_| disks.exchange(0, 0..8192));
    link::add_address(storage.device.interface, OTHER_IPV4, 24)?;
    wait::until_idle()?;
    add_path(OTHER_IPV4).context("add a path")?;
    let paths = rtrs::paths(CLIENT_SESSION);
    expect_eq(
        "paths",
        [paths.len(), rtrs::paths(SERVER_SESSION).len()],
        [2, 2],
    )?;
    for policy in ["round-robin", "min-inflight", "min-latency"] {
        files::write(format!("{CLIENT_SESSION}/mpath_policy"), policy)?;
        exchange().context(policy)?;
    }
    for path in &paths {
        for (control, state) in [("disconnect", "disconnected"), ("reconnect", "connected")] {
            files::request(format!("{path}/{control}"), 1).context(control)?;
            expect_eq(
                "state of a path",
                files::read(format!("{path}/state"))?.as_str(),
                state,
            )?;
            exchange().context(control)?;
        }
        files::write(format!("{path}/stats/reset_all"), 1)?;
    }
    files::request(format!("{}/remove_path", paths[0]), 1).context("remove a path")?;
    exchange()
}

/// A device that the server has closed gives errors. The client opens it again once the server has dropped its path too.
fn dropped_by_server(storage: &Storage) -> Result<()> {
    let path = storage.connect()?;
    let disks = storage.open(&path)?;
    files::write(format!("{CLIENT_SESSION}/max_reconnect_attempts"), 5)?;
    files::request(
        "/sys/class/rnbd-server/ctl/devices/ram0/sessions/session/force_close",
        1,
    )
    .context("close")?;
    expect_that(
        "a failed read from a closed device",
        disks.remote.read(0, 0..4096).is_err(),
        "success",
    )?;
    let remapped = files::request(format!("{}/remap_device", rtrs::devices()[0]), 1);
    expect_errno("map a device that is mapped", remapped, Errno::EALREADY)?;
    files::request(format!("{}/disconnect", rtrs::paths(SERVER_SESSION)[0]), 1)
        .context("disconnect")?;
    let reconnects = format!("{}/stats/reconnects", rtrs::paths(CLIENT_SESSION)[0]);
    wait::until_within("a reconnect", RECOVERY, || {
        Ok(files::read(&reconnects)?.starts_with("1 ").then_some(()))
    })?;
    storage.await_recovery(&path)?;
    disks.exchange(0, 0..8192)
}

/// A device that is mapped for reading cannot be written.
fn read_only(storage: &Storage) -> Result<()> {
    map("device_path=/dev/ram0 access_mode=ro").context("map the device")?;
    let path = wait::until("the client's disk", || Ok(storage.protocol.remote_disk()))?;
    let written = storage
        .open(&path)
        .and_then(|disks| disks.remote.write(0, 0..4096));
    expect_that("a refused write", written.is_err(), "success")
}

/// A device can be given another size, and is unmapped without force only once it is closed.
fn controls(storage: &Storage) -> Result<()> {
    let disks = storage.open(&storage.connect()?)?;
    let device = rtrs::devices().remove(0);
    let sectors = DISK_LEN / 1024;
    files::request(format!("{device}/resize"), sectors).context("resize")?;
    expect_eq(
        "size",
        files::read(device.replace("/rnbd0/rnbd", "/rnbd0/size"))?,
        sectors.to_string(),
    )?;
    let unmap = || files::request(format!("{device}/unmap_device"), "normal");
    expect_errno("unmap an open device", unmap(), Errno::EBUSY)?;
    drop(disks);
    expect_ok("unmap", unmap())
}

/// A range that the client zeroes is zero at the server, and its neighbours are not.
fn discard(storage: &Storage) -> Result<()> {
    const BLKZEROOUT: u32 = libc::_IO(0x12, 127) as u32;
    let disks = storage.open(&storage.connect()?)?;
    let mut expected = disks.remote.write(0, 0..65536)?;
    disks
        .remote
        .file
        .ioctl(
            BLKZEROOUT,
            Call::new("BLKZEROOUT", Data::of([4096_u64, 8192])),
        )
        .result
        .context("BLKZEROOUT")?;
    expected[4096..12288].fill(0);
    expect_bytes(
        "the data at the server",
        &disks.local.read(0, 0..65536)?,
        &expected,
    )
}
