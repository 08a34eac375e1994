// SPDX-License-Identifier: GPL-2.0-only

//! `--pcap`: what crosses the fabric and the wire during a test.

use crate::devices::fabric;
use crate::roce::encode;
use crate::sys::packet::Tap;
use anyhow::Result;
use ib_wire::Layout;
use ib_wire::pcap::{self, FileHeader, PacketHeader};
use rdmatest_protocol::{Event, Link, paths};
use std::fs::File;
use std::io::Read;
use std::sync::Mutex;

static FABRIC: Mutex<Option<File>> = Mutex::new(None);

/// Gives up the fabric's capture, whose open file keeps ibdevsim loaded.
pub fn leave_fabric() {
    FABRIC.lock().unwrap().take();
}

pub struct Capture {
    wire: Tap,
}

impl Capture {
    /// `None` unless the host has asked for captures.
    pub fn start() -> Result<Option<Self>> {
        let start = || {
            *FABRIC.lock().unwrap() = fabric::open_capture()?;
            Ok(Self {
                wire: Tap::open(8 * pcap::MAX_LEN)?,
            })
        };
        std::fs::exists(paths::CAPTURE)?.then(start).transpose()
    }

    /// Reports the file of each link that had a packet.
    pub fn finish(self) -> Result<()> {
        let mut fabric = Vec::new();
        FABRIC
            .lock()
            .unwrap()
            .take()
            .map(|mut file| file.read_to_end(&mut fabric))
            .transpose()?;
        let mut wire = encode(&FileHeader::new(pcap::ETHERNET));
        while let Some((time, frame)) = self.wire.next_sent()? {
            if wire.len() + PacketHeader::LEN + frame.len() <= pcap::MAX_LEN {
                wire.extend(encode(&PacketHeader::new(
                    time.as_secs() as u32,
                    time.subsec_micros(),
                    frame.len(),
                )));
                wire.extend(frame);
            }
        }
        for (link, file) in [(Link::Fabric, fabric), (Link::Wire, wire)] {
            if file.len() > FileHeader::LEN {
                Event::capture(link, &file).for_each(super::report);
            }
        }
        Ok(())
    }
}
