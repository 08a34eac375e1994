// SPDX-License-Identifier: GPL-2.0-only

//! Lines of space-separated words, escaped so that any text is one word of printable ASCII.

use std::fmt::{self, Write};
use std::str::{FromStr, Split};

/// A line that the other end cannot have written.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed(pub(crate) &'static str);

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "malformed line: {}", self.0)
    }
}

impl std::error::Error for Malformed {}

/// Appends `text` as one word, cut short with `...` where it would take more than `limit` bytes.
pub(crate) fn push(line: &mut String, text: &str, limit: usize) {
    const CUT: &str = "...";
    line.push(' ');
    let start = line.len();
    let mut last_fit = start;
    for c in text.chars() {
        match c {
            ' ' => line.push('+'),
            '!'..='~' if c != '%' && c != '+' => line.push(c),
            _ => {
                for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                    let _ = write!(line, "%{byte:02x}");
                }
            }
        }
        let used = line.len() - start;
        if used > limit {
            line.truncate(last_fit);
            line.push_str(CUT);
            return;
        }
        if used + CUT.len() <= limit {
            last_fit = line.len();
        }
    }
}

/// Reads a line word by word.
pub(crate) struct Words<'a>(Split<'a, char>);

impl<'a> Words<'a> {
    pub(crate) fn new(line: &'a str) -> Self {
        Self(line.split(' '))
    }

    pub(crate) fn raw(&mut self) -> Result<&'a str, Malformed> {
        self.0.next().ok_or(Malformed("too few words"))
    }

    pub(crate) fn parsed<T: FromStr>(&mut self) -> Result<T, Malformed> {
        self.raw()?.parse().map_err(|_| Malformed("bad value"))
    }

    pub(crate) fn text(&mut self) -> Result<String, Malformed> {
        let mut word = self.raw()?.bytes();
        let mut text = Vec::new();
        while let Some(byte) = word.next() {
            text.push(match byte {
                b'+' => b' ',
                b'%' => hex_digit(word.next())? << 4 | hex_digit(word.next())?,
                _ => byte,
            });
        }
        String::from_utf8(text).map_err(|_| Malformed("not UTF-8"))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.clone().next().is_none()
    }

    pub(crate) fn finish<T>(self, value: T) -> Result<T, Malformed> {
        if self.is_empty() {
            Ok(value)
        } else {
            Err(Malformed("too many words"))
        }
    }
}

fn hex_digit(byte: Option<u8>) -> Result<u8, Malformed> {
    byte.and_then(|byte| char::from(byte).to_digit(16))
        .map(|digit| digit as u8)
        .ok_or(Malformed("bad escape"))
}
