// SPDX-License-Identifier: GPL-2.0-only

//! The issm device, which holds a port's IsSM bit while it is open.

use super::support::Sleeper;
use crate::tests::prelude::*;
use ib_wire::smp::capability::IS_SM;

tests! {
    "umad.issm" { devices: ["sim"] }
    sets_the_bit {}
    exclusive {}
    removal {}
}

/// The bit is set from open to close, on that port alone.
fn sets_the_bit(net: &Fabric) -> Result<()> {
    let bits = || {
        Ok::<_, anyhow::Error>(
            [net.a.number_of("cap_mask")?, net.a2.number_of("cap_mask")?]
                .map(|mask| mask & IS_SM != 0),
        )
    };
    let issm = Umad::open(&path(&net.a2)?).context("open issm")?;
    expect_eq("IsSM bits while open", bits()?, [false, true])?;
    drop(issm);
    expect_eq("IsSM bits after close", bits()?, [false, false])
}

/// A second open gives EAGAIN, or sleeps until the first is closed.
fn exclusive(port: &Port) -> Result<()> {
    let path = path(port)?;
    let first = Umad::open(&path).context("open issm")?;
    expect_errno("a second open", Umad::open(&path), Errno::EAGAIN)?;
    let sleeper = Sleeper::spawn(move || crate::executor::File::open(&path, 0).map(drop))?;
    drop(first);
    expect_eq(
        "a blocked open after the close",
        sleeper.settle()?,
        Some(Ok(())),
    )
}

/// The device can be removed while issm is open, and the descriptor closed afterwards.
fn removal(port: &Port) -> Result<()> {
    let path = path(port)?;
    let issm = Umad::open(&path).context("open issm")?;
    port.remove_device()?;
    drop(issm);
    expect_errno("open after the removal", Umad::open(&path), Errno::ENOENT)
}

fn path(port: &Port) -> Result<String> {
    Ok(format!(
        "/dev/infiniband/{}",
        port.issm()?.context("the port has no issm device")?
    ))
}
