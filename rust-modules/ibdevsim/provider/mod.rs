// SPDX-License-Identifier: GPL-2.0-only

//! The driver of the model's host channel adapters (HCAs).
//!
//! `operations` passes the core's verbs to the model, and `engine` runs the model. The model keeps
//! the addresses of the core's objects and of posted memory as plain numbers, which could be
//! forged. So only this folder can reach the model, or call the verbs, and what it exports takes no
//! address.

mod engine;
#[allow(unsafe_code)]
mod export;
mod hca;
mod operations;

pub(crate) use engine::Engine;
pub(crate) use export::Export;
pub(crate) use hca::RegisteredHca;
