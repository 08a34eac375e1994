// SPDX-License-Identifier: GPL-2.0-only

//! The methods of the ioctl.

use super::abi::*;
use super::context::Request;
use super::{Context, Interface};
use crate::clients::Driver;
use crate::executor::{self, Reply};
use crate::sys::Errno;
use Value::{Constant, Handle, In, New, Out};
use rdmatest_ops::uapi::ib_user_ioctl_cmds::*;
use rdmatest_ops::{Call, Data, Kind, Op, Pointer, Record};

/// The value of an attribute.
#[derive(Clone)]
pub enum Value {
    /// Of an object, or a descriptor.
    Handle(u64),
    /// The handle that the kernel gives to the new object.
    New,
    Constant(u64),
    In(Data),
    /// With room for what the kernel writes.
    Out(Data),
}

impl Value {
    pub fn handle(handle: u32) -> Self {
        Handle(handle.into())
    }

    pub fn input(value: impl Record) -> Self {
        In(Data::of(value))
    }

    pub fn output<R: Record>() -> Self {
        Out(Data::room::<R>())
    }
}

/// A method with its attributes, all of which are mandatory.
#[derive(Clone)]
pub struct Invocation {
    pub method: Method,
    pub attrs: Vec<(Attr, Value)>,
}

/// What a method has written.
pub struct Outputs(pub(super) Reply);

impl Outputs {
    /// The value of an attribute that was `Out`.
    pub fn get<R: Record>(&self, attr: Attr) -> R {
        let found = self.0.data[1..].iter().find_map(|data| data.get(attr.name));
        found.expect("an output of the method")
    }

    /// The value of an attribute that was `New`.
    pub fn handle(&self, attr: Attr) -> u32 {
        self.0.data[0]
            .get::<u64>(attr.name)
            .expect("a handle of the method") as u32
    }
}

impl Invocation {
    pub fn new(method: Method, attrs: Vec<(Attr, Value)>) -> Self {
        Self { method, attrs }
    }

    pub fn header(&self, driver: Driver) -> ib_uverbs_ioctl_hdr {
        ib_uverbs_ioctl_hdr {
            length: (ib_uverbs_ioctl_hdr::LEN + ib_uverbs_attr::LEN * self.attrs.len()) as u16,
            object_id: self.method.object_id,
            method_id: self.method.method_id,
            num_attrs: self.attrs.len() as u16,
            driver_id: match driver {
                Driver::Siw => RDMA_DRIVER_SIW,
                Driver::Rxe => RDMA_DRIVER_RXE,
                Driver::Sim => RDMA_DRIVER_HFI1,
            },
            ..Record::ZERO
        }
    }

    /// The argument of its ioctl, after a `header` that may be wrong.
    pub fn call(self, header: ib_uverbs_ioctl_hdr) -> Call {
        let mut call = Call::new(self.method.name, Data::field("", Kind::Ignored, header));
        for (attr, value) in self.attrs {
            let number = |number: u64| Data::field(attr.name, attr.kind, number);
            let (len, data) = match value {
                Handle(handle) => (0, number(handle)),
                New => (0, number(0).output()),
                Constant(constant) => (8, number(constant)),
                // Up to eight bytes stand in place of their address.
                In(data) if data.len() <= 8 => {
                    (data.len(), data.named(attr.name, attr.kind).resized(8))
                }
                In(data) | Out(data) => {
                    let len = data.len();
                    call.buffers.push(data.named(attr.name, attr.kind));
                    (len, Data::of(Pointer::BUFFER))
                }
            };
            let entry = ib_uverbs_attr {
                attr_id: attr.attr_id,
                len: len as u16,
                flags: UVERBS_ATTR_F_MANDATORY,
                ..Record::ZERO
            };
            let up_to_data = Data::field("", Kind::Ignored, entry).resized(ib_uverbs_attr::LEN - 8);
            call.argument = call.argument.chain(up_to_data).chain(data);
        }
        call
    }
}

impl Context {
    pub fn invoke(&self, invocation: Invocation) -> Result<Outputs, Errno> {
        let header = invocation.header(self.driver);
        self.ioctl(invocation.call(header))
    }

