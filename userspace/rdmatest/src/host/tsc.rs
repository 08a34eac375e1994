// SPDX-License-Identifier: GPL-2.0-only

//! The host's time-stamp counter, which an emulated x86 guest in real time reads as its own.

/// `None` on a host that has none.
#[cfg(not(target_arch = "x86_64"))]
pub fn khz() -> Option<u128> {
    None
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
pub fn khz() -> Option<u128> {
    use std::time::{Duration, Instant};
    let read = |_| {
        let before = Instant::now();
        // SAFETY: Every x86-64 CPU has the instruction, and it touches no memory.
        let ticks = unsafe { std::arch::x86_64::_rdtsc() };
        (before.elapsed(), before, ticks)
    };
    // The quickest reading is one that nothing has interrupted.
    let (_, start, first) = (0..5).map(read).min()?;
    std::thread::sleep(Duration::from_millis(10));
    let (_, end, last) = (0..5).map(read).min()?;
    Some(u128::from(last.checked_sub(first)?) * 1_000_000 / (end - start).as_nanos())
}
