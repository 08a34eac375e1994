// SPDX-License-Identifier: GPL-2.0-only

//! `linux/smc.h` and `linux/smc_diag.h`.

use super::prelude::*;

pub const AF_SMC: i32 = 43;
pub const IPPROTO_SMC: i32 = 256;
pub const SOCK_DIAG_BY_FAMILY: u16 = 20;
pub const SMC_GENL_FAMILY_NAME: &str = "SMC_GEN_NETLINK";
pub const SMCR_GENL_FAMILY_NAME: &str = "SMC_PNETID";
pub const SMC_MAX_EID_LEN: usize = 32;
/// Of `enum smc_link_state`, which netlink shows but no uAPI header has.
pub const SMC_LNK_ACTIVE: u32 = 3;

constants! {
    smc_commands: u8 {
        SMC_NETLINK_GET_SYS_INFO = 1,
        SMC_NETLINK_GET_LGR_SMCR = 2,
        SMC_NETLINK_GET_LINK_SMCR = 3,
        SMC_NETLINK_GET_DEV_SMCR = 6,
        SMC_NETLINK_GET_STATS = 7,
        SMC_NETLINK_GET_FBACK_STATS = 8,
        SMC_NETLINK_DUMP_UEID = 9,
        SMC_NETLINK_ADD_UEID = 10,
        SMC_NETLINK_REMOVE_UEID = 11,
    }
    smc_attributes: u16 {
        SMC_NLA_EID_TABLE_ENTRY = 1,
        SMC_GEN_LINK_SMCR = 3,
    }
    smc_link_attributes: u16 {
        SMC_NLA_LINK_STATE = 10,
    }
    smc_pnet_commands: u8 {
        SMC_PNETID_GET = 1,
        SMC_PNETID_ADD = 2,
        SMC_PNETID_DEL = 3,
        SMC_PNETID_FLUSH = 4,
    }
    smc_pnet_attributes: u16 {
        SMC_PNETID_NAME = 1,
        SMC_PNETID_ETHNAME = 2,
        SMC_PNETID_IBNAME = 3,
    }
    smc_diag_modes: u8 {
        SMC_DIAG_MODE_SMCR = 0,
        SMC_DIAG_MODE_FALLBACK_TCP = 1,
    }
}

structs! {
    smc_diag_req: 52 {
        diag_family: u8,
        pad: [u8; 2],
        diag_ext: u8 = Flags,
        id: [u8; 48],
    }
    smc_diag_msg: 64 {
        diag_family: u8,
        diag_state: u8,
        diag_mode: u8 = Enum(&smc_diag_modes),
        diag_shutdown: u8,
        id: [u8; 48] = Ignored,
        diag_uid: u32,
        diag_inode: u64 = Ignored,
    }
}
