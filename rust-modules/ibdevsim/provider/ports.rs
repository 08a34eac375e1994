// SPDX-License-Identifier: GPL-2.0-only

//! The operations on a device and its ports.

use super::{context, errno, ours};
use crate::fabric::subnet::{node_guid, DEVICE_ID, PKEYS, VENDOR_ID};
use crate::fabric::MAX_MESSAGE;
use crate::rdma::bindings::{self as c, ib_device, ib_udata};
use crate::wire::smp::mtu_bytes;
use crate::wire::Mad;
use kernel::ffi::c_int;
use kernel::prelude::*;

/// A limit as the type that this kernel keeps it in, which may be signed.
fn limit<T: TryFrom<u32> + Default>(value: u32) -> T {
    T::try_from(value.min(i32::MAX.unsigned_abs())).unwrap_or_default()
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_device(
    device: *mut ib_device,
    attr: *mut c::ib_device_attr,
    _udata: *mut ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (limits, attr) = ((*ours(device)).limits, &mut *attr);
        attr.sys_image_guid = node_guid((*ours(device)).index).to_be();
        (attr.vendor_id, attr.vendor_part_id, attr.hw_ver) = (VENDOR_ID, DEVICE_ID.into(), 1);
        let capabilities = c::IB_DEVICE_BAD_PKEY_CNTR
            | c::IB_DEVICE_BAD_QKEY_CNTR
            | c::IB_DEVICE_PORT_ACTIVE_EVENT
            | c::IB_DEVICE_SYS_IMAGE_GUID
            | c::IB_DEVICE_RC_RNR_NAK_GEN;
        #[allow(clippy::unnecessary_cast)] // The enum is a long on 64-bit kernels.
        let capabilities = capabilities as u64;
        attr.device_cap_flags = capabilities;
        attr.kernel_cap_flags = c::IBK_LOCAL_DMA_LKEY.into();
        (attr.max_pd, attr.max_ah, attr.max_pkeys) =
            (limit(limits.max_pd), limit(limits.max_ah), PKEYS as u16);
        (attr.max_cq, attr.max_cqe) = (limit(limits.max_cq), limit(limits.max_cqe));
        (attr.max_qp, attr.max_qp_wr) = (limit(limits.max_qp), limit(limits.max_qp_wr));
        (attr.max_send_sge, attr.max_recv_sge) = (limit(limits.max_sge), limit(limits.max_sge));
        (attr.max_srq, attr.max_srq_wr, attr.max_srq_sge) = (
            limit(limits.max_srq),
            limit(limits.max_srq_wr),
            limit(limits.max_srq_sge),
        );
        attr.max_mcast_grp = limit(limits.max_mcast_attach);
        attr.max_mcast_qp_attach = limit(limits.max_mcast_attach);
        attr.max_total_mcast_qp_attach = limit(limits.max_mcast_attach);
        // Connections negotiate these, although the adapter reads nothing.
        (attr.max_qp_rd_atom, attr.max_qp_init_rd_atom) = (16, 16);
        attr.local_ca_ack_delay = 15;
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn modify_device(
    device: *mut ib_device,
    mask: c_int,
    change: *mut c::ib_device_modify,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, index) = context(device);
        errno(|| {
            if mask as u32 != c::IB_DEVICE_MODIFY_NODE_DESC {
                return Err(EINVAL);
            }
            let description = (*change).node_desc;
            (*device).node_desc = description;
            Ok(engine.with(|fabric| {
                fabric
                    .subnet
                    .adapter_mut(index)
                    .map(|adapter| adapter.description = description)
            })?)
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn get_port_immutable(
    device: *mut ib_device,
    _port: u32,
    immutable: *mut c::ib_port_immutable,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let grh = if (*ours(device)).limits.grh_required != 0 {
            c::RDMA_CORE_CAP_IB_GRH_REQUIRED
        } else {
            0
        };
        immutable.write(c::ib_port_immutable {
            pkey_tbl_len: PKEYS as c_int,
            gid_tbl_len: 1,
            core_cap_flags: c::RDMA_CORE_PORT_IBA_IB | grh,
            max_mad_size: Mad::LEN as u32,
        });
        0
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_port(
    device: *mut ib_device,
    port: u32,
    attr: *mut c::ib_port_attr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, index) = context(device);
        errno(|| {
            let info = engine.with(|fabric| {
                fabric
                    .subnet
                    .port_id(index, port)
                    .map(|id| fabric.subnet.port(id).info)
            })?;
            attr.write(c::ib_port_attr {
                subnet_prefix: info.gid_prefix,
                state: info.state.into(),
                phys_state: info.physical_state,
                max_mtu: info.mtu_cap.into(),
                active_mtu: info.neighbor_mtu.into(),
                phys_mtu: mtu_bytes(info.neighbor_mtu) as u32,
                gid_tbl_len: 1,
                pkey_tbl_len: PKEYS as u16,
                port_cap_flags: info.capabilities,
                max_msg_sz: MAX_MESSAGE as u32,
                bad_pkey_cntr: info.pkey_violations.into(),
                qkey_viol_cntr: info.qkey_violations.into(),
                lid: info.lid.into(),
                sm_lid: info.sm_lid.into(),
                sm_sl: info.sm_sl,
                max_vl_num: info.vl_cap,
                subnet_timeout: info.subnet_timeout,
                active_width: info.width_active,
                active_speed: info.speed_active.into(),
                ..Default::default()
            });
            Ok(())
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn modify_port(
    device: *mut ib_device,
    port: u32,
    _mask: c_int,
    change: *mut c::ib_port_modify,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let ((engine, index), set, clear) = (
            context(device),
            (*change).set_port_cap_mask,
            (*change).clr_port_cap_mask,
        );
        errno(|| {
            engine.with(|fabric| {
                let id = fabric.subnet.port_id(index, port)?;
                let capabilities = &mut fabric.subnet.port_mut(id).info.capabilities;
                *capabilities = (*capabilities | set) & !clear;
                Ok(())
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_gid(
    device: *mut ib_device,
    port: u32,
    entry: c_int,
    gid: *mut c::ib_gid,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, index) = context(device);
        errno(|| {
            engine.with(|fabric| {
                let id = fabric.subnet.port_id(index, port)?;
                gid.write(c::ib_gid {
                    raw: (entry == 0)
                        .then(|| fabric.subnet.port(id).gid(id.guid()).0)
                        .ok_or(EINVAL)?,
                });
                Ok(())
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn query_pkey(
    device: *mut ib_device,
    port: u32,
    entry: u16,
    pkey: *mut u16,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let (engine, index) = context(device);
        errno(|| {
            engine.with(|fabric| {
                let id = fabric.subnet.port_id(index, port)?;
                pkey.write(
                    *fabric
                        .subnet
                        .port(id)
                        .pkeys
                        .get(usize::from(entry))
                        .ok_or(EINVAL)?,
                );
                Ok(())
            })
        })
    }
}

/// # Safety
///
/// Only for the core to call.
pub(super) unsafe extern "C" fn process_mad(
    device: *mut ib_device,
    _flags: c_int,
    port: u32,
    _wc: *const c::ib_wc,
    _grh: *const c::ib_grh,
    request: *const c::ib_mad,
    response: *mut c::ib_mad,
    _size: *mut usize,
    _pkey_index: *mut u16,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        let ((engine, index), request) = (
            context(device),
            Mad(request.cast::<[u8; Mad::LEN]>().read()),
        );
        let is_set = request.header().method == crate::wire::mad::method::SET;
        let ask = |fabric: &mut crate::fabric::Fabric| {
            fabric
                .subnet
                .answer_at_port(fabric.subnet.port_id(index, port).ok()?, &request)
        };
        // Success alone passes the MAD on to the kernel's agents.
        let Some(answer) = (if is_set {
            engine.change(ask)
        } else {
            engine.with(ask)
        }) else {
            return c::IB_MAD_RESULT_SUCCESS as c_int;
        };
        response.cast::<[u8; Mad::LEN]>().write(answer.0);
        (c::IB_MAD_RESULT_SUCCESS | c::IB_MAD_RESULT_REPLY) as c_int
    }
}
