// SPDX-License-Identifier: GPL-2.0-only

//! Regressions to put into a kernel. `docs/mutants.md` describes the file.

use super::edit;
use super::needs::Needs;
use crate::host::text;
use crate::model::catalogue::{Test, suite_of};
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use std::path::{Component, Path};

const SCHEMA: u32 = 1;

#[derive(Deserialize)]
struct Version {
    schema: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "schema")]
    _schema: Option<u32>,
    #[serde(default)]
    mutant: Vec<Mutant>,
}

/// One change to one file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mutant {
    pub id: String,
    #[serde(default)]
    area: String,
    pub file: String,
    #[serde(default)]
    function: String,
    find: String,
    replace: String,
    #[serde(default)]
    pub(super) needs: Needs,
    #[serde(default)]
    pub symptom: String,
    #[serde(default)]
    origin: String,
}

pub fn load(path: &Path) -> Result<Vec<Mutant>> {
    let read = || parse(&text::read_user_file(path)?);
    read().with_context(|| format!("mutants in {}", path.display()))
}

pub(super) fn parse(text: &str) -> Result<Vec<Mutant>> {
    let located =
        |error: toml::de::Error| match error.span().and_then(|span| entry_at(text, span.start)) {
            Some(entry) => anyhow!("{entry}: {error}"),
            None => error.into(),
        };
    // The version first: a later one may have keys that this one would refuse.
    let schema = toml::from_str::<Version>(text)
        .map_err(located)?
        .schema
        .unwrap_or(SCHEMA);
    ensure!(
        schema == SCHEMA,
        "this rdmatest reads schema {SCHEMA}, and the file has schema {schema}"
    );
    let mutants = toml::from_str::<File>(text).map_err(located)?.mutant;
    ensure!(!mutants.is_empty(), "it has no [[mutant]]");
    let mut ids = std::collections::BTreeSet::new();
    for mutant in &mutants {
        ensure!(
            ids.insert(&mutant.id),
            "two mutants have the id {:?}",
            mutant.id
        );
        mutant.check().with_context(|| mutant.title())?;
    }
    Ok(mutants)
}

/// Names the entry around byte `at`, in text that may be no TOML.
fn entry_at(text: &str, at: usize) -> Option<String> {
    let mut offset = 0;
    let mut number = 0;
    let mut id = None;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("[[") {
            if offset > at {
                break;
            }
            (number, id) = (number + 1, None);
        }
        let value = line.split_once('=').filter(|(key, _)| key.trim() == "id");
        id = id.or(value.and_then(|(_, value)| {
            value
                .trim()
                .split(['"', '\''])
                .find(|part| !part.is_empty())
        }));
        offset += line.len();
    }
    (number > 0).then(|| {
        id.map_or(format!("mutant number {number}"), |id| {
            format!("mutant {id:?}")
        })
    })
}

impl Mutant {
    /// How messages name it.
    pub fn title(&self) -> String {
        format!("mutant {:?}", self.id)
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.id.is_empty(), "`id` is empty");
        ensure!(!self.find.is_empty(), "`find` is empty");
        ensure!(self.find != self.replace, "`replace` is the same as `find`");
        let inside = Path::new(&self.file)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        ensure!(
            inside,
            "`file` must lead down from the top of the tree, with no . or .."
        );
        Ok(())
    }

    /// The contents of its file with the change.
    pub fn apply(&self, original: &[u8]) -> Result<Vec<u8>> {
        edit::replace_once(original, &self.function, &self.find, &self.replace)
    }

    /// Whether a test is of its `area`, or with none, of a suite that covers its file.
    pub(super) fn is_for(&self, test: &Test) -> bool {
        match self.area.as_str() {
            "" => test.suite.is_about(&self.file),
            area => suite_of(&test.name) == area,
        }
    }

    /// Puts the tests of its suite first, and among them those that share the rarest words with it.
    pub fn order(&self, tests: &[Test]) -> Vec<usize> {
        let words = |text: &str| -> std::collections::BTreeSet<String> {
            let stem = |word: &str| word.chars().take(5).collect::<String>().to_lowercase();
            text.split(|c: char| !c.is_alphanumeric())
                .map(stem)
                .collect()
        };
        let own = words(&format!(
            "{} {} {} {}",
            self.id, self.function, self.symptom, self.origin
        ));
        let theirs: Vec<_> = tests
            .iter()
            .map(|test| {
                words(&format!(
                    "{} {} {}",
                    test.name, test.declared.about, test.declared.guards
                ))
            })
            .collect();
        let weight =
            |word: &String| 1000 / (1 + theirs.iter().filter(|words| words.contains(word)).count());
        let mut order: Vec<usize> = (0..tests.len()).collect();
        order.sort_by_cached_key(|&index| {
            std::cmp::Reverse((
                self.is_for(&tests[index]),
                theirs[index].intersection(&own).map(weight).sum::<usize>(),
            ))
        });
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn entry(id: &str) -> String {
        format!("[[mutant]]\nid = '{id}'\nfile = 'a.c'\nfind = 'x'\nreplace = 'y'\n")
    }

    #[test]
    fn a_mistake_names_its_entry() {
        for (second, expected) in [
            (entry("b") + "needs = 'luck'", "mutant \"b\": "),
            (entry("b") + "fuction = 'f'", "mutant \"b\": "),
            (entry("b") + "symptom = 'open", "mutant \"b\": "),
            (entry("b").replace("find", "#"), "mutant \"b\": "),
            (entry("b").replace("id", "#"), "mutant number 2: "),
            (entry("b").replace("a.c", "../a.c"), "mutant \"b\": `file`"),
            (entry("b").replace('y', "x"), "mutant \"b\": `replace`"),
            (entry("a"), "two mutants have the id \"a\""),
        ] {
            let error = format!(
                "{:#}",
                parse(&format!("{}{second}\n{}", entry("a"), entry("c"))).unwrap_err()
            );
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn our_file_loads() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ci/mutants.toml");
        assert!(
            load(&path)
                .unwrap()
                .iter()
                .all(|mutant| !mutant.symptom.is_empty() && !mutant.origin.is_empty())
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_entry_is_read_or_named(at in 20..50_usize, noise in "[ -Z^-~é]{1,3}") {
            let mut text = entry("a");
            text.insert_str(at, &noise);
            if let Err(error) = parse(&text) {
                let error = format!("{error:#}");
                prop_assert!(error.starts_with("mutant \"a\""), "{}", error);
            }
        }
    }
}
