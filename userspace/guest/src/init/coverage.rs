// SPDX-License-Identifier: GPL-2.0-only

//! Sends gcov's counts to the host.

use crate::{programs, sys};
use anyhow::Result;
use rdmatest_protocol::archive;
use std::fs;
use std::io::Write;

/// Counts outlive the modules that tests unload.
const DIR: &str = "/sys/kernel/debug/gcov";

fn collect(dir: &str, found: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
    for name in sys::list(dir)? {
        let path = format!("{dir}/{name}");
        if name.ends_with(".gcda") {
            let counts = fs::read(&path)?;
            found.push((path, counts));
        } else if fs::symlink_metadata(&path)?.is_dir() {
            collect(&path, found)?;
        }
    }
    Ok(())
}

pub fn send() -> Result<()> {
    let mut found = Vec::new();
    collect(DIR, &mut found)?;
    let files: Vec<_> = found
        .iter()
        .map(|(path, counts)| (path.as_bytes(), &counts[..]))
        .collect();
    Ok(programs::session::open_port()?.write_all(&archive::encode(&files))?)
}
