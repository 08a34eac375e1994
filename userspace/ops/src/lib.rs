// SPDX-License-Identifier: GPL-2.0-only

//! What a test can ask of the RDMA stack, as plain data. This crate does no I/O.
//!
//! [`uapi`] has the kernel's structs and constants under their C names. [`Data`] is a run of such
//! structs that remembers what each byte means. An [`Op`] says where to send it, and a [`Recorder`]
//! writes each operation and its answer down in a form that two kernels can be compared by.
//! [`script`] writes them in a form that can be changed, and run again.

#![forbid(unsafe_code)]

mod data;
mod fields;
pub mod netlink;
mod op;
pub mod packets;
mod record;
mod recorder;
pub mod roce;
pub mod script;
mod symbols;
pub mod uapi;

pub use data::{Data, UNWRITTEN};
pub use fields::{Fields, Kind, Order, Space, Spot, Value};
pub use op::{Call, Op, Placement, SocketCall, Via};
pub use record::{Be16, Be32, Be64, Enum, Field, Pointer, Record, Shape, Struct};
pub use recorder::{Position, Recorder};
