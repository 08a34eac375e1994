// SPDX-License-Identifier: GPL-2.0-only

//! A client for each interface of the stack. They do what the usual libraries do, but hide no error and retry nothing.

pub mod configfs;
pub mod fabric;
mod fault;
pub mod genetlink;
pub mod iscsi;
pub mod link;
pub mod local_service;
pub mod nldev;
pub mod ucma;
pub mod umad;
pub mod uverbs;

pub use fault::Fault;

/// What drives an RDMA device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Rxe,
    Siw,
    Sim,
}

impl Driver {
    /// As the names of tests and the kinds of links have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rxe => "rxe",
            Self::Siw => "siw",
            Self::Sim => "sim",
        }
    }

    /// That of the device which a job asks for.
    pub fn of(job: &rdmatest_protocol::Job) -> anyhow::Result<Self> {
        let own = [Self::Rxe, Self::Siw, Self::Sim]
            .into_iter()
            .find(|own| job.device.as_deref() == Some(own.name()));
        own.ok_or_else(|| anyhow::anyhow!("no device can be made of {:?}", job.device))
    }
}
