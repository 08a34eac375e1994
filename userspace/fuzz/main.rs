// SPDX-License-Identifier: GPL-2.0-only

//! One fuzz target for each parser. `ci/fuzz` names it in `PARSER`.

#![no_main]

#[path = "../rdmatest/src/runner/vm/console.rs"]
mod console;
#[allow(dead_code, reason = "the property tests use the rest")]
#[rustfmt::skip] // Its own crate formats it, in the kernel's edition.
#[path = "../../rust-modules/ibdevsim/fabric/crate/tests/world/mod.rs"]
mod world;

use console::Line;
use ib_wire::Mad;
use protocol::{MAX_RECORD_LEN, Record, Verdict, kunit};
use rdmatest_protocol as protocol;
use std::sync::LazyLock;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("PARSER").as_deref() {
    Ok("console") => console,
    Ok("record") => record,
    Ok("ktap") => ktap,
    Ok("mad") => mad,
    other => panic!("PARSER is {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| PARSER(bytes));

/// A line's text is a part of it, and one from the kernel stays the kernel's whatever it holds.
fn console(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Line::Kernel(part) | Line::Notice(part) | Line::Raw(part) = Line::parse(&text) {
        assert!(text.ends_with(part));
    }
    assert_eq!(
        Line::parse(&format!("<4>[ 1.0] {text}")),
        Line::Kernel(&text)
    );
    assert_eq!(
        Line::parse(&format!("<6>[ 1.0] {text}")).kernel_text(),
        Some(&*text)
    );
}

/// What is read as a record is written as one line that reads again.
fn record(bytes: &[u8]) {
    let Ok(record) = Record::decode(&String::from_utf8_lossy(bytes)) else {
        return;
    };
    let line = record.encode();
    assert!(!line.contains('\n'));
    assert!(line.len() > MAX_RECORD_LEN || Record::decode(&line).unwrap().encode() == line);
}

/// Nothing holds unless KUnit's own last line says so.
fn ktap(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if kunit::outcome("a", &text).is_some_and(|outcome| outcome.verdict == Verdict::Pass) {
        assert!(text.trim_end().ends_with("\nok 1 a") && text.contains("checks: "));
    }
}

fn mad(bytes: &[u8]) {
    world::withstand(bytes.chunks(Mad::LEN).map(|chunk| {
        let mut mad = Mad([0; Mad::LEN]);
        mad.0[..chunk.len()].copy_from_slice(chunk);
        mad
    }));
}
