// SPDX-License-Identifier: GPL-2.0-only

//! What a provider says about its HCA, its ports and its QPs, and the C form of each.

use super::super::bindings as c;
use super::Provider;
use crate::wire::smp::{mtu_bytes, PortInfo};
use crate::wire::verbs::{QpKind, QueueSize};
use crate::wire::Mad;

/// A NodeDescription. It need not end in a NUL.
pub type NodeDescription = [u8; 64];

/// The members of `struct ib_device` that are set before it is registered.
#[allow(missing_docs)]
pub struct Identity<'a> {
    pub name: &'a core::ffi::CStr,
    pub node_guid: u64,
    pub description: NodeDescription,
    pub ports: u32,
    /// Its further files in sysfs.
    pub attributes: &'static c::attribute_group,
    /// The key by which a ULP names any memory.
    pub local_dma_lkey: u32,
}

/// Bits of [`DeviceAttributes::capabilities`].
#[allow(missing_docs, clippy::unnecessary_cast)] // The enum is a long on 64-bit kernels.
pub mod capability {
    use super::c;

    pub const BAD_PKEY_COUNTER: u64 = c::IB_DEVICE_BAD_PKEY_CNTR as u64;
    pub const BAD_QKEY_COUNTER: u64 = c::IB_DEVICE_BAD_QKEY_CNTR as u64;
    pub const PORT_ACTIVE_EVENT: u64 = c::IB_DEVICE_PORT_ACTIVE_EVENT as u64;
    pub const SYSTEM_IMAGE_GUID: u64 = c::IB_DEVICE_SYS_IMAGE_GUID as u64;
    pub const FAST_REGISTRATION: u64 = c::IB_DEVICE_MEM_MGT_EXTENSIONS as u64;
    pub const RC_RNR_NAK: u64 = c::IB_DEVICE_RC_RNR_NAK_GEN as u64;
}

/// A `struct ib_device_attr`, in the CPU's byte order.
#[allow(missing_docs)]
pub struct DeviceAttributes {
    pub sys_image_guid: u64,
    pub vendor_id: u32,
    pub vendor_part_id: u32,
    pub hw_ver: u32,
    /// The bits of [`capability`].
    pub capabilities: u64,
    pub max_pd: u32,
    pub max_mr: u32,
    /// In a fast registration.
    pub max_pages: u32,
    pub max_ah: u32,
    pub max_pkeys: u16,
    pub max_cq: u32,
    pub max_cqe: u32,
    pub max_qp: u32,
    pub max_qp_wr: u32,
    /// For sends and for receives.
    pub max_sge: u32,
    pub max_srq: u32,
    pub max_srq_wr: u32,
    pub max_srq_sge: u32,
    /// For multicast groups, for the QPs of each, and for all attachments together.
    pub max_mcast_attach: u32,
    /// For the initiator and for the responder.
    pub max_rd_atomic: u32,
    pub local_ca_ack_delay: u8,
}

/// A limit as the type that this kernel keeps it in, which may be signed.
fn limit<T: TryFrom<u32> + Default>(value: u32) -> T {
    T::try_from(value.min(i32::MAX.unsigned_abs())).unwrap_or_default()
}

