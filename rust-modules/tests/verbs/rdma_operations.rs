// SPDX-License-Identifier: GPL-2.0-only

//! RDMA WRITE, RDMA READ and atomics, on registered memory.

use crate::cm::{self, End};
use crate::kunit_helpers::pair::{pattern, Pair, Tuning, RC};
use crate::kunit_helpers::{Outcome, Test};
use crate::wire::verbs::Operation::{
    self, CompareSwap, FetchAdd, Invalidate, Read, SendAndInvalidate, Write,
};
use crate::wire::verbs::Status::{self, RemoteAccess, RemoteInvalidRequest, Success};
use crate::wire::verbs::{access, Opcode, Remote, SendRequest};
use core::ops::Range;

// iWARP has no immediate data and no atomics, and its sender is not told why a request was refused.
crate::tests! {
    "verbs.rdma" { devices: ["rxe", "sim"] }
    write { devices: ["rxe", "siw", "sim"] }
    write_with_immediate {}
    read { devices: ["rxe", "siw", "sim"] }
    many_reads { devices: ["rxe", "siw", "sim"] }
    unaligned_region { devices: ["rxe", "siw", "sim"] }
    atomics {}
    forbidden { log_sets: ["rxe_failed_send"] }
    forbidden_statuses { log_sets: ["rxe_failed_send"] }
    invalidation { log_sets: ["rxe_failed_send"] }
    new_key { guards: "001345339f4c (\"RDMA/rxe: Separate HW and SW l/rkeys\")", log_sets: ["rxe_failed_send"] }
}

/// The length of the region, which starts where `b`'s memory does.
pub(crate) const REGION: usize = 8192;
/// Where reads land in `a`'s memory, past its pattern.
pub(crate) const LANDING: usize = 16384;
/// Around no, one, two and several packets.
const LENGTHS: [usize; 8] = [0, 1, 1023, 1024, 1025, 2048, 2051, 8000];

/// A connection whose `b` has a region that `a` can name.
pub(crate) struct Exposed<'a> {
    t: &'a Test<'a>,
    pub(crate) pair: Pair<'a, End>,
    pub(crate) remote: Remote,
}

impl<'a> Exposed<'a> {
    pub(crate) const TUNING: Tuning = Tuning {
        access: access::ALL,
        reads: 2,
        ..Tuning::DEFAULT
    };

    fn new(t: &'a Test<'a>) -> Outcome<Self> {
        match t.port.is_iwarp() {
            true => Self::by_cm(t),
            false => Self::tuned(t, Self::TUNING, access::ALL),
        }
    }

    pub(crate) fn by_cm(t: &'a Test<'a>) -> Outcome<Self> {
        Self::of(t, cm::connect(t)?, access::WRITE | access::READ)
    }

    /// With `flags` for the region.
    pub(crate) fn tuned(t: &'a Test<'a>, tuning: Tuning, flags: i32) -> Outcome<Self> {
        let Pair { a, b, .. } = Pair::tuned(t, RC, tuning)?;
        Self::of(t, Pair::of(t, [a, b].map(End::Plain), tuning.ipv4)?, flags)
    }

    fn of(t: &'a Test<'a>, pair: Pair<'a, End>, flags: i32) -> Outcome<Self> {
        let remote = register(&pair, 0..REGION, flags)?;
        Ok(Self { t, pair, remote })
    }

    /// Waits until `b` has placed what was written. On iWARP, a write completes as soon as TCP has taken it.
    pub(crate) fn await_placement(&self) -> Outcome {
        match self.t.port.is_iwarp() {
            true => self.perform(Read(self.remote), 2 * LANDING - 1..2 * LANDING),
            false => Ok(()),
        }
    }

    fn post(&self, id: u64, operation: Operation, bytes: Range<usize>) -> Outcome {
        Ok(self
            .pair
            .a
            .perform(operation, self.pair.request(id)?, &[bytes])?)
    }

    /// Checks that an operation on `a`'s `bytes` succeeds.
    pub(crate) fn perform(&self, operation: Operation, bytes: Range<usize>) -> Outcome {
        self.post(1, operation, bytes)?;
        let got = self
            .pair
            .a
            .wait(self.t.timeout_ms)
            .map(|got| (got.id, got.status, got.opcode));
        self.t.expect_eq(
            "id, status and opcode of a completion",
            got,
            Some((1, Success, operation.opcode())),
        )?;
        match operation {
            Write(_) => self.await_placement(),
            _ => Ok(()),
        }
    }

    /// Checks that a read brings the pattern from `first` on, and nothing more.
    pub(crate) fn expect_read(&self, first: usize, len: usize) -> Outcome {
        self.pair.a.fill(LANDING..LANDING + len + 1, |_| 0)?;
        self.perform(Read(self.remote.at(first as isize)), LANDING..LANDING + len)?;
        self.expect_landed(LANDING, first, len)
    }

