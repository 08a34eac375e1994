// SPDX-License-Identifier: GPL-2.0-only

//! The verbs of an HCA. The model decides each of them.
//!
//! Queues are allocated before the engine's lock is taken, and freed after it is released.

use super::hca::Hca;
use crate::fabric::faults::Gate;
use crate::fabric::subnet::{self, node_guid, DEVICE_ID, PKEYS, VENDOR_ID};
use crate::fabric::verbs::{
    Arm, CompletionQueue, CqId, Domain, MrId, QpId, QpInit, QueuePair, Region, SharedQueue, SrqId,
    User, MAX_FAST_PAGES, MAX_READS,
};
use crate::fabric::{Fabric, MAX_MESSAGE};
use crate::rdma::provider::{
    capability, CompletionSlots, DeviceAttributes, Handle, NodeDescription, PortAttributes,
    PortImmutable, Provider, QpInitAttributes, ReceiveList, SendList, Transitions,
};
use crate::wire::mad::method;
use crate::wire::verbs::{AddressVector, Extent, QpChanges, QueueSize};
use crate::wire::{Gid, Mad};
use kernel::prelude::*;

fn user(is_process: bool) -> User {
    if is_process {
        User::Process
    } else {
        User::Kernel
    }
}

#[vtable]
impl Provider for Hca {
    type Pd = Domain;
    type Mr = MrId;
    /// The AH's PD, whose id outlasts a PD that is freed too early.
    type Ah = Domain;
    type Cq = CqId;
    type Srq = SrqId;
    type Qp = QpId;

    /// At version 1, the library for hfi1 has no data of its own, and does everything through the commands of
    /// uverbs. So an unchanged libibverbs opens this HCA.
    const DRIVER_ID: u32 = crate::rdma::bindings::RDMA_DRIVER_HFI1;
    const ABI_VERSION: u32 = 1;
    const FIRMWARE: [u16; 3] = [1, 0, 0];
    const MAX_SGE: u32 = subnet::MAX_SGE;

    fn query_device(&self) -> DeviceAttributes {
        DeviceAttributes {
            sys_image_guid: node_guid(self.index),
            vendor_id: VENDOR_ID,
            vendor_part_id: DEVICE_ID.into(),
            hw_ver: 1,
            capabilities: capability::BAD_PKEY_COUNTER
                | capability::BAD_QKEY_COUNTER
                | capability::PORT_ACTIVE_EVENT
                | capability::SYSTEM_IMAGE_GUID
                | capability::RC_RNR_NAK
                | capability::FAST_REGISTRATION,
            max_mr: self.limits.max_mr,
            max_pages: MAX_FAST_PAGES,
            max_pd: self.limits.max_pd,
            max_ah: self.limits.max_ah,
            max_pkeys: PKEYS as u16,
            max_cq: self.limits.max_cq,
            max_cqe: self.limits.max_cqe,
            max_qp: self.limits.max_qp,
            max_qp_wr: self.limits.max_qp_wr,
            max_sge: self.limits.max_sge,
            max_srq: self.limits.max_srq,
            max_srq_wr: self.limits.max_srq_wr,
            max_srq_sge: self.limits.max_srq_sge,
            max_mcast_attach: self.limits.max_mcast_attach,
            max_rd_atomic: MAX_READS.into(),
            local_ca_ack_delay: 15,
        }
    }

    fn modify_device(&self, description: NodeDescription) -> Result {
        Ok(self
            .engine
            .change(|fabric| fabric.subnet.describe(self.index, description))?)
    }

    fn get_port_immutable(&self, _port: u32) -> PortImmutable {
        PortImmutable {
            pkey_table_len: PKEYS as u16,
            gid_table_len: 1,
            grh_required: self.limits.grh_required != 0,
        }
    }

    fn query_port(&self, port: u32) -> Result<PortAttributes> {
        self.engine.with(|fabric| {
            let id = fabric.subnet.port_id(self.index, port)?;
            Ok(PortAttributes {
                info: fabric.subnet.port(id).info,
                max_message_len: MAX_MESSAGE as u32,
            })
        })
    }

