// SPDX-License-Identifier: GPL-2.0-only

//! `clean`: show and free the cache.

use crate::host::cache::{AREAS, Cache};
use crate::host::{files, interrupt};
use anyhow::Result;
use indicatif::HumanBytes;
use std::os::unix::fs::MetadataExt;

pub fn run(dry_run: bool) -> Result<()> {
    let cache = if dry_run {
        Cache::open()
    } else {
        Cache::open_alone()
    }?;
    super::print(&format!("{}\n", Cache::location()?.display()))?;
    let mut total = 0;
    for (area, holds) in AREAS {
        interrupt::check()?;
        let dir = cache.path(area, "");
        if !dir.exists() {
            continue;
        }
        let size: u64 = files::walk(&dir)
            .filter_map(|path| path.symlink_metadata().ok())
            .map(|file| file.blocks() * 512)
            .sum();
        total += size;
        super::print(&format!(
            "{:>12}  {area:<8} {holds}\n",
            HumanBytes(size).to_string()
        ))?;
        if !dry_run {
            cache.discard(area)?;
        }
    }
    Ok(super::print(&format!(
        "{:>12}  {}\n",
        HumanBytes(total).to_string(),
        if dry_run { "in all" } else { "freed" }
    ))?)
}
