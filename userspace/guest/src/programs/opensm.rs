// SPDX-License-Identifier: GPL-2.0-only

//! OpenSM in place of the built-in subnet manager.

use super::{Daemon, command};
use crate::clients::fabric;
use crate::harness::wait;
use crate::sys;
use anyhow::Result;
use ib_wire::control::Control;

const DIR: &str = "/run/opensm";

/// A running OpenSM.
pub struct OpenSm(Daemon);

impl OpenSm {
    /// Turns the built-in SM off, and returns when OpenSM has the subnet up.
    pub fn take_over() -> Result<Self> {
        fabric::control(Control::SmOff)?;
        let _ = std::fs::remove_dir_all(DIR);
        std::fs::create_dir_all(DIR)?;
        // The host's own configuration is for the host's fabric. `-d 2` flushes the log, and the
        // long timeout is for emulated CPUs.
        let options = format!(
            "-F /dev/null -P {DIR}/none -f {DIR}/log -d 2 --sweep 0 --timeout {}",
            wait::timeout().as_millis() / 5
        );
        let mut daemon = Daemon::spawn(
            "opensm",
            command("opensm", &options)
                .env("OSM_CACHE_DIR", DIR)
                .env("OSM_TMP_DIR", DIR),
        )?;

        let log = || sys::read_text(format!("{DIR}/log")).unwrap_or_default();
        let up = wait::until_within("OpenSM to bring the subnet up", 3 * wait::timeout(), || {
            daemon.expect_running()?;
            Ok(log().contains("SUBNET UP").then_some(()))
        });
        up.inspect_err(|_| println!("{}", log()))
            .map(|()| Self(daemon))
    }

    /// Checks that it has run until now, and ends it.
    pub fn stop(self) -> Result<()> {
        self.0.stop()
    }
}
