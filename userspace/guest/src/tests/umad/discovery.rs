// SPDX-License-Identifier: GPL-2.0-only

//! How a process finds the device file of a port.

use crate::clients::nldev;
use crate::executor::Namespace;
use crate::tests::prelude::*;

tests! {
    "umad.discovery" { devices: ["rxe", "sim"] }
    by_netlink {}
    issm_by_netlink { devices: ["sim"] }
    from_a_namespace {}
    exclusive_to_a_namespace {}
}

fn expect_found(port: &Port, kind: &str, name: String) -> Result<()> {
    let index = nldev::index(&port.device)?;
    let expected = nldev::CharDevice {
        number: files::stat(format!("/dev/infiniband/{name}"))?.rdev,
        abi: 5,
        name,
    };
    let found = nldev::char_device(index, port.number.into(), kind);
    if let Some(found) = go_on(expect_ok(kind, found)) {
        expect_eq("character device", found, Some(expected))?;
    }
    expect_errno(
        &format!("{kind} of a port that does not exist"),
        nldev::char_device(index, 2, kind),
        Errno::EINVAL,
    )
}

/// RDMA netlink names the file, the device number and the ABI version of a port's umad device.
fn by_netlink(port: &Port) -> Result<()> {
    expect_found(port, "umad", port.umad.clone())
}

/// RDMA netlink names a port's issm device, as it does the umad device.
fn issm_by_netlink(port: &Port) -> Result<()> {
    expect_found(port, "issm", port.issm()?.context("no issm device")?)
}

/// While devices are shared between namespaces, the file can be opened from any.
fn from_a_namespace(port: &Port) -> Result<()> {
    expect_ok(
        "open from another namespace",
        Namespace::new()?.enter(|| Umad::open(&port.path())),
    )?;
    // The namespace dies later, and must not take a device of the next test for one of its own.
    wait::until_idle()
}

/// A device that belongs to one namespace refuses every other, and a refusal holds nothing.
fn exclusive_to_a_namespace(port: &Port) -> Result<()> {
    nldev::with_exclusive_devices(|| {
        let other = Namespace::new()?;
        let files = [("umad", Some(port.umad.clone())), ("issm", port.issm()?)];
        for (kind, name) in files {
            let Some(name) = name else { continue };
            let open = || Umad::open(&format!("/dev/infiniband/{name}"));
            expect_errno(
                &format!("open of {kind} from another namespace"),
                other.enter(open),
                Errno::EPERM,
            )?;
            expect_ok(&format!("open of {kind} from its own namespace"), open())?;
        }
        Ok(())
    })
}
