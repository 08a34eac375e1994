// SPDX-License-Identifier: GPL-2.0-only

//! The report of `mutate`.

use super::text::indented;
use crate::host::text::printable;
use crate::workflow::mutate::{Fate, Outcomes};
use std::fmt::{self, Write};
use std::path::Path;

pub fn render(outcomes: &Outcomes, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, outcomes, output).expect("a String takes any text");
    printable(&text)
}

fn write(text: &mut String, outcomes: &Outcomes, output: &Path) -> fmt::Result {
    super::subject::tree_and_compilers(text, Some(&outcomes.tree), Some(&outcomes.compilers))?;
    writeln!(text)?;
    for outcome in &outcomes.mutants {
        let kernel = outcome
            .kernel
            .as_ref()
            .map_or(String::new(), |kernel| format!(" ({kernel})"));
        writeln!(
            text,
            "{} {}{kernel}",
            outcome.status.name().to_uppercase(),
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
            (catch.program.iter())
                .try_for_each(|file| writeln!(text, "  program:   {}", file.display()))?;
        }
        super::changes::write_answers(text, &outcome.answers)?;
        if !outcome.message.is_empty() {
            writeln!(text, "  {}", indented(&outcome.message))?;
        }
    }
    writeln!(text, "\nLogs and results: {}", output.display())?;
    let shown = Fate::ALL
        .into_iter()
        .filter(|&fate| matches!(fate, Fate::Caught | Fate::Survived) || outcomes.count(fate) > 0);
    let counts: Vec<String> = shown
        .map(|fate| format!("{} {}", outcomes.count(fate), fate.name()))
        .collect();
    writeln!(
        text,
        "Of {} mutants: {}",
        outcomes.planned,
        counts.join(", ")
    )
}
