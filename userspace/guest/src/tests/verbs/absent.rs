// SPDX-License-Identifier: GPL-2.0-only

//! A verbs device that is not there, or that goes while it is open. The commands are those of
//! `include/uapi/rdma/ib_user_verbs.h`.

use crate::sys::ifreq::word;
use crate::sys::raw_io;
use crate::tests::prelude::*;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

tests! {
    "verbs.absent" { devices: ["rxe"], modules: ["ib_umad", "ib_uverbs"] }
    open {}
    no_context {}
    removed_before_context { features: ["rxe_disassociate"] }
    removed_in_use { features: ["rxe_disassociate"] }
    replaced { features: ["rxe_disassociate"] }
}

/// A command's number, the bytes of its request after the reply's address, and those of its reply.
type Command = (u32, &'static [u8], usize);
const GET_CONTEXT: Command = (0, &[], 8);
const QUERY_DEVICE: Command = (1, &[], 176);
const QUERY_PORT: Command = (2, &[1, 0, 0, 0, 0, 0, 0, 0], 40);
const ALLOC_PD: Command = (3, &[], 4);
const CREATE_COMP_CHANNEL: Command = (17, &[], 4);
const NEED_A_CONTEXT: [(&str, Command); 4] = [
    ("QUERY_DEVICE", QUERY_DEVICE),
    ("QUERY_PORT", QUERY_PORT),
    ("ALLOC_PD", ALLOC_PD),
    ("CREATE_COMP_CHANNEL", CREATE_COMP_CHANNEL),
];

const DEVICE_FATAL: u32 = 8;

fn path(port: &Port) -> Result<String> {
    crate::uverbs::Context::path(&port.device)
}

fn open_at(path: &str) -> Result<File, Errno> {
    Ok(File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?)
}

fn ask(device: &File, (number, rest, reply_len): Command) -> Result<Vec<u8>, Errno> {
    let words = |len: usize| (len as u16 / 4).to_ne_bytes();
    raw_io::write_for_reply(
        device,
        &[
            &number.to_ne_bytes()[..],
            &words(16 + rest.len()),
            &words(reply_len),
        ]
        .concat(),
        rest,
        reply_len,
    )
}

/// An open device with a context and a PD, and the file of its events.
fn in_use(port: &Port) -> Result<(File, File)> {
    let device = open_at(&path(port)?)?;
    let events = raw_io::adopt(word(
        &expect_ok("GET_CONTEXT", ask(&device, GET_CONTEXT))?,
        0,
    ));
    rustix::fs::fcntl_setfl(&events, rustix::fs::OFlags::NONBLOCK)?;
    expect_ok("ALLOC_PD", ask(&device, ALLOC_PD))?;
    Ok((device, events))
}

/// A removed device has no file, and one that was kept for it cannot be opened.
fn open(port: &Port) -> Result<()> {
    let path = path(port)?;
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
    let device = open_at(&path(port)?)?;
    NEED_A_CONTEXT.into_iter().try_for_each(|(name, command)| {
        expect_errno(
            &format!("{name} with no context"),
            ask(&device, command),
            Errno::EINVAL,
        )
    })?;
    let _events = raw_io::adopt(word(
        &expect_ok("GET_CONTEXT", ask(&device, GET_CONTEXT))?,
        0,
    ));
    expect_errno(
        "a second GET_CONTEXT",
        ask(&device, GET_CONTEXT),
        Errno::EINVAL,
    )?;
    for (name, command) in NEED_A_CONTEXT {
        let reply = expect_ok(name, ask(&device, command))?;
        // Where rxe cannot disassociate, any open file keeps the device from going.
        drop((command == CREATE_COMP_CHANNEL).then(|| raw_io::adopt(word(&reply, 0))));
    }
    Ok(())
}

/// A device that is removed after its file was opened gives no context.
fn removed_before_context(port: &Port) -> Result<()> {
    let device = open_at(&path(port)?)?;
    port.remove_device()?;
    expect_errno(
        "GET_CONTEXT after removal",
        ask(&device, GET_CONTEXT),
        Errno::EIO,
    )
}

/// A device that is removed in use says so in an event, fails every command with EIO, and can be closed.
fn removed_in_use(port: &Port) -> Result<()> {
    let (device, mut events) = in_use(port)?;
    port.remove_device()?;
    let mut read = || {
        let mut event = [0; 16];
        events
            .read(&mut event)
            .map(|_| word(&event, 2))
            .map_err(Errno::from)
    };
    let kinds: Vec<u32> = std::iter::from_fn(|| read().ok()).take(64).collect();
    expect_eq("last event", kinds.last(), Some(&DEVICE_FATAL))?;

    NEED_A_CONTEXT.into_iter().try_for_each(|(name, command)| {
        expect_errno(
            &format!("{name} after removal"),
            ask(&device, command),
            Errno::EIO,
        )
    })
}

/// A new device of the same name works, and the old one's file stays dead.
fn replaced(port: &Port) -> Result<()> {
    let (old, _events) = in_use(port)?;
    port.remove_device()?;
    crate::devices::rxe::add()?;
    let result = in_use(port).and_then(|(new, _)| {
        expect_errno("ALLOC_PD on the old file", ask(&old, ALLOC_PD), Errno::EIO)?;
        drop(old);
        expect_ok("ALLOC_PD on the new file", ask(&new, ALLOC_PD)).map(drop)
    });
    result.and(crate::devices::rxe::remove())
}
