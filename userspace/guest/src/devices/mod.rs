// SPDX-License-Identifier: GPL-2.0-only

//! The devices that tests run on.

mod addressed_port;
pub mod fabric;
mod fault;
pub mod ipoib;
pub mod link;
pub mod nldev;
mod port;
pub mod rxe;

pub use addressed_port::AddressedPort;
pub use fabric::Fabric;
pub use fault::Fault;
pub use port::Port;
