// SPDX-License-Identifier: GPL-2.0-only

//! The report of `explore`.

use crate::host::text::{counted, printable};
use crate::model::results::Exit;
use crate::workflow::explore::Exploration;
use std::fmt::{self, Write};
use std::path::Path;

const MAX_FRAMES: usize = 8;
const MAX_PROGRAM_LINES: usize = 30;

pub fn render(exploration: &Exploration, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, exploration, output).expect("a String takes any text");
    printable(&text)
}

pub(super) fn write_program(text: &mut String, file: &Path, program: &str) -> fmt::Result {
    writeln!(text, "  program:   {}", file.display())?;
    for line in program.lines().take(MAX_PROGRAM_LINES) {
        writeln!(text, "    {line}")?;
    }
    Ok(())
}

pub(super) fn write_findings(text: &mut String, all: &Exploration) -> fmt::Result {
    for found in &all.findings {
        let indented = super::text::indented;
        writeln!(
            text,
            "\nFOUND {} ({}, after {} s)",
            indented(&found.signature),
            found.kernel,
            found.seconds
        )?;
        writeln!(text, "  {}", indented(&found.message))?;
        for frame in found.stack.iter().take(MAX_FRAMES) {
            writeln!(text, "    {frame}")?;
        }
        (found.point.iter()).try_for_each(|point| writeln!(text, "  paused in: {point}"))?;
        write_program(text, &found.file, &found.program)?;
        (found.log.iter()).try_for_each(|log| writeln!(text, "  console:   {}", log.display()))?;
        let never = "it has not come back";
        writeln!(
            text,
            "  again:     {}",
            found.rerun.as_deref().unwrap_or(never)
        )?;
    }
    Ok(())
}

fn write(text: &mut String, all: &Exploration, output: &Path) -> fmt::Result {
    super::subject::tree_and_compilers(text, Some(&all.tree), Some(&all.compilers))?;
    write_findings(text, all)?;
    writeln!(text)?;
    if !all.never_requested.is_empty() {
        writeln!(
            text,
            "Untried:   {} of the tree's headers, which --json lists",
            counted(all.never_requested.len(), "command")
        )?;
    }
    for (id, met) in &all.known {
        writeln!(
            text,
            "Known:     {id}, {}, first after {} s",
            counted(met.times, "time"),
            met.seconds
        )?;
    }
    writeln!(
        text,
        "Explored:  {} with {} in {} s on {}, with seed {}\nPatched:   {} for known issues\nBlocks:    {}, of which {} in no recorded test\nLogs and results: {}",
        counted(all.programs, "program"),
        counted(all.operations, "operation"),
        all.seconds,
        all.kernel,
        all.seed,
        all.patched,
        all.branches,
        all.twisted_branches,
        output.display()
    )?;
    match all.exit() {
        Exit::Failed => writeln!(text, "RED: {}", counted(all.findings.len(), "finding")),
        Exit::Green => writeln!(text, "GREEN: no new finding"),
        Exit::NoVerdict if all.interrupted => writeln!(text, "NO VERDICT: interrupted"),
        Exit::NoVerdict => writeln!(text, "NO VERDICT: no program has reached the code"),
    }
}
