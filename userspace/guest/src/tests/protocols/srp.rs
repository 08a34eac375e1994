// SPDX-License-Identifier: GPL-2.0-only

//! What only SRP has.

use crate::fixtures::protocols::srp::{self, SERVICE_GUID};
use crate::fixtures::protocols::storage::{Storage, entries};
use crate::harness::sweep;
use crate::tests::prelude::*;

tests! {
    "srp.targets" { devices: ["rxe"], sides: ["native"] }

    options {}
    failed_commands { idle: 200, config: ["FAULT_INJECTION_STACKTRACE_FILTER"] }
}

/// A target is not added if one of its options is unknown, malformed or out of range, whatever came before that.
fn options(storage: &Storage) -> Result<()> {
    for option in [
        "colour=red",
        "ch_count=0",
        "cmd_sg_entries=256",
        "comp_vector=x",
        "dest=none",
        "initiator_ext=x",
        "io_class=1",
        "max_cmd_per_lun=0",
        "max_it_iu_size=-1",
        "queue_size=0",
        "sg_tablesize=0",
        "src=none",
        "target_can_queue=0",
        "tl_retry_count=8",
    ] {
        let added = srp::add_target(&storage.device, SERVICE_GUID, &format!(",{option}"));
        let errno = added.err().and_then(|error| error.downcast().ok());
        expect_eq(&format!("error of {option}"), errno, Some(Errno::EINVAL))?;
        expect_eq("hosts", entries("/sys/class/scsi_host", "").len(), 0)?;
    }
    Ok(())
}

/// Whichever allocation the target fails for a command, the data is right, and later commands work.
fn failed_commands(storage: &Storage) -> Result<()> {
    let disks = storage.open(&storage.connect()?)?;
    let exchange = || disks.exchange(0, 0..64 << 10);
    sweep::fail_each_in("ib_srpt", exchange, exchange)
}
