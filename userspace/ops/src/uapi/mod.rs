// SPDX-License-Identifier: GPL-2.0-only

//! The structs and constants of the kernel's headers, under their C names and in Linux 7.3's form.
//!
//! Each module has the name of its header. The tests `*.abi.*` hold them against the tree under test.

#![allow(non_camel_case_types, non_upper_case_globals)]

pub mod genetlink;
pub mod ib_user_ioctl_cmds;
pub mod ib_user_ioctl_verbs;
pub mod ib_user_mad;
pub mod ib_user_verbs;
pub mod ib_verbs;
pub mod iscsi_if;
pub mod net;
pub mod rdma_cm;
pub mod rdma_netlink;
pub mod rdma_user_cm;
pub mod rdma_user_rxe;
pub mod rds;
pub mod siw_abi;
pub mod smc;

use crate::Record;

/// The structs of every header.
pub const STRUCTS: [&[crate::Shape]; 12] = [
    genetlink::STRUCTS,
    iscsi_if::STRUCTS,
    rds::STRUCTS,
    smc::STRUCTS,
    ib_user_ioctl_cmds::STRUCTS,
    ib_user_ioctl_verbs::STRUCTS,
    ib_user_mad::STRUCTS,
    ib_user_verbs::STRUCTS,
    net::STRUCTS,
    rdma_user_cm::STRUCTS,
    rdma_user_rxe::STRUCTS,
    siw_abi::STRUCTS,
];

/// What the declarations of each header need.
mod prelude {
    pub(crate) use super::commands;
    pub use crate::Kind::*;
    pub use crate::Space::{
        Ah, Cookie, Cq, Device, File, Guid, Id, Interface, Key, Mr, Mw, Object, Offset, Pd, Port,
        Process, Psn, Qp, Qpn, Srq,
    };
    pub(crate) use crate::record::{arrays, constants, structs};
    pub use crate::{Be16, Be32, Be64, Fields, Pointer, Record};
}

/// The request of a command that is written to a device's file.
pub trait Command: Record {
    const NAME: &'static str;
    const NUMBER: u32;
    /// Whether it is an extended command of uverbs.
    const IS_EXTENDED: bool = is_extended(Self::NAME);
    type Response: Record;
}

const fn is_extended(name: &str) -> bool {
    matches!(
        name.as_bytes().split_at("IB_USER_VERBS_".len()).1,
        [b'E', b'X', b'_', ..]
    )
}

/// Declares each command's number, request and response, and lists the numbers in `COMMANDS`.
macro_rules! commands {
    ($($name:ident = $number:literal $(: $request:ty => $response:ty)?,)*) => {
        pub const COMMANDS: $crate::Enum = $crate::Enum(&[$((stringify!($name), $number),)*]);
        $(
            pub const $name: u32 = $number;
            $(impl $crate::uapi::Command for $request {
                const NAME: &'static str = stringify!($name);
                const NUMBER: u32 = $number;
                type Response = $response;
            })?
        )*
    };
}
pub(crate) use commands;

/// `bytes`, and then zeros.
pub fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    Record::parse(bytes)
}
