// SPDX-License-Identifier: GPL-2.0-only

//! Named files in one stream.

use super::Malformed;

/// A name and the contents.
pub type File<'a> = (&'a [u8], &'a [u8]);

/// Each name and contents follows its length. The count comes first, so that a cut shows.
pub fn encode(files: &[File<'_>]) -> Vec<u8> {
    let mut bytes = (files.len() as u32).to_be_bytes().to_vec();
    for part in files.iter().flat_map(|&(name, contents)| [name, contents]) {
        bytes.extend((part.len() as u32).to_be_bytes());
        bytes.extend(part);
    }
    bytes
}

/// The inverse of [`encode`].
pub fn decode(mut bytes: &[u8]) -> Result<Vec<File<'_>>, Malformed> {
    const CUT: Malformed = Malformed("cut short");
    fn number(bytes: &mut &[u8]) -> Result<usize, Malformed> {
        let (head, rest) = bytes.split_first_chunk().ok_or(CUT)?;
        *bytes = rest;
        Ok(u32::from_be_bytes(*head) as usize)
    }
    let count = number(&mut bytes)?;
    let mut part = || {
        let len = number(&mut bytes)?;
        bytes.split_off(..len).ok_or(CUT)
    };
    (0..count).map(|_| Ok((part()?, part()?))).collect()
}
