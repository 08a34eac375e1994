// SPDX-License-Identifier: GPL-2.0-only

//! What a test needs because of its area and its device.

use anyhow::{Result, bail};

/// As the keys of a `tests!` table.
pub(super) struct Needs {
    pub config: &'static [&'static str],
    pub modules: &'static [&'static str],
    pub ships: &'static [&'static str],
    pub logs: &'static [&'static str],
}

impl Needs {
    pub const NOTHING: Self = Self {
        config: &[],
        modules: &[],
        ships: &[],
        logs: &[],
    };

    pub fn of_area(area: &str) -> Result<Self> {
        Ok(match area {
            "umad" | "sim" | "interop" | "soak" => Self {
                modules: &["ib_umad"],
                ..Self::NOTHING
            },
            "ipoib" => Self {
                modules: &["ib_umad"],
                ships: &["ib_ipoib"],
                ..Self::NOTHING
            },
            // rxe logs each verb that it refuses and each completion that fails.
            "verbs" => Self {
                logs: &["*rxe0: *", "*callbacks suppressed"],
                ..Self::NOTHING
            },
            _ => bail!("unknown area {area:?}"),
        })
    }

    /// What loading a module brings with it.
    pub fn of_shipped(module: &str) -> Self {
        match module {
            "ib_ipoib" => Self {
                // The fixtures always load it, but the driver depends on it only for connected mode.
                ships: &["ib_cm"],
                logs: &[
                    "*enabling connected mode*",
                    "*will cause multicast packet drops*",
                    // Comes once, if a poll that had completed finds a whole budget of work after all.
                    "*Budget exhausted after napi rescheduled",
                    // An answer that comes as the interface goes down meets noop_enqueue's NET_XMIT_CN.
                    "*failed to re-queue packet, ret:2",
                ],
                ..Self::NOTHING
            },
            _ => Self::NOTHING,
        }
    }

    pub fn of_device(device: &str) -> Result<Self> {
        Ok(match device {
            "rxe" => Self {
                config: &["RDMA_RXE"],
                modules: &["rdma_rxe"],
                // A dummy interface has no speed.
                logs: &["* speed is unknown, defaulting to *"],
                ..Self::NOTHING
            },
            "sim" => Self {
                modules: &["ibdevsim"],
                ..Self::NOTHING
            },
            _ => bail!("unknown device {device:?}"),
        })
    }
}

/// Whether `module` comes from `rust-modules`, and not from the tree.
pub fn is_our_module(module: &str) -> bool {
    module == "ibdevsim" || module.starts_with("rdmatest_")
}
