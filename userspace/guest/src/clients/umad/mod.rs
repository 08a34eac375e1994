// SPDX-License-Identifier: GPL-2.0-only

//! A client of `ib_umad` that makes raw calls: libibumad hides errors and retries other ioctls.

mod file;
mod packet;
mod registration;
mod sent_ids;

pub use file::{Agent, Umad};
pub use packet::{Address, Header, Packet, Route};
pub use registration::{Ioctl, Registration};
pub use sent_ids::sends_have_completed;
