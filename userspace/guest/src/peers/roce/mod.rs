// SPDX-License-Identifier: GPL-2.0-only

//! A scripted RoCEv2 peer.

pub mod history;
mod manager;
pub mod packet;
mod peer;

pub use manager::Manager;
pub use packet::Packet;
pub use peer::{Network, OWN_MAC, PEER_MAC, Peer};
pub use rdmatest_ops::roce::{Datagram, encode};
