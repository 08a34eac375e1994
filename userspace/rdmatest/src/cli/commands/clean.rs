// SPDX-License-Identifier: GPL-2.0-only

//! `clean`: show and free the cache.

use crate::host::cache::{AREAS, Cache, bound};
use crate::host::{files, interrupt};
use anyhow::Result;
use indicatif::HumanBytes;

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
        let size = files::disk_usage(&dir);
        total += size;
        super::print(&format!(
            "{:>12}  {area:<9} {holds}\n",
            HumanBytes(size).to_string()
        ))?;
        if !dry_run {
            cache.discard(&dir)?;
        }
    }
    Ok(super::print(&format!(
        "{:>12}  {}; the limit is {}\n",
        HumanBytes(total).to_string(),
        if dry_run { "in all" } else { "freed" },
        HumanBytes(bound::limit()?)
    ))?)
}
