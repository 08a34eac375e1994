// SPDX-License-Identifier: GPL-2.0-only

//! What a verdict is about.

use super::text::indented;
use crate::model::catalogue::Manifests;
use crate::model::results::{Batch, Results, Status, TestResult};
use crate::model::subject::{Description, Versions};
use crate::protocol::Side;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::path::Path;

/// A tree in one line.
pub(super) fn tree_in_short(tree: Option<&Description>) -> String {
    let Some(tree) = tree else {
        return "unknown".into();
    };
    let origin = match (&tree.package, &tree.commit) {
        (Some(package), _) => format!("Debian's {package}"),
        (_, Some(commit)) => format!(
            "commit {commit:.12}{}",
            if tree.dirty == Some(true) {
                ", dirty"
            } else {
                ""
            }
        ),
        _ => "no commit".into(),
    };
    indented(&format!(
        "Linux {}, {origin}; content {:.12}",
        tree.version, tree.content
    ))
}

/// The first lines of every report.
pub(super) fn tree_and_compilers(
    text: &mut String,
    tree: Option<&Description>,
    compilers: Option<&Versions>,
) -> fmt::Result {
    if let Some(tree) = tree {
        let origin = tree
            .package
            .as_ref()
            .map_or(tree.path.display().to_string(), |package| {
                format!("Debian's {package}")
            });
        writeln!(text, "Tree:      Linux {}, {origin}", tree.version)?;
        let state = match tree.dirty {
            Some(true) => ", dirty",
            Some(false) => ", clean",
            None => "",
        };
        writeln!(
            text,
            "Commit:    {}{state}; content {:.12}",
            tree.commit.as_deref().unwrap_or("none"),
            tree.content
        )?;
        for patch in &tree.patches {
            // A review keeps each patch as `patch-N/diff`.
            let is_numbered = |folder: &&Path| {
                folder
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"patch-"))
            };
            let named = patch
                .parent()
                .filter(is_numbered)
                .filter(|_| patch.ends_with("diff"));
            let name = named.unwrap_or(patch).file_name().unwrap_or_default();
            writeln!(text, "Patched:   {}", indented(&name.to_string_lossy()))?;
        }
    }
    if let Some(compilers) = compilers {
        writeln!(
            text,
            "Compilers: {}, {}, {}",
            indented(&short(compilers.c_compiler())),
            short(&compilers.rustc),
            compilers.bindgen
        )?;
    }
    Ok(())
}

/// A compiler's version without its parentheses. gcc has its number after them.
pub(super) fn short(version: &str) -> String {
    let outside = version.split(['(', ')']).step_by(2);
    Vec::from_iter(outside.flat_map(str::split_whitespace)).join(" ")
}

/// What was tested, and what was not.
pub(super) fn subject(results: &Results) -> String {
    let mut text = String::new();
    write_subject(&mut text, results).expect("a String takes any text");
    text + &scope(results)
}

/// The tree, the compilers, the kernels and the seed.
pub(super) fn write_subject(text: &mut String, results: &Results) -> fmt::Result {
    tree_and_compilers(text, results.tree.as_ref(), results.compilers.as_ref())?;
    if let Some(comparison) = &results.comparison {
        writeln!(
            text,
            "Base:      {}",
            tree_in_short(comparison.base.as_ref())
        )?;
    }
    let kernels = results.kernels.iter().map(|kernel| {
        let is_its =
            |batch: &&Batch| (&batch.target, batch.flavour) == (&kernel.target, kernel.flavour);
        let clocks = results.batches.iter().filter(is_its).map(|batch| {
            if batch.is_real_time() {
                "real time"
            } else if batch.cpus == 1 {
                "deterministic"
            } else {
                "icount on several CPUs"
            }
        });
        let mut how = vec![kernel.accel.as_deref().unwrap_or("not booted")];
        how.extend(BTreeSet::from_iter(clocks));
        format!("{} {} ({})", kernel.target, kernel.flavour, how.join(", "))
    });
    writeln!(
        text,
        "Kernels:   {}",
        if results.kernels.is_empty() {
            "none".into()
        } else {
            kernels.collect::<Vec<_>>().join(", ")
        }
    )?;
    for kernel in &results.kernels {
        let usual = results.compilers.as_ref().map(Versions::c_compiler);
        // Merged parts may have been built by different compilers.
        let compiler = kernel
            .compiler
            .iter()
            .filter(|own| Some(own.as_str()) != usual);
        let changes = Vec::from_iter(compiler.chain(&kernel.build_changes).map(String::as_str));
        if !changes.is_empty() {
            writeln!(
                text,
                "Build:     {} {}: {}",
                kernel.target,
                kernel.flavour,
                indented(&changes.join("; "))
            )?;
        }
    }
    let mut seeds: Vec<String> = results
        .kernels
        .iter()
        .map(|kernel| kernel.seed.to_string())
        .collect();
    if seeds.iter().all(|seed| *seed == results.seed.to_string()) {
        seeds = vec![results.seed.to_string()];
    }
    writeln!(text, "Seed:      {}", seeds.join(", "))
}