    fn ioctl(&self, call: Call) -> Result<Outputs, Errno> {
        let op = Op::Ioctl {
            fd: self.file.fd(),
            request: RDMA_VERBS_IOCTL,
            call,
        };
        executor::step(op).ok().map(Outputs)
    }
}

/// Turns the outputs of a method into the response of the command that it stands for.
type Convert = fn(&Outputs) -> Vec<u8>;

/// Gives a command by ioctl. Returns the core's and the driver's parts of its response.
pub(super) fn submit(
    context: &Context,
    request: Request,
    interface: Interface,
) -> Result<(Vec<u8>, Vec<u8>, Reply), Errno> {
    let own = of_command(&request).filter(|_| interface == Interface::Methods);
    let name = own
        .as_ref()
        .map_or(request.name, |(own, _)| own.method.name);
    let (mut invocation, convert) = own.unwrap_or_else(|| invoke_write(&request));
    let has_driver_response = !request.driver_response.is_empty();
    if !request.driver.is_empty() {
        invocation
            .attrs
            .push((UVERBS_ATTR_UHW_IN, In(request.driver)));
    }
    if has_driver_response {
        invocation
            .attrs
            .push((UVERBS_ATTR_UHW_OUT, Out(request.driver_response)));
    }
    let header = invocation.header(context.driver);
    let outputs = context.ioctl(Call {
        name,
        ..invocation.call(header)
    })?;
    let driver = outputs.0.data.last().filter(|_| has_driver_response);
    let driver = driver.map(|data| data.bytes.clone()).unwrap_or_default();
    Ok((convert(&outputs), driver, outputs.0))
}

/// The bytes of a method's first output, if it has one.
fn first_output(outputs: &Outputs) -> Vec<u8> {
    let is_input = |data: &&Data| {
        [UVERBS_ATTR_CORE_IN, UVERBS_ATTR_UHW_IN]
            .iter()
            .any(|attr| data.get::<()>(attr.name).is_some())
    };
    let first = outputs.0.data[1..].iter().find(|data| !is_input(data));
    first.map(|data| data.bytes.clone()).unwrap_or_default()
}

/// The method that takes any command as it would be written.
fn invoke_write(request: &Request) -> (Invocation, Convert) {
    // The response has an attribute of its own, so its address in the request is not read.
    let mut core = request.core.clone();
    for pointer in core.pointers() {
        core.bytes[pointer].fill(0);
    }
    let mut attrs = vec![
        (UVERBS_ATTR_CORE_IN, In(core)),
        (UVERBS_ATTR_WRITE_CMD, Constant(request.command.into())),
    ];
    if !request.response.is_empty() {
        attrs.push((UVERBS_ATTR_CORE_OUT, Out(request.response.clone())));
    }
    (
        Invocation::new(UVERBS_METHOD_INVOKE_WRITE, attrs),
        first_output,
    )
}

