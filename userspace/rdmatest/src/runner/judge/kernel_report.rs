// SPDX-License-Identifier: GPL-2.0-only

//! What the kernel printed during a test, as findings whose signatures two runs share.

use crate::model::finding::{self, Finding};
use crate::model::patterns::matches;
use crate::protocol::HOOK_MODULE;
use crate::runner::stack::{PROGRAM_COUNTERS, functions, is_guess};
use crate::runner::vm::reports::{Kind, Reader, Role, UM_BUG, UM_REGISTERS, is_cut_here};

/// Warnings that say only that the host was busy, whichever test runs.
const AMBIENT: &[&str] = &[
    "hrtimer: interrupt took * ns",
    "CE: * increased min_delta_ns to * nsec",
    "clocksource: Long readout interval, skipping watchdog check: *",
    "sched: DL replenish lagged too much",
    "sched: RT throttling activated",
];

/// What `add_taint()` prints after the first report that taints a kernel with lockdep.
const TAINTED: &str = "Disabling lock debugging due to kernel taint";

const MODULES: &str = "Modules linked in";

/// How many lines a WARN, a `BUG()` or a fault may print between its first and its header.
const MAX_PREAMBLE: usize = 4;

/// One WARN, oops, panic or failed check.
pub(super) struct Report<'a> {
    pub kind: Kind,
    /// Its rule or its "cut here", and a WARN's own message.
    preamble: &'a [String],
    /// From its header on.
    lines: &'a [String],
}

/// A stretch of the kernel's lines.
enum Piece<'a> {
    Report(Report<'a>),
    Plain(&'a [String]),
}

fn pieces(lines: &[String]) -> Vec<Piece<'_>> {
    let mut reader = Reader::default();
    let roles: Vec<Role> = lines.iter().map(|line| reader.read(line)).collect();
    let run_from = |start: usize, role| {
        start
            + roles[start..]
                .iter()
                .take_while(|own| **own == role)
                .count()
    };
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let header = run_from(start, Role::Plain);
        let before = &lines[start..header];
        let Some(&Role::Header(kind)) = roles.get(header) else {
            pieces.push(Piece::Plain(before));
            break;
        };
        start = run_from(header + 1, Role::Body);
        start += usize::from(lines.get(start).is_some_and(|line| line == TAINTED));
        let report = &lines[header..start];
        let (plain, preamble) = before.split_at(before.len() - preamble_len(before, kind, report));
        pieces.push(Piece::Plain(plain));
        pieces.push(Piece::Report(Report {
            kind,
            preamble,
            lines: report,
        }));
    }
    pieces
}

/// How many of the lines `before` the header of a `report` belong to it.
fn preamble_len(before: &[String], kind: Kind, report: &[String]) -> usize {
    let nearest = || before.iter().rev().take(MAX_PREAMBLE);
    let is_opening = |line: &String| is_cut_here(line) || line.starts_with("Kernel attempted to ");
    match (nearest().position(is_opening), kind) {
        (Some(at), _) => at + 1,
        // An empty line, and the modules.
        (None, Kind::Oops) if report[0].starts_with(UM_REGISTERS) => before.len().min(2),
        (None, Kind::Warn) => usize::from(!before.is_empty() && trap_has_message(report)),
        (None, _) => nearest().take_while(|line| is_rule(line)).count(),
    }
}

/// Whether a WARN has printed a message, although the console shows no "cut here".
///
/// `report_bug()` prints that line below the console's level. It adds a message only with
/// `HAVE_ARCH_BUG_FORMAT_ARGS`, and those architectures trap in another way for `WARN()` than for
/// `WARN_ON()`. Their reports mark the instruction. Any other WARN with a message shows its "cut here".
fn trap_has_message(report: &[String]) -> bool {
    report.iter().any(|line| {
        // `ud1`, and not `ud2`.
        let on_x86 = line.starts_with("Code: ") && line.contains(" <67> 48 0f b9 ");
        // A call of `__WARN_trap()`, and not `mc`.
        let on_s390 = line.trim_start().starts_with('*') && line.contains("brasl");
        on_x86 || on_s390
    })
}

fn is_expected(line: &str, declared: &[String]) -> bool {
    let mut patterns = declared
        .iter()
        .map(String::as_str)
        .chain(AMBIENT.iter().copied());
    patterns.any(|pattern| matches(pattern, line))
}

