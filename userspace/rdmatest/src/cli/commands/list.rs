// SPDX-License-Identifier: GPL-2.0-only

//! `list`: each test, what it guards and what it needs.

use crate::cli::options::SelectionArgs;
use anyhow::Result;
use std::fmt::Write;

pub fn run(args: &SelectionArgs) -> Result<()> {
    let mut text = String::new();
    for test in args.selection().matching()? {
        writeln!(text, "{}\n    {}", test.name, test.declared.about)?;
        if !test.declared.guards.is_empty() {
            writeln!(text, "    guards: {}", test.declared.guards)?;
        }
        let options = test
            .required_options()
            .map(|option| format!("CONFIG_{option}"));
        let modules = test.needs.modules.iter().chain(&test.needs.manual_modules);
        let programs = test
            .needs_host_programs()
            .then(|| "the host's programs".into());
        let needs: Vec<String> = options
            .chain(modules.map(|module| format!("{module}.ko")))
            .chain(test.declared.features.iter().map(ToString::to_string))
            .chain(programs)
            .collect();
        let sides: Vec<&str> = test.sides.iter().map(|side| side.name()).collect();
        writeln!(
            text,
            "    sides:  {}\n    needs:  {}\n    source: {}",
            sides.join(", "),
            needs.join(", "),
            test.declared.file
        )?;
    }
    Ok(super::print(&text)?)
}
