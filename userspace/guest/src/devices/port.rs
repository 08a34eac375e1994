// SPDX-License-Identifier: GPL-2.0-only

//! The fixture of tests that need one active port, whatever its device.

use super::{fabric, rxe};
use crate::harness::fixture::Fixture;
use crate::harness::wait;
use crate::sys;
use crate::umad::{Address, Route, Umad};
use anyhow::{Context, Result, bail};
use ib_wire::control::{Control, Limits};
use rdmatest_protocol::Job;
use std::cell::Cell;

type Remove = fn() -> Result<()>;

/// An active port of a fresh device.
pub struct Port {
    /// The RDMA device's name.
    pub device: String,
    /// The port's number on it.
    pub number: u8,
    /// The name of the port's umad device, such as `umad0`.
    pub umad: String,
    /// Where a MAD must go to come back to this port's QP1.
    pub address: Address,
    remove: Cell<Option<Remove>>,
}

impl Fixture for Port {
    fn set_up(job: &Job) -> Result<Self> {
        match job.device.as_deref() {
            Some("rxe") => {
                let route = Route {
                    gid: rxe::GID,
                    gid_index: rxe::add()?,
                    hop_limit: 64,
                    ..Route::default()
                };
                let address = Address {
                    route: Some(route),
                    ..Address::gsi(0)
                };
                Self::new(rxe::NAME, 1, address, Some(rxe::remove))
            }
            Some("sim") => fabric::control(Control::Add(0, Limits::DEFAULT))
                .and_then(|()| Self::simulated(0, 1, Some(fabric::reset))),
            other => bail!("no port can be made of {other:?}"),
        }
    }

    fn tear_down(self) -> Result<()> {
        if self.remove.get().is_some() {
            let_mads_arrive();
        }
        self.remove_device()
    }
}

impl Port {
    /// A port of an HCA that is plugged in.
    pub fn simulated(adapter: u8, number: u8, remove: Option<Remove>) -> Result<Self> {
        let mut port = Self::new(
            &format!("ibdevsim{adapter}"),
            number,
            Address::default(),
            remove,
        )?;
        port.address = Address::gsi(port.number_of("lid")? as u16);
        Ok(port)
    }

    fn new(device: &str, number: u8, address: Address, remove: Option<Remove>) -> Result<Self> {
        let umad = mad_device("umad", device, number)?
            .with_context(|| format!("{device} has no umad device"))?;
        Ok(Self {
            device: device.into(),
            number,
            umad,
            address,
            remove: Cell::new(remove),
        })
    }

    fn attribute(&self, name: &str) -> Result<String> {
        sys::read_text(format!(
            "/sys/class/infiniband/{}/ports/{}/{name}",
            self.device, self.number
        ))
    }

    /// The number that a sysfs attribute of the port starts with.
    pub fn number_of(&self, attribute: &str) -> Result<u32> {
        let text = self.attribute(attribute)?;
        let digits = text.split(':').next().unwrap_or_default();
        digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16))
            .with_context(|| format!("{attribute} is {text:?}"))
    }

    /// The lower half of its first GID.
    pub fn guid(&self) -> Result<u64> {
        Ok(self
            .attribute("gids/0")?
            .parse::<std::net::Ipv6Addr>()?
            .to_bits() as u64)
    }

    /// The name of the port's issm device, if it has one.
    pub fn issm(&self) -> Result<Option<String>> {
        mad_device("issm", &self.device, self.number)
    }

    /// The umad device file.
    pub fn path(&self) -> String {
        format!("/dev/infiniband/{}", self.umad)
    }

    /// Opens the umad device as today's programs do, with ENABLE_PKEY.
    pub fn open(&self) -> Result<Umad> {
        let umad = self.open_plain()?;
        umad.enable_pkey().context("ENABLE_PKEY")?;
        Ok(umad)
    }

    /// Opens the umad device and does nothing more.
    pub fn open_plain(&self) -> Result<Umad> {
        Umad::open(&self.path()).context("open the umad device")
    }

    /// Unregisters the whole device, and returns when that is done.
    pub fn remove_device(&self) -> Result<()> {
        self.remove.take().map_or(Ok(()), |remove| remove())
    }
}

/// For a fixture that is about to remove devices. A MAD that the kernel is handling then can meet
/// freed memory, which is for `umad.removal.during_answer` to find, and not for any test by chance.
pub(super) fn let_mads_arrive() {
    // A kernel that stays busy shows in the removal.
    let _ = wait::until_idle();
}

fn mad_device(kind: &str, device: &str, port: u8) -> Result<Option<String>> {
    const CLASS: &str = "/sys/class/infiniband_mad";
    for name in sys::list(CLASS)?
        .into_iter()
        .filter(|name| name.starts_with(kind))
    {
        let read = |attribute: &str| sys::read_text(format!("{CLASS}/{name}/{attribute}"));
        if read("ibdev")? == device && read("port")? == port.to_string() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
