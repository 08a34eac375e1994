// SPDX-License-Identifier: GPL-2.0-only

//! Which mails of a thread are the series. b4 decides, since it does so for the maintainer too.

use super::mail::{self, Mail};
use super::{Series, mailbox};
use crate::host::text::counted;
use crate::host::{process, progress};
use anyhow::{Context, Result, bail, ensure};
use std::fs::{self, File};
use std::process::Command;

pub(super) fn choose(thread: &[Vec<u8>]) -> Result<Series> {
    let scratch = tempfile::tempdir()?;
    let dir = scratch.path();
    let mails = Vec::from_iter(thread.iter().map(|bytes| Mail::parse(bytes)));
    // b4 names a mail by its id, and git gives none to a patch that it has not sent.
    let id_of = |index: usize| {
        let own = mails[index].id.clone();
        own.unwrap_or_else(|| format!("{index}@rdmatest.invalid"))
    };
    // With its own mbox readers, b4 would split at a `From ` in a body, or lose the order.
    let separator = format!("rdmatest-{:032x}", fastrand::u128(..));
    let mut input = Vec::new();
    for (index, bytes) in thread.iter().enumerate() {
        if mails[index].id.is_none() {
            input.extend(format!("Message-ID: <{}>\n", id_of(index)).bytes());
        }
        input.extend(bytes);
        input.extend(separator.bytes());
    }
    fs::write(dir.join("thread"), input)?;

    let said = b4(dir)
        .args([
            "--offline-mode",
            "--no-interactive",
            "am",
            "--no-add-trailers",
        ])
        .args(["--use-local-mbox=-", "--stdin-pipe-sep", &separator])
        .args(["--outdir=.", "--mbox-name=series"])
        .stdin(File::open(dir.join("thread"))?)
        .output()
        .context("b4")?;
    crate::host::interrupt::check()?;
    let complaints = String::from_utf8_lossy(&said.stderr);
    let missing = |line: &str| {
        Some(
            line.split_once("ERROR: missing [")?
                .1
                .split_once(']')?
                .0
                .to_owned(),
        )
    };
    if let Some(part) = complaints.lines().find_map(missing) {
        bail!("patch {part} is missing");
    }
    let chosen = dir.join("series.mbx");
    ensure!(
        chosen.exists() || !complaints.contains("No patches found"),
        "it has no patch"
    );
    process::expect_success("b4".as_ref(), said.clone())?;

    let original = |bytes: &[u8]| {
        let id = Mail::parse(bytes).id;
        let index = (0..mails.len()).find(|&index| Some(id_of(index)) == id);
        index.map_or_else(|| Mail::parse(bytes), |index| mails[index].clone())
    };
    let mut patches: Vec<(Mail, Vec<u8>)> = Vec::new();
    for bytes in mailbox::split(&fs::read(chosen).context("b4 has saved no series")?)? {
        let mail = original(&bytes);
        let diff =
            mail::diff_in(&bytes)?.with_context(|| format!("{:?} has no diff", mail.subject))?;
        // b4 0.16 takes a patch that was sent twice for two.
        if !patches
            .last()
            .is_some_and(|(_, last)| changes(last).eq(changes(&diff)))
        {
            patches.push((mail, diff));
        }
    }
    progress::note(format_args!(
        "b4 has found a series of {} in {}",
        patches.len(),
        counted(thread.len(), "mail")
    ));
    let cover = fs::read(dir.join("series.cover")).ok();
    Series::new(cover.map(|bytes| original(&bytes)), patches)
}

/// b4 with none of the user's settings, which could make it save elsewhere or ask a key server.
fn b4(dir: &std::path::Path) -> Command {
    let mut b4 = Command::new("b4");
    let is_needed =
        |name: &std::ffi::OsStr| name == "PATH" || name == "HOME" || name == "PYTHONPATH";
    b4.current_dir(dir)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_needed(name)))
        .envs([
            ("XDG_CACHE_HOME", dir),
            ("XDG_DATA_HOME", dir),
            ("TMPDIR", dir),
        ])
        .envs([
            ("LC_ALL", "C.UTF-8"),
            ("GIT_DIR", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "b4.attestation-policy"),
            ("GIT_CONFIG_VALUE_0", "off"),
        ]);
    b4
}

/// The lines of a diff from its first file on, without the notes before it and the signature.
fn changes(diff: &[u8]) -> impl Iterator<Item = &[u8]> {
    diff.split(|&byte| byte == b'\n')
        .skip_while(|line| !line.starts_with(b"diff --git ") && !line.starts_with(b"+++ "))
        .take_while(|line| *line != b"-- ")
        .filter(|line| !line.is_empty())
}
