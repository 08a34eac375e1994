// SPDX-License-Identifier: GPL-2.0-only

//! How a kernel that is not of our configuration differs from one that is.

use super::Kernel;
use crate::model::catalogue::{Needs, Test};
use crate::protocol::Side;
use serde::{Deserialize, Serialize};

/// We build these in. Guests load them first where they are modules.
const ALWAYS: [&str; 6] = ["unix", "af_packet", "ipv6", "configfs", "dummy", "veth"];
const FOR_PROGRAMS: [&str; 6] = [
    "virtio_pci",
    "virtio_console",
    "9pnet_virtio",
    "9p",
    "overlay",
    "binfmt_script",
];
/// The option of each module that a test may need without naming the option.
const OPTIONS: [(&str, &str); 5] = [
    ("ib_umad", "INFINIBAND_USER_MAD"),
    ("ib_uverbs", "INFINIBAND_USER_ACCESS"),
    ("rdma_ucm", "INFINIBAND_ADDR_TRANS"),
    ("ib_ipoib", "INFINIBAND_IPOIB"),
    ("8021q", "VLAN_8021Q"),
];

#[derive(Serialize, Deserialize)]
pub struct Foreign {
    /// Modules that are part of the image.
    pub built_in: Vec<String>,
    /// Why our modules cannot be built for it.
    pub obstacle: Option<String>,
}

impl Foreign {
    pub fn preloaded(has_programs: bool) -> impl Iterator<Item = &'static str> {
        ALWAYS
            .into_iter()
            .chain(FOR_PROGRAMS.into_iter().filter(move |_| has_programs))
    }
}

impl Kernel {
    /// Why our modules cannot be built for it.
    pub fn obstacle_to_our_modules(&self) -> Option<String> {
        (self.config.obstacle_to_our_modules())
            .or_else(|| self.facts.foreign.as_ref()?.obstacle.clone())
    }

    /// What a test needs that our own kernels always have, and this one lacks.
    pub fn lacks_as_foreign(&self, test: &Test, side: Side) -> Option<String> {
        let foreign = self.facts.foreign.as_ref()?;
        let Needs {
            modules,
            manual_modules,
            ..
        } = &test.needs;
        let is_needed = |name: &str| modules.iter().chain(manual_modules).any(|own| own == name);
        let options = OPTIONS
            .iter()
            .filter(|(name, _)| is_needed(name))
            .map(|(_, option)| *option);
        let of_side = match side {
            Side::Native => None,
            Side::Compat => Some("COMPAT"),
            Side::Kernel => Some("KUNIT_DEBUGFS"),
        };
        let lacking = options
            .chain(of_side)
            .find(|option| !self.config.has(option));
        let fixed = manual_modules
            .iter()
            .find(|name| foreign.built_in.contains(name));
        (lacking.map(|option| format!("this kernel has no CONFIG_{option}")))
            .or(foreign
                .obstacle
                .clone()
                .filter(|_| test.needs_our_modules()))
            .or(fixed
                .map(|name| format!("this kernel has {name} built in, and the test must load it")))
    }

    /// Makes `needs` fit the modules that it has.
    pub fn adapt(&self, needs: &mut Needs, has_programs: bool) {
        if let Some(foreign) = &self.facts.foreign {
            let first = Foreign::preloaded(has_programs)
                .chain(["kunit"])
                .filter(|name| self.modules.has(name));
            needs.modules.splice(..0, first.map(String::from));
            needs
                .modules
                .retain(|name| !foreign.built_in.contains(name));
        }
    }
}
