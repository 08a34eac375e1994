// SPDX-License-Identifier: GPL-2.0-only

//! An agent whose mask is set in the kernel, for processes to collide with.
//!
//! A swap that both ioctls share, for both word sizes, cannot show in a conflict between
//! processes. The methods come here as decimal text, which has no layout to get wrong.
//!
//! Each open of the file holds at most one agent, and with it the device:
//!
//! - `claim DEVICE PORT CLASS METHODS` replaces it, and fails as the registration does.
//! - `release`, or closing the file, drops it.

use crate::rdma::client::Device;
use crate::rdma::control::Session;
use crate::rdma::mad::{Agent, Registration};
use crate::wire::Methods;
use kernel::prelude::*;
use kernel::sync::Arc;

pub(crate) struct Witness(Option<Agent>);

impl Session for Witness {
    type Shared = ();
    const MODE: u16 = 0o200;

    fn open(_shared: Arc<()>) -> Result<Self> {
        Ok(Self(None))
    }

    fn write(&mut self, text: &str) -> Result {
        // EINVAL is kept for a conflict.
        let malformed = EDOM;
        let mut words = text.split_ascii_whitespace();
        match [(); 6].map(|()| words.next()) {
            [Some("release"), None, ..] => self.0 = None,
            [Some("claim"), Some(device), Some(port), Some(class), Some(methods), None] => {
                let port = port.parse().map_err(|_| malformed)?;
                let port = Device::open(device)?.port(port).map_err(|_| ENODEV)?;
                let class = class.parse().map_err(|_| malformed)?;
                let methods = Methods::parse(methods).ok_or(malformed)?;
                self.0 = None;
                self.0 = Some(Agent::register(
                    &port,
                    Some(Registration::new(class, methods)),
                )?);
            }
            _ => return Err(malformed),
        }
        Ok(())
    }
}
