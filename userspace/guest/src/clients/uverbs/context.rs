// SPDX-License-Identifier: GPL-2.0-only

//! An open verbs device, and the ways to give it a command.

use super::abi::*;
use super::method::{self, Invocation, Value};
use crate::clients::Driver;
use crate::executor::{self, File, Reply, files, trace};
use crate::harness::check::expect_eq;
use crate::harness::wait;
use crate::sys::Errno;
use anyhow::{Context as _, Result};
use rdmatest_ops::uapi::Command;
use rdmatest_ops::uapi::ib_user_ioctl_cmds::*;
use rdmatest_ops::uapi::siw_abi::siw_uresp_alloc_ctx;
use rdmatest_ops::{Call, Data, Op, Record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interface {
    Write,
    /// The same commands within an ioctl.
    Ioctl,
    /// As today's libibverbs does: a method of the ioctl for each command that has one.
    Methods,
}

pub struct Context {
    pub file: File,
    pub driver: Driver,
    pub events: Option<File>,
    interface: Interface,
}

/// A command in the form that all three interfaces start from.
pub struct Request {
    pub name: &'static str,
    pub command: u32,
    pub is_extended: bool,
    pub core: Data,
    /// Room for the core's response.
    pub response: Data,
    /// The parts of the request and of the response that only the driver knows.
    pub driver: Data,
    pub driver_response: Data,
}

impl Request {
    pub fn new<C: Command>(command: C) -> Self {
        Self {
            name: C::NAME,
            command: C::NUMBER,
            is_extended: C::IS_EXTENDED,
            core: Data::of(command),
            response: Data::room::<C::Response>(),
            driver: Data::default(),
            driver_response: Data::default(),
        }
    }

    /// Its `ib_uverbs_cmd_hdr`. That of an extended command counts words of eight bytes, and only the core's.
    pub fn header(&self) -> ib_uverbs_cmd_hdr {
        if self.is_extended {
            return ib_uverbs_cmd_hdr {
                command: IB_USER_VERBS_CMD_FLAG_EXTENDED | self.command,
                in_words: (self.core.len() / 8) as u16,
                out_words: (self.response.len() / 8) as u16,
            };
        }
        ib_uverbs_cmd_hdr {
            command: self.command,
            in_words: ((ib_uverbs_cmd_hdr::LEN + self.core.len() + self.driver.len()) / 4) as u16,
            out_words: ((self.response.len() + self.driver_response.len()) / 4) as u16,
        }
    }

    /// As it is written to the file, after a `header` that may be wrong.
    pub fn written(self, header: ib_uverbs_cmd_hdr) -> Call {
        let mut argument = Data::of(header);
        if self.is_extended {
            argument = argument.and(ib_uverbs_ex_cmd_hdr {
                provider_in_words: (self.driver.len() / 8) as u16,
                provider_out_words: (self.driver_response.len() / 8) as u16,
                ..Record::ZERO
            });
        }
        let argument = argument.chain(self.core).chain(self.driver);
        Call::new(self.name, argument).with_buffer(self.response.chain(self.driver_response))
    }
}

/// What the kernel has answered to a [`Request`].
pub struct Response {
    pub core: Vec<u8>,
    pub driver: Vec<u8>,
    reply: Reply,
}

impl Context {
    /// The file of the RDMA device with this name.
    pub fn path(device: &str) -> Result<String> {
        const CLASS: &str = "/sys/class/infiniband_verbs";
        let is_own = |name: &String| {
            files::read(format!("{CLASS}/{name}/ibdev")).is_ok_and(|own| own == device)
        };
        let name =
            trace::without(|| files::list(CLASS).map(|names| names.into_iter().find(is_own)))?;
        Ok(format!(
            "/dev/infiniband/{}",
            name.context("no uverbs device")?
        ))
    }

    /// Opens the file, and gets no context yet.
    pub fn without_context(device: &str, driver: Driver, interface: Interface) -> Result<Self> {
        let file = File::open(&Self::path(device)?, 0).context("open the uverbs device")?;
        Ok(Self {
            file,
            driver,
            events: None,
            interface,
        })
    }

    pub fn open(device: &str, driver: Driver, interface: Interface) -> Result<Self> {
        // GET_CONTEXT within an ioctl has a known issue, and no library does it any more.
        let first = match interface {
            Interface::Ioctl => Interface::Write,
            other => other,
        };
        let mut context = Self::without_context(device, driver, first)?;
        context.get_context().context("GET_CONTEXT")?;
        Ok(Self {
            interface,
            ..context
        })
    }

    /// The same open file.
    pub(super) fn without_events(&self) -> Self {
        Self {
            file: self.file.clone(),
            events: None,
            ..*self
        }
    }

    pub fn get_context(&mut self) -> Result<(), Errno> {
        // Only siw has something to add.
        let driver_response = Data::room::<siw_uresp_alloc_ctx>();
        self.events = Some(if self.interface == Interface::Methods {
            let attrs = vec![
                (
                    UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS,
                    Value::output::<u32>(),
                ),
                (UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, Value::output::<u64>()),
                (UVERBS_ATTR_UHW_OUT, Value::Out(driver_response)),
            ];
            self.invoke(Invocation::new(UVERBS_METHOD_GET_CONTEXT, attrs))?;
            self.alloc_async_event()?
        } else {
            let request = Request {
                driver_response,
                ..Request::new(ib_uverbs_get_context::ZERO)
            };
            event_file(&mut self.submit(request)?.reply)?
        });
        Ok(())
    }

    /// A new file of asynchronous events.
    pub fn alloc_async_event(&self) -> Result<File, Errno> {
        let attrs = vec![(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, Value::New)];
        event_file(
            &mut self
                .invoke(Invocation::new(UVERBS_METHOD_ASYNC_EVENT_ALLOC, attrs))?
                .0,
        )
    }

    pub fn create_comp_channel(&self) -> Result<File, Errno> {
        event_file(
            &mut self
                .submit(Request::new(ib_uverbs_create_comp_channel::ZERO))?
                .reply,
        )
    }

    pub fn call<C: Command>(&self, command: C) -> Result<C::Response, Errno> {
        Ok(Record::parse(&self.submit(Request::new(command))?.core))
    }

    /// A command whose request or response has a second part, which is the driver's.
    pub fn call_driver<C: Command>(
        &self,
        command: C,
        driver: Data,
        driver_response: Data,
    ) -> Result<(C::Response, Vec<u8>), Errno> {
        let response = self.submit(Request {
            driver,
            driver_response,
            ..Request::new(command)
        })?;
        Ok((Record::parse(&response.core), response.driver))
    }

    pub fn submit(&self, request: Request) -> Result<Response, Errno> {
        if self.interface != Interface::Write {
            let (core, driver, reply) = method::submit(self, request, self.interface)?;
            return Ok(Response {
                core,
                driver,
                reply,
            });
        }
        let (header, len) = (request.header(), request.response.len());
        let call = request.written(header);
        let reply = executor::step(Op::Write {
            fd: self.file.fd(),
            call,
        })
        .ok()?;
        let (core, driver) = reply.data[1].bytes.split_at(len);
        Ok(Response {
            core: core.into(),
            driver: driver.into(),
            reply,
        })
    }

    pub fn query_device(&self) -> Result<ib_uverbs_query_device_resp, Errno> {
        self.call(ib_uverbs_query_device::ZERO)
    }

    pub fn query_port(&self, port_num: u8) -> Result<ib_uverbs_query_port_resp, Errno> {
        self.call(ib_uverbs_query_port {
            port_num,
            ..Record::ZERO
        })
    }

    pub fn alloc_pd(&self) -> Result<u32, Errno> {
        Ok(self.call(ib_uverbs_alloc_pd::ZERO)?.pd_handle)
    }

    pub fn dealloc_pd(&self, pd_handle: u32) -> Result<(), Errno> {
        self.call(ib_uverbs_dealloc_pd { pd_handle })
    }

    pub fn dereg_mr(&self, mr_handle: u32) -> Result<(), Errno> {
        self.call(ib_uverbs_dereg_mr { mr_handle })
    }

    pub fn dealloc_mw(&self, mw_handle: u32) -> Result<(), Errno> {
        self.call(ib_uverbs_dealloc_mw { mw_handle })
    }

    pub fn destroy_ah(&self, ah_handle: u32) -> Result<(), Errno> {
        self.call(ib_uverbs_destroy_ah { ah_handle })
    }

    pub fn destroy_cq(&self, cq_handle: u32) -> Result<ib_uverbs_destroy_cq_resp, Errno> {
        self.call(ib_uverbs_destroy_cq {
            cq_handle,
            ..Record::ZERO
        })
    }

    /// Returns how many of its events were read.
    pub fn destroy_qp(&self, qp_handle: u32) -> Result<u32, Errno> {
        Ok(self
            .call(ib_uverbs_destroy_qp {
                qp_handle,
                ..Record::ZERO
            })?
            .events_reported)
    }

    /// Returns how many of its events were read.
    pub fn destroy_srq(&self, srq_handle: u32) -> Result<u32, Errno> {
        Ok(self
            .call(ib_uverbs_destroy_srq {
                srq_handle,
                ..Record::ZERO
            })?
            .events_reported)
    }

    /// The asynchronous events that have come once the kernel is idle: each one's `element` and
    /// `event_type`. Those of ports are left out.
    pub fn events(&self) -> Result<Vec<(u64, u32)>> {
        const OF_PORTS: [u32; 7] = [
            IB_EVENT_PORT_ACTIVE,
            IB_EVENT_PORT_ERR,
            IB_EVENT_LID_CHANGE,
            IB_EVENT_PKEY_CHANGE,
            IB_EVENT_SM_CHANGE,
            IB_EVENT_CLIENT_REREGISTER,
            IB_EVENT_GID_CHANGE,
        ];
        wait::until_idle()?;
        let file = self.events.as_ref().context("no file of events")?;
        let mut events = Vec::new();
        loop {
            // Whether a late event of the fixture's port is among them is a matter of timing.
            let tries = trace::Tries::start();
            match file.read::<ib_uverbs_async_event_desc>("async event") {
                Ok(event) if OF_PORTS.contains(&event.event_type) => tries.again(),
                Ok(event) => events.push((event.element, event.event_type)),
                Err(_) => return Ok(events),
            }
        }
    }

    #[track_caller]
    pub fn expect_events(&self, expected: &[(u64, u32)]) -> Result<()> {
        expect_eq("asynchronous events", &self.events()?[..], expected)
    }
}

/// The file of events that a command has made. It is read without waiting.
fn event_file(reply: &mut Reply) -> Result<File, Errno> {
    let file = reply.take_file()?;
    rustix::fs::fcntl_setfl(&*file, rustix::fs::OFlags::NONBLOCK)?;
    Ok(file)
}
