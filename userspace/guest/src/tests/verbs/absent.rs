// SPDX-License-Identifier: GPL-2.0-only

//! A verbs device that is not there, or that goes while it is open.

use crate::record::Record;
use crate::tests::prelude::*;
use crate::uverbs::abi::{Device, PortAttributes, command, event};
use crate::uverbs::{self, Interface};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

tests! {
    "verbs.absent" { devices: ["rxe"], modules: ["ib_umad", "ib_uverbs"] }
    open {}
    no_context {}
    removed_before_context { features: ["rxe_disassociate"] }
    removed_in_use { features: ["rxe_disassociate"] }
    replaced { features: ["rxe_disassociate"] }
}

type Command = fn(&uverbs::Context) -> Result<(), Errno>;
const ALLOC_PD: Command = |device| device.call::<u32>(command::ALLOC_PD, ()).map(drop);
const NEED_A_CONTEXT: [(&str, Command); 4] = [
    ("QUERY_DEVICE", |device| {
        device.call::<Device>(command::QUERY_DEVICE, ()).map(drop)
    }),
    ("QUERY_PORT", |device| {
        device
            .call::<PortAttributes>(command::QUERY_PORT, (1_u8, [0; 7]))
            .map(drop)
    }),
    ("ALLOC_PD", ALLOC_PD),
    // Where rxe cannot disassociate, any open file keeps the device from going.
    ("CREATE_COMP_CHANNEL", |device| {
        uverbs::Context::adopt(device.call(command::CREATE_COMP_CHANNEL, ())?).map(drop)
    }),
];

fn open_at(path: &str) -> Result<File, Errno> {
    Ok(File::options().read(true).write(true).open(path)?)
}

fn without_context(port: &Port) -> Result<uverbs::Context> {
    uverbs::Context::without_context(&port.device, Interface::Write)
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
        std::fs::metadata(&path)?.rdev(),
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
    NEED_A_CONTEXT.into_iter().try_for_each(|(name, command)| {
        expect_errno(
            &format!("{name} with no context"),
            command(&device),
            Errno::EINVAL,
        )
    })?;
    expect_ok("GET_CONTEXT", device.get_context())?;
    expect_errno("a second GET_CONTEXT", device.get_context(), Errno::EINVAL)?;
    NEED_A_CONTEXT
        .into_iter()
        .try_for_each(|(name, command)| expect_ok(name, command(&device)))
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
    let mut events = device.events.as_ref().context("no file of events")?;
    port.remove_device()?;
    let mut read = || {
        let mut event = [0; 16];
        events
            .read(&mut event)
            .map(|_| u32::parse(&event[8..]))
            .map_err(Errno::from)
    };
    let kinds: Vec<u32> = std::iter::from_fn(|| read().ok()).take(64).collect();
    expect_eq("last event", kinds.last(), Some(&event::DEVICE_FATAL))?;

    NEED_A_CONTEXT.into_iter().try_for_each(|(name, command)| {
        expect_errno(
            &format!("{name} after removal"),
            command(&device),
            Errno::EIO,
        )
    })
}

/// A new device of the same name works, and the old one's file stays dead.
fn replaced(port: &Port) -> Result<()> {
    let old = in_use(port)?;
    port.remove_device()?;
    crate::devices::rxe::add()?;
    let result = in_use(port).and_then(|new| {
        expect_errno("ALLOC_PD on the old file", ALLOC_PD(&old), Errno::EIO)?;
        drop(old);
        expect_ok("ALLOC_PD on the new file", ALLOC_PD(&new))
    });
    result.and(crate::devices::rxe::remove())
}