/// The method that does the work of a command.
fn of_command(request: &Request) -> Option<(Invocation, Convert)> {
    let core = &request.core;
    let destroy = |method, attr, handle, response: Option<Attr>| {
        let mut attrs = vec![(attr, Value::handle(handle))];
        attrs.extend(response.map(|attr| (attr, Out(request.response.clone()))));
        (Invocation::new(method, attrs), first_output as Convert)
    };
    Some(match request.command {
        IB_USER_VERBS_CMD_QUERY_PORT => {
            let attrs = vec![
                (
                    UVERBS_ATTR_QUERY_PORT_PORT_NUM,
                    Constant(core.parse::<ib_uverbs_query_port>().port_num.into()),
                ),
                (
                    UVERBS_ATTR_QUERY_PORT_RESP,
                    Value::output::<ib_uverbs_query_port_resp_ex>(),
                ),
            ];
            (
                Invocation::new(UVERBS_METHOD_QUERY_PORT, attrs),
                first_output,
            )
        }
        IB_USER_VERBS_CMD_CREATE_CQ => (create_cq(core.parse()), created_cq),
        IB_USER_VERBS_CMD_CREATE_QP => (create_qp(core.parse()), created_qp),
        IB_USER_VERBS_CMD_CREATE_SRQ => (create_srq(core.parse()), created_srq),
        IB_USER_VERBS_CMD_DEALLOC_PD => {
            let handle = core.parse::<ib_uverbs_dealloc_pd>().pd_handle;
            destroy(
                UVERBS_METHOD_PD_DESTROY,
                UVERBS_ATTR_DESTROY_PD_HANDLE,
                handle,
                None,
            )
        }
        IB_USER_VERBS_CMD_DESTROY_CQ => {
            let handle = core.parse::<ib_uverbs_destroy_cq>().cq_handle;
            destroy(
                UVERBS_METHOD_CQ_DESTROY,
                UVERBS_ATTR_DESTROY_CQ_HANDLE,
                handle,
                Some(UVERBS_ATTR_DESTROY_CQ_RESP),
            )
        }
        IB_USER_VERBS_CMD_DESTROY_QP => {
            let handle = core.parse::<ib_uverbs_destroy_qp>().qp_handle;
            destroy(
                UVERBS_METHOD_QP_DESTROY,
                UVERBS_ATTR_DESTROY_QP_HANDLE,
                handle,
                Some(UVERBS_ATTR_DESTROY_QP_RESP),
            )
        }
        IB_USER_VERBS_CMD_DESTROY_SRQ => {
            let handle = core.parse::<ib_uverbs_destroy_srq>().srq_handle;
            destroy(
                UVERBS_METHOD_SRQ_DESTROY,
                UVERBS_ATTR_DESTROY_SRQ_HANDLE,
                handle,
                Some(UVERBS_ATTR_DESTROY_SRQ_RESP),
            )
        }
        IB_USER_VERBS_CMD_DESTROY_AH => {
            let handle = core.parse::<ib_uverbs_destroy_ah>().ah_handle;
            destroy(
                UVERBS_METHOD_AH_DESTROY,
                UVERBS_ATTR_DESTROY_AH_HANDLE,
                handle,
                None,
            )
        }
        IB_USER_VERBS_CMD_DEREG_MR => {
            let handle = core.parse::<ib_uverbs_dereg_mr>().mr_handle;
            destroy(
                UVERBS_METHOD_MR_DESTROY,
                UVERBS_ATTR_DESTROY_MR_HANDLE,
                handle,
                None,
            )
        }
        IB_USER_VERBS_CMD_DEALLOC_MW => {
            let handle = core.parse::<ib_uverbs_dealloc_mw>().mw_handle;
            destroy(
                UVERBS_METHOD_MW_DESTROY,
                UVERBS_ATTR_DESTROY_MW_HANDLE,
                handle,
                None,
            )
        }
        _ => return None,
    })
}

pub fn create_cq(cq: ib_uverbs_create_cq) -> Invocation {
    let mut attrs = vec![
        (UVERBS_ATTR_CREATE_CQ_HANDLE, New),
        (UVERBS_ATTR_CREATE_CQ_CQE, Value::input(cq.cqe)),
        (
            UVERBS_ATTR_CREATE_CQ_USER_HANDLE,
            Value::input(cq.user_handle),
        ),
        (
            UVERBS_ATTR_CREATE_CQ_COMP_VECTOR,
            Value::input(cq.comp_vector),
        ),
        (UVERBS_ATTR_CREATE_CQ_RESP_CQE, Value::output::<u32>()),
    ];
    if let Ok(fd) = cq.comp_channel.try_into() {
        attrs.push((UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, Handle(fd)));
    }
    Invocation::new(UVERBS_METHOD_CQ_CREATE, attrs)
}

fn created_cq(outputs: &Outputs) -> Vec<u8> {
    let cq_handle = outputs.handle(UVERBS_ATTR_CREATE_CQ_HANDLE);
    ib_uverbs_create_cq_resp {
        cq_handle,
        cqe: outputs.get(UVERBS_ATTR_CREATE_CQ_RESP_CQE),
    }
    .bytes()
}

