// SPDX-License-Identifier: GPL-2.0-only

//! The symbols that tie the lines of a script together.

use crate::protocol::program::Line;
use std::collections::BTreeSet;

/// Nearly every line uses one of these, so that does not make two lines related.
const COMMON: [&str; 10] = [
    "cq",
    "device",
    "interface",
    "key",
    "memory",
    "namespace",
    "pd",
    "rdma_cm",
    "sysfs",
    "uverbs",
];

/// Where each symbol is in `text`.
fn places(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    text.match_indices('#').map(|(at, _)| {
        let before = text[..at].trim_end_matches(|c: char| c.is_ascii_lowercase() || c == '_');
        let after = text[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit());
        before.len()..text.len() - after.len()
    })
}

/// The text before the arrow, and the rest.
fn halves(line: &Line) -> (&str, &str) {
    let text = line.text();
    text.split_at(text.rfind(" -> ").unwrap_or(text.len()))
}

pub fn used(line: &Line) -> impl Iterator<Item = &str> {
    let text = halves(line).0;
    places(text).map(|place| &text[place])
}

pub fn bound(line: &Line) -> impl Iterator<Item = &str> {
    let text = halves(line).1;
    places(text).map(|place| &text[place])
}

pub fn all(line: &Line) -> impl Iterator<Item = &str> {
    used(line).chain(bound(line))
}

/// Only symbols with one stem can stand in for each other.
pub fn stem(symbol: &str) -> &str {
    symbol.split('#').next().unwrap_or_default()
}

pub fn is_common(symbol: &str) -> bool {
    COMMON.contains(&stem(symbol))
}

/// `line` with another symbol for each. The second argument of `rename` says whether the line binds it.
pub fn renamed(line: &Line, mut rename: impl FnMut(&str, bool) -> Option<String>) -> Option<Line> {
    let (text, arrow) = (line.text(), halves(line).0.len());
    let (mut new, mut end) = (String::new(), 0);
    for place in places(text) {
        new += &text[end..place.start];
        new += &rename(&text[place.clone()], place.start > arrow)?;
        end = place.end;
    }
    Some(Line::of([new + &text[end..]]))
}

/// Which of `lines` make or change what the line at `focus` works on.
pub fn related(lines: &[Line], focus: usize) -> Vec<bool> {
    let mut is_kept = vec![false; lines.len()];
    let own = || all(&lines[focus]).filter(|symbol| !matches!(stem(symbol), "uverbs" | "memory"));
    let has_rare = own().any(|symbol| !is_common(symbol));
    // A line is kept if it binds one of the first, or uses one of the second.
    let mut needed = BTreeSet::new();
    let mut watched = BTreeSet::from_iter(own().filter(|symbol| !has_rare || !is_common(symbol)));
    // The first request on a file sets that up.
    let mut opened = BTreeSet::new();
    let is_first_use = Vec::from_iter(lines.iter().map(|line| {
        let is_first = used(line).any(|symbol| opened.remove(symbol));
        opened.extend(bound(line).filter(|_| line.name().0 == "open"));
        is_first
    }));
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (index, line) in lines.iter().enumerate().rev() {
            let is_wanted = || {
                index == focus
                    || bound(line).any(|symbol| needed.contains(symbol))
                    || used(line).any(|symbol| {
                        watched.contains(symbol) || is_first_use[index] && needed.contains(symbol)
                    })
            };
            if !is_kept[index] && is_wanted() {
                (is_kept[index], has_grown) = (true, true);
                needed.extend(all(line));
                watched.extend(all(line).filter(|symbol| !is_common(symbol)));
            }
        }
    }
    for (index, line) in lines.iter().enumerate().skip(1) {
        let follows_kept = line.name().0 == "wait" && is_kept[index - 1];
        is_kept[index] |= follows_kept || index < focus && line.changes_world();
    }
    is_kept
}

/// `lines` without the zeros that a reader supplies, and without the symbols that neither they nor the `later` ones use.
pub fn brief(lines: &[Line], later: &[Line]) -> Vec<Line> {
    let needed = BTreeSet::from_iter(lines.iter().chain(later).flat_map(used));
    let shorten = |line: &Line| {
        let (operation, mut is_data) =
            (line.words().take_while(|word| *word != Line::ARROW), false);
        let mut words = Vec::from_iter(operation.filter(|word| {
            is_data |= is_head(word);
            !(is_data && word.ends_with("=0") && !word.starts_with('^'))
        }));
        let bindings = halves(line).1.split(' ');
        let kept = Vec::from_iter(bindings.filter(|word| {
            word.split_once('=')
                .is_some_and(|(_, symbol)| needed.contains(symbol))
        }));
        words.extend(kept.first().map(|_| Line::ARROW).into_iter().chain(kept));
        Line::of(words)
    };
    lines.iter().map(shorten).collect()
}

/// Whether a word starts a part of a line's data.
pub fn is_head(word: &str) -> bool {
    ["in:", "out:", "inout:"]
        .iter()
        .any(|start| word.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<Line> {
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    const SCRIPT: &str = "open path=\"u\" -> fd=uverbs#1
        write GET_CONTEXT fd=uverbs#1 -> async_fd=events#1
        write ALLOC_PD fd=uverbs#1 -> pd_handle=pd#1
        write CREATE_AH fd=uverbs#1 in:a pd_handle=pd#1 sl=0 -> ah_handle=ah#1
        write CREATE_QP fd=uverbs#1 in:a pd_handle=pd#1 -> qp_handle=qp#1 qpn=qpn#1
        write MODIFY_QP fd=uverbs#1 cut_off_at=0 in:a qp_handle=qp#1 psn=0
        wait us=5
        write DESTROY_QP fd=uverbs#1 in:a qp_handle=qp#1";

    #[test]
    fn a_slice_has_what_makes_and_changes_an_object_and_no_sibling() {
        assert_eq!(
            related(&lines(SCRIPT), 7),
            [true, true, true, false, true, true, true, true]
        );
    }

    #[test]
    fn a_brief_line_keeps_the_zeros_that_mean_something() {
        let short = brief(&lines(SCRIPT), &[]);
        assert_eq!(
            short[3].text(),
            "write CREATE_AH fd=uverbs#1 in:a pd_handle=pd#1"
        );
        assert!(short[4].text().ends_with(" -> qp_handle=qp#1"));
        assert_eq!(
            short[5].text(),
            "write MODIFY_QP fd=uverbs#1 cut_off_at=0 in:a qp_handle=qp#1"
        );
    }

    #[test]
    fn renaming_keeps_offsets() {
        let line = "load address=queue#12+128 -> x=key#1".parse().unwrap();
        let new = renamed(&line, |symbol, is_bound| {
            Some(format!("{}#{}", stem(symbol), u8::from(is_bound)))
        });
        assert_eq!(new.unwrap().text(), "load address=queue#0+128 -> x=key#1");
    }
}
