// SPDX-License-Identifier: GPL-2.0-only

//! Telling a report of ours from any other file, by how it starts.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use wildmatch::WildMatch;

/// Every format has shown what it is by then.
const START_LEN: u64 = 16 << 10;

/// The start of each format, without its white space.
const STARTS: &[&str] = &[
    r#"{"schema":?,"rdmatest":*"#,
    r#"{"schema":?,"tree":{"path":*"#,
    r#"{"schema":?,"base":*"new":*"#,
    r#"{"schema":?,"subject":*"message_id":*"#,
    r#"{"version":*"checkouts":*"comment":"*Kernels:*Seed:*"#,
    "KTAPversion11..*#|Kernels:*#|Seed:*",
    r#"<?xml*<testsuitesname="rdmatest"*"#,
    "<!DOCTYPEhtml>*</h1><pre>*Kernels:*Seed:*",
    "rdmatest:GREEN*Kernels:*",
    "rdmatest:RED*Kernels:*",
    "rdmatest:NOVERDICT*Kernels:*",
    "To:*Content-Transfer-Encoding:8bit*rdmatestfound*",
    "Subject:*Content-Transfer-Encoding:8bit*rdmatestfound*",
    "To:*Content-Transfer-Encoding:8bitNOVERDICT:*",
    "Subject:*Content-Transfer-Encoding:8bitNOVERDICT:*",
];

/// Whether `path` is a plain file that holds a report which rdmatest has written.
pub fn is_report(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = path.is_file()
        && File::open(path)
            .and_then(|file| file.take(START_LEN).read_to_end(&mut start))
            .is_ok();
    is_read && starts_a_report(&start)
}

fn starts_a_report(bytes: &[u8]) -> bool {
    let text = String::from_iter(String::from_utf8_lossy(bytes).split_whitespace());
    STARTS
        .iter()
        .any(|start| WildMatch::new(start).matches(&text))
}

#[cfg(test)]
mod tests {
    use super::starts_a_report;
    use crate::report::{every_status, html, junit, kcidb, ktap, reply, summary};
    use crate::workflow::review::Reach;

    #[test]
    fn every_format_is_known_again() {
        let (results, review) = (every_status(), reply::sample(Reach::Run));
        let mut files: [Vec<u8>; 8] = Default::default();
        crate::host::files::json(&mut files[0], &results).unwrap();
        ktap::write(&mut files[1], &results).unwrap();
        junit::write(&mut files[2], &results).unwrap();
        kcidb::write(&mut files[3], &results, "origin").unwrap();
        summary::write(&mut files[4], &results).unwrap();
        html::write(&mut files[5], &results, None).unwrap();
        crate::host::files::json(&mut files[6], &review).unwrap();
        files[7] = reply::render(&review, "me").into();
        for file in files {
            assert!(starts_a_report(&file), "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn the_reports_of_others_and_a_thread_with_our_reply_are_not_ours() {
        let reply = reply::render(&reply::sample(Reach::Run), "me");
        for text in [
            "",
            r#"{"schema": 1}"#,
            "KTAP version 1\n1..1\nok 1 rdmatest\n",
            r#"<?xml version="1.0"?><testsuites name="pytest">"#,
            &format!("From x Thu Jan  1 00:00:00 1970\n{reply}"),
        ] {
            assert!(!starts_a_report(text.as_bytes()), "{text}");
        }
    }
}
