// SPDX-License-Identifier: GPL-2.0-only

//! The report of `abi-diff`.

use super::changes;
use super::subject::tree_in_short;
use super::text::indented;
use crate::host::text::counted;
use crate::host::text::printable;
use crate::model::results::Exit;
use crate::model::subject::Versions;
use crate::workflow::abi::diff::{Diff, Difference, Kind};
use crate::workflow::abi::pairs::Pairs;
use std::fmt::{self, Write};
use std::path::Path;

/// A swapped mask changes 128 values of a probe. The JSON has them all.
const MAX_VALUES: usize = 6;
const KINDS: [(Kind, &str); 6] = [
    (Kind::Changed, "changed"),
    (Kind::Removed, "removed"),
    (Kind::NotRun, "not run"),
    (Kind::Added, "added"),
    (Kind::Fixed, "fixed"),
    (Kind::BothFail, "failing in both"),
];

pub fn render(diff: &Diff, compilers: Option<&Versions>, output: &Path) -> String {
    let mut text = String::new();
    write(&mut text, diff, compilers, output).expect("a String takes any text");
    printable(&text)
}

fn write(
    text: &mut String,
    diff: &Diff,
    compilers: Option<&Versions>,
    output: &Path,
) -> fmt::Result {
    writeln!(
        text,
        "Base:      {}\nNew:       {}",
        tree_in_short(diff.base.as_ref()),
        tree_in_short(diff.new.as_ref())
    )?;
    super::subject::tree_and_compilers(text, None, compilers)?;
    // Probes that have one reason to be absent share an entry.
    let one_reason = |a: &Difference, b: &Difference| {
        a.kind == Kind::NotRun
            && a.case.target == b.case.target
            && (&a.old, &a.new) == (&b.old, &b.new)
    };
    for group in diff
        .differences
        .chunk_by(|a, b| a.kind == b.kind && (a.case == b.case || one_reason(a, b)))
    {
        let Difference {
            kind, case, bits, ..
        } = &group[0];
        writeln!(
            text,
            "\n{} {} {}, {bits}-bit {} process: {}",
            KINDS[*kind as usize].1.to_uppercase(),
            case.target,
            case.flavour,
            case.side,
            case.name
        )?;
        let shown = if *kind == Kind::NotRun { 1 } else { MAX_VALUES };
        for Difference { key, old, new, .. } in group.iter().take(shown) {
            let [old, new] = [old, new].map(|value| value.as_deref().unwrap_or("(absent)"));
            writeln!(text, "  {}", indented(&format!("{key}: {old} -> {new}")))?;
        }
        if group.len() > shown {
            writeln!(text, "  ... and {} more", group.len() - shown)?;
        }
    }
    if !diff.answers.is_empty() {
        writeln!(text, "\nANSWERS that differ")?;
        changes::write_answers(text, &diff.answers)?;
    }
    let areas = diff.not_compared.iter().map(|name| {
        name.split_once('.')
            .map_or(name.clone(), |(suite, _)| format!("probes of {suite}.*"))
    });
    for area in std::collections::BTreeSet::from_iter(areas) {
        writeln!(text, "\nNOT COMPARED, since one side lacks them: {area}")?;
    }
    let verdict = match diff.exit() {
        Exit::Green => "COMPATIBLE",
        Exit::Failed => "INCOMPATIBLE",
        Exit::NoVerdict => "NO VERDICT",
    };
    write!(
        text,
        "\nLogs and snapshots: {}\n{verdict}: {} values the same",
        output.display(),
        diff.same
    )?;
    for (kind, name) in KINDS.into_iter().filter(|(kind, _)| diff.count(*kind) > 0) {
        write!(text, ", {} {name}", diff.count(kind))?;
    }
    writeln!(text)
}

pub fn render_pairs(pairs: &Pairs, compilers: Option<&Versions>, output: &Path) -> String {
    let mut text = String::new();
    write_pairs(&mut text, pairs, compilers, output).expect("a String takes any text");
    printable(&text)
}

fn write_pairs(
    text: &mut String,
    pairs: &Pairs,
    compilers: Option<&Versions>,
    output: &Path,
) -> fmt::Result {
    super::subject::tree_and_compilers(text, pairs.tree.as_ref(), compilers)?;
    for pair in &pairs.pairs {
        let found = counted(pair.answers.len(), "difference");
        writeln!(
            text,
            "\n{} -> {}: {found} in {}",
            pair.old,
            pair.new,
            counted(pair.tests, "test")
        )?;
        changes::write_answers(text, &pair.answers)?;
    }
    for explored in &pairs.explored {
        writeln!(
            text,
            "\n{0} native -> {0} compat: {1} in {2} of the explorer, with seed {3}",
            explored.kernel,
            counted(explored.changed.len(), "difference"),
            counted(explored.compared, "program"),
            explored.seed,
        )?;
        for changed in &explored.changed {
            writeln!(
                text,
                "  {}",
                super::text::indented(&changed.answer.to_string())
            )?;
            super::explore::write_program(text, &changed.file, &changed.program)?;
        }
        super::explore::write_findings(text, explored)?;
    }
    if !pairs.intended.is_empty() {
        let ids = Vec::from_iter(pairs.intended.iter().map(String::as_str));
        writeln!(
            text,
            "\nLeft out, as ci/intended-differences.toml lists them: {}",
            ids.join(", ")
        )?;
    }
    if let Some(first) = pairs.not_run.first() {
        writeln!(
            text,
            "\nNOT RUN: {}, such as {first}",
            counted(pairs.not_run.len(), "test")
        )?;
    }
    let verdict = match pairs.exit() {
        Exit::Green => "CONSISTENT",
        Exit::Failed if pairs.differences() == 0 => "RED, for what the explorer has found",
        Exit::Failed => "INCONSISTENT",
        Exit::NoVerdict => "NO VERDICT",
    };
    writeln!(
        text,
        "\nLogs and results: {}\n{verdict}: {}",
        output.display(),
        counted(pairs.differences(), "difference")
    )
}
