// SPDX-License-Identifier: GPL-2.0-only

//! An adapter that is removed under IPoIB.

use crate::devices::ipoib::{Interfaces, Sockets};
use crate::tests::prelude::*;

tests! {
    "ipoib.removal" { devices: ["sim"], ships: ["ib_ipoib"], sides: ["native"] }
    unacknowledged_send {
        config: ["INFINIBAND_IPOIB_CM"],
        logs: [
            "*enabling connected mode*",
            "*will cause multicast packet drops*",
            "*timing out; 1 sends not completed",
        ],
    }
}

/// An interface whose connected peer has stopped answering can be removed, and leaves nothing.
fn unacknowledged_send(net: &Interfaces) -> Result<()> {
    let sockets = net.plug_in("", "connected")?;
    control("fault silence hold kind=rc from=0/1")?;
    let Sockets([socket, _]) = &sockets;
    socket.send(&[0; 100])?;
    fabric::expect_hits("silence", 1)?;
    control("remove 0")?;
    expect_eq("faults of the adapter's users", fabric::view("state", "violations=0")?.len(), 1)
}
