// SPDX-License-Identifier: GPL-2.0-only

//! What a tree can do, as its files show. Versions would not tell, since stable and vendor trees
//! take features back.
//!
//! A failed compile is never a probe for Rust: that would turn a commit which breaks it into skips.

use crate::source::Source;
use crate::target::Target;
use std::fs;

fn mentions(source: &Source, file: &str, text: &str) -> bool {
    fs::read_to_string(source.top.join(file)).is_ok_and(|contents| contents.contains(text))
}

/// Whether the architecture has Rust, and the `kernel` crate has its own allocation types. Before
/// those, a tree built with only one compiler version, or lacked what our modules are made of.
pub(super) fn has_rust(source: &Source, target: &Target) -> bool {
    source.top.join("rust/kernel/alloc/kvec.rs").exists()
        && mentions(
            source,
            &format!("arch/{}/Kconfig", target.native.uapi_arch),
            "select HAVE_RUST",
        )
}

/// Whether Kbuild takes `MO`.
pub(super) fn has_module_output(source: &Source) -> bool {
    mentions(source, "Makefile", "KBUILD_EXTMOD_OUTPUT")
}
