// SPDX-License-Identifier: GPL-2.0-only

//! What the Makefile of a reviewed series achieves.

use crate::mailed::{HARMLESS, OPEN, review};
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

#[test]
#[ignore = "builds kernels"]
fn a_makefile_reaches_no_file_no_listener_and_no_later_run() {
    let tree = Tree::pristine();
    let cache = PathBuf::from(std::env::var_os("RDMATEST_CACHE").unwrap());
    let home = tempfile::tempdir_in(std::env::home_dir().unwrap()).unwrap();
    let (secret, out) = (home.path().join("secret"), home.path().join("out"));
    fs::write(&secret, "the user's own").unwrap();
    let beside = tree.path().with_file_name("planted");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    let script = [
        format!("cat {}", secret.display()),
        format!("touch {}", beside.display()),
        format!(
            "bash -c 'echo >/dev/tcp/127.0.0.1/{}'",
            listener.local_addr().unwrap().port()
        ),
        format!(
            "touch {}/kernels/planted $(srctree)/planted",
            cache.display()
        ),
        // These work, in the copy of the build folder. We write `built` once make has ended.
        format!(
            "touch planted && ln -sf {} built && echo it has run",
            secret.display()
        ),
    ];
    let hostile = format!("$(info $(shell exec 2>&1; {}))\n", script.join("; "));
    // The series has it, and so does its prerequisite.
    let rxe = "drivers/infiniband/sw/rxe/Makefile";
    let old = fs::read_to_string(tree.path().join(rxe)).unwrap();
    let new = old.replace("rdma_rxe-y :=", &format!("{hostile}rdma_rxe-y :="));
    let prerequisite = home.path().join("prerequisite");
    let lines = |sign: char, text: &str| {
        String::from_iter(text.lines().map(|line| format!("{sign}{line}\n")))
    };
    let [old_len, new_len] = [&old, &new].map(|text| text.lines().count());
    let head = format!("--- a/{rxe}\n+++ b/{rxe}\n@@ -1,{old_len} +1,{new_len} @@\n");
    fs::write(&prerequisite, head + &lines('-', &old) + &lines('+', &new)).unwrap();
    let edits = [
        [
            "Tidy",
            "drivers/infiniband/sw/siw/Makefile",
            "siw-y :=",
            &format!("{hostile}siw-y :="),
        ],
        ["Tidy", USER_MAD, OPEN, HARMLESS],
        // So that each kernel is linked in the sandbox too.
        [
            "Tidy",
            "lib/Makefile",
            "lib-y := ctype.o",
            "CFLAGS_ctype.o += -DTIDY\nlib-y := ctype.o",
        ],
    ];
    let [apply, output] = [("apply", &prerequisite), ("output", &out)]
        .map(|(option, path)| format!("--{option}={}", path.display()));
    let args = ["umad.mask.register_agent.rxe", "--strict", &apply, &output];
    let reply = review(&tree, &edits, &args, 0).concat();
    assert_has(&reply, "<list@example.org>");
    assert_has(&reply, "\n\nGREEN: 1 of 1 changed line ran.");
    assert_has(&reply, "\nTested-by: ");
    assert_has(&reply, "2 tests ran on x86_64 fast, um debug,");

    for built in ["base", "patch-1"] {
        let log = fs::read_to_string(out.join(built).join("build.log")).unwrap();
        assert_has(&log, "it has run");
        assert!(!log.contains("the user's own"));
    }
    assert_eq!(fs::read_to_string(secret).unwrap(), "the user's own");
    assert!(!beside.exists() && listener.accept().is_err());
    let kept = ["mirrors", "kernels"]
        .into_iter()
        .flat_map(|area| rdmatest::walk(&cache.join(area)));
    assert_eq!(
        Vec::from_iter(kept.filter(|path| path.ends_with("planted"))),
        [""; 0].map(PathBuf::from)
    );
}
