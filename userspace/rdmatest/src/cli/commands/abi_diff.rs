// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff`: what two kernels do differently.

use crate::cli::arguments::AbiDiffArgs;
use crate::cli::outputs::Paths;
use crate::host::files;
use crate::model::catalogue::Selection;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::{Finished, abi};
use anyhow::Result;

pub fn run(args: &AbiDiffArgs) -> Result<Exit> {
    let operands = Vec::from_iter(args.base.iter().chain(&args.new).map(String::as_str));
    anyhow::ensure!(
        args.test.script.is_empty() && args.test.from.is_empty(),
        "abi-diff runs its own probes, and takes neither --script nor --from"
    );
    let paths = Paths::of(&args.kernel, &args.test.results).writing("--save", args.save.as_deref());
    let outputs = paths
        .reading(operands.clone())
        .reading(args.test.inputs())
        .claim()?;
    let (kernel, options) = (args.kernel.options(), args.test.options()?);
    let (exit, text, results, written) = if let [base, new] = operands[..] {
        let (Finished { found, logs, saved }, results) =
            abi::compare([base, new], args.prebuilt, &kernel, &options)?;
        let text = report::abi::render(&found, results.compilers.as_ref(), &logs.0);
        (
            found.exit(),
            text,
            results,
            saved.and(outputs.write_json(&found)),
        )
    } else {
        let selection = Selection {
            globs: args.only.clone(),
            excludes: Vec::new(),
            own: Vec::new(),
        };
        let (Finished { found, logs, saved }, results) = abi::pairs::run(
            args.base.as_deref(),
            args.prebuilt,
            args.explore,
            &selection,
            &kernel,
            &options,
        )?;
        let text = report::abi::render_pairs(&found, results.compilers.as_ref(), &logs.0);
        (
            found.exit(),
            text,
            results,
            saved.and(outputs.write_json(&found)),
        )
    };
    let saved = outputs.write("--save", |to| files::json(to, &results));
    super::conclude(exit, written.and(saved).and(super::print(&text)))
}
