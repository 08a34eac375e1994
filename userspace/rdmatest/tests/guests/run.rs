// SPDX-License-Identifier: GPL-2.0-only

//! One `rdmatest run`, while it runs and after.

use crate::scratch::Tree;
use crate::support::{Ran, rdmatest};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;
use tempfile::TempDir;

pub struct Running {
    child: Child,
    output: TempDir,
}

/// Without a tree, the run is on the packaged source.
pub fn start(tree: Option<&Tree>, args: &[&str]) -> Running {
    let output = tempfile::tempdir().unwrap();
    let mut command = rdmatest(&["run"]);
    command
        .args(args)
        .arg("--output")
        .arg(output.path())
        .current_dir(output.path());
    command.args(tree.iter().flat_map(|tree| ["--tree".into(), tree.path()]));
    Running {
        child: command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
        output,
    }
}

#[track_caller]
pub fn run(tree: &Tree, args: &[&str], code: i32) -> Finished {
    start(Some(tree), args).finish(code)
}

/// The name, state and parent of a process.
fn stat(pid: Pid) -> Option<(String, char, i32)> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    Some((
        name.into(),
        rest.chars().next()?,
        rest.split(' ').nth(1)?.parse().ok()?,
    ))
}

pub fn is_alive(pid: Pid) -> bool {
    stat(pid).is_some_and(|(_, state, _)| state != 'Z')
}

/// A build has no time limit, so `probe` must panic once it cannot succeed any more.
pub fn wait_until<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(value) = probe() {
            return value;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Running {
    /// Waits until a log holds `text`, and returns the run's child whose name starts with `child`.
    pub fn wait_for(&mut self, log: &str, text: &str, child: &str) -> Pid {
        wait_until(|| {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "the run ended before {text:?}"
            );
            fs::read_to_string(self.output.path().join(log))
                .ok()
                .filter(|log| log.contains(text))?;
            let mut all = fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
            all.find(|&pid| {
                stat(pid).is_some_and(|(name, _, parent)| {
                    name.starts_with(child) && parent == self.child.id() as i32
                })
            })
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn reap(mut self) {
        self.child.wait().unwrap();
    }

    #[track_caller]
    pub fn finish(self, code: i32) -> Finished {
        let ran = Ran::from(self.child.wait_with_output().unwrap()).exits(code);
        let json: Value =
            serde_json::from_slice(&fs::read(self.output.path().join("results.json")).unwrap())
                .unwrap();
        let results = json["results"].as_array().unwrap().clone();
        assert_eq!(json["planned"], results.len());
        Finished {
            ran,
            results,
            output: self.output,
        }
    }
}

pub struct Finished {
    pub ran: Ran,
    pub results: Vec<Value>,
    output: TempDir,
}

impl Finished {
    /// `keys` of each result, joined by spaces.
    pub fn column(&self, keys: &[&str]) -> Vec<String> {
        let row = |result: &Value| {
            keys.iter()
                .map(|&key| result[key].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.results
            .iter()
            .map(|result| row(result).trim_end().into())
            .collect()
    }

    /// The distinct rows of [`Finished::column`], sorted.
    pub fn distinct(&self, keys: &[&str]) -> Vec<String> {
        self.column(keys)
            .into_iter()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The kernel report of the first result.
    pub fn report(&self) -> String {
        let lines = self.results[0]["report"].as_array().into_iter().flatten();
        lines
            .map(|line| line.as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn log(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.output.path().join(name)).ok()
    }
}
