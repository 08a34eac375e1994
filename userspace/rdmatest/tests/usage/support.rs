// SPDX-License-Identifier: GPL-2.0-only

//! An empty cache, no tools on the PATH, and a stand-in for a kernel tree.

#[path = "../support/mod.rs"]
mod command;

pub use command::{Ran, assert_has, git, rdmatest};

use std::fs;
use std::path::Path;

pub fn run_in(dir: &Path, args: &[&str]) -> Ran {
    let mut command = rdmatest(args);
    command
        .current_dir(dir)
        .env("RDMATEST_CACHE", dir.join("cache"))
        .env("PATH", dir.join("no-tools"));
    command.output().unwrap().into()
}

/// Makes `dir/linux` look like a kernel tree.
pub fn make_tree(dir: &Path) {
    for (file, text) in [
        ("Makefile", "VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 0\n"),
        ("Kbuild", ""),
        ("Kconfig", ""),
        ("drivers/infiniband/Kconfig", ""),
        ("a.c", "one two two\n"),
    ] {
        let path = dir.join("linux").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}
