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
use std::{fs, io};

pub fn run(args: &BuildArgs) -> Result<()> {
    let out = std::path::absolute(&args.out)?;
    ensure!(
        !out.exists() || out.is_file(),
        "--out {} is not a plain file",
        out.display()
    );
    // A bad path costs no build, and a build that fails leaves no older bundle to be taken for its own.
    let claim = || -> io::Result<()> {
        for input in args.kernel.inputs() {
            files::spare(&out, input)?;
        }
        let is_older = Bundle::is_at(&out);
        reports::spare_source(&out, is_older)?;
        reports::set_aside(&out)?;
        let dir = out.parent().unwrap_or(&out);
        fs::create_dir_all(dir)
            .and_then(|()| tempfile::tempfile_in(dir))
            .map_err(files::at(&out))?;
        if is_older {
            files::remove(&out)?;
        }
        Ok(())
    };
    claim().context("--out")?;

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
