// SPDX-License-Identifier: GPL-2.0-only

//! Mutants that are drawn from the source by rule, so that nobody's imagination chooses them.

use super::edit;
use crate::kernel::source::Source;
use crate::model::catalogue::Test;
use crate::workflow::explore::function_around;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;

/// Each kind of call that can be dropped, with parts of such functions' names.
const CALLS: [(&str, &[&str]); 3] = [
    ("put", &["_put", "put_", "_deref", "deref_"]),
    ("free", &["free", "destroy", "release"]),
    ("cancel", &["cancel_", "flush_", "timer_delete", "list_del"]),
];
const LOCKS: [(&str, &str); 6] = [
    ("mutex_lock", "mutex_unlock"),
    ("spin_lock", "spin_unlock"),
    ("read_lock", "read_unlock"),
    ("write_lock", "write_unlock"),
    ("down_read", "up_read"),
    ("down_write", "up_write"),
];
const COMPARISONS: [(&str, &str); 6] = [
    (" < ", " <= "),
    (" <= ", " < "),
    (" > ", " >= "),
    (" >= ", " > "),
    (" == ", " != "),
    (" != ", " == "),
];

/// The function and the first argument of a line that is one whole call.
fn call(line: &str) -> Option<(&str, &str)> {
    let (name, arguments) = line.trim().strip_suffix(");")?.split_once('(')?;
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_whole = line.matches('(').count() == line.matches(')').count();
    (is_name && is_whole).then_some((name, arguments.split(',').next()?))
}

/// The kinds of change to the first of `lines`, which go to the end of its function, each with the old and the new text.
fn changes(lines: &[&str]) -> Vec<(&'static str, String, String)> {
    let (line, mut changes) = (lines[0], Vec::new());
    let dropped = |line: &str| format!("{};", &line[..line.len() - line.trim_start().len()]);
    if let Some((name, argument)) = call(line) {
        let is_of_kind =
            |(_, parts): &&(&str, &[&str])| parts.iter().any(|part| name.contains(part));
        changes.extend(
            CALLS
                .iter()
                .find(is_of_kind)
                .map(|(kind, _)| (*kind, line.into(), dropped(line))),
        );
        if let Some((lock, unlock)) = LOCKS.iter().find(|(lock, _)| name.starts_with(lock)) {
            let is = |start: &str, line: &str| {
                call(line).is_some_and(|(name, own)| name.starts_with(start) && own == argument)
            };
            let is_used = |line: &str| is(lock, line) || is(unlock, line);
            let span = lines
                .iter()
                .rposition(|line| is(unlock, line))
                .map(|last| &lines[..=last]);
            let without = |line: &&str| {
                if is_used(line) {
                    dropped(line)
                } else {
                    line.to_string()
                }
            };
            changes.extend(span.map(|span| {
                (
                    "lock",
                    span.join("\n"),
                    Vec::from_iter(span.iter().map(without)).join("\n"),
                )
            }));
        }
    }
    if line.trim_start().starts_with("if (") {
        let leaves = |next: &&str| {
            ["return -", "return ERR_PTR", "goto "]
                .iter()
                .any(|start| next.trim_start().starts_with(start))
        };
        if line.matches('(').count() == line.matches(')').count()
            && line.ends_with(')')
            && lines.get(1).is_some_and(leaves)
        {
            changes.push((
                "check",
                line.into(),
                line.replacen("if (", "if (0 && (", 1) + ")",
            ));
        }
        let changed = COMPARISONS.iter().find(|(old, _)| line.contains(old));
        changes.extend(
            changed.map(|(old, new)| ("comparison", line.into(), line.replacen(old, new, 1))),
        );
    }
    changes
}

/// Each mutant of one file, as its kind and its entry.
fn entries(file: &str, text: &str) -> Vec<(&'static str, String)> {
    let (lines, mut entries) = (Vec::from_iter(text.lines()), Vec::new());
    let stem = file.rsplit('/').next().unwrap_or(file);
    for (number, _) in (1..).zip(&lines).filter(|(_, line)| line.starts_with('\t')) {
        let rest = &lines[number - 1..];
        let end = rest
            .iter()
            .position(|line| line.starts_with('}'))
            .unwrap_or(rest.len());
        for (kind, find, replace) in changes(&rest[..end]) {
            let function = function_around(text, number).unwrap_or_default();
            if !function.is_empty()
                && edit::replace_once(text.as_bytes(), function, &find, &replace).is_ok()
            {
                let id = format!("{stem}-{number}-{kind}");
                // A string of JSON is one of TOML too.
                let [id, file, function, find, replace] =
                    [&id, file, function, &find, &replace].map(serde_json::Value::from);
                entries.push((kind, format!("[[mutant]]\nid = {id}\nfile = {file}\nfunction = {function}\nfind = {find}\nreplace = {replace}\n")));
            }
        }
    }
    entries
}

/// A file of `count` mutants in the code that the suites of `tests` cover. The kinds take turns.
pub(super) fn generate(source: &Source, tests: &[Test], count: usize, seed: u64) -> Result<String> {
    let suites = BTreeMap::from_iter(tests.iter().map(|test| (&test.suite.covers, test.suite)));
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for (file, _) in source.index()?.files() {
        let is_code = crate::model::rdma_code::has(file) && file.ends_with(".c");
        if is_code && suites.values().any(|suite| suite.is_about(file)) {
            let bytes = source.file(file)?.unwrap_or_default();
            for (kind, entry) in entries(file, &String::from_utf8_lossy(&bytes)) {
                kinds.entry(kind).or_default().push(entry);
            }
        }
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all = Vec::new();
    for mut entries in kinds.into_values() {
        random.shuffle(&mut entries);
        all.extend(entries.into_iter().enumerate());
    }
    ensure!(
        count <= all.len(),
        "the selected suites' files give only {} mutants",
        all.len()
    );
    all.sort_by_key(|(turn, _)| *turn);
    Ok(Vec::from_iter(all.into_iter().take(count).map(|(_, entry)| entry)).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_changes_just_its_own_lines() {
        let text = "int f(int a)\n{\n\tmutex_lock(&m);\n\tif (a > 3)\n\t\tgoto out;\n\tkfree(p);\nout:\n\tmutex_unlock(&m);\n\treturn g(\"a\");\n}\n";
        let file = String::from_iter(entries("d/a.c", text).into_iter().map(|(_, entry)| entry));
        let mutants = super::super::mutant::parse(&file).unwrap();
        let changed = mutants.iter().map(|mutant| {
            let after = String::from_utf8(mutant.apply(text.as_bytes()).unwrap()).unwrap();
            let lines = after
                .lines()
                .zip(text.lines())
                .filter(|(new, old)| new != old);
            format!(
                "{} {}",
                mutant.id,
                String::from_iter(lines.map(|(new, _)| new.trim()))
            )
        });
        assert_eq!(
            Vec::from_iter(changed),
            [
                "a.c-3-lock ;;",
                "a.c-4-check if (0 && (a > 3))",
                "a.c-4-comparison if (a >= 3)",
                "a.c-6-free ;"
            ]
        );
    }
}