    pub(crate) fn expect_landed(&self, at: usize, first: usize, len: usize) -> Outcome {
        let got = self.pair.a.read(at..at + len + 1)?;
        let wrong = (0..=len).find(|&offset| {
            got[offset]
                != if offset < len {
                    pattern(first + offset)
                } else {
                    0
                }
        });
        self.t.expect_eq("first wrong byte of a read", wrong, None)
    }

    /// Checks that an operation fails, flushes the next and touches no memory. Returns its status.
    fn expect_refusal(&self, operation: Operation, len: usize) -> Outcome<Status> {
        let start = if matches!(operation, Write(_)) {
            0
        } else {
            LANDING
        };
        self.pair.b.fill(0..REGION + 1, |_| 0xee)?;
        self.post(1, operation, start..start + len)?;
        self.post(2, Write(self.remote), 0..8)?;
        let status = self.pair.expect_failure(&self.pair.a, 1)?;
        self.pair.expect_flushed(&self.pair.a, 2..3)?;
        self.t.expect_eq(
            "first byte that was written",
            self.pair
                .b
                .read(0..REGION + 1)?
                .iter()
                .position(|&byte| byte != 0xee),
            None,
        )?;
        self.t.expect_eq(
            "first byte that was read",
            self.pair
                .a
                .read(LANDING..LANDING + len)?
                .iter()
                .position(|&byte| byte != 0),
            None,
        )?;
        Ok(status)
    }
}

fn register(pair: &Pair<'_, End>, bytes: Range<usize>, flags: i32) -> Outcome<Remote> {
    let remote = pair.b.register(pair.request(7)?, bytes, flags)?;
    pair.expect_next(&pair.b, 7, Success).map(|_| remote)
}

/// A write of any length around the MTU puts just its bytes in place, and its target hears nothing.
fn write(t: &Test<'_>) -> Outcome {
    let ends = Exposed::new(t)?;
    for len in LENGTHS {
        ends.pair.b.fill(0..REGION, |_| 0)?;
        ends.perform(Write(ends.remote.at(3)), 5..5 + len)?;

        t.expect_bytes(
            "the bytes before a write",
            &ends.pair.b.read(0..3)?,
            &[0; 3],
        )?;
        ends.pair.expect_bytes(3..3 + len, 5)?;
    }
    ends.pair.expect_nothing_arrived()
}

/// A write with immediate data uses a receive up, which reports the write's length and is not written to.
fn write_with_immediate(t: &Test<'_>) -> Outcome {
    let Exposed { pair, remote, .. } = Exposed::new(t)?;
    for len in LENGTHS {
        let request = SendRequest {
            immediate: Some(t.random()),
            ..pair.request(1)?
        };
        pair.receive(2, LANDING..LANDING + 8)?;
        pair.a
            .perform(Write(remote), request, core::slice::from_ref(&(0..len)))?;
        pair.expect_next(&pair.a, 1, Success)?;
        let got = t.expect_some("a receive's completion", pair.b.wait(t.timeout_ms))?;
        t.expect_eq(
            "id, opcode, length and immediate data",
            got.arrival
                .map(|arrival| (got.id, got.opcode, arrival.len as usize, arrival.immediate)),
            Some((2, Opcode::ReceiveWrite, len, request.immediate)),
        )?;
        pair.expect_bytes(0..len, 0)?;
        pair.expect_bytes(LANDING..LANDING, 0)?;
    }
    Ok(())
}

/// A read of any length around the MTU brings just its bytes.
fn read(t: &Test<'_>) -> Outcome {
    let ends = Exposed::new(t)?;
    ends.pair.b.fill(0..REGION, pattern)?;
    LENGTHS
        .into_iter()
        .try_for_each(|len| ends.expect_read(7, len))?;

    ends.expect_read(REGION - 100, 100)
}

/// Reads past the number that may be outstanding wait their turn, and complete in order among writes.
fn many_reads(t: &Test<'_>) -> Outcome {
    let ends = Exposed::new(t)?;
    ends.pair.b.fill(0..REGION, pattern)?;
    let landing = |id: u64| LANDING + 2000 * id as usize;
    for id in 0..8 {
        if id == 4 {
            ends.post(id, Write(ends.remote), 0..1500)
        } else {
            ends.post(
                id,
                Read(ends.remote.at(id as isize)),
                landing(id)..landing(id) + 1500,
            )
        }?;
    }
    (0..8).try_for_each(|id| ends.pair.expect_next(&ends.pair.a, id, Success).map(drop))?;
    (0..8)
        .filter(|&id| id != 4)
        .try_for_each(|id| ends.expect_landed(landing(id), id as usize, 1500))
}