    fn modify_port(&self, port: u32, set: u32, clear: u32) -> Result {
        self.engine.with(|fabric| {
            let id = fabric.subnet.port_id(self.index, port)?;
            let capabilities = &mut fabric.subnet.port_mut(id).info.capabilities;
            *capabilities = (*capabilities | set) & !clear;
            Ok(())
        })
    }

    fn query_gid(&self, port: u32, index: usize) -> Result<Gid> {
        self.engine.with(|fabric| {
            let id = fabric.subnet.port_id(self.index, port)?;
            match index {
                0 => Ok(fabric.subnet.port(id).gid(id.guid())),
                _ => Err(EINVAL),
            }
        })
    }

    fn query_pkey(&self, port: u32, index: usize) -> Result<u16> {
        self.engine.with(|fabric| {
            let id = fabric.subnet.port_id(self.index, port)?;
            let pkeys = &fabric.subnet.port(id).pkeys;
            pkeys.get(index).copied().ok_or(EINVAL)
        })
    }

    fn process_mad(&self, port: u32, request: &Mad) -> Option<Mad> {
        let answer = |fabric: &mut Fabric| {
            let id = fabric.subnet.port_id(self.index, port).ok()?;
            fabric.subnet.answer_at_port(id, request)
        };
        if request.header().method == method::SET {
            self.engine.change(answer)
        } else {
            self.engine.with(answer)
        }
    }

    fn alloc_pd(&self, for_process: bool) -> Result<Domain> {
        Ok(self
            .engine
            .with(|fabric| fabric.alloc_pd(self.index, user(for_process)))?)
    }

    fn dealloc_pd(&self, pd: Domain) {
        self.engine.with(|fabric| fabric.dealloc_pd(pd));
    }

    fn create_mr(&self, pd: Domain, max_pages: usize) -> Result<(MrId, u32)> {
        let mut region = Some(Region::new(self.index, pd, max_pages)?);
        Ok(self.engine.with(|fabric| fabric.create_mr(&mut region))?)
    }

    fn clear_pages(&self, mr: MrId) {
        self.engine.with(|fabric| fabric.clear_pages(mr));
    }

    fn add_page(&self, mr: MrId, address: u64) -> Result {
        Ok(self.engine.with(|fabric| fabric.add_page(mr, address))?)
    }

    fn enable_mr(&self, mr: MrId, extent: Extent) -> Result {
        Ok(self.engine.with(|fabric| fabric.enable_mr(mr, extent))?)
    }

    fn destroy_mr(&self, mr: MrId) {
        drop(self.engine.with(|fabric| fabric.destroy_mr(mr)));
    }

    fn create_ah(&self, pd: Domain, address: &AddressVector, sleepable: bool) -> Result<Domain> {
        if sleepable {
            self.engine.pass(self.index, Gate::CreateAh);
        }
        self.engine.with(|fabric| fabric.create_ah(pd, address))?;
        Ok(pd)
    }

    fn destroy_ah(&self, pd: Domain) {
        self.engine.with(|fabric| fabric.destroy_ah(pd));
    }

    fn create_cq(&self, handle: Handle, entries: u32, for_process: bool) -> Result<CqId> {
        let cq =
            CompletionQueue::new(self.index, &self.limits, handle, user(for_process), entries)?;
        let mut cq = Some(cq);
        Ok(self.engine.with(|fabric| fabric.create_cq(&mut cq))?)
    }

    fn destroy_cq(&self, cq: CqId) {
        let engine = &self.engine;
        drop(engine.between_callbacks(
            |fabric, owner| owner == fabric.cq_owner(cq),
            |fabric| fabric.destroy_cq(cq),
        ));
    }

    fn create_srq(&self, handle: Handle, pd: Domain, size: QueueSize) -> Result<SrqId> {
        let mut srq = Some(SharedQueue::new(
            self.index,
            &self.limits,
            handle,
            pd,
            size,
        )?);
        Ok(self.engine.with(|fabric| fabric.create_srq(&mut srq))?)
    }

