// SPDX-License-Identifier: GPL-2.0-only

//! The methods of the ioctl. Their numbers and those of their attributes are in `ib_user_ioctl_cmds.h`.

use super::Context;
use super::abi::{CreateCq, CreateQp, RegisterRegion, command};
use crate::harness::step;
use crate::record::Record;
use crate::sys::Errno;
use Attribute::{Constant, Handle, In, New, Out};

pub const IOCTL: u32 = 0xc018_1b01;
pub const DRIVER_IN: u16 = 0x1000;
pub const DRIVER_OUT: u16 = 0x1001;
const HEADER_LEN: usize = 24;
const ENTRY_LEN: usize = 16;

pub mod object {
    pub const DEVICE: u16 = 0;
    pub const PD: u16 = 1;
    pub const CQ: u16 = 3;
    pub const QP: u16 = 4;
    pub const SRQ: u16 = 5;
    pub const AH: u16 = 6;
    pub const MR: u16 = 7;
    pub const MW: u16 = 8;
    pub const ASYNC_EVENT: u16 = 16;
}

#[derive(Clone)]
pub enum Attribute {
    /// Of an object, or a descriptor.
    Handle(u32),
    /// The handle that the kernel gives to the new object.
    New,
    Constant(u64),
    In(Vec<u8>),
    Out(usize),
}

pub fn input(value: impl Record) -> Attribute {
    In(value.bytes())
}

/// An object, one of its methods, and each attribute with its id.
pub type Call = (u16, u16, Vec<(u16, Attribute)>);

impl Context {
    /// The argument of an ioctl, from mandatory attributes: each one's id, length and data.
    pub fn argument(&self, object: u16, method: u16, attributes: &[(u16, u16, u64)]) -> Vec<u8> {
        let count = attributes.len() as u16;
        let mut bytes = (
            (
                (HEADER_LEN + ENTRY_LEN * attributes.len()) as u16,
                object,
                method,
                count,
            ),
            0_u64,
            self.provider as u32,
            0_u32,
        )
            .bytes();
        for &(id, len, data) in attributes {
            (id, len, 1_u16, 0_u16, data).put(&mut bytes);
        }
        bytes
    }

    /// Calls a method. The result is its new handle and its outputs, in the order of `attributes`.
    pub fn invoke<R: Record>(
        &self,
        object: u16,
        method: u16,
        attributes: &[(u16, Attribute)],
    ) -> Result<R, Errno> {
        self.outputs_of(object, method, attributes)
            .map(|outputs| R::parse(&outputs))
    }

    pub(super) fn outputs_of(
        &self,
        object: u16,
        method: u16,
        attributes: &[(u16, Attribute)],
    ) -> Result<Vec<u8>, Errno> {
        let start = HEADER_LEN + ENTRY_LEN * attributes.len();
        let (mut payload, mut pointers) = (Vec::new(), Vec::new());
        let entries = Vec::from_iter((0..).zip(attributes).map(|(index, (id, attribute))| {
            let mut place = |bytes: &[u8]| {
                let offset = start + payload.len();
                payload.extend_from_slice(bytes);
                pointers.push(HEADER_LEN + ENTRY_LEN * index + 8);
                (bytes.len(), offset as u64)
            };
            let (len, data) = match attribute {
                Handle(handle) => (0, u64::from(*handle)),
                New => (0, 0),
                Constant(value) => (8, *value),
                // Up to eight bytes stand in place of their address.
                In(bytes) if bytes.len() <= 8 => {
                    (bytes.len(), u64::parse(&[bytes, &[0; 8][..]].concat()))
                }
                In(bytes) => place(bytes),
                Out(len) => place(&vec![0xa5; *len]),
            };
            (*id, len as u16, data)
        }));
        let mut argument = [self.argument(object, method, &entries), payload].concat();
        step::ioctl_with_pointers(&self.file, IOCTL, &mut argument, pointers)?;
        let output = |(index, (_, attribute)): (usize, &(u16, Attribute))| match attribute {
            New => (u64::parse(&argument[HEADER_LEN + ENTRY_LEN * index + 8..]) as u32).bytes(),
            Out(len) => argument[entries[index].2 as usize..][..*len].to_vec(),
            _ => Vec::new(),
        };
        let outputs = attributes.iter().enumerate().flat_map(output);
        Ok(outputs.collect())
    }
}

