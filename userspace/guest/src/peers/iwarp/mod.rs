// SPDX-License-Identifier: GPL-2.0-only

//! A scripted iWARP peer on a TCP socket: MPA (RFC 5044 and 6581), DDP (RFC 5041) and RDMAP (RFC 5040).

mod peer;
pub mod segment;
mod startup;

pub use peer::Peer;
pub use segment::Segment;
pub use startup::Startup;
