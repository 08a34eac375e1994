// SPDX-License-Identifier: GPL-2.0-only

//! Series that git has mailed, for `review`.

use crate::scratch::Tree;
use crate::support::{Ran, git, rdmatest};
use std::fs;
use std::os::unix::fs::PermissionsExt;

/// An edit of `user_mad.c` whose one line runs whenever a device is opened.
pub const OPEN: &str = "\tstream_open(inode, filp);\n";
pub const HARMLESS: &str = "\tret = stream_open(inode, filp);\n";

/// A patch's title, a file, text that occurs once in it, and what that becomes. With no old text, it
/// is the whole file. Edits in a row with one title are one patch.
pub type Edit<'a> = [&'a str; 4];

/// Reviews `edits` on `tree`. Returns what stands before the first subject, and under each.
pub fn review(tree: &Tree, edits: &[Edit<'_>], args: &[&str], code: i32) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    let write = |file: &str, bytes: &[u8]| {
        let path = dir.path().join(file);
        rdmatest::write_atomically(&path, bytes).unwrap();
        if bytes.starts_with(b"#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    };
    let commit = |title: &str| {
        git(dir.path(), &["add", "."]);
        let author = "--author=Author <author@example.org>";
        git(
            dir.path(),
            &["commit", "-qm", title, "--allow-empty", author],
        );
    };
    git(dir.path(), &["init", "-q"]);
    for [_, file, ..] in edits {
        if let Ok(bytes) = fs::read(tree.path().join(file)) {
            write(file, &bytes);
        }
    }
    commit("base");
    let patches = Vec::from_iter(edits.chunk_by(|a, b| a[0] == b[0]));
    for patch in &patches {
        for [_, file, old, new] in *patch {
            if old.is_empty() {
                write(file, new.as_bytes());
                continue;
            }
            let text = fs::read_to_string(dir.path().join(file)).unwrap();
            assert_eq!(text.matches(old).count(), 1, "{old}");
            write(file, text.replace(old, new).as_bytes());
        }
        commit(patch[0][0]);
    }
    let count = format!("-{}", patches.len());
    let options = [
        "--cover-letter",
        "--stdout",
        "--to=list@example.org",
        &count,
    ];
    let sender = ["-c", "user.email=sender@example.org", "format-patch"];
    let mails = git(dir.path(), &[&sender[..], &options].concat());
    let mbox = dir.path().join("mbox");
    fs::write(&mbox, mails.replace('\n', "\r\n")).unwrap();

    let mut command = rdmatest(&["review", "--tree"]);
    command.args([tree.path(), mbox]).args(args);
    // Only the tests of the explorer spend its minute.
    if !args.iter().any(|arg| arg.starts_with("--explore")) {
        command.arg("--explore=0");
    }
    let reply = Ran::from(command.output().unwrap()).exits(code).stdout;
    println!("{reply}");
    reply.split("\n> [PATCH ").map(String::from).collect()
}
