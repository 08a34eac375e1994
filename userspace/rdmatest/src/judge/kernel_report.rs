// SPDX-License-Identifier: GPL-2.0-only

//! What the kernel printed during a test, and a signature for it that two runs share.

use crate::vm::splat::Splat;

/// Warnings that say only that the host was busy, whichever test runs.
const AMBIENT: &[&str] = &[
    "hrtimer: interrupt took * ns",
    "CE: * increased min_delta_ns to * nsec",
    "clocksource: *",
    "tsc: *",
    "sched: DL replenish lagged too much",
    "sched: RT throttling activated",
];

/// How each architecture starts the line that names the function at fault.
const PROGRAM_COUNTERS: &[&str] = &["RIP: ", "NIP [", "pc : ", "PC is at ", "Krnl PSW : "];

/// The first thing that went wrong.
#[derive(Debug, PartialEq)]
pub(super) struct Report {
    /// Free of addresses, times and line numbers.
    pub signature: String,
    /// The kernel's own words.
    pub headline: String,
}

/// `lines` without the expected ones. From the first report on, everything stays.
pub(super) fn undeclared(lines: &[String], declared: &[&str]) -> Vec<String> {
    let first = lines
        .iter()
        .position(|line| Splat::starting_at(line).is_some());
    let (before, rest) = lines.split_at(first.unwrap_or(lines.len()));
    let expected = |line: &str| {
        declared
            .iter()
            .chain(AMBIENT)
            .any(|pattern| matches(pattern, line))
    };
    let (mut kept, mut left) = (Vec::new(), before);
    while let [line, after @ ..] = left {
        left = after;
        if !expected(line) {
            kept.push(line.clone());
        } else if line.contains(", nodemask=") {
            left = past_allocation_dump(after);
        }
    }
    [&kept, rest].concat()
}

/// `warn_alloc` follows its message with a stack and the state of memory, which ends in page counts.
fn past_allocation_dump(lines: &[String]) -> &[String] {
    let counts = lines.iter().position(|line| matches("* pages RAM", line));
    counts.map_or(lines, |at| {
        let is_count = |line: &&String| {
            line.split_once(" pages ")
                .is_some_and(|(count, _)| count.parse::<u64>().is_ok())
        };
        &lines[at + lines[at..].iter().take_while(is_count).count()..]
    })
}

impl Report {
    /// The first WARN, oops, panic or failed check.
    pub fn splat(lines: &[String]) -> Option<Self> {
        let (at, splat) = lines
            .iter()
            .enumerate()
            .find_map(|(at, line)| Some((at, Splat::starting_at(line)?)))?;
        let headline = &lines[at];
        let signature = match splat {
            Splat::Warning => function(headline)
                .map_or_else(|| scrub(headline), |name| format!("WARNING in {name}")),
            Splat::Oops => {
                let mut counters = lines[at..]
                    .iter()
                    .filter(|line| PROGRAM_COUNTERS.iter().any(|start| line.starts_with(start)));
                counters
                    .next()
                    .and_then(|line| function(line))
                    .map_or("oops".into(), |name| format!("oops in {name}"))
            }
            // What follows the comma is a CPU or a task.
            Splat::Check => scrub(headline.split(", ").next().unwrap_or_default()),
            Splat::Stall => "hang".into(),
            Splat::Panic => scrub(&headline.replacen("Kernel panic - not syncing", "panic", 1)),
        };
        Some(Self {
            signature,
            headline: headline.clone(),
        })
    }

    /// The first line, for messages that are no such report.
    pub fn warning(lines: &[String]) -> Option<Self> {
        lines.first().map(|line| Self {
            signature: format!("kernel warning: {}", scrub(line)),
            headline: line.clone(),
        })
    }
}

/// The name in the first `name+0x1/0x2`, without the suffixes that compilers add.
fn function(line: &str) -> Option<String> {
    let symbol = line.split_once("+0x")?.0.rsplit([' ', ':', '(']).next()?;
    let name = symbol.split('.').find(|part| !part.is_empty())?;
    // The mangled name of a Rust function holds a hash that changes with the compiler.
    Some(format!("{:#}", rustc_demangle::demangle(name)))
}

/// `text` with each number, address and offset taken out.
fn scrub(text: &str) -> String {
    let word = |word: &str| {
        if word.contains("+0x") {
            return function(word).unwrap_or_default();
        }
        let parts = word.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        parts
            .map(|part| {
                let token = part.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                let digits = token.strip_prefix("0x").unwrap_or(token);
                let hex = !digits.is_empty() && digits.chars().all(|c| c.is_ascii_hexdigit());
                let number =
                    token.starts_with(|c: char| c.is_ascii_digit()) || hex && digits.len() >= 8;
                if number {
                    format!("N{}", &part[token.len()..])
                } else {
                    part.into()
                }
            })
            .collect()
    };
    text.split_whitespace()
        .map(word)
        .collect::<Vec<String>>()
        .join(" ")
}

