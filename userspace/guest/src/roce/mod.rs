// SPDX-License-Identifier: GPL-2.0-only

//! A scripted RoCEv2 peer. It shares no code with rxe, so it sees the mistakes that two copies of
//! one driver would agree on.

mod datagram;
pub mod history;
mod manager;
pub mod packet;
mod peer;

pub use datagram::Datagram;
pub use manager::Manager;
pub use packet::Packet;
pub use peer::Peer;

pub fn encode<T: ib_wire::Layout>(header: &T) -> Vec<u8> {
    let mut bytes = vec![0; T::LEN];
    header.encode(&mut bytes);
    bytes
}
