// SPDX-License-Identifier: GPL-2.0-only

//! Random choices that one seed makes alike in every kind of process, so that their traces can be compared.
//!
//! Those of `fastrand` that involve a `usize` or a slice depend on the word size or on the byte order.

pub fn below(end: usize) -> usize {
    fastrand::u32(..end as u32) as usize
}

pub fn fill(bytes: &mut [u8]) {
    bytes.fill_with(|| fastrand::u8(..));
}

pub fn shuffle<T>(items: &mut [T]) {
    items.sort_by_cached_key(|_| fastrand::u64(..));
}