impl DeviceAttributes {
    pub(super) fn to_c(&self, firmware: [u16; 3]) -> c::ib_device_attr {
        c::ib_device_attr {
            fw_ver: firmware
                .into_iter()
                .fold(0, |high, part| high << 16 | u64::from(part)),
            max_mr: limit(self.max_mr),
            max_mr_size: u64::MAX,
            // From 4 KiB to 1 GiB.
            page_size_cap: 0x7fff_f000,
            max_fast_reg_page_list_len: self.max_pages,
            max_sge_rd: limit(self.max_sge),
            atomic_cap: c::IB_ATOMIC_HCA,
            max_res_rd_atom: limit(self.max_rd_atomic * self.max_qp),
            sys_image_guid: self.sys_image_guid.to_be(),
            vendor_id: self.vendor_id,
            vendor_part_id: self.vendor_part_id,
            hw_ver: self.hw_ver,
            device_cap_flags: self.capabilities,
            kernel_cap_flags: c::IBK_LOCAL_DMA_LKEY.into(),
            max_pd: limit(self.max_pd),
            max_ah: limit(self.max_ah),
            max_pkeys: self.max_pkeys,
            max_cq: limit(self.max_cq),
            max_cqe: limit(self.max_cqe),
            max_qp: limit(self.max_qp),
            max_qp_wr: limit(self.max_qp_wr),
            max_send_sge: limit(self.max_sge),
            max_recv_sge: limit(self.max_sge),
            max_srq: limit(self.max_srq),
            max_srq_wr: limit(self.max_srq_wr),
            max_srq_sge: limit(self.max_srq_sge),
            max_mcast_grp: limit(self.max_mcast_attach),
            max_mcast_qp_attach: limit(self.max_mcast_attach),
            max_total_mcast_qp_attach: limit(self.max_mcast_attach),
            max_qp_rd_atom: limit(self.max_rd_atomic),
            max_qp_init_rd_atom: limit(self.max_rd_atomic),
            local_ca_ack_delay: self.local_ca_ack_delay,
            ..Default::default()
        }
    }
}

/// The `struct ib_port_immutable` of an InfiniBand port.
#[allow(missing_docs)]
pub struct PortImmutable {
    pub pkey_table_len: u16,
    pub gid_table_len: u16,
    pub grh_required: bool,
}

impl PortImmutable {
    pub(super) fn to_c(&self) -> c::ib_port_immutable {
        let grh = if self.grh_required {
            c::RDMA_CORE_CAP_IB_GRH_REQUIRED
        } else {
            0
        };
        c::ib_port_immutable {
            pkey_tbl_len: self.pkey_table_len.into(),
            gid_tbl_len: self.gid_table_len.into(),
            core_cap_flags: c::RDMA_CORE_PORT_IBA_IB | grh,
            max_mad_size: Mad::LEN as u32,
        }
    }
}

/// What `struct ib_port_attr` holds beyond a [`PortImmutable`].
pub struct PortAttributes {
    /// The port as the subnet manager (SM) sees it.
    pub info: PortInfo,
    /// The longest message, in bytes.
    pub max_message_len: u32,
}

impl PortAttributes {
    pub(super) fn to_c(&self, immutable: &PortImmutable) -> c::ib_port_attr {
        let info = &self.info;
        c::ib_port_attr {
            subnet_prefix: info.gid_prefix,
            state: info.state.into(),
            phys_state: info.physical_state,
            max_mtu: info.mtu_cap.into(),
            active_mtu: info.neighbor_mtu.into(),
            phys_mtu: mtu_bytes(info.neighbor_mtu) as u32,
            gid_tbl_len: immutable.gid_table_len.into(),
            pkey_tbl_len: immutable.pkey_table_len,
            port_cap_flags: info.capabilities,
            max_msg_sz: self.max_message_len,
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
        }
    }
}

/// A `struct ib_qp_init_attr`, with no creation flags and no inline data.
#[allow(missing_docs)]
pub struct QpInitAttributes<T: Provider> {
    pub kind: QpKind,
    /// For QP0 and QP1, whose port is fixed.
    pub port: u32,
    pub send_cq: T::Cq,
    pub receive_cq: T::Cq,
    pub srq: Option<T::Srq>,
    pub send: QueueSize,
    pub receive: QueueSize,
    pub signal_all: bool,
}

impl<T: Provider> QpInitAttributes<T> {
    /// Leaves out the port and the pointers to the queues.
    pub(super) fn to_c(&self) -> c::ib_qp_init_attr {
        c::ib_qp_init_attr {
            cap: c::ib_qp_cap {
                max_send_wr: self.send.requests,
                max_send_sge: self.send.sges,
                max_recv_wr: self.receive.requests,
                max_recv_sge: self.receive.sges,
                ..Default::default()
            },
            qp_type: self.kind as u32,
            sq_sig_type: if self.signal_all {
                c::IB_SIGNAL_ALL_WR
            } else {
                c::IB_SIGNAL_REQ_WR
            },
            ..Default::default()
        }
    }
}
