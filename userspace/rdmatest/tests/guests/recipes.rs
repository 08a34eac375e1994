// SPDX-License-Identifier: GPL-2.0-only

//! What the shell lines of a bug report expect of a machine, under `exec` and as a `--script`.

use crate::run::start;
use crate::support::{Ran, rdmatest};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a shell script into `dir`, and returns the option that runs it.
pub fn script(dir: &Path, name: &str, body: &str) -> String {
    let path = dir.join(name).with_extension("sh");
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("--script={}", path.display())
}

#[test]
#[ignore = "builds kernels"]
fn the_guest_of_exec_is_a_small_machine() {
    let recipe = "
        exec 2>&1; set -e
        nproc
        cut -c-3 /sys/devices/system/clocksource/clocksource0/current_clocksource
        modprobe rdma_rxe; modprobe tun
        ip link add link rxenet name m0 type macvlan
        ip link add link rxenet name v5 type vlan id 5
        ip link add b0 type bond mode active-backup
        rmmod ib_ipoib; modprobe ib_ipoib send_queue_size=256
        cat /sys/module/ib_ipoib/parameters/send_queue_size
        unshare -u -p -f true
        unshare -n -m sh -c 'nsenter -t $$ -n -m true'
        ip netns add left-behind
        ipcmk -M 4096 >/dev/null
        ibv_rc_pingpong -d rxe0 -g 0 -n 5 >/dev/null &
        until ss -ltn | grep -q 18515; do sleep 0.1; done
        ibv_rc_pingpong -d rxe0 -g 0 -n 5 localhost >/dev/null";
    let mut command = rdmatest(&["exec", "--cpus=2", "sh", "-c", recipe]);
    assert_eq!(
        Ran::from(command.output().unwrap()).exits(0).stdout,
        "2\ntsc\n256\n"
    );
}

#[test]
#[ignore = "builds kernels"]
fn exec_changes_only_the_folders_that_it_may() {
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    fs::create_dir(dir.path().join("out, put")).unwrap();
    fs::write(dir.path().join("kept"), "old\n").unwrap();
    let recipe = "
        exec 2>&1; set -e
        cat kept; echo new >kept
        cat /sys/class/infiniband/ibdevsim0/hca_type >'out, put/model'
        awk '/^MemTotal/ { exit $2 < 1500000 }' /proc/meminfo
        ip tuntap add tap0 mode tap
        grep -qw rdma /sys/fs/cgroup/cgroup.controllers
        ibv_rc_pingpong -d ibdevsim0 -e -c -n 5 >/dev/null &
        until ss -ltn | grep -q 18515; do sleep 0.1; done
        ibv_rc_pingpong -d ibdevsim1 -e -c -n 5 localhost >/dev/null";
    let mut command = rdmatest(&[
        "exec",
        "--memory=1.6G",
        "--writable=out, put",
        "sh",
        "-c",
        recipe,
    ]);
    assert_eq!(
        Ran::from(command.current_dir(&dir).output().unwrap())
            .exits(0)
            .stdout,
        "old\n"
    );
    let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
    assert_eq!(
        [read("kept"), read("out, put/model")],
        ["old\n", "ibdevsim\n"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn each_script_gets_a_result() {
    let dir = tempfile::tempdir().unwrap();
    let options = [
        (
            "good",
            "echo connected >/sys/class/net/ib1/mode && rdma link",
        ),
        ("bad", "exit 3"),
        ("absent", "echo no such thing; exit 77"),
        ("lacking", "no-such-tool"),
        ("unrunnable", "/etc/passwd"),
    ]
    .map(|(name, body)| script(dir.path(), name, body));
    let mut arguments = vec!["script.*"];
    arguments.extend(options.iter().map(String::as_str));
    assert_eq!(
        start(None, &arguments)
            .finish(1)
            .distinct(&["name", "status"]),
        [
            "script.user.run fail",
            "script.user.run.absent skip",
            "script.user.run.bad fail",
            "script.user.run.good pass",
            "script.user.run.lacking error",
            "script.user.run.unrunnable error",
        ]
    );
}

#[test]
#[ignore = "builds kernels"]
fn a_script_that_lacks_a_program_has_no_verdict_even_with_the_console_off() {
    let dir = tempfile::tempdir().unwrap();
    let lacking = script(dir.path(), "lacking", "dmesg -D; no-such-tool");
    let finished = start(None, &[&lacking, "script.*"]).finish(2);
    assert_eq!(
        finished.distinct(&["status", "signature"]),
        ["error harness"]
    );
}
