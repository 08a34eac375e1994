// SPDX-License-Identifier: GPL-2.0-only

//! Replacing text that occurs once in a file, or in one of its C functions.

use anyhow::{Result, bail, ensure};
use std::ops::Range;

/// With no `function`, the whole file is searched.
pub(super) fn replace_once(
    source: &[u8],
    function: &str,
    find: &str,
    replace: &str,
) -> Result<Vec<u8>> {
    let (scopes, place) = match function {
        "" => (
            vec![Range {
                start: 0,
                end: source.len(),
            }],
            "the file".into(),
        ),
        _ => (definitions(source, function), format!("{function}()")),
    };
    ensure!(!scopes.is_empty(), "the file does not define {place}");
    let within = |&at: &usize| {
        scopes
            .iter()
            .any(|scope| scope.start <= at && at + find.len() <= scope.end)
    };
    match occurrences(source, find).filter(within).collect::<Vec<_>>()[..] {
        [at] => Ok([
            &source[..at],
            replace.as_bytes(),
            &source[at + find.len()..],
        ]
        .concat()),
        [] => bail!("{find:?} is not found in {place}"),
        ref all => bail!(
            "{find:?} is found {} times in {place}, and must be there once",
            all.len()
        ),
    }
}

/// Those that overlap count too.
fn occurrences<'a>(source: &'a [u8], text: &'a str) -> impl Iterator<Item = usize> + 'a {
    source
        .windows(text.len())
        .enumerate()
        .filter_map(move |(at, window)| (window == text.as_bytes()).then_some(at))
}

/// In the kernel's style a function's name is on a line that starts in column 0, and so is the
/// brace that ends it. Each branch of an `#if` may have a definition.
fn definitions(source: &[u8], function: &str) -> Vec<Range<usize>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let definition = |at: usize| {
        let start = source[..at]
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        let body = source[at..].iter().find(|byte| b"{;".contains(byte))?;
        let named = is_word(&source[start]) && !source[..at].last().is_some_and(is_word);
        let end = occurrences(&source[at..], "\n}")
            .next()
            .filter(|_| named && *body == b'{')?;
        Some(start..at + end + 2)
    };
    occurrences(source, &format!("{function}("))
        .filter_map(definition)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const SOURCE: &str = "int f(int);\n/* f() is { */\nint gf(void)\n{\n\tif (f(1)) {\n\t\tx;\n\t}\n}\nstatic int\nf(int a)\n{\n\tx; y; y;\n}\n";

    fn replaced(function: &str, find: &str) -> Result<String> {
        Ok(String::from_utf8(replace_once(
            SOURCE.as_bytes(),
            function,
            find,
            "Z",
        )?)?)
    }

    #[test]
    fn only_the_definition_is_searched() {
        assert_eq!(replaced("f", "x").unwrap(), SOURCE.replace("x; y", "Z; y"));
    }

    #[test]
    fn absent_and_repeated_text_is_refused() {
        for (function, find, expected) in [
            ("f", "q", "\"q\" is not found in f()"),
            ("f", "y", "\"y\" is found 2 times in f()"),
            ("", "x", "\"x\" is found 2 times in the file"),
            ("h", "x", "the file does not define h()"),
        ] {
            assert!(
                replaced(function, find)
                    .unwrap_err()
                    .to_string()
                    .starts_with(expected)
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_else_changes(source in "[fx({};\n ]{0,30}", function in "f?") {
            if let Ok(new) = replace_once(source.as_bytes(), &function, "x", "Z") {
                let new = String::from_utf8(new).unwrap();
                prop_assert_eq!((new.matches('Z').count(), new.replace('Z', "x")), (1, source));
            }
        }
    }
}
