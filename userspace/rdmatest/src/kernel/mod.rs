// SPDX-License-Identifier: GPL-2.0-only

//! How a kernel comes to be: its source, the mirror that make sees, the tools, builds, bundles and prebuilt kernels.

pub mod builder;
pub mod bundle;
mod mirror;
pub mod prebuilt;
mod request;
pub mod source;
pub mod tools;
mod workbench;

pub use mirror::Mirror;
pub use request::{Options, Request};
pub use workbench::{Supplier, Workbench};