    fn modify_srq(&self, srq: SrqId, limit: u32) -> Result {
        Ok(self
            .engine
            .with(|fabric| fabric.set_srq_limit(srq, limit))?)
    }

    fn query_srq(&self, srq: SrqId) -> Result<(QueueSize, u32)> {
        Ok(self.engine.with(|fabric| fabric.query_srq(srq)))
    }

    fn destroy_srq(&self, srq: SrqId) {
        let engine = &self.engine;
        drop(engine.between_callbacks(
            |fabric, owner| owner == fabric.srq_owner(srq),
            |fabric| fabric.destroy_srq(srq),
        ));
    }

    fn create_qp(
        &self,
        handle: Handle,
        pd: Domain,
        init: QpInitAttributes<Self>,
    ) -> Result<(QpId, u32)> {
        let init = QpInit {
            domain: pd,
            kind: init.kind,
            port: init.port,
            send_cq: init.send_cq,
            receive_cq: init.receive_cq,
            srq: init.srq,
            send: init.send,
            receive: init.receive,
            signal_all: init.signal_all,
        };
        let mut qp = Some(QueuePair::new(self.index, &self.limits, handle, init)?);
        Ok(self.engine.with(|fabric| fabric.create_qp(&mut qp))?)
    }

    fn modify_qp(&self, qp: QpId, changes: &QpChanges, transitions: Transitions) -> Result {
        let is_legal = |from, to| transitions.allows(from, to);
        self.engine
            .with(|fabric| Ok(fabric.modify_qp(qp, changes, is_legal)?))
    }

    fn query_qp(&self, qp: QpId) -> Result<(QpInitAttributes<Self>, QpChanges)> {
        let (init, attributes) = self.engine.with(|fabric| fabric.query_qp(qp));
        let init = QpInitAttributes {
            kind: init.kind,
            port: init.port,
            send_cq: init.send_cq,
            receive_cq: init.receive_cq,
            srq: init.srq,
            send: init.send,
            receive: init.receive,
            signal_all: init.signal_all,
        };
        Ok((init, attributes))
    }

    fn destroy_qp(&self, qp: QpId) {
        let engine = &self.engine;
        engine.pass(self.index, Gate::DestroyQp);
        drop(engine.between_callbacks(
            |fabric, owner| owner == fabric.qp_owner(qp),
            |fabric| fabric.destroy_qp(qp),
        ));
    }

    fn attach_mcast(&self, qp: QpId, mgid: Gid, mlid: u16) -> Result {
        Ok(self.engine.with(|fabric| fabric.attach(qp, mgid, mlid))?)
    }

    fn detach_mcast(&self, qp: QpId, mgid: Gid, mlid: u16) -> Result {
        Ok(self.engine.with(|fabric| fabric.detach(qp, mgid, mlid))?)
    }

    fn post_send(&self, qp: QpId, list: SendList<'_, Self>) -> Result {
        self.engine.with(|fabric| {
            list.try_for_each(|request, operation, sges| {
                Ok(fabric.post_send(qp, request, operation, sges)?)
            })
        })
    }

    fn post_recv(&self, qp: QpId, list: ReceiveList<'_, Self>) -> Result {
        self.engine
            .with(|fabric| list.try_for_each(|id, sges| Ok(fabric.post_receive(qp, id, sges)?)))
    }

    fn post_srq_recv(&self, srq: SrqId, list: ReceiveList<'_, Self>) -> Result {
        self.engine.with(|fabric| {
            list.try_for_each(|id, sges| Ok(fabric.post_srq_receive(srq, id, sges)?))
        })
    }

    fn poll_cq(&self, cq: CqId, slots: CompletionSlots<'_>) {
        self.engine.with(|fabric| slots.fill(|| fabric.poll_cq(cq)));
    }

    fn req_notify_cq(&self, cq: CqId, solicited_only: bool) -> bool {
        let arm = if solicited_only {
            Arm::Solicited
        } else {
            Arm::Next
        };
        self.engine.with(|fabric| fabric.arm_cq(cq, arm))
    }
}
