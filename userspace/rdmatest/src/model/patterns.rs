// SPDX-License-Identifier: GPL-2.0-only

//! Globs over names, and patterns over messages.

use anyhow::{Result, ensure};
use globset::{Glob, GlobSet, GlobSetBuilder};
use wildmatch::WildMatchPattern;

/// globset recurses into each pair of braces.
const MAX_GLOB_LEN: usize = 4096;

/// Compiles globs over the names of tests or mutants.
pub fn globs<S: AsRef<str>>(patterns: &[S]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().map(AsRef::as_ref) {
        ensure!(
            pattern.len() <= MAX_GLOB_LEN,
            "the glob that starts with {pattern:.20} is longer than {MAX_GLOB_LEN} bytes"
        );
        set.add(Glob::new(pattern)?);
    }
    Ok(set.build()?)
}

/// Whether all of `message` fits `pattern`, in which only `*` is special. It stands for any text.
pub fn matches(pattern: &str, message: &str) -> bool {
    WildMatchPattern::<'*', '\0'>::new(pattern).matches(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_past_any_limit_is_an_error() {
        for depth in [1000, 100_000] {
            assert!(globs(&["{a,".repeat(depth) + "b" + &"}".repeat(depth)]).is_err());
        }
        assert!(globs(&["{a,b}*".repeat(100_000)]).is_err());
    }

    #[test]
    fn the_signs_of_a_kernel_message_are_plain_text() {
        assert!(matches("*: [a] {b}? at */c", "ib0: [a] {b}? at x/y/c"));
        assert!(!matches("a?", "ab") && !matches("a", "ab"));
    }
}
