// SPDX-License-Identifier: GPL-2.0-only

//! What the model needs of the kernel. `fabric/crate/lib.rs` has the same for the host.

use crate::fabric;
use kernel::prelude::*;

/// The memory of a table or queue. It may be backed by vmalloc, so it is never dropped under a
/// lock.
pub(crate) type Storage<T> = KVVec<T>;

pub(crate) fn allocate<T>(capacity: usize) -> Option<Storage<T>> {
    Storage::with_capacity(capacity, GFP_KERNEL).ok()
}

/// Adds `value` within the capacity of `storage`, and never allocates.
pub(crate) fn append<T>(storage: &mut Storage<T>, value: T) {
    assert!(storage.len() < storage.capacity() && storage.push(value, GFP_ATOMIC).is_ok());
}

pub(crate) fn zeroed(len: usize) -> Option<Storage<u8>> {
    Storage::from_elem(0, len, GFP_KERNEL).ok()
}

pub(crate) fn complain(message: core::fmt::Arguments<'_>) {
    pr_err!("{}\n", message);
}

impl From<fabric::Error> for Error {
    fn from(error: fabric::Error) -> Self {
        match error {
            fabric::Error::Invalid(_) => EINVAL,
            fabric::Error::Exhausted(_) => ENOMEM,
            fabric::Error::Absent(_) => ENOENT,
            fabric::Error::Exists(_) => EEXIST,
            fabric::Error::Unsupported(_) => crate::rdma::provider::unsupported(),
            fabric::Error::Injected(errno) => Self::from_errno(-i32::from(errno)),
        }
    }
}
