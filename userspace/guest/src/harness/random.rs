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

/// Data in which no word repeats. It is much quicker to make than that of [`fill`].
pub fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len.next_multiple_of(4)];
    let mut word = fastrand::u32(..);
    for place in bytes.as_chunks_mut().0 {
        word = word.wrapping_add(0x9e37_79b9);
        *place = word.to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}
