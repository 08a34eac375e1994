// SPDX-License-Identifier: GPL-2.0-only

//! The files that commands read and write.

use crate::support::{assert_has, make_tree, rdmatest, run_in};
use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::time::Duration;
use tempfile::tempdir;

const RESULTS: &str = include_str!("../stored/results-1.json");

#[test]
fn report_turns_nothing_that_is_missing_into_a_green_run() {
    let dir = tempdir().unwrap();
    let whole = RESULTS;
    fs::write(
        dir.path().join("whole"),
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    )
    .unwrap();
    fs::write(dir.path().join("cut"), &whole[..whole.len() / 2]).unwrap();
    fs::write(dir.path().join("empty"), "").unwrap();
    run_in(dir.path(), &["report", "whole", "--json", "again"]).exits(1);
    assert_eq!(fs::read_to_string(dir.path().join("again")).unwrap(), whole);

    for (more, named) in [
        ("cut", "cut off"),
        ("empty", "did not finish"),
        ("absent", "absent"),
        ("again", "two results"),
        ("--target=arm", "no file has results for arm"),
        ("--flavour=debug", "a part is missing"),
    ] {
        run_in(dir.path(), &["report", "whole", "--junit", "junit"]).exits(1);
        assert_has(
            &run_in(dir.path(), &["report", "--junit", "junit", "whole", more])
                .exits(2)
                .stderr,
            named,
        );
        assert_eq!(fs::read_to_string(dir.path().join("junit")).unwrap(), "");
    }
    assert_has(
        &run_in(dir.path(), &["report", "whole", "--json", "./whole"])
            .exits(2)
            .stderr,
        "would overwrite it",
    );
    assert_has(
        &run_in(dir.path(), &["report", "whole", "--ktap", "/dev/full"])
            .exits(1)
            .stderr,
        "No space left on device",
    );
}

#[test]
fn no_exit_with_2_leaves_an_older_report() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("out")).unwrap();
    for mistake in [
        "--known-issues=absent",
        "typo.*",
        "--repeat=0",
        "--typo",
        "--ktap=absent/a",
    ] {
        let files = ["out/results.json", "junit.xml", "a.json"].map(|name| dir.path().join(name));
        fs::write(&files[0], RESULTS).unwrap();
        let convert = [
            "report",
            "out/results.json",
            "--junit=junit.xml",
            "--json=a.json",
        ];
        run_in(dir.path(), &convert).exits(1);
        let args = [
            "run",
            mistake,
            "--output",
            "out",
            "--junit=junit.xml",
            "--json",
            "a.json",
        ];
        run_in(dir.path(), &args).exits(2);
        let left = files.map(|file| fs::read_to_string(file).unwrap_or_default());
        assert_eq!(left, [""; 3], "{mistake}");
    }
}

#[test]
fn a_file_that_is_not_our_report_stays_whole_until_the_new_one_is_ready() {
    let dir = tempdir().unwrap();
    let mine = dir.path().join("results.json");
    let text = "mine\n".repeat(10_000);
    fs::write(&mine, &text).unwrap();
    fs::write(dir.path().join("saved"), RESULTS).unwrap();
    for words in [
        "run --typo --json results.json",
        "run typo.* --junit results.json",
        "run typo.* --output .",
        "report absent --ktap results.json",
        "mutate absent --json results.json",
        "build --tree absent --out results.json",
    ] {
        run_in(dir.path(), &Vec::from_iter(words.split(' '))).exits(2);
        assert!(fs::read_to_string(&mine).unwrap() == text, "{words}");
    }
    run_in(dir.path(), &["report", "saved", "--json", "results.json"]).exits(1);
    assert_eq!(fs::read_to_string(&mine).unwrap(), RESULTS);
}

