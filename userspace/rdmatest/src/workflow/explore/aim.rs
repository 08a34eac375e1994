// SPDX-License-Identifier: GPL-2.0-only

//! The code that an exploration is about.

use crate::kernel::source::Source;
use crate::model::rdma_code;
use crate::protocol::guide::function_id;
use anyhow::Result;
use std::collections::BTreeSet;
use std::fmt;

/// The hook's module has room for no more.
const MAX_FUNCTIONS: usize = 2048;
/// Drivers for hardware, which no guest has.
const HARDWARE: &str = "drivers/infiniband/hw/";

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
    /// Each function of `file` whose text differs between two trees. If none does, the whole file.
    pub fn of_change(file: &str, old: &Source, new: &Source) -> std::io::Result<Vec<Self>> {
        let [old, new] = [old.file(file)?, new.file(file)?].map(Option::unwrap_or_default);
        Ok(Self::between(
            file,
            &String::from_utf8_lossy(&old),
            &String::from_utf8_lossy(&new),
        ))
    }

    fn between(file: &str, old: &str, new: &str) -> Vec<Self> {
        let (old, new) = (
            BTreeSet::from_iter(definitions(old)),
            BTreeSet::from_iter(definitions(new)),
        );
        let changed = BTreeSet::from_iter(
            old.symmetric_difference(&new)
                .map(|own| Some(own.name.into())),
        );
        let whole = changed.is_empty().then_some(None);
        Vec::from_iter(changed.into_iter().chain(whole).map(|function| Self {
            file: Some(file.into()),
            function,
        }))
    }

    fn has(&self, file: &str, function: &str) -> bool {
        self.file
            .as_ref()
            .is_none_or(|own| std::path::Path::new(file).ends_with(own))
            && self.function.as_ref().is_none_or(|own| own == function)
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

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Definition<'a> {
    name: &'a str,
    /// From the line that has the name to the closing brace.
    text: &'a str,
}

impl Definition<'_> {
    fn calls(&self, callee: &str) -> bool {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_whole = |(at, _)| {
            !self.text[..at].ends_with(is_word) && self.text[at + callee.len()..].starts_with('(')
        };
        self.name != callee && self.text.match_indices(callee).any(is_whole)
    }

    fn is_inline(&self) -> bool {
        self.text
            .split('(')
            .next()
            .is_some_and(|head| head.contains("inline "))
    }
}

fn definitions(text: &str) -> impl Iterator<Item = Definition<'_>> {
    text.split_inclusive("\n}").filter_map(|part| {
        let head = &part[..part.rfind("\n{")?];
        let name = function_around(head, usize::MAX)?;
        let at = name.as_ptr().addr() - part.as_ptr().addr();
        Some(Definition {
            name,
            text: &part[head[..at].rfind('\n').map_or(0, |end| end + 1)..],
        })
    })
}

/// Ever wider sets of [functions](function_id). The explorer keeps to the first that it can reach.
#[derive(Default)]
pub(super) struct Rings {
    sets: Vec<BTreeSet<u32>>,
    /// Those of the first set.
    pub names: Vec<String>,
}

impl Rings {
    /// The functions of `aims`, their callers, the callers of those, and the rest of their files.
    /// Also returns the aims that the RDMA code of `source` does not have.
    pub fn around<'a>(aims: &'a [Aim], source: &Source) -> Result<(Self, Vec<&'a Aim>)> {
        let is_code = |name: &&str| {
            !aims.is_empty()
                && rdma_code::has(name)
                && !name.starts_with(HARDWARE)
                && (name.ends_with(".c") || name.ends_with(".h"))
        };
        let mut texts = Vec::new();
        for name in source
            .index()?
            .files()
            .map(|(name, _)| name)
            .filter(is_code)
        {
            let bytes = source.file(name)?.unwrap_or_default();
            texts.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
        Ok(Self::among(aims, &texts))
    }

    fn among<'a>(aims: &'a [Aim], texts: &[(&str, String)]) -> (Self, Vec<&'a Aim>) {
        let all = Vec::from_iter(
            texts
                .iter()
                .flat_map(|(file, text)| definitions(text).map(move |own| (*file, own))),
        );
        let is_there = |aim: &Aim| all.iter().any(|(file, own)| aim.has(file, own.name));
        let missed = Vec::from_iter(aims.iter().filter(|aim| !is_there(aim)));
        let names_where = |is_wanted: &dyn Fn(&str, &Definition<'_>) -> bool| {
            let wanted = all.iter().filter(|(file, own)| is_wanted(file, own));
            BTreeSet::from_iter(wanted.map(|(_, own)| own.name))
        };
        let callers =
            |of: &BTreeSet<&str>| names_where(&|_, own| of.iter().any(|callee| own.calls(callee)));
        let is_aim =
            |file: &str, own: &Definition<'_>| aims.iter().any(|aim| aim.has(file, own.name));

        // The code of an inline function is in its callers.
        let own = &names_where(&is_aim)
            | &callers(&names_where(&|file, own| {
                is_aim(file, own) && own.is_inline()
            }));
        let near = callers(&own);
        let far = callers(&near);
        let files = BTreeSet::from_iter(
            all.iter()
                .filter(|(file, own)| is_aim(file, own))
                .map(|(file, _)| *file),
        );
        let rest = names_where(&|file, _| files.contains(file));
        let ids = |names: BTreeSet<&str>| BTreeSet::from_iter(names.into_iter().map(function_id));
        let names = Vec::from_iter(own.iter().map(ToString::to_string));
        let sets = (!own.is_empty()).then(|| [own, near, far, rest].map(ids).into());
        (
            Self {
                sets: sets.unwrap_or_default(),
                names,
            },
            missed,
        )
    }

    pub fn count(&self) -> usize {
        self.sets.len()
    }

    /// The functions of a ring and of those within it. Beyond the last ring there is no aim.
    pub fn up_to(&self, ring: usize) -> Vec<u32> {
        let sets = self.sets.get(..=ring).unwrap_or_default();
        sets.iter().flatten().copied().take(MAX_FUNCTIONS).collect()
    }

    /// The index of the first ring that has one of `functions`, or else their count.
    pub fn first_with(&self, functions: &BTreeSet<u32>) -> usize {
        self.sets
            .iter()
            .take_while(|ring| ring.is_disjoint(functions))
            .count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "static struct a table = {\n\t.b = c,\n};\n\nstatic inline int get(int a)\n{\n\treturn a;\n}\n\n\
        static int\nuse(int a,\n\tint b)\n{\n\treturn get(a);\n}\n\nint top(void)\n{\n\treturn use(1, 2);\n}\n\n\
        int other(void)\n{\n\treturn forget(3);\n}\n";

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
    fn a_change_aims_at_each_function_that_it_touches() {
        let aims = |new: String| {
            Vec::from_iter(Aim::between("a.c", TEXT, &new).iter().map(Aim::to_string))
        };
        assert_eq!(
            aims(TEXT.replace("1, 2", "2, 1").replace("3", "4")),
            ["a.c:other", "a.c:top"]
        );
        assert_eq!(aims(TEXT.replace(".b = c", ".b = d")), ["a.c"]);
    }

    #[test]
    fn rings_widen_from_a_function_to_its_file() {
        let aims = ["get", "b.c"].map(Aim::from);
        let (rings, missed) = Rings::among(&aims, &[("x/a.c", TEXT.into())]);
        assert_eq!(missed, [&aims[1]]);
        let ring = |name| rings.first_with(&[function_id(name)].into());
        assert_eq!(
            ["get", "use", "top", "other", "absent"].map(ring),
            [0, 0, 1, 3, 4]
        );
    }
}
