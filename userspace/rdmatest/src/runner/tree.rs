// SPDX-License-Identifier: GPL-2.0-only

//! Every kernel of one tree.

use super::{Logs, Runner, Until};
use crate::host::progress;
use crate::kernel::Supplier;
use crate::model::obstacle::Obstacle;
use crate::model::results::{Results, Status};
use crate::runner::coverage::Coverage;
use crate::runner::judge::NoVerdict;
use crate::runner::plan::Case;
use std::collections::BTreeSet;
use std::io;
use std::sync::mpsc;

/// What came of one tree.
pub struct Tested {
    pub results: Results,
    /// Of each kernel that measured it.
    pub coverage: Vec<io::Result<Coverage>>,
}

impl Runner<'_> {
    /// Gives every case the `error` of the set-up.
    pub fn without_set_up(&self, plans: &[Vec<Case<'_>>], error: &anyhow::Error) -> Tested {
        let why = NoVerdict::new(Obstacle::SetUp, format_args!("{error:#}"));
        progress::note(format_args!("error: {}", why.message));
        let mut tested = self.nothing_of(plans);
        tested
            .results
            .results
            .extend(plans.iter().flatten().map(|case| why.result(case)));
        tested.results.sort();
        tested
    }

    /// `selected_by` are the options that select `supplier` again.
    pub fn test_supplied<'b>(
        &'b self,
        supplier: &'b dyn Supplier,
        selected_by: &[String],
        plans: &'b [Vec<Case<'b>>],
        logs: &Logs,
        on_progress: &dyn Fn(&Results),
    ) -> Tested {
        let Tested {
            mut results,
            mut coverage,
        } = self.nothing_of(plans);
        results.tree = Some(supplier.tree().clone());
        results.compilers = Some(supplier.compilers().clone());
        let folder = |cases: &[Case<'_>]| logs.of_kernel(cases[0].target.name, cases[0].flavour);

        let prepare = |cases: &'b Vec<Case<'b>>| self.prepare(supplier, cases, folder(cases));

        let first = prepare(&plans[0]);
        std::thread::scope(|scope| {
            let (sender, later) = mpsc::channel();
            // A build that has begun would hold up the end of a run that stops at a failure.
            let stops = self.until == Until::Failure;
            let (ahead, in_turn) = plans[1..].split_at(if stops { 0 } else { plans.len() - 1 });
            // The next kernels are built while guests run, on the CPU time that those leave.
            scope.spawn(move || {
                let _ = rustix::process::nice(10);
                (ahead.iter()).try_for_each(|cases| sender.send(prepare(cases)).ok())
            });
            for prepared in [first]
                .into_iter()
                .chain(later)
                .chain(in_turn.iter().map(prepare))
            {
                let mut tested = self.finish(prepared);
                for result in tested
                    .results
                    .iter_mut()
                    .filter(|result| matches!(result.status, Status::Fail | Status::Xfail))
                {
                    result.rerun = Some(self.command_for(selected_by, result));
                }
                results.planned += tested
                    .results
                    .iter()
                    .filter(|result| result.parent.is_some())
                    .count();
                coverage.extend(tested.coverage);
                results.kernels.extend(tested.info);
                results.results.extend(tested.results);
                results.batches.extend(tested.batches);
                results.sort();
                if stops && results.count(Status::Fail) > 0 {
                    return skip_the_rest(&mut results, plans);
                }
                if results.results.len() < results.planned {
                    on_progress(&results);
                }
            }
        });
        Tested { results, coverage }
    }

    fn nothing_of(&self, plans: &[Vec<Case<'_>>]) -> Tested {
        Tested {
            results: Results::new(self.seed, false, plans.iter().map(Vec::len).sum()),
            coverage: Vec::new(),
        }
    }
}

fn skip_the_rest(results: &mut Results, plans: &[Vec<Case<'_>>]) {
    let settled = results
        .results
        .iter()
        .map(|result| (result.id(), result.iteration));
    let settled = BTreeSet::from_iter(settled);
    let left = plans
        .iter()
        .flatten()
        .filter(|case| !settled.contains(&(case.id(), case.iteration)));
    let skip = |case: &Case<'_>| case.result(Status::Skip, "", "--fail-fast ended the run");
    results.results.extend(left.map(skip));
    results.sort();
}
