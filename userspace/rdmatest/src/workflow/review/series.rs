// SPDX-License-Identifier: GPL-2.0-only

//! The patches of one series, from among a thread's mails.

use super::mailbox::Mail;
use super::subject::Subject;
use crate::host::progress;
use crate::host::text::counted;
use anyhow::{Context, Result, bail, ensure};

pub(super) struct Series {
    /// The mail to answer: the cover letter, or else the first patch.
    pub head: Mail,
    /// What `base-commit:` names.
    pub base: Option<String>,
    pub patches: Vec<Mail>,
}

impl Series {
    /// Takes the latest version, and no reply.
    pub fn among(mails: Vec<Mail>) -> Result<Self> {
        let is_part = |(subject, mail): &(Subject, Mail)| {
            !subject.is_reply && (subject.part.is_some() || !mail.patch.is_empty())
        };
        let mut parts = Vec::from_iter(
            mails
                .into_iter()
                .map(|mail| (Subject::parse(&mail.subject), mail))
                .filter(is_part),
        );
        let latest = parts
            .iter()
            .map(|(subject, _)| subject.version)
            .max()
            .context("it has no patch")?;
        let older = parts
            .extract_if(.., |(subject, _)| subject.version < latest)
            .count();
        if older > 0 {
            progress::note(format_args!(
                "taking v{latest}, and not {} of older versions",
                counted(older, "mail")
            ));
        }
        let cover = parts
            .extract_if(.., |(subject, _)| matches!(subject.part, Some((0, _))))
            .last();
        let numbered = cover
            .iter()
            .chain(&parts)
            .filter_map(|(subject, _)| subject.part);
        let patches = match Vec::from_iter(std::collections::BTreeSet::from_iter(
            numbered.map(|(_, count)| count),
        ))[..]
        {
            [] => parts.into_iter().map(|(_, mail)| mail).collect(),
            [count] => in_order(&parts, count)?,
            [one, other, ..] => {
                bail!("it has a series of {one} and one of {other}; give one at a time")
            }
        };
        let cover = cover.map(|(_, mail)| mail);
        let mut all = cover.iter().chain(&patches);
        Ok(Self {
            head: all.clone().next().context("it has no patch")?.clone(),
            base: all.find_map(|mail| mail.base.clone()),
            patches,
        })
    }
}

fn in_order(parts: &[(Subject, Mail)], count: usize) -> Result<Vec<Mail>> {
    ensure!(count > 0, "it has no patch");
    let number_of = |subject: &Subject| subject.part.map_or(1, |(number, _)| number);
    if let Some((_, stray)) = parts
        .iter()
        .find(|(subject, _)| number_of(subject) > count || subject.part.is_none() && count > 1)
    {
        bail!("{:?} is no part of the series of {count}", stray.subject);
    }
    let part = |number| {
        let mut copies = parts
            .iter()
            .filter(|(subject, _)| number_of(subject) == number)
            .map(|(_, mail)| mail);
        let mail = copies
            .next()
            .with_context(|| format!("patch {number}/{count} is missing"))?;
        ensure!(!mail.patch.is_empty(), "{:?} has no diff", mail.subject);
        ensure!(
            copies.all(|copy| copy.patch == mail.patch),
            "there are two different patches {number}/{count}"
        );
        Ok(mail.clone())
    };
    (1..=count).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::super::mailbox::split;
    use super::*;
    use proptest::prelude::*;

    const DIFF: &str = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a=b\n+é\n";

    fn mail(subject: &str) -> Mail {
        Mail {
            subject: subject.into(),
            patch: subject.into(),
            ..Mail::default()
        }
    }

    #[test]
    fn a_saved_thread_gives_its_patches() {
        let mails = [
            "Subject: [PATCH v2 2/2] =?UTF-8?q?caf=C3=A9?=\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: quoted-printable\n\n---\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a=3Db\n+=C3=A9".into(),
            format!("Subject: Re: [PATCH v2 1/2] one\n\nTry this:\n{DIFF}"),
            "Subject: [PATCH v2 0/2] cover\nMessage-Id:\n <1@example.org>\n\nbase-commit: abc".into(),
            format!("Subject: [PATCH 1/1] old\n\n{DIFF}"),
            "Subject: [PATCH v2 1/2]\n one\nContent-Transfer-Encoding: base64\n\nLS0tCi0tLSBhL2YKKysrIGIvZgpAQCAtMSArMSBAQAotYT1iCivDqQo=".into(),
        ];
        let mbox = mails
            .map(|mail: String| {
                format!("From x Thu Jan  1 00:00:00 1970\nFrom: a@example.org\n{mail}\n")
            })
            .concat();
        for text in [mbox.replace('\n', "\r\n"), mbox] {
            let Series {
                head,
                base,
                patches,
            } = Series::among(split(&[text.into()]).unwrap()).unwrap();
            assert_eq!(
                (head.id.unwrap(), head.author.unwrap(), base.unwrap()),
                (
                    "<1@example.org>".into(),
                    "a@example.org".into(),
                    "abc".into()
                )
            );
            assert_eq!(
                Vec::from_iter(patches.iter().map(|mail| &mail.subject)),
                ["[PATCH v2 1/2] one", "[PATCH v2 2/2] café"]
            );
            assert!(
                patches
                    .iter()
                    .all(|mail| mail.patch.ends_with(DIFF.as_bytes()))
            );
        }
    }

    #[test]
    fn a_broken_series_is_named() {
        for (subjects, expected) in [
            (
                &["[1/3] a", "[3/3] c", "[v0 2/3] b"][..],
                "patch 2/3 is missing",
            ),
            (&["[0/1] cover"], "patch 1/1 is missing"),
            (
                &["[1/1] a", "[1/1] b"],
                "there are two different patches 1/1",
            ),
            (&["[1/1] a", "[1/2] b"], "it has a series of 1 and one of 2"),
            (&["[1/2] a", "[2/2] b", "c"], "\"c\" is no part"),
            (&["Re: [1/1] a"], "it has no patch"),
        ] {
            let error = Series::among(subjects.iter().copied().map(mail).collect())
                .err()
                .unwrap()
                .to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn neither_order_nor_copies_matter(numbers in Just(vec![0, 1, 2, 2, 3, 4]).prop_shuffle()) {
            let series = Series::among(numbers.iter().map(|number| mail(&format!("[{number}/4]"))).collect()).unwrap();
            prop_assert_eq!(String::from_iter(series.patches.into_iter().map(|mail| mail.subject)), "[1/4][2/4][3/4][4/4]");
        }
    }
}
