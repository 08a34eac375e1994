// SPDX-License-Identifier: GPL-2.0-only

//! A patch's diff of one file, with what the tests ran of it.

use super::outcome::{ChangedFile, Line, Reach};
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};
use std::collections::BTreeMap;

const CONTEXT: usize = 3;

/// Whether a compiler reads a file of this name.
pub(super) fn is_code(name: &str) -> bool {
    [".c", ".h", ".rs", ".S"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// `texts` are the file before the patch, after it, and after the whole series. `counts` are of the last.
pub(super) fn changed_file(
    name: &str,
    texts: [&str; 3],
    is_built: bool,
    counts: Option<&BTreeMap<u32, u64>>,
) -> ChangedFile {
    let [before, after, last] = texts.map(|text| Vec::from_iter(text.lines()));
    let later = capture_diff_slices(Algorithm::Myers, &after, &last);
    let moves = later
        .iter()
        .flat_map(|step| step.iter_changes(&after, &last));
    let moves =
        BTreeMap::from_iter(moves.filter_map(|change| change.old_index().zip(change.new_index())));
    let line = |change: similar::Change<&str>| Line {
        sign: match change.tag() {
            ChangeTag::Equal => ' ',
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
        },
        number: change.new_index().map(|index| index as u32 + 1),
        text: change.value().into(),
        ran: change
            .new_index()
            .and_then(|index| Some(*counts?.get(&(*moves.get(&index)? as u32 + 1))? > 0)),
    };
    let groups = group_diff_ops(
        capture_diff_slices(Algorithm::Myers, &before, &after),
        CONTEXT,
    );
    let hunks = Vec::from_iter(groups.iter().map(|steps| {
        Vec::from_iter(
            steps
                .iter()
                .flat_map(|step| step.iter_changes(&before, &after))
                .map(line),
        )
    }));

    // Whether any of these lines ran, if any has code.
    let ran = |sign| {
        hunks
            .iter()
            .flatten()
            .filter(|line| line.sign == sign)
            .filter_map(|line| line.ran)
            .max()
    };
    let reach = match counts {
        _ if !is_code(name) || last.is_empty() => Reach::NoCode,
        _ if !is_built => Reach::NotBuilt,
        None => Reach::NotMeasured,
        // A removal is judged by the code around it, and a constant by its file.
        Some(counts)
            if ran('+')
                .or(ran(' '))
                .unwrap_or(counts.values().any(|&count| count > 0)) =>
        {
            Reach::Run
        }
        Some(_) => Reach::NotRun,
    };
    ChangedFile {
        name: name.into(),
        reach,
        hunks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_through_later_patches() {
        let counts = BTreeMap::from([(1, 0), (3, 5), (4, 0)]);
        let file = changed_file(
            "a.c",
            ["a\n", "a\nran\nnot\ngone\n", "later\na\nran\nnot\n"],
            true,
            Some(&counts),
        );
        assert_eq!(
            (file.reach, Vec::from_iter(file.not_run())),
            (Reach::Run, vec![3])
        );
    }

    #[test]
    fn a_change_is_run_only_if_its_own_code_is() {
        let counts = BTreeMap::from([(1, 1), (2, 0)]);
        let reach = |name, before, is_built, counts| {
            changed_file(name, [before, "a\nb\n", "a\nb\n"], is_built, counts).reach
        };
        assert_eq!(reach("a.c", "a\n", true, Some(&counts)), Reach::NotRun);
        assert_eq!(reach("a.c", "a\nx\nb\n", true, Some(&counts)), Reach::Run);
        assert_eq!(reach("a.c", "a\n", false, None), Reach::NotBuilt);
        assert_eq!(reach("a.h", "a\n", true, None), Reach::NotMeasured);
        assert_eq!(reach("a.rst", "a\n", false, None), Reach::NoCode);
    }
}
