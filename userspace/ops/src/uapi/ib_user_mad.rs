// SPDX-License-Identifier: GPL-2.0-only

//! The ABI of `ib_umad`.

use super::prelude::*;
use crate::Shape;
use ib_wire::Methods;

const POWERPC: bool = cfg!(any(target_arch = "powerpc", target_arch = "powerpc64"));

constants! {
    ioctls: u32 {
        IB_USER_MAD_REGISTER_AGENT = 0xc01c_1b01,
        IB_USER_MAD_UNREGISTER_AGENT = if POWERPC { 0x8004_1b02 } else { 0x4004_1b02 },
        IB_USER_MAD_ENABLE_PKEY = if POWERPC { 0x2000_1b03 } else { 0x0000_1b03 },
        IB_USER_MAD_REGISTER_AGENT2 = 0xc028_1b04,
    }
    ib_user_mad: u32 {
        IB_USER_MAD_USER_RMPP = 1,
        IB_USER_MAD_ABI_VERSION = 5,
    }
}

structs! {
    /// Its mask is longs, but only 4-byte aligned.
    ib_user_mad_reg_req: 28 {
        id: u32,
        method_mask: [u8; 16] = Decoded(|fields, mask| methods(fields, mask, size_of::<usize>())),
        qpn: u8,
        mgmt_class: u8 = Flags,
        mgmt_class_version: u8,
        oui: [u8; 3],
        rmpp_version: u8,
        pad: u8,
    }
    ib_user_mad_reg_req2: 40 {
        id: u32,
        qpn: u32,
        mgmt_class: u8 = Flags,
        mgmt_class_version: u8,
        res: u16,
        flags: u32 = Flags,
        method_mask: [u8; 16] = Decoded(|fields, mask| methods(fields, mask, size_of::<u64>())),
        oui: u32,
        rmpp_version: u8,
        reserved: [u8; 3],
    }
    /// `struct ib_user_mad_hdr_old` is the same, up to `pkey_index`.
    ib_user_mad_hdr: 64 {
        id: u32,
        status: u32,
        // Tests choose it by the speed of their guest.
        timeout_ms: u32 = Ignored,
        retries: u32,
        length: u32,
        qpn: Be32,
        qkey: Be32,
        lid: Be16,
        sl: u8,
        path_bits: u8,
        grh_present: u8,
        gid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
        gid: [u8; 16],
        flow_label: Be32,
        pkey_index: u16,
        reserved: [u8; 6],
    }
}

/// The size of `struct ib_user_mad_hdr_old`.
pub const OLD_HDR_LEN: usize = 56;

/// Method m is bit `m % W` of word `m / W`, for words of `word_len` bytes in this process's byte order.
pub fn method_mask(methods: Methods, word_len: usize) -> [u8; 16] {
    let bits = methods
        .iter()
        .fold(0_u128, |bits, method| bits | 1 << method);
    let mut mask = bits.to_le_bytes();
    if cfg!(target_endian = "big") {
        mask.chunks_mut(word_len).for_each(<[u8]>::reverse);
    }
    mask
}

/// Shows a mask in one form for every kind of process, so that a program means the same methods in each.
fn methods(fields: &mut Fields<'_>, mask: &[u8], word_len: usize) {
    let names = ["0_to_31", "32_to_63", "64_to_95", "96_to_127"];
    let are_halves_swapped = cfg!(target_endian = "big") && word_len == 8;
    for (index, name) in names.into_iter().enumerate() {
        let start = 4 * (index ^ usize::from(are_halves_swapped));
        if let Some(bytes) = mask.get(start..start + 4) {
            fields.add(name, Shape::Native, Flags, bytes);
        }
    }
}