/// A region that starts and ends inside pages maps each of its bytes to the right place.
fn unaligned_region(t: &Test<'_>) -> Outcome {
    let mut ends = Exposed::new(t)?;
    ends.remote = register(&ends.pair, 4001..4001 + 5000, access::ALL)?;
    ends.perform(Write(ends.remote), 0..5000)?;
    ends.pair.expect_bytes(4001..4001 + 5000, 0)?;
    ends.expect_read(90, 4910)
}

/// An atomic returns the old value, and a compare-and-swap writes only on a match.
fn atomics(t: &Test<'_>) -> Outcome {
    const LARGE: u64 = 0x0102_0304_ffff_ffff;
    let ends = Exposed::new(t)?;
    let word = ends.remote.at(4096);
    for (operation, old) in [
        (FetchAdd(word, LARGE), 0),
        (FetchAdd(word, 1), LARGE),
        (CompareSwap(word, LARGE, 5), LARGE + 1),
        (CompareSwap(word, LARGE + 1, 7), LARGE + 1),
        (FetchAdd(word, 0), 7),
    ] {
        ends.perform(operation, LANDING..LANDING + 8)?;
        t.expect_bytes(
            "the old value",
            &ends.pair.a.read(LANDING..LANDING + 8)?,
            &u64::to_ne_bytes(old),
        )?;
    }
    t.expect_bytes(
        "the value in memory",
        &ends.pair.b.read(4096..4104)?,
        &7_u64.to_ne_bytes(),
    )
}

/// Runs `check` on each refusal's status and on the one that the specification gives it.
fn each_refusal(t: &Test<'_>, check: impl Fn(Status, Status) -> Outcome) -> Outcome {
    type Make = fn(Remote) -> Operation;
    let kinds: [(Make, i32, usize); 3] = [
        (Write, access::WRITE, 2000),
        (Read, access::READ, 2000),
        (|to| FetchAdd(to, 1), access::ATOMIC, 8),
    ];
    for (make, flag, len) in kinds {
        let ends = Exposed::tuned(
            t,
            Tuning {
                access: access::ALL & !flag,
                ..Exposed::TUNING
            },
            access::ALL,
        )?;
        check(
            ends.expect_refusal(make(ends.remote), len)?,
            RemoteInvalidRequest,
        )?;
        let ends = Exposed::tuned(t, Exposed::TUNING, access::ALL & !flag)?;
        check(ends.expect_refusal(make(ends.remote), len)?, RemoteAccess)?;
        for (offset, key_error) in [
            (-8, 0),
            ((REGION + 8 - len) as isize, 0),
            (0, 1),
            (0, 0x1_0000),
        ] {
            let ends = Exposed::new(t)?;
            check(
                ends.expect_refusal(
                    make(Remote {
                        key: ends.remote.key ^ key_error,
                        ..ends.remote.at(offset)
                    }),
                    len,
                )?,
                RemoteAccess,
            )?;
        }
    }
    Ok(())
}

/// An operation that the QP or the region does not allow, that leaves the region, or that has a wrong key fails and touches no memory.
fn forbidden(t: &Test<'_>) -> Outcome {
    each_refusal(t, |_, _| Ok(()))
}

/// What the QP does not allow is an invalid request, and the rest are access errors.
fn forbidden_statuses(t: &Test<'_>) -> Outcome {
    each_refusal(t, |got, expected| {
        t.expect_exactly("status of a forbidden operation", got, expected)
    })
}

/// A key stops working once its owner, or a send from the peer, has invalidated it.
fn invalidation(t: &Test<'_>) -> Outcome {
    for by_peer in [false, true] {
        let ends = Exposed::new(t)?;
        let pair = &ends.pair;
        let key = ends.remote.key;
        ends.perform(Write(ends.remote), 0..8)?;
        if by_peer {
            pair.receive(2, LANDING..LANDING + 8)?;
            ends.perform(SendAndInvalidate(key), 0..8)?;
        } else {
            pair.b.perform(Invalidate(key), pair.request(2)?, &[])?;
        }
        pair.expect_next(&pair.b, 2, Success)?;
        ends.expect_refusal(Write(ends.remote), 8)?;
    }
    Ok(())
}

/// A region that is registered again answers to its new key, and no longer to its old one.
fn new_key(t: &Test<'_>) -> Outcome {
    let ends = Exposed::new(t)?;
    let pair = &ends.pair;
    let old = ends.remote;
    pair.b.perform(Invalidate(old.key), pair.request(2)?, &[])?;
    let new = pair.b.register_again(pair.request(3)?, access::ALL)?;
    (2..4).try_for_each(|id| pair.expect_next(&pair.b, id, Success).map(drop))?;
    ends.perform(Write(new), 0..2000)?;
    pair.expect_bytes(0..2000, 0)?;
    ends.expect_refusal(Write(old), 8).map(drop)
}
