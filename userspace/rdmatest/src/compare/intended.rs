// SPDX-License-Identifier: GPL-2.0-only

//! The differences that are not reported, from `ci/intended-differences.toml`.

use crate::model::comparison::Answer;
use crate::model::patterns;
use globset::GlobSet;
use serde::{Deserialize, Deserializer, de};
use std::sync::LazyLock;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intended {
    pub id: String,
    #[allow(dead_code, reason = "it is for the file's readers")]
    why: String,
    /// The field holds stale memory, which can differ between any two kernels.
    #[serde(default)]
    pub between_kernels: bool,
    #[serde(deserialize_with = "globs")]
    tests: GlobSet,
    /// Over `OPERATION: FIELD: OLD -> NEW`.
    #[serde(deserialize_with = "globs")]
    answers: GlobSet,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    difference: Vec<Intended>,
}

fn globs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<GlobSet, D::Error> {
    patterns::globs(&Vec::<String>::deserialize(deserializer)?).map_err(de::Error::custom)
}

static FILE: LazyLock<File> = LazyLock::new(|| {
    let text = crate::host::embedded::text("ci/intended-differences.toml");
    toml::from_str(text.expect("the file is built in")).expect("a test has parsed the file")
});

/// The entry for an `answer` that one test has seen.
pub fn find(answer: &Answer) -> Option<&'static Intended> {
    let (test, text) = (&answer.seen.first()?.case.name, answer.to_string());
    FILE.difference
        .iter()
        .find(|entry| entry.tests.is_match(test) && entry.answers.is_match(&text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn is_stale(test: &str, field: &str) -> bool {
        let answer = json!({
            "operation": "IB_USER_VERBS_CMD_QUERY_QP", "field": field, "old": "1", "new": "2",
            "seen": [{"target": "um", "flavour": "debug", "side": "native", "name": test, "request": "", "nth": 0}],
        });
        find(&serde_json::from_value(answer).unwrap()).is_some_and(|entry| entry.between_kernels)
    }

    #[test]
    fn only_the_fields_that_siw_does_not_set_are_left_out() {
        for field in [
            "sq_psn",
            "UVERBS_ATTR_CORE_OUT.sq_psn",
            "alt_dest.sl",
            "alt_timeout",
        ] {
            assert!(is_stale("iwarp.a.b.siw", field), "{field}");
            assert!(!is_stale("roce.a.b.rxe", field), "{field}");
        }
        for field in [
            "qp_state",
            "UVERBS_ATTR_CORE_OUT.max_dest_rd_atomic",
            "path_mtu",
        ] {
            assert!(!is_stale("iwarp.a.b.siw", field), "{field}");
        }
    }
}
