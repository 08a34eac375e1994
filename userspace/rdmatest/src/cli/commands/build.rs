// SPDX-License-Identifier: GPL-2.0-only

//! `build`: a bundle for `run --bundle`.

use crate::cli::arguments::BuildArgs;
use crate::host::cache::Cache;
use crate::host::{files, progress};
use crate::kernel::Request;
use crate::kernel::bundle::Bundle;
use crate::kernel::source::reports;
use crate::runner::Logs;
use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

pub fn run(args: &BuildArgs) -> Result<()> {
    let out = std::path::absolute(&args.out)?;
    ensure!(
        !out.exists() || out.is_file(),
        "--out {} is not a plain file",
        out.display()
    );
    // A bad path costs no build, and a build that fails leaves no older bundle to be taken for its own.
    args.kernel
        .inputs()
        .try_for_each(|input| files::spare(&out, input))
        .and_then(|()| reports::set_aside(&out))
        .and_then(|()| files::write_atomically(&out, &[]))
        .and_then(|()| files::remove(&out))
        .context("--out")?;

    let request = Request::check(&args.kernel.options())?;
    let cache = Cache::open()?;
    let workbench = request.set_up(&cache)?;
    let Logs(logs) = Logs::create(&cache, None)?;
    let mut bundle = Bundle::new(
        &cache,
        workbench.source.description.clone(),
        workbench.tools.versions.clone(),
    )?;
    for (target, flavour) in request.kernels() {
        bundle.add(&workbench.builder(target, flavour, &logs))?;
    }
    bundle.pack(&out)?;
    progress::note(format_args!(
        "wrote {} ({})",
        args.out.display(),
        HumanBytes(out.metadata()?.len())
    ));
    Ok(())
}