/// INVOKE_WRITE, which takes any command as it would be written.
pub(super) fn wrapping(command: u32, request: &[u8], reply_len: usize, has_address: bool) -> Call {
    // The reply has an attribute of its own, so its address in the request is not read.
    let address = if has_address { &[0; 8][..] } else { &[] };
    let mut attributes = vec![
        (0, In([address, request].concat())),
        (2, Constant(command.into())),
    ];
    attributes.extend((reply_len > 0).then_some((1, Out(reply_len))));
    (object::DEVICE, 0, attributes)
}

/// The method that does the work of a command. Its outputs start like the command's reply.
pub(super) fn of_command(command: u32, request: &[u8]) -> Option<Call> {
    let destroy = |object, method, reply_len| {
        let mut attributes = vec![(0, Handle(u32::parse(request)))];
        attributes.extend((reply_len > 0).then_some((1, Out(reply_len))));
        (object, method, attributes)
    };
    Some(match command {
        command::QUERY_PORT => (
            object::DEVICE,
            2,
            vec![(0, Constant(request[0].into())), (1, Out(48))],
        ),
        command::CREATE_CQ => create_cq(Record::parse(request)),
        command::CREATE_QP => create_qp(Record::parse(request)),
        command::CREATE_SRQ => create_srq(Record::parse(request)),
        command::DEALLOC_PD => destroy(object::PD, 0, 0),
        command::DESTROY_CQ => destroy(object::CQ, 1, 8),
        command::DESTROY_QP => destroy(object::QP, 1, 4),
        command::DESTROY_SRQ => destroy(object::SRQ, 1, 4),
        command::DESTROY_AH => destroy(object::AH, 0, 0),
        command::DEREG_MR => destroy(object::MR, 1, 0),
        command::DEALLOC_MW => destroy(object::MW, 0, 0),
        _ => return None,
    })
}

fn create_cq(cq: CreateCq) -> Call {
    let mut attributes = vec![
        (0, New),
        (1, input(cq.len)),
        (2, input(cq.cookie)),
        (4, input(cq.vector)),
        (6, Out(4)),
    ];
    attributes.extend(cq.channel.try_into().map(|channel| (3, Handle(channel))));
    (object::CQ, 0, attributes)
}

pub fn create_qp(qp: CreateQp) -> Call {
    const SIGNAL_ALL: u32 = 1 << 12;
    let mut attributes = vec![
        (0, New),
        (2, Handle(qp.pd)),
        (4, Handle(qp.send_cq)),
        (5, Handle(qp.receive_cq)),
        (7, input(qp.cookie)),
        (8, input(qp.sizes)),
        (9, Constant(qp.kind.into())),
        (10, input(u32::from(qp.signal_all) * SIGNAL_ALL)),
        (14, Out(4)),
        (13, Out(20)),
    ];
    attributes.extend((qp.has_srq != 0).then_some((3, Handle(qp.srq))));
    (object::QP, 0, attributes)
}

fn create_srq((cookie, pd, len, sges, limit): (u64, u32, u32, u32, u32)) -> Call {
    let attributes = vec![
        (0, New),
        (1, Handle(pd)),
        (4, input(cookie)),
        (5, input(len)),
        (6, input(sges)),
        (7, input(limit)),
        (9, Constant(0)),
        (11, Out(4)),
        (12, Out(4)),
    ];
    (object::SRQ, 0, attributes)
}

/// Only `ibv_reg_mr_ex` takes this method, and `ibv_reg_mr` the command.
pub fn register(region: RegisterRegion) -> Call {
    let attributes = vec![
        (0, New),
        (1, Handle(region.pd)),
        (3, input(region.iova)),
        (4, input(region.start)),
        (5, input(region.len)),
        (6, input(region.access)),
        (9, Out(4)),
        (10, Out(4)),
    ];
    (object::MR, 5, attributes)
}
