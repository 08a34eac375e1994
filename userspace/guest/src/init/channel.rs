// SPDX-License-Identifier: GPL-2.0-only

//! The one ordered channel to the host.

use anyhow::{Context, Result};
use rdmatest_protocol::{Event, Record};
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

/// Facility `user`, level `err`: even a quiet console shows it, and no kernel message has it.
const PRIORITY: u8 = 8 + 3;

/// Numbers records and writes them to the kernel's log.
pub struct Channel {
    kmsg: File,
    next: Mutex<u32>,
}

impl Channel {
    /// Needs `/dev`.
    pub fn open() -> Result<Self> {
        let kmsg = File::options()
            .write(true)
            .open("/dev/kmsg")
            .context("/dev/kmsg")?;
        Ok(Self {
            kmsg,
            next: 0.into(),
        })
    }

    /// A record that cannot be written leaves a gap in the numbers, which the host sees.
    pub fn send(&self, event: Event) {
        let mut next = self.next.lock().unwrap();
        let record = Record {
            number: *next,
            event,
        };
        *next += 1;
        let _ = (&self.kmsg).write(format!("<{PRIORITY}>{}\n", record.encode()).as_bytes());
    }
}
