// SPDX-License-Identifier: GPL-2.0-only

//! A C file as tokens and directives, which is all that judging its lines takes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Lines are counted from 0 here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    /// A word, a number, one sign, or `"` for a whole literal.
    pub text: &'a str,
    pub line: usize,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text
            .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
    }
}

/// A line of the preprocessor's, with its continuations.
pub(super) struct Directive<'a> {
    /// Those after the `#`.
    pub tokens: Vec<Token<'a>>,
    pub lines: RangeInclusive<usize>,
}

#[derive(Default)]
pub(super) struct Source<'a> {
    /// All that is no comment and no directive.
    pub tokens: Vec<Token<'a>>,
    pub directives: Vec<Directive<'a>>,
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut source = Self::default();
        let (mut rest, mut line) = (text, 0);
        let (mut starts_line, mut in_directive) = (true, false);
        while !rest.is_empty() {
            let (len, is_token) = next_item(rest);
            let (item, after) = rest.split_at(len);
            if item == "\n" {
                (starts_line, in_directive) = (true, false);
            } else if item == "#" && starts_line {
                (starts_line, in_directive) = (false, true);
                source.directives.push(Directive {
                    tokens: Vec::new(),
                    lines: line..=line,
                });
            } else if is_token {
                starts_line = false;
                let text = if item.starts_with(['"', '\'']) {
                    "\""
                } else {
                    item
                };
                match source.directives.last_mut().filter(|_| in_directive) {
                    Some(directive) => {
                        directive.tokens.push(Token { text, line });
                        directive.lines = *directive.lines.start()..=line;
                    }
                    None => source.tokens.push(Token { text, line }),
                }
            }
            line += item.matches('\n').count();
            rest = after;
        }
        source
    }

    /// Each branch of an `#if` that the preprocessor has dropped, from the directive that opens it on.
    /// `kept` are the lines, counted from 1, that have come out of it.
    pub fn dropped(&self, kept: &BTreeSet<u32>) -> Vec<RangeInclusive<usize>> {
        let (mut open, mut dropped) = (Vec::new(), Vec::new());
        for directive in &self.directives {
            let (name, line) = (directive.name(), *directive.lines.start());
            let is_else = name.starts_with("el");
            if (is_else || name == "endif")
                && let Some(start) = open.pop()
                && kept.range(start as u32 + 1..=line as u32).next().is_none()
            {
                dropped.push(start..=line - 1);
            }
            if is_else || name.starts_with("if") {
                open.push(line);
            }
        }
        dropped
    }
}

impl Directive<'_> {
    /// Such as `define`.
    pub fn name(&self) -> &str {
        self.tokens.first().map_or("", |token| token.text)
    }
}

/// The length of what `text` starts with, and whether that is a token.
fn next_item(text: &str) -> (usize, bool) {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let first = text.chars().next().unwrap_or_default();
    if let Some(comment) = text.strip_prefix("/*") {
        (comment.find("*/").map_or(text.len(), |end| end + 4), false)
    } else if text.starts_with("//") {
        (text.find('\n').unwrap_or(text.len()), false)
    } else if text.starts_with("\\\n") {
        (2, false)
    } else if first == '"' || first == '\'' {
        (literal_len(text), true)
    } else if is_word(first) {
        (text.find(|c| !is_word(c)).unwrap_or(text.len()), true)
    } else {
        (first.len_utf8(), !first.is_whitespace())
    }
}

/// One that is not closed, as an apostrophe under `#if 0`, ends with its line.
fn literal_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\n' => return at,
            b'\\' => at += 2,
            _ if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        let source = Source::parse("a /* {\n} */ \"\\\"}\" // }\n# define B \\\n\t'}'\n;");
        let shown = |tokens: &[Token<'_>]| {
            Vec::from_iter(
                tokens
                    .iter()
                    .map(|token| format!("{}{}", token.text, token.line)),
            )
            .join(" ")
        };
        assert_eq!(shown(&source.tokens), "a0 \"1 ;4");
        assert_eq!(shown(&source.directives[0].tokens), "define2 B2 \"3");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn each_token_has_its_line_in_any_text(text in r#"([a-zé{}"'/*\\ \n]|#if|#else|#endif){0,60}"#) {
            let source = Source::parse(&text);
            source.dropped(&BTreeSet::new());
            let lines = Vec::from_iter(text.split('\n'));
            for token in source.tokens.iter().filter(|token| token.text != "\"") {
                prop_assert!(lines[token.line].contains(token.text));
            }
        }
    }
}