/// Whether all of `line` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, line: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == line;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = line
        .strip_prefix(first)
        .and_then(|line| line.strip_suffix(last));
    between
        .and_then(|between| {
            middle
                .split('*')
                .try_fold(between, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn signature(text: &str) -> String {
        Report::splat(&text.lines().map(String::from).collect::<Vec<_>>())
            .unwrap()
            .signature
    }

    #[test]
    fn a_packet_for_an_interface_going_down_is_no_warning_but_a_dropped_one_is() {
        let tests = crate::catalogue::select(&["ipoib.requests.leave.sim".into()], &[]).unwrap();
        let lines = [2, 1].map(|ret| {
            format!(
                "ib0: ipoib_mcast_join_finish:dev_queue_xmit failed to re-queue packet, ret:{ret}"
            )
        });
        assert_eq!(undeclared(&lines, &tests[0].logs), lines[1..]);
    }

    #[test]
    fn a_declared_allocation_failure_takes_its_dump_along_and_no_more() {
        let test = "ipoib.memory.failed_allocations.sim";
        let declared = &crate::catalogue::select(&[test.into()], &[]).unwrap()[0].logs;
        let lines = [
            "workqueue: Failed to allocate a rescuer for wq \"ipoib_wq\"",
            "init: vmalloc error: size 19456, align 0x1, vm_struct allocation failed, mode:0xdc0(GFP_KERNEL|__GFP_ZERO), nodemask=(null)",
            "Call Trace:",
            " warn_alloc+0x109/0x120",
            "Mem-Info:",
            "196478 pages RAM",
            "48913 pages reserved",
            "ib0: 3 pages lost",
        ]
        .map(String::from);
        assert_eq!(undeclared(&lines, declared), lines[7..]);
        assert_eq!(undeclared(&lines, &[]), lines);
        assert_eq!(undeclared(&lines[..5], declared), lines[2..5]);
    }

    #[test]
    fn signatures_name_the_function_on_every_architecture() {
        for (report, expected) in [
            (
                "WARNING: a/b.c:7 at f.llvm.99+0x1/0x2 [m], CPU#0: x/9",
                "WARNING in f",
            ),
            (
                "WARNING: CPU: 0 PID: 9 at a/b.c:7 f+0x1/0x2 [m]",
                "WARNING in f",
            ),
            (
                "WARNING: possible recursive locking detected",
                "WARNING: possible recursive locking detected",
            ),
            (
                "BUG: kernel NULL pointer dereference, address: 0\nOops: 0\nRIP: 0010:f+0x1/0x2 [m]",
                "oops in f",
            ),
            (
                "Oops: Kernel access of bad area\nNIP:  c0 LR: c0\nNIP [c0000000] .f+0x1/0x2 [m]",
                "oops in f",
            ),
            (
                "Internal error: Oops: 96\npc : f+0x1/0x2 [m]\nKernel panic - not syncing: Oops",
                "oops in f",
            ),
            (
                "kernel BUG at a.c:1!\nKrnl PSW : 07 03ff (f+0x1/0x2 [m])",
                "oops in f",
            ),
            (
                "BUG: KASAN: slab-use-after-free in f+0x1/0x2 [m]",
                "BUG: KASAN: slab-use-after-free in f [m]",
            ),
            (
                "Kernel panic - not syncing: kill init! exitcode=0x0000000b",
                "panic: kill init! exitcode=N",
            ),
        ] {
            assert_eq!(signature(report), expected);
        }
    }

    #[test]
    fn a_message_that_only_says_warning_is_no_report() {
        assert_eq!(
            Report::splat(&["WARNING: nvram corruption detected: 0-length partition".into()]),
            None
        );
    }

    #[test]
    fn a_busy_host_fails_no_test() {
        let lines = [
            "CE: hpet increased min_delta_ns to 56952 nsec",
            "hrtimer: interrupt took 9 ns",
        ];
        assert_eq!(undeclared(&lines.map(String::from), &[]), [""; 0]);
    }

    #[test]
    fn a_declaration_cannot_swallow_a_report() {
        let lines = ["noise", "WARNING: at f+0x1/0x2", "frame"].map(String::from);
        assert_eq!(undeclared(&lines, &["*"]), lines[1..]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_leave_no_trace(address: u64, line: u16, pid: u16) {
            let text = format!("BUG: bad thing at a.c:{line} init/{pid} ({address:016x}) in f+{line:#x}/0xffff");
            prop_assert_eq!(signature(&text), "BUG: bad thing at a.c:N init/N (N) in f");
        }

        #[test]
        fn patterns_match_as_globs_do(pattern in "[ab]{0,2}(\\*[ab]{1,2}){0,2}\\*?", line in "[ab]{0,6}") {
            prop_assert_eq!(matches(&pattern, &line), crate::catalogue::glob(&pattern).unwrap().is_match(&line));
        }

        #[test]
        fn any_text_after_a_header_has_a_signature(header in "WARNING: CPU: |BUG: |Oops: ", rest in "(\\PC|\\+0x|\nRIP: )*") {
            prop_assert!(!signature(&(header + &rest)).is_empty());
        }
    }
}
