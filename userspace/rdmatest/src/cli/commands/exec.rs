// SPDX-License-Identifier: GPL-2.0-only

//! `exec` and `shell`.

use crate::cli::arguments::{FabricArgs, SessionArgs};
use crate::host::{interrupt, progress};
use crate::workflow::exec;
use anyhow::Result;
use std::ffi::OsString;

/// Our own failure, as `env` and `timeout` report theirs. Any other code is the command's.
const FAILED: u8 = 125;
pub const INTERRUPTED: u8 = 130;

impl FabricArgs {
    pub fn fabric(&self) -> exec::Fabric {
        exec::Fabric {
            adapters: self.adapters,
            manager: self.sm,
        }
    }
}

impl SessionArgs {
    fn options(&self) -> exec::Options {
        exec::Options {
            kernel: self.kernel.options(),
            fabric: self.fabric.fabric(),
            prebuilt: self.prebuilt.clone(),
            machine: exec::Machine {
                cpus: self.cpus,
                memory: self.memory,
                writable: self.writable.clone(),
            },
            timeout_scale: self.timeout_scale,
        }
    }
}

pub fn exec(args: &SessionArgs, command: &[OsString]) -> u8 {
    exit_code(exec::exec(&args.options(), command))
}

pub fn shell(args: &SessionArgs) -> u8 {
    exit_code(exec::shell(&args.options()))
}

fn exit_code(result: Result<u8>) -> u8 {
    result.unwrap_or_else(|error| {
        if interrupt::requested() {
            return INTERRUPTED;
        }
        progress::note(format_args!("error: {error:#}"));
        FAILED
    })
}