#[test]
fn a_usage_error_of_review_replay_or_report_changes_no_file() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("saved"), RESULTS).unwrap();
    fs::write(dir.path().join("other"), RESULTS).unwrap();
    fs::write(dir.path().join("mbox"), "From x").unwrap();
    for words in [
        "review --reply mbox",
        "review --reply mbox umad.*",
        "review --json saved --output out absent",
        "review mbox typo.* --json saved --reply new",
        "review mbox --target typo --json saved",
        "review mbox --json saved --reply mbox",
        "review mbox --json saved --reply absent/reply",
        "replay --json saved umad.abi.sysfs.rxe",
        "replay --json saved absent umad.abi.sysfs.rxe",
        "replay other umad.typo --json saved --output out",
        "report --json saved",
        "report other --target typo --json saved --ktap new",
    ] {
        run_in(dir.path(), &Vec::from_iter(words.split(' '))).exits(2);
        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert!(
            read("saved") == RESULTS && read("mbox") == "From x",
            "{words}"
        );
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 3, "{words}");
    }
}

#[test]
fn no_output_takes_the_place_of_an_input_or_of_another_output() {
    let dir = tempdir().unwrap();
    make_tree(dir.path());
    fs::create_dir_all(dir.path().join("out/x86_64-fast")).unwrap();
    fs::write(dir.path().join("linux/COPYING"), "GPL").unwrap();
    std::os::unix::fs::symlink("mine", dir.path().join("link")).unwrap();
    let inputs = ["mine", "out/x86_64-fast/config"].map(|name| dir.path().join(name));
    inputs
        .iter()
        .for_each(|file| fs::write(file, "# mine").unwrap());
    for (words, named) in [
        ("run --known-issues mine --json mine", "would overwrite it"),
        ("run --kconfig mine --summary link", "would overwrite it"),
        ("run --patch mine --ktap ./mine", "would overwrite it"),
        (
            "run --kconfig out/x86_64-fast/config --output out",
            "would overwrite it",
        ),
        ("run --bsae mine --json mine", "--bsae"),
        ("mutate mine --json mine", "would overwrite it"),
        (
            "abi-diff 7.3 7.2 --known-issues mine --save mine",
            "would overwrite it",
        ),
        ("build --kconfig mine --out mine", "would overwrite it"),
        ("bisect a b --json mine -- sh mine", "would overwrite it"),
        ("run --json twice --junit twice", "two reports"),
        ("run --output out --junit out/results.json", "two reports"),
        ("abi-diff 7.3 7.2 --json twice --save twice", "two reports"),
        ("run --json linux/a.c", "the kernel's source is there"),
        ("run --json linux/COPYING", "the kernel's source is there"),
        ("build --out linux/COPYING", "the kernel's source is there"),
        (
            "review out --reply out/x86_64-fast/config",
            "would overwrite it",
        ),
        ("run --output linux", "the kernel's source is there"),
    ] {
        let ran = run_in(dir.path(), &Vec::from_iter(words.split(' '))).exits(2);
        assert_has(&ran.stderr, named);
    }
    assert_eq!(
        inputs.map(|file| fs::read_to_string(file).unwrap()),
        ["# mine"; 2]
    );
    assert_ne!(
        fs::read_to_string(dir.path().join("linux/a.c")).unwrap(),
        ""
    );
}

#[test]
fn sigterm_ends_a_command_that_waits_for_its_input() {
    let dir = tempdir().unwrap();
    let pipe = dir.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    for args in [
        &["report"][..],
        &["run", "--known-issues"],
        &["run", "--bundle"],
    ] {
        let mut command = rdmatest(args);
        command
            .arg(&pipe)
            .env("RDMATEST_CACHE", dir.path().join("cache"));
        let mut child = command.spawn().unwrap();
        // This works once the command has opened the other end.
        let mut options = fs::File::options();
        options
            .write(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        let _writer = loop {
            assert_eq!(child.try_wait().unwrap(), None, "{args:?}");
            match options.open(&pipe) {
                Ok(writer) => break writer,
                Err(_) => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(2), "{args:?}");
    }
}
