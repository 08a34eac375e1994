// SPDX-License-Identifier: GPL-2.0-only

//! The far end of one connection of siw.

use super::segment::{Cause, TERMINATE, untagged};
use super::{Segment, Startup};
use crate::executor::{self, File, trace};
use crate::harness::check::{expect_bytes, expect_eq, expect_that, go_on};
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context, Result, anyhow};
use rdmatest_ops::{Data, Kind, Op, Via, packets};
use std::net::TcpStream;
use std::time::Duration;

pub struct Peer {
    stream: File<TcpStream>,
    /// Whether the start-up has agreed on CRCs.
    pub has_crc: bool,
}

impl Peer {
    pub fn new(stream: File<TcpStream>) -> Result<Self> {
        stream.turn_on(libc::IPPROTO_TCP, libc::TCP_NODELAY)?;
        stream.set_read_timeout(Some(wait::timeout()))?;
        Ok(Self {
            stream,
            has_crc: false,
        })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        // A frame ends in the CRC of its keys and addresses, which differ from run to run.
        self.send_via(Data::from_bytes("", Kind::Ignored, bytes), Via::Tcp)
    }

    fn send_via(&self, packet: Data, via: Via) -> Result<()> {
        let op = Op::Send {
            fd: self.stream.fd(),
            name: "bytes to siw",
            packet,
            via,
        };
        executor::step(op).result.context("write to siw")?;
        Ok(())
    }

    /// Writes each piece once siw has dealt with the one before it.
    pub fn write_apart<'a>(&self, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<()> {
        for piece in pieces {
            self.write(piece).and_then(|()| wait::until_idle())?;
        }
        Ok(())
    }

    /// Forgets the connection, so that the next segment of siw gets an RST.
    pub fn vanish(self) -> Result<()> {
        // Its close then sends neither a FIN nor an RST, as on a host that loses power.
        self.stream
            .turn_on(libc::IPPROTO_TCP, libc::TCP_REPAIR)
            .context("TCP_REPAIR")
    }

    fn read(&self, name: &'static str, kind: Kind, len: usize) -> Result<Vec<u8>> {
        match self.stream.receive(name, kind, len, libc::MSG_WAITALL) {
            Ok(bytes) if bytes.len() == len => Ok(bytes),
            Ok(_) if self.hears_within(Duration::ZERO)? => {
                Err(anyhow!("failed to fill whole buffer")).context("read from siw")
            }
            Ok(_) | Err(Errno::EAGAIN) => Err(wait::timed_out("bytes from siw")),
            Err(errno) => Err(std::io::Error::from_raw_os_error(errno.0)).context("read from siw"),
        }
    }

    #[track_caller]
    pub fn expect_startup(&self, expected: Startup) -> Result<()> {
        let expected = expected.encode();
        let (header, data) = expected.split_at(Startup::HEADER_LEN);
        go_on(expect_bytes(
            "the start-up frame",
            &self.read("MPA start-up frame from siw", Kind::Plain, header.len())?,
            header,
        ));
        expect_bytes(
            "its private data",
            &self.read("MPA private data from siw", Kind::Plain, data.len())?,
            data,
        )
    }

    /// MPA's frame around a segment: its length, padding and a CRC.
    pub fn frame(&self, segment: &Segment) -> Vec<u8> {
        packets::mpa_frame(&segment.0, self.has_crc)
    }

    pub fn send(&self, segment: Segment) -> Result<()> {
        let packet = Data::from_bytes("", packets::DDP_SEGMENT, segment.0);
        self.send_via(
            packet,
            Via::Mpa {
                has_crc: self.has_crc,
            },
        )
    }

    /// Waits for a frame, and checks its CRC.
    pub fn receive(&self) -> Result<Segment> {
        let framing = |len| trace::without(|| self.read("", Kind::Ignored, len));
        let length = framing(2)?;
        let len = usize::from(u16::from_be_bytes([length[0], length[1]]));
        let segment = self.read("segment from siw", packets::DDP_SEGMENT, len)?;
        let padding = framing((2 + len).next_multiple_of(4) - 2 - len)?;
        let crc = framing(4)?;
        if self.has_crc {
            expect_bytes(
                "the CRC",
                &crc,
                &packets::mpa_crc(&[&length[..], &segment, &padding].concat()),
            )?;
        }
        Ok(Segment(segment))
    }

    #[track_caller]
    pub fn expect(&self, expected: Segment) -> Result<()> {
        expect_bytes("the segment", &self.receive()?.0, &expected.0)
    }

    /// Checks that `data` comes in segments, each with the `header` for its offset. Returns how many.
    #[track_caller]
    pub fn expect_message(&self, data: &[u8], header: impl Fn(usize) -> Segment) -> Result<usize> {
        let (mut offset, mut count) = (0, 0);
        while offset < data.len() {
            let (got, expected) = (self.receive()?, header(offset));
            let end = data
                .len()
                .min(offset + got.0.len().saturating_sub(expected.0.len()).max(1));
            let expected = if end < data.len() {
                expected.more()
            } else {
                expected
            };
            expect_bytes("the segment", &got.0, &expected.data(&data[offset..end]).0)?;
            (offset, count) = (end, count + 1);
        }
        Ok(count)
    }

    /// Waits for a TERMINATE, and returns the word that has its cause.
    pub fn terminate(&self) -> Result<[u8; 4]> {
        let got = self.receive()?.0;
        let (header, rest) = got
            .split_at_checked(Segment::UNTAGGED_LEN)
            .context("a short TERMINATE")?;
        expect_bytes("the TERMINATE's header", header, &untagged(TERMINATE, 1).0)?;
        rest.first_chunk()
            .copied()
            .context("a TERMINATE with no cause")
    }

    /// Checks that siw gives this `cause`, and closes the connection.
    #[track_caller]
    pub fn expect_terminate(&self, cause: Cause) -> Result<()> {
        // siw has that word as a bit field. This is a known issue, which `iwarp.refusals.layout` shows,
        // and which would otherwise hide every cause.
        let word = self.terminate()?;
        let [low, code, ..] = u32::from_ne_bytes(word).to_le_bytes();
        let as_bit_field = Cause(low & 0xf, low >> 4, code);
        let got = if word.starts_with(&cause.encode()) {
            cause
        } else {
            as_bit_field
        };
        go_on(expect_eq("cause of the TERMINATE", got, cause));
        self.expect_closed()
    }

    /// Whether data or the end of the stream comes within `time`.
    pub fn hears_within(&self, time: Duration) -> Result<bool> {
        Ok(self.stream.is_readable_within(time)?)
    }

    #[track_caller]
    pub fn expect_silence(&self) -> Result<()> {
        wait::until_idle()?;
        expect_that(
            "silence",
            !self.hears_within(Duration::ZERO)?,
            "data or a close",
        )
    }

    #[track_caller]
    pub fn expect_closed(&self) -> Result<()> {
        // Whether that is a FIN or an RST depends on what siw has left unread.
        let got = trace::without(|| self.stream.receive("", Kind::Ignored, 1, 0));
        let got = got
            .map(|bytes| bytes.len())
            .map_err(|errno| std::io::Error::from_raw_os_error(errno.0).kind());
        expect_that(
            "the connection to be closed",
            matches!(got, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)),
            got,
        )
    }
}
