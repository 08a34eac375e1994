// SPDX-License-Identifier: GPL-2.0-only

//! Reading results back. A file that is not whole is an error, never a smaller run.

use super::{Results, SCHEMA};
use crate::host::text;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::path::Path;

const MAX_MIB: u64 = 256;

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || Self::parse(&text::read_up_to(path, MAX_MIB)?);
        read().with_context(|| format!("results in {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            schema: Option<u32>,
            planned: Option<usize>,
        }

        ensure!(
            !text.trim().is_empty(),
            "the file is empty, so its run did not finish"
        );
        // The version first: a later one may give a key another meaning.
        let head: Head = match serde_json::from_str(text) {
            Err(error) if error.is_eof() => return Err(error).context("the file is cut off"),
            head => head?,
        };
        let schema = head
            .schema
            .context("it has no `schema`, so rdmatest did not write it")?;
        ensure!(
            schema == SCHEMA,
            "this rdmatest reads schema {SCHEMA}, and the file has schema {schema}"
        );

        let mut results: Self = serde_json::from_str(text)?;
        let count = results.results.len();
        results.planned = head.planned.unwrap_or(count);
        ensure!(count > 0, "it holds no results of tests");
        ensure!(
            count == results.planned,
            "it has {count} of {} results, so its run did not finish",
            results.planned
        );
        // Reports rely on this, since KTAP and KCIDB cannot quote a name.
        let is_word = |text: &str| {
            !text.is_empty()
                && text
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        };
        for result in &results.results {
            ensure!(
                result.name.split('.').all(is_word),
                "{:?} is no name of a test",
                result.name
            );
            ensure!(
                is_word(&result.target),
                "{:?} is no name of a target",
                result.target
            );
        }
        results.sort();
        Ok(results)
    }
}

/// A side, by its name.
pub(super) mod side {
    use crate::protocol::Side;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(side: &Side, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(side.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Side, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;
    use proptest::prelude::*;

    fn saved() -> String {
        serde_json::to_string(&sample(&[
            "ppc64 compat umad.a fail é",
            "x86_64 kernel verbs.b skip",
        ]))
        .unwrap()
    }

    #[test]
    fn nothing_is_lost_and_later_keys_are_passed_over() {
        let later = saved().replace("\"name\"", "\"new\":1,\"name\"");
        assert_eq!(
            serde_json::to_string(&Results::parse(&later).unwrap())
                .unwrap()
                .split_once("seed")
                .unwrap()
                .1,
            saved().split_once("seed").unwrap().1
        );
    }

    #[test]
    fn what_is_wrong_is_named() {
        for (old, new, expected) in [
            ("\"planned\":2", "\"planned\":3", "it has 2 of 3 results"),
            ("\"schema\":1", "\"schema\":2", "the file has schema 2"),
            ("\"results\"", "\"mutants\"", "no results of tests"),
            ("umad.a", "a # SKIP", "no name of a test"),
            ("compat", "user", "unknown side"),
        ] {
            let error = format!(
                "{:#}",
                Results::parse(&saved().replace(old, new)).unwrap_err()
            );
            assert!(error.contains(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_file_that_is_cut_anywhere_is_refused(cut: prop::sample::Index) {
            let whole = saved();
            prop_assert!(Results::parse(&String::from_utf8_lossy(&whole.as_bytes()[..cut.index(whole.len())])).is_err());
        }
    }
}