fn is_rule(line: &str) -> bool {
    line.chars().all(|c| c == '=' || c == '-')
}

/// What the kernel printed that the test does not declare.
#[derive(Default)]
pub(super) struct Unexpected {
    /// One for each report and each other line.
    pub findings: Vec<Finding>,
    pub lines: Vec<String>,
    /// Whether a report explains why the guest ended.
    pub fatal: bool,
}

impl Unexpected {
    /// No pattern of `declared` excuses a report.
    /// If `only` has patterns, a line that is no report must match one to count.
    pub fn among(lines: &[String], declared: &[String], only: &[String]) -> Self {
        let counts =
            |line: &&String| only.is_empty() || only.iter().any(|pattern| matches(pattern, line));
        let mut unexpected = Self::default();
        for piece in pieces(lines) {
            match piece {
                Piece::Report(report) => {
                    unexpected.findings.push(report.finding());
                    unexpected
                        .lines
                        .extend([report.preamble, report.lines].concat());
                    unexpected.fatal |= report.kind.is_fatal();
                }
                Piece::Plain(lines) => unexpected.add_undeclared(
                    &Vec::from_iter(lines.iter().filter(counts).cloned()),
                    declared,
                ),
            }
        }
        unexpected
    }

    fn add_undeclared(&mut self, mut left: &[String], declared: &[String]) {
        while let [line, after @ ..] = left {
            left = after;
            if !is_expected(line, declared) {
                self.lines.push(line.clone());
                self.findings.push(Finding::new(
                    finding::Kind::Warning,
                    format!("kernel warning: {}", scrub(line)),
                    format!("expected no kernel report, got: {line}"),
                ));
            } else if line.contains(", nodemask=") {
                left = past_allocation_dump(after);
            }
        }
    }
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

impl<'a> Report<'a> {
    pub fn first_in(lines: &'a [String]) -> Option<Self> {
        pieces(lines).into_iter().find_map(|piece| match piece {
            Piece::Report(report) => Some(report),
            Piece::Plain(_) => None,
        })
    }

    /// The kernel's own words.
    pub fn headline(&self) -> &str {
        // um says what has happened only in its panic.
        let mut later = self
            .lines
            .iter()
            .filter(|_| self.lines[0].starts_with(UM_REGISTERS));
        let cause = later.find_map(|line| line.strip_prefix("Kernel panic - not syncing: "));
        cause.unwrap_or(&self.lines[0])
    }

    /// Free of addresses, times and line numbers.
    pub fn signature(&self) -> String {
        let headline = self.headline();
        match self.kind {
            Kind::Warn | Kind::Lockdep => function(headline)
                .map_or_else(|| scrub(headline), |name| format!("WARNING in {name}")),
            Kind::Oops if headline.starts_with(UM_BUG) => {
                let name = headline.rsplit('/').next().unwrap_or_default();
                format!("oops in {}", name.trim_end_matches("()!"))
            }
            Kind::Oops => {
                let is_counter =
                    |line: &&String| PROGRAM_COUNTERS.iter().any(|start| line.starts_with(start));
                let name = self
                    .lines
                    .iter()
                    .find(is_counter)
                    .and_then(|line| function(line));
                name.map_or("oops".into(), |name| format!("oops in {name}"))
            }
            // Its file has the path of a mirror, which differs from target to target.
            Kind::Ubsan => match (
                headline.split_once(" in /"),
                headline.rsplit_once("/source/"),
            ) {
                (Some((what, _)), Some((_, file))) => scrub(&format!("{what} in {file}")),
                _ => scrub(headline),
            },
            // What follows the comma is a CPU or a task.
            Kind::Sanitizer | Kind::Check | Kind::OneLine => {
                scrub(headline.split(", ").next().unwrap_or_default())
            }
            Kind::Stall => "hang".into(),
            Kind::Panic => scrub(&headline.replacen("Kernel panic - not syncing", "panic", 1)),
        }
    }

