// SPDX-License-Identifier: GPL-2.0-only

//! The Cargo face of `../mod.rs`, which the kernel module includes by path.

#![forbid(unsafe_code)]

use ib_wire as wire;

#[path = "../mod.rs"]
pub mod fabric;

/// What `platform.rs` of the kernel module provides there.
mod platform {
    pub type Storage<T> = Vec<T>;

    pub fn allocate<T>(capacity: usize) -> Option<Storage<T>> {
        Some(Vec::with_capacity(capacity))
    }

    pub fn append<T>(storage: &mut Storage<T>, value: T) {
        assert!(
            storage.len() < storage.capacity(),
            "the kernel could not allocate here"
        );
        storage.push(value);
    }

    pub fn zeroed(len: usize) -> Option<Storage<u8>> {
        Some(vec![0; len])
    }

    pub fn complain(_message: core::fmt::Arguments<'_>) {}
}
