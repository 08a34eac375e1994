// SPDX-License-Identifier: GPL-2.0-only

//! What the Makefile of a reviewed series achieves.

use crate::mailed::{HARMLESS, OPEN, review};
use crate::scratch::{Tree, USER_MAD};
use crate::support::assert_has;
use rdmatest::host::files;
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
    let makefile = format!(
        "$(info $(shell exec 2>&1; {}))\nrdma_rxe-y :=",
        script.join("; ")
    );
    let edits = [
        [
            "Tidy",
            "drivers/infiniband/sw/rxe/Makefile",
            "rdma_rxe-y :=",
            &makefile,
        ],
        ["Tidy", USER_MAD, OPEN, HARMLESS],
    ];
    let args = [
        "umad.mask.register_agent.rxe",
        "--strict",
        "--output",
        out.to_str().unwrap(),
    ];
    let reply = review(&tree, &edits, &args, 0).concat();
    assert_has(&reply, "<list@example.org>");
    assert_has(&reply, "\n\nGREEN: 1 of 1 changed line ran.");
    assert_has(&reply, "\nTested-by: ");

    let log = fs::read_to_string(out.join("patch-1/build.log")).unwrap();
    assert_has(&log, "it has run");
    assert!(!log.contains("the user's own"));
    assert_eq!(fs::read_to_string(secret).unwrap(), "the user's own");
    assert!(!beside.exists() && listener.accept().is_err());
    let kept = ["mirrors", "kernels"]
        .into_iter()
        .flat_map(|area| files::walk(&cache.join(area)));
    assert_eq!(
        Vec::from_iter(kept.filter(|path| path.ends_with("planted"))),
        [""; 0].map(PathBuf::from)
    );
}
