// SPDX-License-Identifier: GPL-2.0-only

//! The `srp` group.

use super::support::check;
use crate::programs::{self, Adopted};
use crate::tests::prelude::*;

tests! {
    "blktests.srp" { devices: ["rxe", "siw"], sides: ["native"], seconds: 3600 }
    rdma { config: ["INFINIBAND_SRP", "INFINIBAND_SRPT", "DM_MULTIPATH"] }
}

/// I/O through dm-multipath survives logouts, resets and the removal of the device.
fn rdma(adopted: &Adopted) -> Result<()> {
    // The cases find their disks by the links in /dev/disk.
    let _udev = programs::Daemon::start("/usr/lib/systemd/systemd-udevd", "")?;
    check(adopted, "srp", &[])
}
