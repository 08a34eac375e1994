// SPDX-License-Identifier: GPL-2.0-only

//! The kernel's injection of failed allocations and copies.

use crate::sys::{self, Setting, module};
use anyhow::Result;
use std::fs::File;
use std::ops::Range;

/// Lets faults be injected into any allocation, without a message, while the result lives.
pub fn allow() -> Result<Vec<Setting>> {
    let names = [
        "failslab/verbose",
        "failslab/ignore-gfp-wait",
        "fail_usercopy/verbose",
    ];
    let change = |name| Setting::change(&format!("/sys/kernel/debug/{name}"), 0);
    names.into_iter().map(change).collect()
}

/// Makes `call` with this thread's `nth` allocation or copy failing, and further allocations until there
/// are `count` faults. Also returns what is left of the count to `nth`.
pub fn fail_in_a_row<T>(nth: u32, count: u32, call: impl FnOnce() -> T) -> (T, u32) {
    let open = |name: &str| {
        let path = format!("/proc/thread-self/{name}");
        File::options()
            .read(true)
            .write(true)
            .open(path)
            .expect(name)
    };
    let countdown = open("fail-nth");
    // Once the countdown is over, the kernel goes by these. Its own fault uses up one of the `times`.
    let further = (count > 1).then(|| {
        let mut settings =
            [("task-filter", 1), ("times", count), ("probability", 100)].map(|(name, value)| {
                Setting::change(&format!("/sys/kernel/debug/failslab/{name}"), value).expect(name)
            });
        // The filter must go last, or other tasks would meet the faults.
        settings.reverse();
        (open("make-it-fail"), settings)
    });
    let mark_thread = |value: &[u8]| {
        if let Some((mark, _)) = &further {
            rustix::io::write(mark, value).expect("make-it-fail");
        }
    };
    let nth = nth.to_string();
    mark_thread(b"1");
    rustix::io::write(&countdown, nth.as_bytes()).expect("fail-nth");
    let result = call();
    // These two calls copy too, and so may take the fault themselves.
    let mut text = [0; 16];
    let read = rustix::io::pread(&countdown, &mut text, 0);
    let _ = rustix::io::write(&countdown, b"0");
    mark_thread(b"0");
    let Ok(len) = read else {
        return (result, 1);
    };
    let left = String::from_utf8_lossy(&text[..len]).trim().parse();
    (result, left.expect("a count"))
}

/// Has one allocation fail, in whichever task, once `bytes` more have been allocated.
pub fn fail_any_after(bytes: u32) {
    for (name, value) in [("space", bytes), ("times", 1), ("probability", 100)] {
        let _ = sys::try_write_text(format!("/sys/kernel/debug/failslab/{name}"), value);
    }
}

/// Ends [`fail_any_after`]. The first write may take its fault.
pub fn fail_none() {
    for (name, value) in [
        ("times", "0"),
        ("probability", "0"),
        ("space", "0"),
        ("times", "1"),
    ] {
        let _ = sys::try_write_text(format!("/sys/kernel/debug/failslab/{name}"), value);
    }
}

/// While it lives, the calling thread can fail what a module allocates itself, or through a few helpers.
pub struct Allocations {
    _settings: [Setting; 5],
    _other_kinds: Vec<Setting>,
}

/// `fail-nth` counts every kind of fault that the kernel can inject, such as a failed copy from
/// userspace. No stack passes a filter whose range is empty.
fn exclude_other_kinds() -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for entry in std::fs::read_dir("/sys/kernel/debug")? {
        let dir = entry?.path();
        let filter = dir.join("require-end");
        if !dir.ends_with("failslab") && filter.exists() {
            settings.push(Setting::change(&filter.to_string_lossy(), 0)?);
        }
    }
    Ok(settings)
}

impl Allocations {
    pub fn of(module: &str) -> Result<Self> {
        Self::at(module::addresses(module)?)
    }

    /// Those of the `code` at some addresses.
    fn at(code: Range<u64>) -> Result<Self> {
        let set = |name: &str, value: u64| {
            Setting::change(&format!("/sys/kernel/debug/failslab/{name}"), value)
        };
        Ok(Self {
            _settings: [
                set("verbose", 0)?,
                set("ignore-gfp-wait", 0)?,
                // Deep enough for device_add() under register_netdevice(), even if the compiler
                // gives the filter itself a frame.
                set("stacktrace-depth", 7)?,
                set("require-start", code.start)?,
                set("require-end", code.end)?,
            ],
            _other_kinds: exclude_other_kinds()?,
        })
    }
}

/// How many allocations failslab has counted since the boot. It neither tells nor resets that.
const COUNTED: &str = "/failslab-count";

fn set_all<const N: usize>(settings: [(&str, u64); N]) -> Result<()> {
    let set = |(name, value)| sys::write_text(format!("/sys/kernel/debug/failslab/{name}"), value);
    settings.into_iter().try_for_each(set)
}

/// Makes `call` with the `nth` of the [`Allocations`] of some `code` failing, in whichever task.
/// Also returns whether there were that many. It needs [`allow`].
pub fn fail_in_code<T>(code: Range<u64>, nth: u32, call: impl FnOnce() -> T) -> Result<(T, bool)> {
    // An allocation fails if its number is a multiple of the interval. With an interval of 1, none is counted.
    let counted = sys::read_text(COUNTED).map_or(Ok(0), |text| text.parse::<u64>())?;
    let interval = counted + u64::from(nth);
    std::fs::write(COUNTED, if interval > 1 { interval } else { 0 }.to_string())?;

    let allocations = Allocations::at(code)?;
    set_all([("interval", interval), ("times", 1), ("probability", 100)])?;
    let result = call();
    set_all([("probability", 0)])?;
    drop(allocations);
    let has_hit = sys::read_text("/sys/kernel/debug/failslab/times")? == "0";
    if !has_hit {
        take_pending_fault(nth)?;
    }
    set_all([("interval", 1), ("times", 1)])?;
    Ok((result, has_hit))
}

/// Has this thread meet a fault that is at most `count` allocations away, so that failslab's count is known again.
fn take_pending_fault(count: u32) -> Result<()> {
    set_all([("task-filter", 1), ("probability", 100)])?;
    sys::write_text("/proc/thread-self/make-it-fail", 1)?;
    for _ in 0..count {
        // Each open allocates.
        drop(File::open("/"));
    }
    sys::write_text("/proc/thread-self/make-it-fail", 0)?;
    set_all([("probability", 0), ("task-filter", 0)])
}
