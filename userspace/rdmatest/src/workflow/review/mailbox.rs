// SPDX-License-Identifier: GPL-2.0-only

//! Mails from wherever a maintainer has them. git splits and decodes them.

use crate::host::{files, interrupt, process};
use crate::kernel::source::git_alone;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};

const MAX_MIB: u64 = 64;
const MAX_MAILS: usize = 2000;

#[derive(Clone, Default)]
pub(super) struct Mail {
    /// With its tags.
    pub subject: String,
    pub author: Option<String>,
    pub id: Option<String>,
    pub base: Option<String>,
    /// Empty if it has no diff.
    pub patch: Vec<u8>,
}

/// The contents of a file, of each mail in a folder, or for `-` of standard input.
pub(super) fn load(path: &Path) -> Result<Vec<Vec<u8>>> {
    if path == Path::new("-") {
        return Ok(vec![unpack(Stdio::inherit(), MAX_MIB << 20)?]);
    }
    let is_mail = |file: &std::path::PathBuf| {
        let has_ending = ["patch", "diff", "eml", "mbox", "mbx"]
            .iter()
            .any(|own| file.extension() == Some(own.as_ref()));
        has_ending && file.parent() == Some(path)
            || ["cur", "new"]
                .iter()
                .any(|own| file.parent() == Some(&path.join(own)))
    };
    let mut paths = if path.is_dir() {
        Vec::from_iter(files::walk(path).filter(is_mail))
    } else {
        vec![path.into()]
    };
    paths.sort();
    let mut room = MAX_MIB << 20;
    let read = |file: &std::path::PathBuf| {
        let bytes = unpack(interrupt::exit_during(|| File::open(file))?.into(), room)?;
        room -= bytes.len() as u64;
        Ok(bytes)
    };
    paths.iter().map(read).collect()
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
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
        None => bytes,
    })
}

/// The mails of `mailboxes`, in their order.
pub(super) fn split(mailboxes: &[Vec<u8>]) -> Result<Vec<Mail>> {
    let scratch = tempfile::tempdir()?;
    let (dir, mut count) = (scratch.path(), 0_usize);
    for mailbox in mailboxes
        .iter()
        .filter(|bytes| !bytes.trim_ascii().is_empty())
    {
        fs::write(dir.join("mailbox"), mailbox)?;
        count += process::output(git_alone(dir).args([
            "mailsplit",
            "-b",
            "-d9",
            &format!("-f{count}"),
            "-o.",
            "mailbox",
        ]))?
        .parse::<usize>()?;
        ensure!(count <= MAX_MAILS, "it has more than {MAX_MAILS} mails");
    }
    let read = |number| {
        decode(dir, &dir.join(format!("{number:09}"))).with_context(|| format!("mail {number}"))
    };
    (1..=count).map(read).collect()
}

fn decode(dir: &Path, file: &Path) -> Result<Mail> {
    let mut git = git_alone(dir);
    let said = git
        .args(["mailinfo", "-k", "--quoted-cr=strip", "message", "patch"])
        .stdin(File::open(file)?)
        .output()?;
    interrupt::check()?;
    ensure!(
        said.status.success(),
        "{}",
        String::from_utf8_lossy(&said.stderr).trim()
    );
    let said = String::from_utf8_lossy(&said.stdout);
    let field = |name: &str| {
        Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix(name))).join(" ")
    };
    let text = |path: &Path| io::Result::Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned());
    let (raw, patch) = (text(file)?, text(&dir.join("patch"))?);
    let body = text(&dir.join("message"))? + &patch;
    let has_diff = patch
        .lines()
        .any(|line| line.starts_with("diff --git ") || line.starts_with("+++ "));
    Ok(Mail {
        subject: field("Subject: "),
        author: Some(field("Email: ")).filter(|address| !address.is_empty()),
        id: message_id(&raw),
        base: body
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("base-commit:"))
            .map(|id| id.trim().into()),
        patch: if has_diff {
            fs::read(dir.join("patch"))?
        } else {
            Vec::new()
        },
    })
}

fn message_id(mail: &str) -> Option<String> {
    let headers = format!("\n{}", mail.split("\n\n").next()?);
    let value = &headers[headers.to_ascii_lowercase().find("\nmessage-id:")?..];
    let id = value.split_once('<')?.1.split_once('>')?.0;
    id.bytes()
        .all(|byte| byte.is_ascii_graphic())
        .then(|| format!("<{id}>"))
}
