// SPDX-License-Identifier: GPL-2.0-only

//! The report of `mutate`.

use super::text::indented;
use crate::host::text::printable;
use crate::mutants::{Fate, Outcomes};
use std::fmt::{self, Write};
use std::path::Path;

const FATES: [(Fate, &str); 4] = [
    (Fate::Caught, "caught"),
    (Fate::Survived, "survived"),
    (Fate::NotApplicable, "not applicable"),
    (Fate::Error, "no verdict"),
];

pub fn name(fate: Fate) -> &'static str {
    FATES[fate as usize].1
}

pub fn render(outcomes: &Outcomes, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, outcomes, output).expect("a String takes any text");
    printable(&text)
}

fn write(text: &mut String, outcomes: &Outcomes, output: &Path) -> fmt::Result {
    super::text::tree_and_compilers(text, Some(&outcomes.tree), Some(&outcomes.compilers))?;
    writeln!(text)?;
    for outcome in &outcomes.mutants {
        let kernel = outcome
            .kernel
            .as_ref()
            .map_or(String::new(), |kernel| format!(" ({kernel})"));
        writeln!(
            text,
            "{} {}{kernel}",
            name(outcome.status).to_uppercase(),
            indented(&outcome.id)
        )?;
        for catch in &outcome.caught_by {
            writeln!(
                text,
                "  {} ({}): {}",
                catch.name,
                catch.side,
                indented(&catch.signature)
            )?;
        }
        if !outcome.message.is_empty() {
            writeln!(text, "  {}", indented(&outcome.message))?;
        }
    }
    writeln!(text, "\nLogs and results: {}", output.display())?;
    let shown = FATES.iter().filter(|(fate, _)| {
        matches!(fate, Fate::Caught | Fate::Survived) || outcomes.count(*fate) > 0
    });
    let counts: Vec<String> = shown
        .map(|(fate, name)| format!("{} {name}", outcomes.count(*fate)))
        .collect();
    writeln!(
        text,
        "Of {} mutants: {}",
        outcomes.planned,
        counts.join(", ")
    )
}
