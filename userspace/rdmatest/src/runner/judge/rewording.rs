// SPDX-License-Identifier: GPL-2.0-only

//! Tells a message that a patch has reworded from one that is new.
//!
//! The kernel promises nothing about the words of its log. But to excuse a new message hides a bug,
//! so a line counts as reworded only if it takes the place of a declared one, and says much the same.

use crate::model::patterns;

/// A word of prose, unlike a name, a number, an acronym or a wildcard.
fn is_plain(word: &str) -> bool {
    let mut letters = word.chars();
    letters
        .next()
        .is_some_and(|first| first.is_ascii_alphabetic())
        && letters.all(|letter| letter.is_ascii_lowercase())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || ",.;:=()!".contains(c);
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// Whether `line` has each name and number of `pattern`, in order, and half of its prose.
fn resembles(line: &str, pattern: &str) -> bool {
    let (prose, facts): (Vec<&str>, Vec<&str>) = words(pattern).partition(|word| is_plain(word));
    let mut rest = words(line);
    let has_facts = facts
        .iter()
        .all(|fact| *fact == "*" || rest.any(|word| patterns::matches(fact, word)));
    let kept = prose
        .iter()
        .filter(|own| words(line).any(|word| word.eq_ignore_ascii_case(own)));
    has_facts && !prose.is_empty() && 2 * kept.count() >= prose.len()
}

/// The longest part of `text` that is nothing but prose, and so stands as it is in a format string.
fn longest_prose(text: &str) -> String {
    let all = Vec::from_iter(text.split(' '));
    let runs = all.split(|word| !is_plain(word)).map(|run| run.join(" "));
    runs.max_by_key(String::len).unwrap_or_default()
}

/// Whether a pattern says which function prints it.
fn names_function(pattern: &str) -> bool {
    let is_function = |word: &str| word.ends_with(':') && word.contains('_') && !word.contains('*');
    // The first word names a device or a module.
    pattern.split(' ').skip(1).any(is_function)
}

/// Those of a test's `lines` that stand for a message which it has `declared`, each with that pattern.
/// `has_text` says whether the kernel's modules hold a text.
pub fn among<'a>(
    lines: &'a [String],
    declared: &'a [String],
    has_text: impl Fn(&str) -> bool,
) -> Vec<(&'a String, &'a String)> {
    let is_declared = |line: &&String| {
        declared
            .iter()
            .any(|pattern| patterns::matches(pattern, line))
    };
    let stands_for = |line: &str, pattern: &str| {
        // Without a function's name, only the modules can show that the old words are gone.
        let is_replaced = || has_text(&longest_prose(line)) && !has_text(&longest_prose(pattern));
        resembles(line, pattern)
            && !lines.iter().any(|own| patterns::matches(pattern, own))
            && (names_function(pattern) || is_replaced())
    };
    let unknown = lines.iter().filter(|line| !is_declared(line));
    unknown
        .filter_map(|line| {
            Some((
                line,
                declared.iter().find(|pattern| stands_for(line, pattern))?,
            ))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    const QP: &str = "rxe0: rxe_create_qp: returned err = -22";
    const JOIN: &str = "ib0: multicast join failed for *, status -22";

    #[test]
    fn only_a_line_that_replaces_a_declared_one_is_reworded() {
        for (lines, modules, is_reworded) in [
            ("rxe0: rxe_create_qp: failed, err -22", "", true),
            ("rxe0: rxe_create_qp: failed, err -12", "", false),
            ("rxe0: rxe_create_cq: returned err = -22", "", false),
            ("rxe0: rxe_create_qp: out of cheese, -22", "", false),
            (
                &format!("{QP}\nrxe0: rxe_create_qp: failed, err -22"),
                "",
                false,
            ),
            (
                "ib0: failed to join the multicast group ff12, status -22",
                "failed to join the multicast group %pI6",
                true,
            ),
            (
                "ib0: multicast leave failed for ff12, status -22",
                "multicast leave failed for|multicast join failed for",
                false,
            ),
            (
                "ib0: multicast leave failed for ff12, status -22",
                "a kernel whose drivers are built in",
                false,
            ),
        ] {
            let lines = Vec::from_iter(lines.lines().map(String::from));
            let declared = [QP, JOIN].map(String::from);
            let found = super::among(&lines, &declared, |text| modules.contains(text));
            assert_eq!(!found.is_empty(), is_reworded, "{lines:?}");
        }
    }
}
