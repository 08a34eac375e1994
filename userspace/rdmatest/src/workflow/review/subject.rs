// SPDX-License-Identifier: GPL-2.0-only

//! What the tags of a mail's subject say, as in `[PATCH for-next v2 3/5]`.

#[derive(Debug, PartialEq)]
pub(super) struct Subject {
    pub is_reply: bool,
    pub version: u32,
    /// Which of how many it is. A cover letter is number 0.
    pub part: Option<(usize, usize)>,
}

impl Subject {
    pub fn parse(text: &str) -> Self {
        let text = text.to_lowercase();
        let mut rest = text.trim_start();
        let mut subject = Self {
            is_reply: false,
            version: 1,
            part: None,
        };
        while let Some((tags, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
        {
            for tag in tags.split([' ', ',']) {
                let version = tag
                    .trim_start_matches("patch")
                    .trim_start_matches('-')
                    .strip_prefix('v');
                subject.version = version
                    .and_then(|number| number.parse().ok())
                    .unwrap_or(subject.version);
                let part = tag
                    .split_once('/')
                    .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
                subject.part = part.or(subject.part);
            }
            rest = after.trim_start();
        }
        // A list may put its own tag before this.
        subject.is_reply = ["re:", "aw:", "sv:", "回复", "答复"]
            .iter()
            .any(|start| rest.starts_with(start));
        subject
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn tags_as_people_write_them() {
        for (text, version, part, is_reply) in [
            ("RDMA/rxe: Fix v2 of 1/2", 1, None, false),
            ("[PATCHv3] RDMA/rxe: x", 3, None, false),
            (
                "[RFC][PATCH rdma-next V2 03/12] [a] x",
                2,
                Some((3, 12)),
                false,
            ),
            ("[PATCH 6.12 v6.1,v4 0/2] x", 4, Some((0, 2)), false),
            ("RE: [PATCH v2 1/2] x", 1, None, true),
            ("[list] Re: [PATCH v2 1/2] x", 1, None, true),
        ] {
            assert_eq!(
                Subject::parse(text),
                Subject {
                    is_reply,
                    version,
                    part
                },
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_title_changes_nothing(version: u32, part: (usize, usize), title in "\\PC{0,20}") {
            let text = format!("[PATCH v{version} {}/{}] x{title}", part.0, part.1);
            prop_assert_eq!(Subject::parse(&text), Subject { is_reply: false, version, part: Some(part) });
        }
    }
}
