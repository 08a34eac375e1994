// SPDX-License-Identifier: GPL-2.0-only

//! Tagged segments with no payload, whose STag and offset mean nothing (RFC 5041, 5.2).

use super::support::*;

tests! {
    "iwarp.empty_segments" { devices: ["siw"], sides: ["native"] }
    first {}
    later {}
}

/// A write goes where its first segment with data says, whatever an empty one before it has.
fn first(wire: &TcpWire) -> Result<()> {
    let Link { peer, .. } = wire.accept()?;
    peer.send(tagged(WRITE, THEIRS).more())?;
    peer.send(tagged(WRITE, wire.mr.at(0)).data(b"late"))?;
    peer.expect_silence()?;
    wire.expect_memory(0, b"late")
}

/// An empty segment in the middle of a write or at its end may have any STag and offset.
fn later(wire: &TcpWire) -> Result<()> {
    let Link { peer, .. } = wire.accept()?;
    let segments = [
        tagged(WRITE, wire.mr.at(0)).more().data(b"1234"),
        tagged(WRITE, THEIRS).more(),
        tagged(WRITE, wire.mr.at(4)).more().data(b"5678"),
        tagged(WRITE, THEIRS),
        tagged(WRITE, wire.mr.at(100)).data(b"next"),
    ];
    peer.write(&segments.map(|segment| peer.frame(&segment)).concat())?;
    peer.expect_silence()?;
    wire.expect_memory(0, b"12345678")?;
    wire.expect_memory(100, b"next")
}
