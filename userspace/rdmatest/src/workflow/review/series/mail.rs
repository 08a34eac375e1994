// SPDX-License-Identifier: GPL-2.0-only

//! What one mail says: its headers, its base, and its diff.

use crate::host::interrupt;
use crate::kernel::source::git_alone;
use anyhow::{Result, ensure};
use mail_parser::{Message, MessageParser};
use serde::Serialize;
use std::fs::{self, File};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Address {
    pub name: Option<String>,
    pub email: String,
}

impl Address {
    /// `None` unless `email` is one address, which a header can hold as it is.
    pub(super) fn new(name: Option<&str>, email: &str) -> Option<Self> {
        let is_plain = email.contains('@') && is_token(email) && !email.contains([',', ';', '"']);
        is_plain.then(|| Self {
            name: name.map(String::from),
            email: email.into(),
        })
    }
}

fn claims_fix(subject: &str, body: &str) -> bool {
    let mut words = subject.split(|c: char| !c.is_alphanumeric());
    let mut message = body
        .lines()
        .take_while(|line| *line != "---" && !line.starts_with("diff "));
    words.any(|word| ["fix", "fixes"].contains(&&*word.to_lowercase()))
        || message.any(|line| line.starts_with("Fixes:"))
}

fn is_token(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte))
}

#[derive(Clone, Debug, Default)]
pub struct Mail {
    /// With its tags.
    pub subject: String,
    /// Who has sent it, or where they want answers to go. The patch's author may be another.
    pub from: Vec<Address>,
    /// Those of `To` and `Cc`.
    pub recipients: Vec<Address>,
    /// Without its angle brackets, as are the `references`.
    pub id: Option<String>,
    pub references: Vec<String>,
    /// What `base-commit:` names.
    pub base: Option<String>,
    /// What each `prerequisite-patch-id:` names.
    pub prerequisites: Vec<String>,
    pub claims_fix: bool,
}

impl Mail {
    /// A plain diff has no headers, and may still name its base.
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let Some(message) = MessageParser::default().parse(bytes) else {
            return Self::standing_on(&String::from_utf8_lossy(bytes));
        };
        let addresses = |header: Option<&mail_parser::Address<'_>>| {
            let all = header.into_iter().flat_map(mail_parser::Address::iter);
            Vec::from_iter(all.filter_map(|own| Address::new(own.name(), own.address()?)))
        };
        let text = match is_mail(bytes) {
            true => message.body_text(0).unwrap_or_default(),
            false => String::from_utf8_lossy(bytes),
        };
        let references = message.references().as_text_list().unwrap_or_default();
        let references = references.iter().filter(|id| is_token(id));
        Self {
            subject: message.subject().unwrap_or_default().into(),
            claims_fix: claims_fix(message.subject().unwrap_or_default(), &text),
            from: addresses(message.reply_to().or(message.from())),
            recipients: (message.all_to().chain(message.all_cc()))
                .flat_map(|header| addresses(Some(header)))
                .collect(),
            id: message
                .message_id()
                .filter(|id| is_token(id))
                .map(String::from),
            references: references.map(|id| id.to_string()).collect(),
            ..Self::standing_on(&text)
        }
    }

    /// Has only the base and the prerequisites that `text` names.
    fn standing_on(text: &str) -> Self {
        let values = |key: &'static str| {
            let rests = text.lines().filter_map(move |line| line.strip_prefix(key));
            rests.filter_map(|rest| rest.split_whitespace().next().map(String::from))
        };
        Self {
            base: values("base-commit:").next_back(),
            prerequisites: values("prerequisite-patch-id:").collect(),
            ..Self::default()
        }
    }

    /// Takes in what a `patch` of its series adds: people to answer, and what the series stands on.
    pub(super) fn add(&mut self, patch: &Self) {
        let known = std::mem::take(&mut self.recipients);
        for address in known.iter().chain(&patch.from).chain(&patch.recipients) {
            let is_same = |other: &Address| other.email.eq_ignore_ascii_case(&address.email);
            if !self.from.iter().chain(&self.recipients).any(is_same) {
                self.recipients.push(address.clone());
            }
        }
        if self.base.is_none() && self.prerequisites.is_empty() {
            self.base.clone_from(&patch.base);
            self.prerequisites.clone_from(&patch.prerequisites);
        }
    }
}

/// A plain diff may have a subject, but it has no sender.
pub(super) fn is_mail(bytes: &[u8]) -> bool {
    let headers = MessageParser::default().parse_headers(bytes);
    headers.as_ref().and_then(Message::from).is_some()
}

/// What `git am` would apply of a mail, or all of a plain diff.
pub(super) fn diff_in(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut diff = bytes.to_vec();
    if is_mail(bytes) {
        let scratch = tempfile::tempdir()?;
        let dir = scratch.path();
        fs::write(dir.join("mail"), bytes)?;
        let said = git_alone(dir)
            .args(["mailinfo", "-n", "--quoted-cr=nowarn", "message", "patch"])
            .stdin(File::open(dir.join("mail"))?)
            .output()?;
        interrupt::check()?;
        ensure!(
            said.status.success(),
            "{}",
            String::from_utf8_lossy(&said.stderr).trim()
        );
        diff = fs::read(dir.join("patch"))?;
    }
    let mut lines = diff.split(|&byte| byte == b'\n');
    let has_diff = lines.any(|line| line.starts_with(b"diff --git ") || line.starts_with(b"+++ "));
    Ok(has_diff.then_some(diff))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sender_is_answered_and_everyone_else_is_copied_once() {
        let mut mail = Mail::parse(
            b"From: =?ISO-8859-1?Q?J=FCrgen?= <j@example.org>\nTo: list@example.org\n\
              Cc: \"Doe, J\" <doe@example.org>,\n LIST@example.org, J@example.org, none\n\
              Message-Id:\n <1@example.org>\nSubject: [PATCH] =?UTF-8?q?caf=C3=A9?=\n\n\
              From: Author <author@example.org>\n\nbase-commit: abc\nprerequisite-patch-id: def\n",
        );
        mail.add(&Mail::default());
        assert_eq!(
            mail.from,
            [Address::new(Some("Jürgen"), "j@example.org").unwrap()]
        );
        assert_eq!(
            Vec::from_iter(mail.recipients.iter().map(|own| &own.email)),
            ["list@example.org", "doe@example.org"]
        );
        assert_eq!(
            [
                mail.subject,
                mail.id.unwrap(),
                mail.base.unwrap(),
                mail.prerequisites.concat()
            ],
            ["[PATCH] café", "1@example.org", "abc", "def"]
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_has_its_base_read(start in "(From:|To:|Cc:|References:|Subject:|--- a/f|[ <>@,;:\"=?aé\n]){0,20}") {
            let mail = Mail::parse(format!("{start}\n\nbase-commit: abc\n").as_bytes());
            proptest::prop_assert_eq!(mail.base.as_deref(), Some("abc"));
        }
    }
}
