// SPDX-License-Identifier: GPL-2.0-only

//! What only iSER has.

use crate::fixtures::protocols::iser;
use crate::fixtures::protocols::storage::Storage;
use crate::tests::prelude::*;

tests! {
    "iser.portals" { devices: ["rxe"], sides: ["native"] }

    removed_under_session {}
}

/// A session outlives the portal through which it has logged in.
fn removed_under_session(storage: &Storage) -> Result<()> {
    let disks = storage.open(&storage.connect()?)?;
    iser::portal().clear();
    disks.exchange(0, 0..4096)
}
