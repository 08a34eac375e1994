// SPDX-License-Identifier: GPL-2.0-only

//! Kernels that others have built.

use crate::run::{Finished, start};
use crate::support::{Ran, assert_has, rdmatest};
use std::process::Command;
use tempfile::TempDir;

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

/// A copy of the default kernel's build folder, which the cache has never seen.
struct Copied(TempDir);

impl Copied {
    fn new() -> Self {
        let copied = Self(tempfile::tempdir().unwrap());
        let original = folder("--flavour=fast");
        let original = shlex::try_quote(&original).unwrap();
        copied.shell(&format!(
            "cp -a {original} build; echo \"# $PWD\" >>build/.config"
        ));
        copied
    }

    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell.args(["-ec", script]).current_dir(&self.0).output();
        Ran::from(output.unwrap()).exits(0).stdout
    }

    #[track_caller]
    fn run(&self, test: &str, code: i32) -> Vec<String> {
        let build = self.0.path().join("build");
        let args = ["--prebuilt", build.to_str().unwrap(), test];
        start(None, &args).finish(code).distinct(&["status"])
    }
}

#[test]
#[ignore = "builds kernels"]
fn a_copy_of_a_build_folder_gets_our_modules_and_stays_as_it_was() {
    let copied = Copied::new();
    copied.shell("touch stamp");
    assert_eq!(copied.run("umad.abi.sysfs.sim", 0), ["pass"]);
    assert_eq!(copied.shell("find build -newer stamp"), "");
}

#[test]
#[ignore = "builds kernels"]
fn a_header_that_was_put_right_is_read_again() {
    let copied = Copied::new();
    copied.shell(
        "mkdir tree; tar -C build/source -c include/uapi arch/x86/include/uapi | tar -C tree -x
         ln -sfn ../tree build/source",
    );
    for (version, code, status) in [(6, 1, "fail"), (5, 0, "pass")] {
        copied.shell(&format!(
            "sed -i '/define IB_USER_MAD_ABI_VERSION/s/.$/{version}/' tree/include/uapi/rdma/ib_user_mad.h"
        ));
        assert_eq!(copied.run("umad.abi.numbers", code), [status]);
    }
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
