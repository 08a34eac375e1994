// SPDX-License-Identifier: GPL-2.0-only

//! One line of a script, as words. What they mean to the kernel is known only in the guest.

use super::super::words::Malformed;
use std::str::FromStr;
use std::sync::Arc;

/// `[in NAMESPACE] VERB WORD... [-> FIELD=SYMBOL...]`, with one space between words.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line(Arc<str>);

/// Splits at spacing, but not within quotes.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let ends_word = move |c: char| {
        is_quoted ^= c == '"';
        c.is_ascii_whitespace() && !is_quoted
    };
    text.split(ends_word).filter(|word| !word.is_empty())
}

impl FromStr for Line {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let words = Vec::from_iter(split(text).take_while(|word| !word.starts_with('#')));
        if words
            .last()
            .is_some_and(|word| word.matches('"').count() % 2 == 1)
        {
            return Err(Malformed("a quote is not closed"));
        }
        let line = Self::of(words);
        let are_rounds = |words: &[&str]| {
            words
                .iter()
                .all(|word| word.parse().is_ok_and(|nth: u32| nth > 0))
        };
        match &line.operation()[..] {
            [] => Err(Malformed("expected an operation")),
            ["pause"] => Err(Malformed("expected a function or `any` after `pause`")),
            ["fail", Self::IN_A_ROW, numbers @ ..] if are_rounds(numbers) => Ok(line),
            ["pause", _, numbers @ ..] | ["fail", numbers @ ..] if !are_rounds(numbers) => {
                Err(Malformed("expected numbers from 1 on"))
            }
            _ => Ok(line),
        }
    }
}

impl Line {
    /// Between an operation and the symbols that it binds.
    pub const ARROW: &str = "->";
    /// Before the namespace in which an operation is made.
    pub const INSIDE: &str = "in";
    /// Takes the place of the function in `pause`.
    pub const ANYWHERE: &str = "any";
    /// The lines after it run ahead of the kernel's workers.
    pub const HURRY: &str = "hurry";

    /// After `fail`, it has the next three allocations fail too.
    pub const IN_A_ROW: &str = "four_in_a_row";

    /// The line that has these `words`.
    pub fn of<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        let words = Vec::from_iter(words);
        Self(Vec::from_iter(words.iter().map(S::as_ref)).join(" ").into())
    }

    /// Without its end.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// All of them.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        split(&self.0)
    }

    /// The symbol after `in`.
    pub fn namespace(&self) -> Option<&str> {
        let mut words = self.words();
        (words.next()? == Self::INSIDE).then(|| words.next())?
    }

    fn words_of_operation(&self) -> impl Iterator<Item = &str> {
        let words = self.words().skip(self.namespace().map_or(0, |_| 2));
        words.take_while(|word| *word != Self::ARROW)
    }

    /// The words from its verb up to the arrow.
    pub fn operation(&self) -> Vec<&str> {
        self.words_of_operation().collect()
    }

    /// Its verb, and the name of its command if it has one.
    pub fn name(&self) -> (&str, &str) {
        let mut words = self.words_of_operation();
        let verb = words.next().unwrap_or_default();
        (
            verb,
            words
                .next()
                .filter(|word| !word.contains('='))
                .unwrap_or_default(),
        )
    }

    /// Each field of the answer that it binds, with its symbol.
    pub fn bindings(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self.words().skip_while(|word| *word != Self::ARROW);
        words.filter_map(|word| word.split_once('='))
    }

    /// Whether its effect may outlast the files of its process.
    pub fn changes_world(&self) -> bool {
        match self.name() {
            ("netlink", command) => !command.contains("GET"),
            ("ioctl", command) => command.starts_with("SIOC"),
            (verb, _) => [
                "control",
                "echo",
                "insmod",
                "ln",
                "mkdir",
                "mount",
                "namespace",
                "rm",
                "rmdir",
                "rmmod",
                "umount",
            ]
            .contains(&verb),
        }
    }

    /// Whether it is no operation, but sets the schedule or the faults of others.
    pub fn disturbs(&self) -> bool {
        ["pause", "resume", Self::HURRY, "fail", "starve"].contains(&self.name().0)
    }

    /// The numbers of a `pause` or a `fail`.
    pub fn rounds(&self) -> Option<Vec<u32>> {
        ["pause", "fail"]
            .contains(&self.name().0)
            .then(|| self.words().filter_map(|word| word.parse().ok()).collect())
    }
}
