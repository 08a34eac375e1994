// SPDX-License-Identifier: GPL-2.0-only

//! The code that an exploration is about, and where gcov counts it.

use crate::host::files;
use crate::protocol::guide::Guide;
use anyhow::{Result, ensure};
use std::path::Path;
use std::{fmt, fs};

const FUNCTION_TAG: u32 = 0x0100_0000;

/// A C file from the top of the tree, a function, or a function of one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aim {
    pub file: Option<String>,
    function: Option<String>,
}

impl From<&str> for Aim {
    fn from(text: &str) -> Self {
        let (file, function) = match text.split_once(':') {
            Some((file, function)) => (Some(file), Some(function)),
            None if text.contains(['/', '.']) => (Some(text), None),
            None => (None, Some(text)),
        };
        Self {
            file: file.map(String::from),
            function: function.map(String::from),
        }
    }
}

impl fmt::Display for Aim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.file, &self.function].into_iter().flatten();
        f.write_str(&Vec::from_iter(parts.cloned()).join(":"))
    }
}

impl Aim {
    /// The function around a `line` of `file`, which has this `text`. Outside any, the whole file.
    pub fn around(file: &str, text: &str, line: usize) -> Self {
        Self {
            file: Some(file.into()),
            function: function_around(text, line).map(String::from),
        }
    }

    /// `notes` is one of gcov's files, at `path` in the build. An empty list stands for every function.
    fn idents(&self, path: &Path, notes: &[u8]) -> Option<Vec<u32>> {
        let is_own = |file: &String| path.with_extension("c").ends_with(file);
        self.file.as_ref().is_none_or(is_own).then_some(())?;
        let Some(function) = &self.function else {
            return Some(Vec::new());
        };
        // A record has a tag, a length, the ident, two checksums, and the name with its length.
        let (words, name) = (notes.as_chunks::<4>().0, format!("{function}\0"));
        let is_record = |&at: &usize| {
            words[at] == FUNCTION_TAG.to_le_bytes()
                && words[at + 6..].as_flattened().starts_with(name.as_bytes())
        };
        let at = (0..words.len().saturating_sub(6)).find(is_record)?;
        Some(vec![u32::from_le_bytes(words[at + 2])])
    }
}

/// In the kernel's style, only a function's first line and its braces start in column 0.
pub fn function_around(text: &str, line: usize) -> Option<&str> {
    let before = Vec::from_iter(text.lines().take(line));
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_head = |line: &str| line.starts_with(is_word) && line.contains('(');
    let mut earlier = before.iter().rev().enumerate();
    let (_, head) = earlier.find(|(up, line)| is_head(line) || *up > 0 && line.starts_with('}'))?;
    let (start, _) = head.split_once('(').filter(|_| !head.ends_with(';'))?;
    start.trim_end().rsplit(|c| !is_word(c)).next()
}

/// Watches what `aims` name among the `notes` of a build, or all of it if there is no aim.
/// Also returns the aims that are not there.
pub(super) fn guide<'a>(notes: &Path, aims: &'a [Aim]) -> Result<(Guide, Vec<&'a Aim>)> {
    let mut guide = Guide::default();
    let mut missed = Vec::from_iter(aims);
    for file in std::collections::BTreeSet::from_iter(files::walk(notes)) {
        let (path, bytes) = (file.strip_prefix(notes)?, fs::read(&file)?);
        let mut lists = Vec::from_iter(aims.is_empty().then(Vec::new));
        for aim in aims {
            if let Some(idents) = aim.idents(path, &bytes) {
                missed.retain(|other| *other != aim);
                lists.push(idents);
            }
        }
        let path = path.with_extension("gcda").display().to_string();
        match lists.iter().any(Vec::is_empty) {
            true => guide.watched.push((path, Vec::new())),
            false if lists.is_empty() => {}
            false => guide.watched.push((path, lists.concat())),
        }
    }
    guide.is_aimed = !aims.is_empty();
    ensure!(
        guide.is_aimed || !guide.watched.is_empty(),
        "the build has left no notes for gcov"
    );
    Ok((guide, missed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_belongs_to_the_function_above_it() {
        let text = "int f(int);\n#define A 1\nstatic int *g(int a,\n\t      int b)\n{\nout:\n\th(a);\n}\n\nint i;\n";
        let functions = Vec::from_iter((1..=10).map(|line| function_around(text, line)));
        assert_eq!(
            functions,
            [&[None; 2][..], &[Some("g"); 6], &[None; 2]].concat()
        );
    }

    #[test]
    fn a_function_is_found_by_its_whole_name() {
        let record = |ident: u32, name: &[u8]| {
            let head = [FUNCTION_TAG, 9, ident, 0, 0, 1].map(u32::to_le_bytes);
            [head.as_flattened(), name].concat()
        };
        let notes = [record(3, b"fg\0\0"), record(4, b"f\0\0\0")].concat();
        let idents = |aim: &str| Aim::from(aim).idents(Path::new("a/b.gcno"), &notes);
        assert_eq!(
            ["f", "b.c:fg", "a/b.c", "g", "c.c:f"].map(idents),
            [Some(vec![4]), Some(vec![3]), Some(vec![]), None, None]
        );
    }
}
