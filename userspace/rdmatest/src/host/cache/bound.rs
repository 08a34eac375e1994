// SPDX-License-Identifier: GPL-2.0-only

//! Keeps the cache within its limit, by removing what has gone unused the longest.

use super::{Cache, MARK};
use crate::host::{files, progress};
use indicatif::HumanBytes;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{env, io};

const VARIABLE: &str = "RDMATEST_CACHE_LIMIT";
const DEFAULT: u64 = 20 << 30;
/// Measuring takes seconds, which is more than a warm run does.
const INTERVAL: Duration = Duration::from_secs(3600);
/// The other areas have a fixed size, and every run needs them.
const EVICTABLE: &[&str] = &[
    "sources",
    "trees",
    "checkouts",
    "mirrors",
    "kernels",
    "modules",
    "symbols",
    "drivers",
    "runs",
];

/// The limit in bytes.
pub fn limit() -> io::Result<u64> {
    let Some(text) = env::var_os(VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT);
    };
    text.to_str().and_then(parse_size).ok_or_else(|| {
        io::Error::other(format!(
            "{VARIABLE}: expected a size such as 500M or 20G, got {text:?}"
        ))
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[number.len()..]
        .trim_end_matches('B')
        .trim_end_matches('I')
    {
        "K" => 10,
        "M" => 20,
        "G" => 30,
        "T" => 40,
        _ => return None,
    };
    number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
}

/// Puts an entry last in line for removal.
pub fn mark_used(entry: &Path) {
    // A cache that cannot be marked only loses entries in a worse order.
    let _ = File::open(entry).and_then(|entry| entry.set_modified(SystemTime::now()));
}

/// Trims the cache if that is due and no other run uses it. What was used `since` then stays.
pub fn enforce(limit: u64, since: SystemTime) -> io::Result<()> {
    let root = Cache::location()?;
    let stamp = root.join("probes/trimmed");
    let recent = stamp
        .metadata()
        .and_then(|stamp| stamp.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < INTERVAL));
    if recent && fs::read_to_string(&stamp).is_ok_and(|checked| checked == limit.to_string()) {
        return Ok(());
    }
    let Some(alone) = File::open(root.join(MARK))
        .ok()
        .filter(|mark| mark.try_lock().is_ok())
    else {
        return Ok(());
    };
    let cache = Cache {
        root,
        _in_use: alone,
    };
    cache.discard(&cache.path("tmp", ""))?;
    cache.trim(limit, since)?;
    files::write_atomically(&stamp, limit.to_string().as_bytes())
}

impl Cache {
    fn trim(&self, limit: u64, since: SystemTime) -> io::Result<()> {
        let before = files::disk_usage(&self.root);
        let mut entries: Vec<_> = EVICTABLE
            .iter()
            .flat_map(|area| files::children(self.path(area, "")))
            .filter_map(|entry| Some((entry.symlink_metadata().ok()?.modified().ok()?, entry)))
            .filter(|(used, _)| *used < since)
            .collect();
        entries.sort();
        let mut size = before;
        for (_, entry) in entries {
            if size <= limit {
                break;
            }
            size = size.saturating_sub(files::disk_usage(&entry));
            self.discard(&entry)?;
        }
        if before > limit {
            progress::note(format_args!(
                "the cache held {}, and now holds {}; {VARIABLE} is {}",
                HumanBytes(before),
                HumanBytes(size),
                HumanBytes(limit)
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_unit() {
        assert_eq!(
            ["20G", "20 GiB", "20gb", "1M"].map(parse_size),
            [20 << 30, 20 << 30, 20 << 30, 1 << 20].map(Some)
        );
        assert_eq!(
            ["20", "G", "-1G", "1é", "99999999999T"].map(parse_size),
            [None; 5]
        );
    }

    #[test]
    fn the_oldest_entries_go_first_and_those_of_this_run_never() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path());
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let names = ["tools/a", "runs/b", "kernels/c", "kernels/d"];
        for (time, name) in (1..).zip(names) {
            let mut bytes = vec![0; 1 << 20];
            fastrand::fill(&mut bytes);
            files::write_atomically(&dir.path().join(name).join("file"), &bytes).unwrap();
            File::open(dir.path().join(name))
                .unwrap()
                .set_modified(at(time))
                .unwrap();
        }
        let kept = || names.map(|name| dir.path().join(name).exists());
        cache.trim(7 << 19, at(4)).unwrap();
        assert_eq!(kept(), [true, false, true, true]);
        cache.trim(0, at(4)).unwrap();
        assert_eq!(kept(), [true, false, false, true]);
    }
}
