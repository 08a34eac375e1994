// SPDX-License-Identifier: GPL-2.0-only

//! Allocations that fail, and memory that is lost. Both need the `debug` flavour.

use crate::harness::leaks;
use crate::sys::Setting;
use crate::tests::prelude::*;
use rdmatest_protocol::{Job, Verdict};

tests! {
    "ipoib.memory" { devices: ["sim"], sides: ["native"], seconds: 240 }
    failed_allocations { config: ["FAILSLAB", "FAULT_INJECTION_DEBUG_FS", "DEBUG_KMEMLEAK"], logs: ["*fail*", "*Failed to open dev"] }
    faults_leak_nothing { config: ["DEBUG_KMEMLEAK", "INFINIBAND_IPOIB_CM"], logs: ["*fail*", "*Failed to open dev", "*ipoib_init_qp returned*", "*couldn't *"] }
}

/// Runs `attempt` with its first allocation failing, then its second, and so on until it makes no
/// more. `undo` follows each. Returns how many there were.
fn fail_each_allocation<T>(attempt: impl Fn() -> T, undo: impl Fn(T) -> Result<()>) -> Result<u32> {
    const COUNTDOWN: &str = "/proc/thread-self/fail-nth";
    let countdown = std::fs::File::options()
        .read(true)
        .write(true)
        .open(COUNTDOWN)?;
    for nth in 1.. {
        rustix::io::write(&countdown, nth.to_string().as_bytes())?;
        let result = attempt();
        let mut left = [0];
        rustix::io::pread(&countdown, &mut left, 0)?;
        rustix::io::write(&countdown, b"0")?;
        undo(result).with_context(|| format!("allocation {nth}"))?;
        if left != *b"0" {
            return Ok(nth - 1);
        }
    }
    unreachable!("an attempt makes a finite number of allocations")
}

/// Whichever of the driver's allocations fails in making a child or in a first send, traffic recovers and nothing leaks.
fn failed_allocations(net: &TwoHosts) -> Result<()> {
    let set = |name: &str, value: &str| {
        Setting::change(&format!("/sys/kernel/debug/failslab/{name}"), value)
    };
    let modules = sys::read_text("/proc/modules")?;
    let driver: Vec<&str> = modules
        .lines()
        .find(|line| line.starts_with("ib_ipoib "))
        .context("no ib_ipoib")?
        .split(' ')
        .collect();
    let (size, start) = (
        driver[1].parse::<u64>()?,
        u64::from_str_radix(driver[5].trim_start_matches("0x"), 16)?,
    );
    // Only allocations that the driver makes itself, or through a few helpers.
    let _settings = [
        set("verbose", "0")?,
        set("ignore-gfp-wait", "0")?,
        set("stacktrace-depth", "6")?,
        set("require-start", &start.to_string())?,
        set("require-end", &(start + size).to_string())?,
    ];
    leaks::forget()?;

    let made = fail_each_allocation(
        || net.a.add_child("blue", Options::default().body()),
        |child| Ok(child.map_or(Ok(()), |child| child.delete())?),
    )?;
    net.pin_neighbours()?;
    let flow = Flow::new(&net.a, &net.b)?;
    let forget_path = || {
        net.a.set_up(false).and_then(|()| net.a.set_up(true))?;
        net.wait_until_ready()?;
        net.a.pin(&net.b)
    };
    forget_path()?;
    let sent = fail_each_allocation(
        || flow.send(100),
        |_| {
            net.a.reach(&net.b)?;
            wait::until_idle()?;
            forget_path()
        },
    )?;
    expect_that(
        "allocations that failed",
        made > 0 && sent > 0,
        (made, sent),
    )?;
    net.stop()?;
    leaks::expect_none()
}

/// No test of events, of the administrator or of errors loses memory.
fn faults_leak_nothing(job: &Job) -> Result<()> {
    leaks::forget()?;
    for test in [
        super::events::TESTS,
        super::administrator::TESTS,
        super::errors::TESTS,
        super::connections::TESTS,
    ]
    .into_iter()
    .flatten()
    {
        // A wrong answer is that test's own to report.
        let outcome = (test.run)(job);
        anyhow::ensure!(
            matches!(outcome.verdict, Verdict::Held | Verdict::Wrong),
            Broken(format!("{}: {}", test.name, outcome.message))
        );
    }
    leaks::expect_none()
}
