// SPDX-License-Identifier: GPL-2.0-only

//! The basic blocks that have run, by their address. It takes no lock, since the hook runs in any context.

use crate::hook;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::*};
use kernel::prelude::*;

/// The RDMA modules have about half as many blocks, and a guest runs far fewer.
const SLOTS: usize = 1 << 17;
const MAX_PROBES: usize = 64;
const MAX_AIMS: usize = 2048;

/// A block is known by its function and offset, which stay the same when its module moves.
struct Slot {
    /// 0 while it is free.
    pc: AtomicUsize,
    /// 0 until the address has been looked up.
    function: AtomicU32,
    offset: AtomicU32,
    is_aim: AtomicBool,
    is_old: AtomicBool,
}

static TABLE: [Slot; SLOTS] = [const {
    Slot {
        pc: AtomicUsize::new(0),
        function: AtomicU32::new(0),
        offset: AtomicU32::new(0),
        is_aim: AtomicBool::new(false),
        is_old: AtomicBool::new(false),
    }
}; SLOTS];

/// A ring of the function and the offset of each block that is new. Its module may be gone when they are read.
static NEW: [[AtomicU32; 2]; SLOTS] = [const { [AtomicU32::new(0), AtomicU32::new(0)] }; SLOTS];
static PRODUCED: AtomicUsize = AtomicUsize::new(0);
static CONSUMED: AtomicUsize = AtomicUsize::new(0);

static AIMS: [AtomicU32; MAX_AIMS] = [const { AtomicU32::new(0) }; MAX_AIMS];
static AIM_COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Block {
    pub(crate) function: u32,
    pub(crate) is_aim: bool,
}

/// The FNV-1a hash of a function's name, made odd so that it is never 0.
pub(crate) fn function_id(name: &[u8]) -> u32 {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    name.iter().fold(0x811c_9dc5, step) | 1
}

pub(crate) fn aim_at(function: u32) -> Result {
    let free = AIMS.get(AIM_COUNT.fetch_add(1, Relaxed)).ok_or(ENOSPC)?;
    free.store(function, Relaxed);
    Ok(())
}

/// The slot that has `pc`, or that takes it now.
fn slot_of(pc: usize) -> Option<usize> {
    let start = (pc as u32).wrapping_mul(0x9e37_79b1) as usize >> (32 - SLOTS.ilog2());
    (start..start + MAX_PROBES)
        .map(|at| at % SLOTS)
        .find(|&at| {
            let own = &TABLE[at].pc;
            match own.load(Relaxed) {
                0 => own.compare_exchange(0, pc, Relaxed, Relaxed).is_ok(),
                other => other == pc,
            }
        })
}

#[cold]
fn look_up(slot: &Slot, pc: usize) {
    let (function, offset) = hook::with_symbol(pc, |symbol| {
        // As in `name.cold+0x1/0x2 [module]`.
        let name = symbol.split(|byte| b".+".contains(byte)).next();
        let digits = symbol.split(|byte| b"+/".contains(byte)).nth(1);
        let digits = digits.and_then(|digits| core::str::from_utf8(digits.get(2..)?).ok());
        (
            function_id(name.unwrap_or_default()),
            digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()),
        )
    });
    let mut aims = AIMS.iter().take(AIM_COUNT.load(Relaxed));
    let is_aim = aims.any(|aim| aim.load(Relaxed) == function);
    slot.is_aim.store(is_aim, Relaxed);
    slot.offset.store(offset.unwrap_or_default(), Relaxed);
    slot.function.store(function, Release);
}

/// Notes that the block at `pc` runs. `None` if the table is full.
pub(crate) fn enter(pc: usize) -> Option<Block> {
    let slot = &TABLE[slot_of(pc)?];
    if slot.function.load(Acquire) == 0 {
        look_up(slot, pc);
    }
    if !slot.is_old.load(Relaxed) {
        slot.is_old.store(true, Relaxed);
        let [function, offset] = &NEW[PRODUCED.fetch_add(1, Relaxed) % SLOTS];
        function.store(slot.function.load(Relaxed), Relaxed);
        offset.store(slot.offset.load(Relaxed), Relaxed);
    }
    Some(Block {
        function: slot.function.load(Relaxed),
        is_aim: slot.is_aim.load(Relaxed),
    })
}

/// The function and the offset of each block that has first run since the last call.
pub(crate) fn take_new() -> impl Iterator<Item = (u32, u32)> {
    let end = PRODUCED.load(Relaxed);
    let blocks = (CONSUMED.swap(end, Relaxed)..end).map(|at| &NEW[at % SLOTS]);
    blocks.map(|[function, offset]| (function.load(Relaxed), offset.load(Relaxed)))
}

pub(crate) fn forget() {
    for slot in &TABLE {
        slot.is_old.store(false, Relaxed);
    }
}

/// Frees the slots of the addresses that `were_unloaded`. A block beyond such a gap gets a second slot, and is new once more.
pub(crate) fn expire(were_unloaded: impl Fn(usize) -> bool) {
    for slot in &TABLE {
        let pc = slot.pc.load(Relaxed);
        if pc != 0 && were_unloaded(pc) {
            slot.function.store(0, Relaxed);
            slot.is_old.store(false, Relaxed);
            slot.pc.store(0, Release);
        }
    }
}
