// SPDX-License-Identifier: GPL-2.0-only

//! `list`: each test, what it guards and what it needs.

use crate::cli::arguments::ListArgs;
use crate::model::catalogue::Test;
use crate::model::known_issues::{Choice, Issue, KnownIssues};
use anyhow::Result;
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    about: &'a str,
    guards: &'a str,
    default: bool,
    sides: Vec<&'a str>,
    needs: Vec<String>,
    known_issues: Vec<&'a str>,
    source: &'a str,
}

impl<'a> Listed<'a> {
    fn of(test: &'a Test, issues: &[&'a Issue]) -> Self {
        let options = test
            .required_options()
            .map(|option| format!("CONFIG_{option}"));
        let modules = test.needs.modules.iter().chain(&test.needs.manual_modules);
        let needs = options
            .chain(modules.map(|module| format!("{module}.ko")))
            .chain(test.declared.features.iter().map(ToString::to_string))
            .chain(
                test.needs_host_programs()
                    .then(|| "the host's programs".into()),
            );
        let own = issues.iter().filter(|issue| issue.lists(&test.name));
        Self {
            name: &test.name,
            about: test.declared.about,
            guards: test.declared.guards,
            default: test.suite.default,
            sides: test.sides.iter().map(|side| side.name()).collect(),
            needs: needs.collect(),
            known_issues: own.map(|issue| issue.id()).collect(),
            source: test.declared.file,
        }
    }
}

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n    {}", self.name, self.about)?;
        if !self.guards.is_empty() {
            writeln!(f, "    guards: {}", self.guards)?;
        }
        writeln!(
            f,
            "    runs:   {}",
            if self.default {
                "by default"
            } else {
                "only when a glob names it"
            }
        )?;
        writeln!(
            f,
            "    sides:  {}\n    needs:  {}",
            self.sides.join(", "),
            self.needs.join(", ")
        )?;
        if !self.known_issues.is_empty() {
            writeln!(f, "    known:  {}", self.known_issues.join(", "))?;
        }
        writeln!(f, "    source: {}", self.source)
    }
}

pub fn run(args: &ListArgs) -> Result<()> {
    let (tests, known) = (
        args.selection.selection().matching()?,
        KnownIssues::load(Choice::default())?,
    );
    let issues = known.matching(&[])?;
    let listed = Vec::from_iter(tests.iter().map(|test| Listed::of(test, &issues)));
    let text = if args.json {
        serde_json::to_string_pretty(&listed)? + "\n"
    } else if args.names {
        listed
            .iter()
            .map(|test| format!("{}\n", test.name))
            .collect()
    } else {
        listed.iter().map(Listed::to_string).collect()
    };
    Ok(super::print(&text)?)
}
