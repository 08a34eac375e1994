// SPDX-License-Identifier: GPL-2.0-only

//! The limits and features of a simulated HCA.

use super::option;
use core::fmt;
use core::ops::RangeInclusive;

/// The most SGEs that a work request can have on any HCA.
pub const MAX_SGE: u32 = 32;

/// Declares [`Limits`] from each one's name, default and range.
macro_rules! limits {
    ($($name:ident = $default:expr, $range:expr;)*) => {
        /// An HCA's limits and features, such as `Limits::DEFAULT.max_srq(0)`. `docs/ibdevsim.md`
        /// lists them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub struct Limits {
            $(pub $name: u32,)*
        }

        impl Limits {
            /// What an HCA has unless told otherwise.
            pub const DEFAULT: Self = Self { $($name: $default,)* };
            /// The name of each limit in the `add` control.
            pub const NAMES: &'static [&'static str] = &[$(stringify!($name),)*];

            $(
                #[doc = concat!("The same limits with another `", stringify!($name), "`.")]
                pub const fn $name(mut self, value: u32) -> Self {
                    self.$name = value;
                    self
                }
            )*

            /// The limit with this name, and the values that it can have.
            pub fn by_name(&mut self, name: &str) -> Option<(&mut u32, RangeInclusive<u32>)> {
                match name {
                    $(stringify!($name) => Some((&mut self.$name, $range)),)*
                    _ => None,
                }
            }

            /// Writes the limits that differ from their defaults.
            pub(super) fn write_options(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $(option(f, stringify!($name), (self.$name != $default).then_some(self.$name))?;)*
                Ok(())
            }
        }
    };
}

// The lowest values are what ib_mad needs for two ports.
limits! {
    ports = 1, 1..=2;
    grh_required = 0, 0..=1;
    max_pd = 256, 2..=256;
    max_ah = 65536, 0..=1 << 24;
    max_mr = 4096, 0..=4096;
    max_cq = 1024, 2..=1024;
    max_cqe = 65536, 1280..=65536;
    max_qp = 1024, 4..=1024;
    max_qp_wr = 16384, 512..=16384;
    max_sge = MAX_SGE, 2..=MAX_SGE;
    max_srq = 64, 0..=64;
    max_srq_wr = 16384, 1..=16384;
    max_srq_sge = MAX_SGE, 1..=MAX_SGE;
    max_mcast_attach = 512, 0..=512;
}
