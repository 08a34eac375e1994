// SPDX-License-Identifier: GPL-2.0-only

//! The devices that tests run on.

mod addressed_port;
pub mod fabric;
mod fault;
pub mod ipoib;
pub mod link;
mod loopback;
pub mod nldev;
mod port;
pub mod rxe;
mod soft_device;
pub mod tcp_wire;
pub mod two_devices;
pub mod wire;

pub use addressed_port::AddressedPort;
pub use fabric::Fabric;
pub use fault::Fault;
pub use loopback::Loopback;
pub use port::Port;
pub use soft_device::SoftDevice;
