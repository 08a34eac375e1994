// SPDX-License-Identifier: GPL-2.0-only

//! The tasks in the dump that follows a hang.

use super::places::{Place, places};

/// What follows the last task. Locks and workqueues name functions too, but are no frames.
const AFTER_TASKS: &[&str] = &["Sched Debug Version", "Showing "];

/// One task's part of a dump.
pub struct Task<'a> {
    /// The first has its name and its state.
    pub lines: &'a [String],
}

impl Task<'_> {
    fn field(&self, name: &str) -> Option<&str> {
        let (_, rest) = self.lines[0].split_once(&format!(" {name}:"))?;
        rest.split_whitespace().next()
    }

    /// Init's threads have no parent, and the kernel's threads have kthreadd.
    pub fn is_of_test(&self) -> bool {
        self.field("ppid")
            .is_some_and(|parent| parent != "0" && parent != "2")
    }

    /// A thread of the kernel that sleeps interruptibly only waits for work.
    fn is_blocked(&self) -> bool {
        let is_busy = matches!(self.field("state"), Some("D" | "R"));
        self.is_of_test() || is_busy && self.field("ppid") == Some("2")
    }

    /// Such as `kworker/0:1 (pid 9, state D)`.
    pub fn name(&self) -> String {
        let header = self.lines[0].trim_start_matches("task:");
        let command = header.split(" state:").next().unwrap_or_default();
        format!(
            "{} (pid {}, state {})",
            command.trim(),
            self.field("pid").unwrap_or("?"),
            self.field("state").unwrap_or("?")
        )
    }

    pub fn places(&self) -> Vec<Place> {
        places(&self.lines[1..])
    }
}

fn is_header(line: &str) -> bool {
    line.starts_with("task:") && line.contains(" state:")
}

/// `dump`, cut before each task and after the last.
fn parts(dump: &[String]) -> impl Iterator<Item = &[String]> {
    dump.chunk_by(|_, next| {
        !is_header(next) && !AFTER_TASKS.iter().any(|start| next.starts_with(start))
    })
}

fn blocked_task(lines: &[String]) -> Option<Task<'_>> {
    Some(Task { lines }).filter(|task| is_header(&lines[0]) && task.is_blocked())
}

/// The test's own tasks, and then the kernel's threads that are blocked or spin.
pub fn blocked(dump: &[String]) -> Vec<Task<'_>> {
    let mut tasks = Vec::from_iter(parts(dump).filter_map(blocked_task));
    tasks.sort_by_key(|task| !task.is_of_test());
    tasks
}

/// `dump` with the blocked tasks before the others, so that they are kept if it is cut short.
pub fn with_blocked_first(dump: &[String]) -> Vec<String> {
    let start = dump.iter().take_while(|line| !is_header(line)).count();
    let (before, tasks) = dump.split_at(start);
    let mut ordered = before.to_vec();
    for task in blocked(tasks) {
        ordered.extend_from_slice(task.lines);
    }
    for lines in parts(tasks).filter(|lines| blocked_task(lines).is_none()) {
        ordered.extend_from_slice(lines);
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUMP: &str = "\
sysrq: Show State
task:init            state:R  running task     stack:0 pid:60    tgid:1     ppid:0
 show_stack+0x1/0x2
task:kworker/0:0     state:D stack:0 pid:9     tgid:9     ppid:2      flags:0x0
 ? stale+0x1/0x2 [m]
 release_work+0x1/0x2 [m]
task:kworker/0:1     state:I stack:0 pid:10    tgid:10    ppid:2      flags:0x0
 worker_thread+0x1/0x2
task:a b             state:S stack:0 pid:61    ppid:1      flags:0x0
 close_session+0x1/0x2 [m]
Showing all locks held in the system:
 #0: 00 (&lock){+.+.}-{3:3}, at: holder+0x1/0x2 [m]";

    fn rows(dump: &[String]) -> Vec<String> {
        let row = |task: &Task<'_>| {
            let functions = Vec::from_iter(task.places().into_iter().map(|place| place.symbol));
            format!("{}: {}", task.name(), functions.join(" "))
        };
        Vec::from_iter(blocked(dump).iter().map(row))
    }

    #[test]
    fn the_tests_own_task_comes_first_and_idle_ones_are_left_out() {
        let dump = Vec::from_iter(DUMP.lines().map(String::from));
        let expected = [
            "a b (pid 61, state S): close_session",
            "kworker/0:0 (pid 9, state D): release_work",
        ];
        assert_eq!(rows(&dump), expected);

        let ordered = with_blocked_first(&dump);
        assert_eq!(ordered.len(), dump.len());
        assert_eq!(rows(&ordered[..6]), expected);
    }
}
