// SPDX-License-Identifier: GPL-2.0-only

//! The verbs' C structs to and from their plain forms in `ib-wire`, for users and providers.

use super::bindings::{self as c, ib_qp_attr, ib_wc, rdma_ah_attr};
use crate::wire::verbs::{
    access, AddressVector, Arrival, Completion, Event, GlobalRoute, Opcode, QpChanges, QpKind,
    QpState, Status,
};
use crate::wire::Gid;
use kernel::ffi::c_int;
use kernel::prelude::*;

// `ib-wire` has no bindings, so it repeats these numbers.
const _: () = assert!(
    QpKind::Ud as u32 == c::IB_QPT_UD
        && QpState::Error as u32 == c::IB_QPS_ERR
        && Status::General as u32 == c::IB_WC_GENERAL_ERR
        && Opcode::Register as u32 == c::IB_WC_REG_MR
        && access::ATOMIC as u32 == c::IB_ACCESS_REMOTE_ATOMIC
        && Event::GidChange as u32 == c::IB_EVENT_GID_CHANGE
);

/// Reads an InfiniBand address.
///
/// # Safety
///
/// `attr` must point to an address of type InfiniBand that is initialised, except that its GRH need
/// be so only if its flags say that there is one.
pub unsafe fn read_address(attr: *const rdma_ah_attr) -> AddressVector {
    // SAFETY: The GRH is read only if the flags name it, and the caller has initialised the rest.
    // Any bits are valid in the unions' members.
    unsafe {
        let route = (u32::from((*attr).ah_flags) & c::IB_AH_GRH != 0).then(|| GlobalRoute {
            dgid: Gid((*attr).grh.dgid.raw),
            flow_label: (*attr).grh.flow_label,
            sgid_index: (*attr).grh.sgid_index,
            hop_limit: (*attr).grh.hop_limit,
            traffic_class: (*attr).grh.traffic_class,
        });
        AddressVector {
            port: (*attr).port_num.try_into().unwrap_or(0),
            dlid: (*attr).__bindgen_anon_1.ib.dlid,
            sl: (*attr).sl,
            route,
        }
    }
}

/// The C form of an InfiniBand address.
pub fn address(address: &AddressVector) -> rdma_ah_attr {
    let mut attr = rdma_ah_attr {
        type_: c::RDMA_AH_ATTR_TYPE_IB,
        port_num: address.port.into(),
        sl: address.sl,
        ..Default::default()
    };
    attr.__bindgen_anon_1.ib = c::ib_ah_attr {
        dlid: address.dlid,
        src_path_bits: 0,
    };
    if let Some(GlobalRoute {
        dgid,
        flow_label,
        sgid_index,
        hop_limit,
        traffic_class,
    }) = address.route
    {
        attr.ah_flags = c::IB_AH_GRH as u8;
        attr.grh = c::ib_global_route {
            dgid: c::ib_gid { raw: dgid.0 },
            flow_label,
            sgid_index,
            hop_limit,
            traffic_class,
            ..attr.grh
        };
    }
    attr
}

/// Declares both directions for the attributes that are plain numbers.
macro_rules! qp_attributes {
    ($($name:ident: $field:ident if $flag:ident,)*) => {
        /// Reads the attributes that `mask` names. Any that [`QpChanges`] lacks gives `EINVAL`.
        ///
        /// # Safety
        ///
        /// `attr` must be valid, and initialised as far as `mask` says.
        #[allow(clippy::useless_conversion)]
        pub unsafe fn read_changes(attr: *const ib_qp_attr, mask: u32) -> Result<QpChanges> {
            if mask & !(c::IB_QP_STATE | c::IB_QP_CUR_STATE | c::IB_QP_AV $(| c::$flag)*) != 0 {
                return Err(EINVAL);
            }
            let has = |flag: u32| mask & flag != 0;
            // SAFETY: Each member is read only if `mask` names it, and the caller has initialised
            // those.
            unsafe {
                Ok(QpChanges {
                    state: has(c::IB_QP_STATE).then(|| QpState::from_number((*attr).qp_state).ok_or(EINVAL)).transpose()?,
                    address: has(c::IB_QP_AV).then(|| read_address(&raw const (*attr).ah_attr)),
                    $($name: has(c::$flag).then(|| (*attr).$field.try_into().map_err(|_| EINVAL)).transpose()?,)*
                })
            }
        }

        /// Writes `changes`, and returns their mask.
        #[allow(clippy::useless_conversion)]
        pub fn write_changes(changes: &QpChanges, attr: &mut ib_qp_attr) -> u32 {
            let mut mask = 0;
            if let Some(state) = changes.state {
                attr.qp_state = state as u32;
                mask |= c::IB_QP_STATE;
            }
            if let Some(vector) = &changes.address {
                attr.ah_attr = address(vector);
                mask |= c::IB_QP_AV;
            }
            $(if let Some(value) = changes.$name {
                attr.$field = value.into();
                mask |= c::$flag;
            })*
            mask
        }
    };
}

