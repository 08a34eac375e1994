// SPDX-License-Identifier: GPL-2.0-only

//! A verbs device that is not there, or that goes while it is open.

use crate::clients::uverbs::abi::*;
use crate::clients::uverbs::{self, Interface};
use crate::executor::{File, execute};
use crate::tests::prelude::*;
use rdmatest_ops::Op;
use rustix::fs::{CWD, FileType, Mode, mknodat};

tests! {
    "verbs.absent" { devices: ["rxe"], modules: ["ib_umad", "ib_uverbs"] }
    open {}
    no_context {}
    removed_before_context { features: ["rxe_disassociate"] }
    removed_in_use { features: ["rxe_disassociate"] }
    replaced { features: ["rxe_disassociate"] }
}

type Command = fn(&uverbs::Context) -> Result<(), Errno>;
const ALLOC_PD: Command = |device| device.alloc_pd().map(drop);
const NEED_A_CONTEXT: [(&str, Command); 4] = [
    ("QUERY_DEVICE", |device| device.query_device().map(drop)),
    ("QUERY_PORT", |device| device.query_port(1).map(drop)),
    ("ALLOC_PD", ALLOC_PD),
    // Where rxe cannot disassociate, any open file keeps the device from going.
    ("CREATE_COMP_CHANNEL", |device| {
        device.create_comp_channel().map(drop)
    }),
];

fn open_at(path: &str) -> Result<File, Errno> {
    execute(Op::Open {
        path: path.into(),
        flags: libc::O_RDWR,
    })
    .take_file()
}

fn without_context(port: &Port) -> Result<uverbs::Context> {
    uverbs::Context::without_context(&port.device, Driver::Rxe, Interface::Write)
}

/// An open device with a context and a PD.
fn in_use(port: &Port) -> Result<uverbs::Context> {
    let mut device = without_context(port)?;
    expect_ok("GET_CONTEXT", device.get_context())?;
    expect_ok("ALLOC_PD", ALLOC_PD(&device)).map(|()| device)
}

/// A removed device has no file, and one that was kept for it cannot be opened.
fn open(port: &Port) -> Result<()> {
    let path = uverbs::Context::path(&port.device)?;
    let kept = format!("/dev/kept-{}", std::process::id());
    mknodat(
        CWD,
        &kept,
        FileType::CharacterDevice,
        Mode::RWXU,
        files::stat(&path)?.rdev,
    )?;
    expect_ok("open of a kept file", open_at(&kept))?;
    port.remove_device()?;
    expect_errno("open after removal", open_at(&path), Errno::ENOENT)?;
    expect_errno(
        "open of a kept file after removal",
        open_at(&kept),
        Errno::ENXIO,
    )
}

/// Without a context every command is refused, and so is a second context.
fn no_context(port: &Port) -> Result<()> {
    let mut device = without_context(port)?;
    for (name, command) in NEED_A_CONTEXT {
        expect_errno(
            &format!("{name} with no context"),
            command(&device),
            Errno::EINVAL,
        )?;
    }
    expect_ok("GET_CONTEXT", device.get_context())?;
    expect_errno("a second GET_CONTEXT", device.get_context(), Errno::EINVAL)?;
    for (name, command) in NEED_A_CONTEXT {
        expect_ok(name, command(&device))?;
    }
    Ok(())
}

/// A device that is removed after its file was opened gives no context.
fn removed_before_context(port: &Port) -> Result<()> {
    let mut device = without_context(port)?;
    port.remove_device()?;
    expect_errno(
        "GET_CONTEXT after removal",
        device.get_context(),
        Errno::EIO,
    )
}

/// A device that is removed in use says so in an event, fails every command with EIO, and can be closed.
fn removed_in_use(port: &Port) -> Result<()> {
    let device = in_use(port)?;
    let events = device.events.as_ref().context("no file of events")?;
    port.remove_device()?;
    let read = || {
        events
            .read::<ib_uverbs_async_event_desc>("async event")
            .map(|event| event.event_type)
    };
    let kinds: Vec<u32> = std::iter::from_fn(|| read().ok()).take(64).collect();
    expect_eq("last event", kinds.last(), Some(&IB_EVENT_DEVICE_FATAL))?;
    for (name, command) in NEED_A_CONTEXT {
        expect_errno(
            &format!("{name} after removal"),
            command(&device),
            Errno::EIO,
        )?;
    }
    Ok(())
}

/// A new device of the same name works, and the old one's file stays dead.
fn replaced(port: &Port) -> Result<()> {
    let old = in_use(port)?;
    port.remove_device()?;
    crate::fixtures::rxe::add()?;
    let result = in_use(port).and_then(|new| {
        expect_errno("ALLOC_PD on the old file", ALLOC_PD(&old), Errno::EIO)?;
        drop(old);
        expect_ok("ALLOC_PD on the new file", ALLOC_PD(&new))
    });
    result.and(crate::fixtures::rxe::remove())
}
