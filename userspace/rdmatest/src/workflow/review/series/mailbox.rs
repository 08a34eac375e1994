// SPDX-License-Identifier: GPL-2.0-only

//! Reads files, and has git split them into mails.

use super::{MAX_MAILS, MAX_MIB};
use crate::host::{files, interrupt, process, text};
use crate::kernel::source::git_alone;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Each mail in `paths`, in their order. `None` is standard input, and a plain diff counts as one mail.
pub(super) fn read(paths: &[Option<PathBuf>]) -> Result<Vec<Vec<u8>>> {
    let too_many = || format!("it has more than {MAX_MAILS} mails");
    ensure!(paths.len() <= MAX_MAILS, too_many());
    let (mut mails, mut room) = (Vec::new(), MAX_MIB << 20);
    for path in paths {
        let input = match path {
            Some(path) => interrupt::exit_during(|| File::open(path))?.into(),
            None => Stdio::inherit(),
        };
        let bytes = unpack(input, room)?;
        room -= bytes.len() as u64;
        let bytes = text::as_sent(bytes);
        let start = bytes.trim_ascii_start();
        if start.starts_with(b"From ") {
            // git would first write a file for each.
            let lines = start.split(|&byte| byte == b'\n');
            let starts = lines.filter(|line| line.starts_with(b"From ")).count();
            ensure!(starts <= 10 * MAX_MAILS, too_many());
            mails.extend(split(start)?);
        } else if !start.is_empty() {
            mails.push(bytes);
        }
        ensure!(mails.len() <= MAX_MAILS, too_many());
    }
    Ok(mails)
}

/// gzip passes on whatever is not compressed.
fn unpack(input: Stdio, room: u64) -> Result<Vec<u8>> {
    let mut gzip = Command::new("gzip")
        .arg("-cdf")
        .stdin(input)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("gzip")?;
    let mut bytes = Vec::new();
    let output = gzip.stdout.take().expect("piped");
    interrupt::exit_during(|| output.take(room + 1).read_to_end(&mut bytes))?;
    let status = gzip.wait()?;
    ensure!(
        bytes.len() as u64 <= room,
        "it is larger than {MAX_MIB} MiB"
    );
    ensure!(status.success(), "its compression is damaged or cut off");
    Ok(bytes)
}

/// The mails of an mbox, each without its `From ` line.
pub(super) fn split(mbox: &[u8]) -> Result<Vec<Vec<u8>>> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path().join("mails");
    fs::create_dir(&dir)?;
    fs::write(scratch.path().join("mbox"), mbox)?;
    let options = ["mailsplit", "-b", "-d9", "--keep-cr", "-omails", "mbox"];
    process::output(git_alone(scratch.path()).args(options))?;
    let mut paths = Vec::from_iter(files::children(&dir));
    paths.sort();
    let mut mails = Vec::new();
    for path in paths {
        let mail = fs::read(path)?;
        let separator = mail.split_inclusive(|&byte| byte == b'\n').next();
        let start = separator
            .filter(|line| line.starts_with(b"From "))
            .map_or(0, <[u8]>::len);
        mails.push(text::as_sent(mail[start..].into()));
    }
    Ok(mails)
}