qp_attributes! {
    port: port_num if IB_QP_PORT,
    pkey_index: pkey_index if IB_QP_PKEY_INDEX,
    qkey: qkey if IB_QP_QKEY,
    access: qp_access_flags if IB_QP_ACCESS_FLAGS,
    path_mtu: path_mtu if IB_QP_PATH_MTU,
    peer_qpn: dest_qp_num if IB_QP_DEST_QPN,
    receive_psn: rq_psn if IB_QP_RQ_PSN,
    send_psn: sq_psn if IB_QP_SQ_PSN,
    timeout: timeout if IB_QP_TIMEOUT,
    retries: retry_cnt if IB_QP_RETRY_CNT,
    rnr_retries: rnr_retry if IB_QP_RNR_RETRY,
    rnr_timer: min_rnr_timer if IB_QP_MIN_RNR_TIMER,
    reads_out: max_rd_atomic if IB_QP_MAX_QP_RD_ATOMIC,
    reads_in: max_dest_rd_atomic if IB_QP_MAX_DEST_RD_ATOMIC,
}

/// The work completion of `qp`.
pub fn work_completion(completion: &Completion, qp: *mut c::ib_qp) -> ib_wc {
    let mut wc = ib_wc {
        qp,
        status: completion.status as u32,
        opcode: completion.opcode as u32,
        byte_len: completion.moved,
        ..Default::default()
    };
    wc.__bindgen_anon_1.wr_id = completion.id;
    if let Some(arrival) = completion.arrival {
        let flags = arrival.immediate.map_or(0, |_| c::IB_WC_WITH_IMM)
            | arrival.invalidated.map_or(0, |_| c::IB_WC_WITH_INVALIDATE)
            | if arrival.has_grh { c::IB_WC_GRH } else { 0 };
        wc.wc_flags = flags as c_int;
        wc.byte_len = arrival.len;
        wc.src_qp = arrival.source_qpn;
        wc.slid = arrival.slid.into();
        wc.sl = arrival.sl;
        wc.pkey_index = arrival.pkey_index;
        wc.port_num = arrival.port.into();
        wc.ex.imm_data = arrival.immediate.unwrap_or(0).to_be();
        if let Some(key) = arrival.invalidated {
            wc.ex.invalidate_rkey = key;
        }
    }
    wc
}

/// The inverse of [`work_completion`]. After an error only the id and the status mean anything.
///
/// # Safety
///
/// Every byte of both unions of `wc` must be initialised. Setting a smaller member does not do
/// that.
pub unsafe fn read_completion(wc: &ib_wc) -> Completion {
    // SAFETY: The caller has initialised both unions, and any bits are valid in these members.
    let (id, immediate, key) = unsafe {
        (
            wc.__bindgen_anon_1.wr_id,
            u32::from_be(wc.ex.imm_data),
            wc.ex.invalidate_rkey,
        )
    };
    let status = Status::from_number(wc.status).unwrap_or(Status::General);
    let has = |flag: u32| wc.wc_flags as u32 & flag != 0;
    let arrival = (status == Status::Success && wc.opcode & c::IB_WC_RECV != 0).then(|| Arrival {
        len: wc.byte_len,
        immediate: has(c::IB_WC_WITH_IMM).then_some(immediate),
        invalidated: has(c::IB_WC_WITH_INVALIDATE).then_some(key),
        source_qpn: wc.src_qp,
        slid: wc.slid as u16,
        sl: wc.sl,
        pkey_index: wc.pkey_index,
        port: wc.port_num as u8,
        has_grh: has(c::IB_WC_GRH),
    });
    Completion {
        id,
        status,
        opcode: Opcode::from_number(wc.opcode).unwrap_or(Opcode::Send),
        moved: if arrival.is_none() { wc.byte_len } else { 0 },
        arrival,
    }
}