pub fn create_qp(qp: ib_uverbs_create_qp) -> Invocation {
    let flags = u32::from(qp.sq_sig_all) * IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
    let mut attrs = vec![
        (UVERBS_ATTR_CREATE_QP_HANDLE, New),
        (UVERBS_ATTR_CREATE_QP_PD_HANDLE, Value::handle(qp.pd_handle)),
        (
            UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE,
            Value::handle(qp.send_cq_handle),
        ),
        (
            UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE,
            Value::handle(qp.recv_cq_handle),
        ),
        (
            UVERBS_ATTR_CREATE_QP_USER_HANDLE,
            Value::input(qp.user_handle),
        ),
        (UVERBS_ATTR_CREATE_QP_CAP, Value::input(qp.cap())),
        (UVERBS_ATTR_CREATE_QP_TYPE, Constant(qp.qp_type.into())),
        (UVERBS_ATTR_CREATE_QP_FLAGS, Value::input(flags)),
        (UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, Value::output::<u32>()),
        (
            UVERBS_ATTR_CREATE_QP_RESP_CAP,
            Value::output::<ib_uverbs_qp_cap>(),
        ),
    ];
    if qp.is_srq != 0 {
        attrs.push((
            UVERBS_ATTR_CREATE_QP_SRQ_HANDLE,
            Value::handle(qp.srq_handle),
        ));
    }
    Invocation::new(UVERBS_METHOD_QP_CREATE, attrs)
}

fn created_qp(outputs: &Outputs) -> Vec<u8> {
    let response = ib_uverbs_create_qp_resp {
        qp_handle: outputs.handle(UVERBS_ATTR_CREATE_QP_HANDLE),
        qpn: outputs.get(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM),
        ..Record::ZERO
    };
    response
        .with_cap(outputs.get(UVERBS_ATTR_CREATE_QP_RESP_CAP))
        .bytes()
}

fn create_srq(srq: ib_uverbs_create_srq) -> Invocation {
    let attrs = vec![
        (UVERBS_ATTR_CREATE_SRQ_HANDLE, New),
        (
            UVERBS_ATTR_CREATE_SRQ_PD_HANDLE,
            Value::handle(srq.pd_handle),
        ),
        (
            UVERBS_ATTR_CREATE_SRQ_USER_HANDLE,
            Value::input(srq.user_handle),
        ),
        (UVERBS_ATTR_CREATE_SRQ_MAX_WR, Value::input(srq.max_wr)),
        (UVERBS_ATTR_CREATE_SRQ_MAX_SGE, Value::input(srq.max_sge)),
        (UVERBS_ATTR_CREATE_SRQ_LIMIT, Value::input(srq.srq_limit)),
        (
            UVERBS_ATTR_CREATE_SRQ_TYPE,
            Constant(IB_UVERBS_SRQT_BASIC.into()),
        ),
        (UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, Value::output::<u32>()),
        (UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, Value::output::<u32>()),
    ];
    Invocation::new(UVERBS_METHOD_SRQ_CREATE, attrs)
}

fn created_srq(outputs: &Outputs) -> Vec<u8> {
    let response = ib_uverbs_create_srq_resp {
        srq_handle: outputs.handle(UVERBS_ATTR_CREATE_SRQ_HANDLE),
        max_wr: outputs.get(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR),
        max_sge: outputs.get(UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE),
        srqn: 0,
    };
    response.bytes()
}

/// Only `ibv_reg_mr_ex` takes this method, and `ibv_reg_mr` the command.
pub fn reg_mr(mr: ib_uverbs_reg_mr) -> Invocation {
    let attrs = vec![
        (UVERBS_ATTR_REG_MR_HANDLE, New),
        (UVERBS_ATTR_REG_MR_PD_HANDLE, Value::handle(mr.pd_handle)),
        (UVERBS_ATTR_REG_MR_IOVA, Value::input(mr.hca_va)),
        (UVERBS_ATTR_REG_MR_ADDR, Value::input(mr.start)),
        (UVERBS_ATTR_REG_MR_LENGTH, Value::input(mr.length)),
        (
            UVERBS_ATTR_REG_MR_ACCESS_FLAGS,
            Value::input(mr.access_flags),
        ),
        (UVERBS_ATTR_REG_MR_RESP_LKEY, Value::output::<u32>()),
        (UVERBS_ATTR_REG_MR_RESP_RKEY, Value::output::<u32>()),
    ];
    Invocation::new(UVERBS_METHOD_REG_MR, attrs)
}
