// SPDX-License-Identifier: GPL-2.0-only

//! Every kernel of one tree.

use super::{Logs, Runner};
use crate::host::progress;
use crate::kernel::source::Origin;
use crate::kernel::{Supplier, Workbench};
use crate::model::obstacle::Obstacle;
use crate::model::results::{Results, Status};
use crate::runner::coverage::Coverage;
use crate::runner::judge::NoVerdict;
use crate::runner::plan::Case;
use std::io;
use std::sync::mpsc;

/// What came of one tree.
pub struct Tested {
    pub results: Results,
    /// Of each kernel that measured it.
    pub coverage: Vec<io::Result<Coverage>>,
}

impl Runner<'_> {
    /// Sets the host up, and gives every case a result.
    pub fn test_tree(
        &self,
        origin: &Origin,
        plans: &[Vec<Case<'_>>],
        logs: &Logs,
        on_progress: &dyn Fn(&Results),
    ) -> Tested {
        let error = match Workbench::set_up(self.cache, self.request, origin) {
            Ok(workbench) => {
                return self.test_supplied(&workbench, &origin.options(), plans, logs, on_progress);
            }
            Err(error) => error,
        };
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
    pub fn test_supplied(
        &self,
        supplier: &dyn Supplier,
        selected_by: &[String],
        plans: &[Vec<Case<'_>>],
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

        let first = self.prepare(supplier, &plans[0], folder(&plans[0]));
        std::thread::scope(|scope| {
            let (sender, later) = mpsc::channel();
            // The next kernels are built while guests run, on the CPU time that those leave.
            scope.spawn(move || {
                let _ = rustix::process::nice(10);
                plans[1..].iter().try_for_each(|cases| {
                    sender
                        .send(self.prepare(supplier, cases, folder(cases)))
                        .ok()
                })
            });
            for prepared in [first].into_iter().chain(later) {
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
