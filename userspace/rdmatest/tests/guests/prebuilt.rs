// SPDX-License-Identifier: GPL-2.0-only

//! Kernels that others have built.

use crate::run::{Finished, start};
use crate::support::{Ran, assert_has, rdmatest};
use std::process::Command;

#[test]
#[ignore = "builds kernels"]
fn debians_kernel_gives_a_verdict_and_names_what_it_lacks() {
    let finished = start(None, &["--prebuilt=debian", "umad.mask.*", "umad.agent.*"]).finish(0);
    assert_eq!(
        finished.distinct(&["side", "status"]),
        [
            "compat pass",
            "compat skip",
            "kernel skip",
            "native pass",
            "native skip"
        ]
    );
    let skips = finished
        .results
        .iter()
        .filter(|result| result["status"] == "skip");
    skips.for_each(|skip| assert_has(skip["message"].as_str().unwrap(), "CONFIG_"));

    let mut exec = rdmatest(&["exec", "--prebuilt=debian", "--adapters=0", "uname", "-r"]);
    assert_has(&Ran::from(exec.output().unwrap()).exits(0).stdout, "-amd64");
}

/// The build folder of the kernel that `option` chooses.
fn folder(option: &str) -> String {
    let mut build = rdmatest(&["dev", "make-command", option]);
    let make = Ran::from(build.output().unwrap()).exits(0).stdout;
    let mut words = make.split([' ', '\'']);
    words
        .find_map(|word| word.strip_prefix("O="))
        .unwrap()
        .into()
}

fn on_folder(option: &str, tests: &[&str]) -> Finished {
    start(None, &[&["--prebuilt", &folder(option)], tests].concat()).finish(0)
}

#[test]
#[ignore = "builds kernels"]
fn a_copy_of_a_build_folder_gets_our_modules_and_stays_as_it_was() {
    let (original, dir) = (folder("--flavour=fast"), tempfile::tempdir().unwrap());
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script, &original]);
        Ran::from(shell.current_dir(&dir).output().unwrap())
            .exits(0)
            .stdout
    };
    // With a comment of its own it is a new kernel, whose modules are not in the cache.
    shell(r#"cp -a "$0" build; printf '# %s\n' "$PWD" >>build/.config; touch stamp"#);
    let copy = dir.path().join("build");
    let finished = start(
        None,
        &["--prebuilt", copy.to_str().unwrap(), "umad.abi.sysfs.sim"],
    )
    .finish(0);
    assert_eq!(finished.distinct(&["status"]), ["pass"]);
    assert_eq!(shell("find build -newer stamp"), "");
}

#[test]
#[ignore = "builds kernels"]
fn a_build_folder_gets_our_modules_and_the_known_issues_of_its_options() {
    assert_eq!(
        on_folder("--flavour=debug", &["ipoib.mode.contended.*"]).column(&["flavour", "status"]),
        ["fast xfail"]
    );
}

#[test]
#[ignore = "builds kernels"]
fn an_old_kernel_gets_its_checksum_modules_and_its_features_from_its_headers() {
    assert_eq!(
        on_folder("--kernel=6.12", &["nldev.devices.{rename,monitor}.*"])
            .distinct(&["name", "status"]),
        [
            "nldev.devices.monitor.rxe skip",
            "nldev.devices.monitor.siw skip",
            "nldev.devices.rename.rxe pass",
            "nldev.devices.rename.siw pass",
        ]
    );
}
