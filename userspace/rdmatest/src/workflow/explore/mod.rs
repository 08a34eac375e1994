// SPDX-License-Identifier: GPL-2.0-only

//! `explore`: makes programs from the suite's own tests, to find the bugs that nobody wrote a test for.

mod aim;
mod bench;
mod changes;
mod corpus;
mod finding;
mod generate;
mod observed;
mod outcome;
mod requests;
mod search;
mod seeds;
mod shrink;
mod worker;

pub use aim::{Aim, function_around};
pub use outcome::{Changed, Exploration, Found};
pub use search::Search;

use super::Finished;
use super::sanitizers::{self, Sanitizers};
use crate::host::cache::{Cache, seal};
use crate::host::{files, text};
use crate::kernel::{self, Request};
use crate::model::catalogue::Selection;
use crate::model::target::Flavour;
use crate::protocol::program::{self, MAX_PROGRAMS, Program};
use crate::runner::{self, Given, Logs, Runner, Until};
use anyhow::{Context, Result, bail};
use corpus::Kept;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Options {
    pub time: Duration,
    pub aims: Vec<Aim>,
    /// Ends with the first finding.
    pub fail_fast: bool,
    /// Files of programs, or folders of those, that join the corpus.
    pub corpora: Vec<PathBuf>,
    pub selection: Selection,
    pub kernel: kernel::Options,
    pub runner: runner::Options,
}

fn read_corpus(path: &Path) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    let names = match path.is_dir() {
        true => BTreeSet::from_iter(files::children(path)),
        false => [path.into()].into(),
    };
    for file in names {
        let read = || {
            let programs = program::decode(&text::read_user_file(&file)?)?;
            Given::drawn(&programs, &file).map(|_| programs)
        };
        programs.extend(read().with_context(|| format!("--corpus {}", file.display()))?);
    }
    Ok(programs)
}

pub fn run(mut options: Options) -> Result<Finished<Exploration>> {
    let kernel = &mut options.kernel;
    let wants_um =
        sanitizers::default_targets(kernel, "x86_64") && kernel.flavours.contains(&Flavour::Debug);
    let flavour = *kernel.flavours.iter().max().unwrap_or(&Flavour::Fast);
    let tests = options
        .selection
        .to_run_for(options.aims.iter().filter_map(|aim| aim.file.as_deref()))?;
    let mut request = Request::check(&options.kernel)?;
    request.provide_for(&tests);
    let [target] = &request.targets[..] else {
        bail!("explore takes one target");
    };
    let mut saved = Vec::new();
    for path in &options.corpora {
        saved.extend(read_corpus(path)?);
    }
    let cache = Cache::open()?;
    let logs = Logs::create(&cache, options.runner.output.as_deref())?;
    let runner = Runner {
        until: if options.fail_fast {
            Until::Failure
        } else {
            Until::End
        },
        ..Runner::new(&cache, &request, &options.runner)
    };
    let workbench = request.set_up(&cache)?;
    let um = match wants_um {
        true => Sanitizers::try_out(&runner, &workbench, &tests, &logs)?.ok(),
        false => None,
    };
    let (target, flavour) = um.as_ref().map_or((target, flavour), Sanitizers::kernel);

    // An exploration of some tests leaves the corpus of all alone.
    let file = cache.path("corpus", target.name);
    let is_of_all = options.selection.globs.is_empty() && options.selection.excludes.is_empty();
    let text = seal::read(&file).filter(|_| is_of_all).unwrap_or_default();
    saved.extend(program::decode(&String::from_utf8_lossy(&text))?);
    let mut seen = BTreeSet::new();
    saved.retain(|program| seen.insert(program::encode(std::slice::from_ref(program))));
    let search = Search {
        runner,
        workbench: &workbench,
        selected_by: &request.origin.options(),
        base: None,
        pairs: false,
        target,
        flavour,
        tests: &tests,
        aims: &options.aims,
        must_aim: true,
        saved: &saved,
        time: options.time,
        logs: logs.clone(),
    };
    let (exploration, Kept { all: corpus, .. }) = search.run()?;
    if is_of_all {
        seal::write(&file, program::encode(&corpus).as_bytes())?;
    }
    for (number, programs) in (1..).zip(corpus.chunks(MAX_PROGRAMS / 10)) {
        let copy = logs.0.join(format!("corpus/{number}"));
        files::write_atomically(&copy, program::encode(programs).as_bytes())?;
    }
    Ok(Finished::save(exploration, logs))
}
