// SPDX-License-Identifier: GPL-2.0-only

//! `build`: a bundle for `run --bundle`.

use super::workbench::{self, Request};
use crate::bundle::Bundle;
use crate::cli::BuildArgs;
use crate::host::cache::Cache;
use crate::host::{files, progress};
use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

pub fn run(args: &BuildArgs) -> Result<()> {
    let (request, out) = (
        Request::check(&args.kernel)?,
        std::path::absolute(&args.out)?,
    );
    ensure!(
        !out.exists() || out.is_file(),
        "--out {} is not a plain file",
        out.display()
    );
    // A bad path costs no build, and a build that fails leaves no older bundle to be taken for its own.
    files::write_atomically(&out, &[])
        .and_then(|()| files::remove(&out))
        .context("--out")?;

    let cache = Cache::open()?;
    let (workbench, logs) = (request.set_up(&cache)?, workbench::new_run_dir(&cache));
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
