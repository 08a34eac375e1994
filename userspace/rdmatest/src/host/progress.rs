// SPDX-License-Identifier: GPL-2.0-only

//! Our own messages, all on standard error: a live line on a terminal, plain lines elsewhere.

use super::text::printable;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// Often enough that CI does not take a build for dead.
const HEARTBEAT: Duration = Duration::from_secs(60);

/// A build and guests may be under way at once.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints one message.
pub fn note(message: impl Display) {
    let line = format!("rdmatest: {}\n", printable(&message.to_string()));
    // `eprint!` is what the test harness captures, but it panics on a closed terminal, and that
    // must not keep the results from being saved.
    if cfg!(test) {
        eprint!("{line}");
    } else {
        let _ = BARS.suspend(|| stderr().write_all(line.as_bytes()));
    }
}

/// A step that may take long.
pub struct Step {
    title: String,
    start: Instant,
    bar: Option<ProgressBar>,
    last_line: Mutex<Instant>,
}

impl Step {
    pub fn start(title: impl Display) -> Self {
        note(&title);
        let live = stderr().is_terminal() && std::env::var_os("CI").is_none();
        let bar = live.then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}");
            let bar =
                BARS.add(ProgressBar::new_spinner().with_style(style.expect("a valid template")));
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        let start = Instant::now();
        Self {
            title: title.to_string(),
            start,
            bar,
            last_line: Mutex::new(start),
        }
    }

    /// Says where the step has got to.
    pub fn update(&self, state: &str) {
        if let Some(bar) = &self.bar {
            return bar.set_message(printable(state.trim()));
        }
        let mut last_line = self.last_line.lock().unwrap();
        if last_line.elapsed() >= HEARTBEAT {
            *last_line = Instant::now();
            note(format_args!(
                "{}: {} min, at {}",
                self.title,
                self.start.elapsed().as_secs() / 60,
                state.trim()
            ));
        }
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
            BARS.remove(bar);
        }
    }
}
