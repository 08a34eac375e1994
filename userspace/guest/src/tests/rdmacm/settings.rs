// SPDX-License-Identifier: GPL-2.0-only

//! The defaults that an administrator gives rdma_cm for a device, in configfs.

use super::support::*;
use crate::sys;

tests! {
    "rdmacm.settings" { devices: ["rxe"], sides: ["native"], config: ["INFINIBAND_ADDR_TRANS_CONFIGFS"] }
    type_of_service {}
    roce_mode {}
    without_device {}
}

/// Makes the folder of `device` for the time of `body`, which gets that of its port.
fn with_folder(device: &SoftDevice, body: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    sys::mount_configfs()?;
    let folder = format!("{}/rdma_cm/{}", sys::CONFIGFS, device.name);
    expect_ok("a folder for the device", files::make_folder(&folder))?;
    let result = body(&format!("{folder}/ports/1"));
    expect_ok("its removal", files::remove_folder(&folder)).and(result)
}

/// An id that has no type of service of its own gets the port's.
fn type_of_service(device: &SoftDevice) -> Result<()> {
    with_folder(device, |port| {
        let file = format!("{port}/default_roce_tos");
        expect_errno(
            "more than a byte",
            files::request(&file, 256),
            Errno(libc::ERANGE),
        )?;
        expect_ok("a type of service", files::request(&file, 96))?;
        expect_eq("the file", files::read(&file)?.as_str(), "96")?;
        let route = device
            .channel()?
            .id(RDMA_PS_TCP)?
            .reach(IPV4)?
            .query_route()?;
        expect_eq(
            "traffic class of a path",
            route.ib_route[0].traffic_class,
            96,
        )
    })
}

/// A port takes only a version of RoCE that it has.
fn roce_mode(device: &SoftDevice) -> Result<()> {
    with_folder(device, |port| {
        let file = format!("{port}/default_roce_mode");
        expect_errno(
            "an unknown mode",
            files::request(&file, "RoCE v9"),
            Errno::EINVAL,
        )?;
        expect_errno(
            "a mode that rxe lacks",
            files::request(&file, "IB/RoCE v1"),
            Errno::EINVAL,
        )?;
        expect_ok("its own mode", files::request(&file, "RoCE v2"))?;
        expect_eq("the file", files::read(&file)?.as_str(), "RoCE v2")
    })
}

/// A folder needs its device, and may outlive it.
fn without_device(device: &SoftDevice) -> Result<()> {
    with_folder(device, |port| {
        let absent = format!("{}/rdma_cm/absent", sys::CONFIGFS);
        expect_errno(
            "a folder for no device",
            files::make_folder(absent),
            Errno::ENODEV,
        )?;
        device.remove()?;
        let file = format!("{port}/default_roce_tos");
        expect_errno(
            "reading after a removal",
            files::try_read(&file),
            Errno::ENODEV,
        )?;
        expect_errno("writing after it", files::request(&file, 1), Errno::ENODEV)
    })
}