/// The suites that ran, and each whole suite, device or side of a kernel that was skipped.
pub(super) fn scope(results: &Results) -> String {
    let ran = results
        .results
        .iter()
        .filter(|result| !matches!(result.status, Status::Skip | Status::Error));
    let suites = Vec::from_iter(BTreeSet::from_iter(ran.map(TestResult::suite)));
    let mut text = match &suites[..] {
        [] => "Tested:    nothing\n".into(),
        _ => format!(
            "Tested:    {} of {}\n",
            suites.join(", "),
            tree_in_short(results.tree.as_ref())
        ),
    };
    for kernel in results.by_kernel() {
        for (reason, areas) in skipped_areas(kernel) {
            let TestResult {
                target, flavour, ..
            } = &kernel[0];
            text += &format!(
                "Skipped:   all of {} on {target} {flavour}: {}\n",
                areas.join(", "),
                indented(reason)
            );
        }
    }
    text
}

/// The areas in which every result of one kernel is a skip, by their most common reason.
fn skipped_areas(kernel: &[TestResult]) -> BTreeMap<&str, Vec<String>> {
    let is_device =
        |word: &&str| Manifests::get().is_ok_and(|all| all.fixtures.device.contains_key(*word));
    let mut areas: BTreeMap<String, Vec<&TestResult>> = BTreeMap::new();
    for result in kernel {
        let suite = format!("{}.*", result.suite());
        let device = result
            .name
            .rsplit('.')
            .next()
            .filter(is_device)
            .map(|device| format!("*.{device}"));
        let side = (result.side != Side::Native).then(|| format!("the {} side", result.side));
        for area in [Some(suite), device, side].into_iter().flatten() {
            areas.entry(area).or_default().push(result);
        }
    }
    let mut skipped: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (area, results) in areas {
        if results.iter().all(|result| result.status == Status::Skip) {
            let mut reasons: BTreeMap<&str, usize> = BTreeMap::new();
            results
                .iter()
                .for_each(|result| *reasons.entry(&result.message).or_default() += 1);
            let commonest = reasons.into_iter().max_by_key(|&(_, count)| count);
            skipped
                .entry(commonest.unwrap_or_default().0)
                .or_default()
                .push(area);
        }
    }
    skipped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    #[test]
    fn a_short_version_keeps_its_number() {
        let versions = [
            "gcc (Debian 12.2.0-14) 12.2.0",
            "rustc 1.96.0 (ac68faa20) (from a tarball)",
        ];
        assert_eq!(versions.map(short), ["gcc 12.2.0", "rustc 1.96.0"]);
    }

    #[test]
    fn each_whole_area_that_was_skipped_is_named_and_no_part_of_one() {
        let results = sample(&[
            "ppc64 native ipoib.a.sim skip no RUST",
            "ppc64 kernel umad.a.rxe skip no RUST",
            "ppc64 native umad.a.rxe pass",
            "x86_64 native verbs.a.rxe skip no FAILSLAB",
            "x86_64 native verbs.b.rxe xfail s",
        ]);
        assert_eq!(
            scope(&results),
            "Tested:    umad, verbs of unknown\nSkipped:   all of *.sim, ipoib.*, the kernel side on ppc64 fast: no RUST\n"
        );
    }
}
