// SPDX-License-Identifier: GPL-2.0-only

//! Text from a guest or a user stays text.

use std::io::{self, Read};
use std::path::Path;

/// The largest file that a user may hand in.
const MAX_USER_FILE_MIB: u64 = 1;

/// `text` with everything that a terminal would obey spelled out. Line ends and tabs stay.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        // Line separators, changes of direction, and what XML has no room for.
        let special = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if special || c.is_control() && c != '\n' && c != '\t' {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// A command line that a shell reads back as `words`.
pub fn shell_command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: S| quoter.quote(word.as_ref()).unwrap_or_default().into_owned();
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Reads a file that a person saved, with or without a byte-order mark, with any line ends.
pub fn read_user_file(path: &Path) -> io::Result<String> {
    read_up_to(path, MAX_USER_FILE_MIB)
}

/// [`read_user_file`] with another limit.
pub fn read_up_to(path: &Path, mib: u64) -> io::Result<String> {
    decode(&read_bytes(path, mib)?)
        .ok_or_else(|| io::Error::other("it is not UTF-8 or UTF-16 text; save it as UTF-8"))
}

/// Reads a file of up to `mib` MiB.
pub fn read_bytes(path: &Path, mib: u64) -> io::Result<Vec<u8>> {
    let limit = mib << 20;
    let mut bytes = Vec::new();
    let len = super::interrupt::exit_during(|| {
        let file = std::fs::File::open(path)?;
        let len = file.metadata()?.len();
        if len <= limit {
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        Ok(len)
    })?;
    if len.max(bytes.len() as u64) > limit {
        return Err(io::Error::other(format!("it is larger than {mib} MiB")));
    }
    Ok(bytes)
}

/// A patch or a mail as it was before an editor or a mailer saved it. The files that it changes may
/// have any encoding and any line ends, so only a byte-order mark and a CR on every line are undone.
pub fn as_sent(bytes: Vec<u8>) -> Vec<u8> {
    let bytes = match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
        None => bytes,
    };
    let lines = || bytes.split_inclusive(|&byte| byte == b'\n');
    if lines().any(|line| line.ends_with(b"\n") && !line.ends_with(b"\r\n")) {
        return bytes;
    }
    let mut sent = Vec::with_capacity(bytes.len());
    for line in lines() {
        match line.strip_suffix(b"\r\n") {
            Some(text) => sent.extend([text, b"\n"].concat()),
            None => sent.extend(
                line.iter()
                    .map(|&byte| if byte == b'\r' { b'\n' } else { byte }),
            ),
        }
    }
    sent
}

fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Such as "1 test" or "2 tests".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\r\u{202e}é\n"),
            "a\\u{1b}[2J\\r\\u{202e}é\n"
        );
    }

    #[test]
    fn saved_files_read_like_clean_ones() {
        let saved: [&[u8]; 4] = [
            b"\xef\xbb\xbfa\r\n",
            b"\xff\xfea\0\r\0\n\0",
            b"\xfe\xff\0a\0\n",
            b"a\r",
        ];
        for bytes in saved {
            assert_eq!(decode(bytes).as_deref(), Some("a\n"));
        }
        assert_eq!(decode(b"caf\xe9"), None);
    }

    #[test]
    fn a_patch_keeps_the_bytes_of_its_lines() {
        let patch = b"@@\n-caf\xe9\r\n+a\n";
        assert_eq!(as_sent(patch.into()), patch);
        assert_eq!(as_sent(b"@@\r\n-caf\xe9\r\r\n+a\r\n".into()), patch);
        assert_eq!(as_sent(b"\xff\xfea\0\r\0\n\0".into()), b"a\n");
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read_user_file(Path::new("/dev/zero")).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than 1 MiB");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_shell_reads_the_same_words_back(words in prop::collection::vec("[ -~\n]{0,12}", 0..5)) {
            prop_assert_eq!(shlex::split(&shell_command(&words)), Some(words));
        }
    }
}
