// SPDX-License-Identifier: GPL-2.0-only

//! Line coverage as a table by file, with a sum for each folder.

use crate::model::results::{CoverageSummary, Lines};
use std::collections::BTreeMap;
use std::fmt::{self, Write};

pub(super) fn table(text: &mut String, summary: &CoverageSummary) -> fmt::Result {
    let mut rows: BTreeMap<(&str, &str), Lines> = BTreeMap::new();
    for (path, lines) in &summary.files {
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        for row in ["", file] {
            let sum = rows.entry((folder, row)).or_default();
            *sum = Lines {
                run: sum.run + lines.run,
                total: sum.total + lines.total,
            };
        }
    }
    writeln!(text, "\n{:<36}{:>7}{:>7}", "Line coverage", "run", "lines")?;
    for ((folder, file), Lines { run, total }) in rows {
        let name = if file.is_empty() {
            folder.into()
        } else {
            format!("  {file}")
        };
        writeln!(
            text,
            "{name:<36}{run:>7}{total:>7}{:>7.1}%",
            100.0 * run as f64 / total as f64
        )?;
    }
    if summary.lost_guests > 0 {
        writeln!(
            text,
            "Not counted: {} whose guest ended early, after a kernel report or a crash.",
            crate::host::text::counted(summary.lost_guests, "test")
        )?;
    }
    Ok(())
}
