// SPDX-License-Identifier: GPL-2.0-only

//! Results in the forms that people and programs read.

pub mod coverage;
pub mod mutants;
pub mod text;

/// The contents of `results.json`.
pub fn json(results: &impl serde::Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(results)?;
    bytes.push(b'\n');
    Ok(bytes)
}
