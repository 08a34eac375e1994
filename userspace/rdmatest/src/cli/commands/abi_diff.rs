// SPDX-License-Identifier: GPL-2.0-only

//! `abi-diff`: what two kernels do differently.

use crate::cli::arguments::AbiDiffArgs;
use crate::cli::outputs::Paths;
use crate::host::files;
use crate::model::results::Exit;
use crate::report;
use crate::workflow::{Finished, abi};
use anyhow::Result;

pub fn run(args: &AbiDiffArgs) -> Result<Exit> {
    let operands = [args.base.as_str(), args.new.as_str()];
    anyhow::ensure!(
        args.test.script.is_empty() && args.test.from.is_empty(),
        "abi-diff runs its own probes, and takes neither --script nor --from"
    );
    let paths = Paths::of(&args.kernel, &args.test.results).writing("--save", args.save.as_deref());
    let outputs = paths
        .reading(operands)
        .reading(args.test.inputs())
        .claim()?;
    let (Finished { found, logs, saved }, new) = abi::compare(
        operands,
        args.prebuilt,
        &args.kernel.options(),
        &args.test.options()?,
    )?;
    let written = outputs
        .write("--save", |to| files::json(to, &new))
        .and(outputs.write_json(&found));
    let printed = super::print(&report::abi::render(
        &found,
        new.compilers.as_ref(),
        &logs.0,
    ));
    super::conclude(found.exit(), saved.and(written).and(printed))
}
