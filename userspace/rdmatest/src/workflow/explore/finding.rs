// SPDX-License-Identifier: GPL-2.0-only

//! From a guest's failure to a finding: is it new, how short can it be, and does the base have it too?

use super::observed::Observed;
use super::outcome::{Found, Met};
use super::search::{Luck, Ready, Search};
use super::shrink::{insistent, shrink};
use crate::host::{files, progress};
use crate::kernel::Workbench;
use crate::model::results::{Status, TestResult};
use crate::protocol::program::{self, Program};
use crate::runner::{Given, Logs, Runner};
use anyhow::Result;

/// So many boots of the base must be free of a failure.
const BASE_TRIES: u64 = 3;

/// A hang's signature does not say where, so this adds the first function of a module in a blocked task's stack.
fn name_of(result: &TestResult) -> String {
    let dump = result.report.iter().map(|line| line.trim());
    let mut frames = dump.skip_while(|line| !line.contains(" state:D "));
    let own = frames.find(|line| line.ends_with(']') && !line.starts_with('?'));
    match own.and_then(|line| line.split_once("+0x")) {
        Some((function, _)) if result.signature == "hang" => format!("hang in {function}"),
        _ => result.signature.clone(),
    }
}

impl Ready<'_> {
    /// Records the failure of a guest that has begun these `programs`.
    pub fn follow_up(&self, programs: &[Program], result: &TestResult, luck: Luck) -> Result<()> {
        let Search {
            runner,
            logs,
            selected_by,
            target,
            ..
        } = self.search;
        let (name, seconds) = (name_of(result), self.start.elapsed().as_secs());
        let involved = Observed(&result.observations)
            .involved()
            .min(programs.len());
        let mut state = self.state();
        let known = runner.options.known.reporting(&result.findings);
        if let Some(id) = result.known_issue.as_deref().or(known) {
            let program = programs[involved - 1].to_string();
            let first = Met {
                times: 0,
                seconds,
                program,
            };
            state.known.entry(id.into()).or_insert(first).times += 1;
            return Ok(());
        }
        if !state.seen.insert(name.clone()) {
            return Ok(());
        }
        let logs = logs.below(format_args!("finding-{}", state.seen.len()));
        drop(state);
        progress::note(format_args!("shrinking: {name}"));
        let first_log = logs.clone().fresh()?.join("guest-first.log");
        (result.log.iter()).try_for_each(|first| std::fs::copy(first, &first_log).map(drop))?;

        let failure = |programs: &[Program], folder| {
            let again = self
                .boot(&self.plain, programs, None, luck, &logs.below(folder))
                .ok()?;
            (again.status == Status::Fail && name_of(&again) == name).then_some(again)
        };
        let shrunk = shrink(programs, involved, |list| {
            let again = failure(list, "shrinking")?;
            Some(Observed(&again.observations).involved()).filter(|&count| count > 0)
        });
        let shown = shrunk.as_ref().and_then(|list| failure(list, "shrunk"));
        let programs = shrunk
            .as_deref()
            .filter(|_| shown.is_some())
            .unwrap_or(programs);
        // One that does not come back cannot be told from a failure that the base has too.
        let is_new =
            |base| shown.is_some() && self.passes(base, programs, luck, &logs.below("base"));
        if !self.base.as_ref().is_none_or(is_new) {
            return Ok(());
        }

        let (file, program) = (logs.0.join("program"), program::encode(programs));
        files::write_atomically(
            &file,
            format!("# {}\n{program}", name.replace('\n', " ")).as_bytes(),
        )?;
        let options = self.options(Given::drawn(programs, &file)?, None, luck);
        let rerun = |shown| {
            Runner::new(runner.cache, runner.request, &options).command_for(selected_by, shown)
        };
        let log = shown.as_ref().and_then(|shown| shown.log.clone());
        let TestResult { message, stack, .. } = shown.as_ref().unwrap_or(result).clone();
        self.state().findings.push(Found {
            signature: name,
            kernel: format!("{} {}", target.name, luck.flavour),
            message,
            stack,
            seconds,
            program,
            file,
            log: log.or(Some(first_log)),
            seed: luck.seed,
            cpus: luck.cpus,
            rerun: shown.as_ref().map(rerun),
        });
        Ok(())
    }

    /// Whether `tree` passes `programs`, with other seeds and delays too.
    fn passes(&self, tree: &Workbench<'_>, programs: &[Program], luck: Luck, logs: &Logs) -> bool {
        let mut lists = vec![
            programs.into(),
            vec![insistent(&programs[programs.len() - 1])],
        ];
        lists.dedup();
        (0..BASE_TRIES).all(|more| {
            let luck = Luck {
                seed: luck.seed.wrapping_add(more),
                ..luck
            };
            let again = |list: &Vec<Program>| self.boot(tree, list, None, luck, logs);
            (lists.iter()).all(|list| again(list).is_ok_and(|result| result.status == Status::Pass))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::results::sample;

    #[test]
    fn a_hang_is_named_by_its_blocked_task() {
        let dump = "task:a state:S stack:0\n b+0x1/0x2 [m]\ntask:c state:D stack:0\n schedule+0x1/0x2\n ? d+0x1/0x2 [m]\n e+0x1/0x2 [m]";
        let mut result = sample(&["x86_64 native a fail"]).results.remove(0);
        (result.signature, result.report) =
            ("hang".into(), dump.lines().map(String::from).collect());
        assert_eq!(name_of(&result), "hang in e");
    }
}
