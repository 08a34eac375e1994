// SPDX-License-Identifier: GPL-2.0-only

//! The latest packets between the scripted peer and rxe, in the words of the simulator's record.

use super::Datagram;
use ib_wire::Layout;
use ib_wire::transport::Bth;
use std::collections::VecDeque;
use std::sync::Mutex;

const KEPT: usize = 16;
static LATEST: Mutex<VecDeque<(bool, Bth, usize)>> = Mutex::new(VecDeque::new());

pub(super) fn record(is_from_peer: bool, datagram: &Datagram) {
    if let Some(len) = datagram.transport.len().checked_sub(Bth::LEN) {
        let mut latest = LATEST.lock().unwrap();
        if latest.len() == KEPT {
            latest.pop_front();
        }
        latest.push_back((is_from_peer, Bth::decode(&datagram.transport), len));
    }
}

pub fn print() {
    for (
        is_from_peer,
        Bth {
            opcode, qpn, psn, ..
        },
        len,
    ) in LATEST.lock().unwrap().drain(..)
    {
        let ends = if is_from_peer {
            "from=peer to=rxe"
        } else {
            "from=rxe to=peer"
        };
        println!("packet kind=roce {ends} opcode={opcode:#04x} qp={qpn} psn={psn:#x} len={len}");
    }
}