    /// Its message has what tells it from another report with the same signature.
    fn finding(&self) -> Finding {
        let is_text = |line: &&String| !is_rule(line) && !is_cut_here(line);
        // Lockdep names the kernel's release, and then the lock and where it was taken.
        let locks = self.lines.iter().skip(2).filter(is_text);
        let locks = locks.take(if self.kind == Kind::Lockdep { 2 } else { 0 });
        // A WARN's own message comes before its header, or on arm between that and the modules.
        let modules = self.lines.iter().position(|line| line.starts_with(MODULES));
        let after = modules
            .filter(|_| self.kind == Kind::Warn)
            .map_or(&[][..], |at| &self.lines[1..at]);
        let text = self.preamble.iter().chain(after).filter(is_text);
        let text = text.filter(|line| !line.starts_with(MODULES));
        let in_module = |line: &&String| {
            line.contains("+0x")
                && line.contains(" [")
                && line.trim_end().ends_with(']')
                && !is_guess(line)
        };
        // The hook wraps calls such as an unlock, and is never their cause.
        let caller = self.lines[1..]
            .iter()
            .filter(|line| !line.contains(HOOK_MODULE))
            .find(in_module)
            .and_then(|line| function(line));
        let parts = (text.map(String::as_str))
            .chain([self.headline()])
            .chain(locks.map(String::as_str))
            .map(|line| line.trim().to_owned());
        let parts = Vec::from_iter(parts.chain(caller.map(|name| format!("from {name}"))));
        let message = format!("expected no kernel report, got: {}", parts.join("; "));
        Finding {
            functions: functions(self.lines).collect(),
            ..Finding::new(finding::Kind::Report, self.signature(), message)
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    use crate::model::catalogue::Test;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(String::from).collect()
    }

    fn signature(text: &str) -> String {
        Report::first_in(&lines(text)).unwrap().signature()
    }

    fn undeclared(lines: &[String], declared: &[String]) -> Vec<String> {
        Unexpected::among(lines, declared, &[]).lines
    }

    #[test]
    fn each_report_and_each_line_between_them_is_a_finding() {
        let found = Unexpected::among(
            &lines(include_str!("../../../tests/stored/console.txt")),
            &[],
            &[],
        );
        let rows = Vec::from_iter(
            found
                .findings
                .iter()
                .map(|finding| finding.signature.as_str()),
        );
        assert_eq!(
            rows,
            [
                "kernel warning: before",
                "WARNING in f",
                "WARNING: bad unlock balance detected!",
                "kernel warning: between",
                "BUG: KASAN: null-ptr-deref in g",
                "oops in g",
            ]
        );
        assert!(
            found.findings[2]
                .message
                .ends_with("(rtnl_mutex) at:; [<ffff>] h+0x1/0x2")
        );
        assert!(found.findings[4].message.ends_with("; from caller") && found.fatal);
    }

    const CUT: &str = "------------[ cut here ]------------";
    const HEADER: &str = "WARNING: a.c:1 at f+0x1/0x2";

    /// The messages of the findings in a WARN that has `start` before its modules and `code` after them.
    fn messages(start: &str, code: &str) -> Vec<String> {
        let text = format!("{start}\nModules linked in: m\n{code}\n---[ end trace 0 ]---");
        let found = Unexpected::among(&lines(&text), &[], &[]).findings;
        let got = |finding: &Finding| finding.message.split_once("got: ").unwrap().1.to_owned();
        found.iter().map(got).collect()
    }

    #[test]
    fn a_warn_has_the_same_message_wherever_its_architecture_prints_it() {
        for (start, code) in [
            (format!("busy\n{HEADER}"), "Code: 89 c6 <67> 48 0f b9 3a eb"),
            (
                format!("busy\n{HEADER}"),
                "          *000003ffe0: c0e500001234\tbrasl\t%r14,000003ffe1",
            ),
            (format!("{CUT}\nbusy\n{HEADER}"), "NIP:  c0 LR: c0"),
            (format!("{CUT}\n{HEADER}\nbusy"), "Call trace: "),
        ] {
            assert_eq!(
                messages(&format!("unrelated\n{start}"), code),
                ["unrelated".into(), format!("busy; {HEADER}")]
            );
        }
    }

    #[test]
    fn the_line_before_a_warn_that_has_no_message_is_a_finding_of_its_own() {
        for code in [
            "Code: 67 48 0f b9 3a <0f> 0b eb e5",
            "           000003ffda: c0e500001234\tbrasl\t%r14,000003ffe1\n          *000003ffe0: af000000\t\tmc\t0,0",
            "NIP:  c0 LR: c0",
        ] {
            for start in [HEADER.into(), format!("{CUT}\n{HEADER}")] {
                assert_eq!(
                    messages(&format!("unrelated\n{start}"), code),
                    ["unrelated", HEADER]
                );
            }
        }
    }

    #[test]
    fn the_hook_is_not_taken_for_the_caller() {
        let lines = lines(
            "WARNING: a.c:1 at f+0x1/0x2\n [<01>] __wrap_kfree+0x1/0x2 [rdmatest_points]\n \
             [<02>] g+0x1/0x2 [m]\n---[ end trace 0 ]---",
        );
        let found = Unexpected::among(&lines, &[], &[]).findings;
        assert!(found[0].message.ends_with("; from g"), "{found:?}");
    }

    #[test]
    fn the_caller_is_found_in_a_stack_of_s390x() {
        let lines = lines(
            "WARNING: a.c:1 at f+0x1/0x2\nModules linked in: m\n [<01>] f+0x1/0x2 \n [<02>] g+0x1/0x2 [m] \n\
             Last Breaking-Event-Address:\n [<03>] h+0x1/0x2 [m]\n---[ end trace 0 ]---",
        );
        let found = Unexpected::among(&lines, &[], &[]).findings;
        assert!(found[0].message.ends_with("; from g"), "{found:?}");
    }

    #[test]
    fn the_notice_of_a_taint_belongs_to_the_report_before_it() {
        let lines = lines(&format!(
            "{TAINTED}\n====\nBUG: KASAN: x in f+0x1/0x2\n========\n{TAINTED}\nafter"
        ));
        let found = Unexpected::among(&lines, &[], &[]).findings;
        assert_eq!(
            Vec::from_iter(found.into_iter().map(|finding| finding.signature)),
            [
                &format!("kernel warning: {TAINTED}"),
                "BUG: KASAN: x in f",
                "kernel warning: after"
            ]
        );
    }

    #[test]
    fn a_packet_for_an_interface_going_down_is_no_warning_but_a_dropped_one_is() {
        let test = Test::named("ipoib.requests.leave.sim");
        let lines = [2, 1].map(|ret| {
            format!(
                "ib0: ipoib_mcast_join_finish:dev_queue_xmit failed to re-queue packet, ret:{ret}"
            )
        });
        assert_eq!(undeclared(&lines, &test.needs.logs), lines[1..]);
    }

    #[test]
    fn a_declared_allocation_failure_takes_its_dump_along_and_no_more() {
        let declared = &Test::named("ipoib.memory.failed_allocations.sim")
            .needs
            .logs;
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
        assert_eq!(undeclared(&lines, &["*".into()]), lines[1..]);
    }

    #[test]
    fn an_oops_of_um_is_one_report_that_names_its_cause() {
        let report = lines(
            "before\n\nModules linked in: m\nPid: 9, comm: x\nRIP: 0033:f+0x1/0x2\n\
             Kernel panic - not syncing: Segfault with no mm\n [<60>] ? g+0x1/0x2 [m]\n [<61>] h+0x1/0x2 [m]",
        );
        let found = Unexpected::among(&report, &["before".into()], &[]).findings;
        let found = Vec::from_iter(found.iter().map(|one| [&one.signature, &one.message]));
        let message = "expected no kernel report, got: Segfault with no mm; from h";
        assert_eq!(found, [["oops in f", message]]);
        assert_eq!(signature("BUG: failure at a/b.c:1/f()!"), "oops in f");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn numbers_leave_no_trace(address: u64, line: u16, pid: u16) {
            let text = format!("BUG: bad thing at a.c:{line} init/{pid} ({address:016x}) in f+{line:#x}/0xffff");
            prop_assert_eq!(signature(&text), "BUG: bad thing at a.c:N init/N (N) in f");
        }

        #[test]
        fn any_text_after_a_header_has_a_signature(header in "WARNING: CPU: |BUG: |Oops: ", rest in "(\\PC|\\+0x|\nRIP: )*") {
            prop_assert!(!signature(&(header + &rest)).is_empty());
        }
    }
}
