// SPDX-License-Identifier: GPL-2.0-only

//! Line coverage of the kernel's RDMA code, from the counts that guests send.

use crate::host::{files, process};
use crate::kernel::builder::{Builder, Kernel};
use crate::model::results::{CoverageSummary, Lines};
use crate::protocol::archive;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

/// The name of the lcov data in the output folder.
pub const LCOV: &str = "coverage.info";
const MEASURED: &str = "drivers/infiniband/";

#[derive(Debug, Default, PartialEq)]
pub struct Coverage {
    /// For each source file, how often each line of code ran.
    files: BTreeMap<String, BTreeMap<u32, u64>>,
    lost_guests: usize,
}

/// Whether the guest that was to write `dump` ended before it had sent all of its counts.
pub(super) fn is_lost(dump: &Path) -> bool {
    fs::read(dump).is_ok_and(|bytes| archive::decode(&bytes).is_err())
}

impl Coverage {
    /// Adds up the files in `dumps`, one from each guest of `kernel`.
    pub fn read(builder: &Builder<'_>, kernel: &Kernel, dumps: &Path) -> io::Result<Self> {
        // With no counts, gcov lists the lines of the modules that no guest has loaded.
        let mut all = Self::evaluate(builder, kernel, &[])?;
        for dump in files::children(dumps) {
            match archive::decode(&fs::read(dump)?) {
                Ok(counts) => all.add(Self::evaluate(builder, kernel, &counts)?),
                Err(_) => all.lost_guests += 1,
            }
        }
        Ok(all)
    }

    fn evaluate(
        builder: &Builder<'_>,
        kernel: &Kernel,
        counts: &[archive::File<'_>],
    ) -> io::Result<Self> {
        let scratch = builder.cache.scratch()?;
        let notes = kernel.coverage_notes();
        let mut gcov = builder
            .tools
            .command(builder.tools.llvm.program("llvm-cov"));
        gcov.current_dir(scratch.path())
            .args(["gcov", "--intermediate-format"]);
        // Only our own names become paths. A guest's are only compared.
        for (number, path) in files::walk(&notes).enumerate() {
            let own = path
                .strip_prefix(&notes)
                .map_err(io::Error::other)?
                .with_extension("gcda");
            let ending = [b"/", own.as_os_str().as_encoded_bytes()].concat();
            fs::copy(&path, scratch.path().join(format!("{number}.gcno")))?;
            if let Some((_, bytes)) = counts.iter().find(|(name, _)| name.ends_with(&ending)) {
                fs::write(scratch.path().join(format!("{number}.gcda")), bytes)?;
            }
            gcov.arg(format!("{number}.gcno"));
        }
        process::output(&mut gcov)?;
        let mut coverage = Self::default();
        for path in files::children(scratch.path())
            .filter(|path| path.extension().is_some_and(|own| own == "gcov"))
        {
            coverage.add(Self::parse(&fs::read_to_string(path)?));
        }
        Ok(coverage)
    }

    /// Reads gcov's intermediate format.
    fn parse(text: &str) -> Self {
        let mut coverage = Self::default();
        let mut file = None;
        for line in text.lines() {
            if let Some(path) = line.strip_prefix("file:") {
                file = path.rfind(MEASURED).map(|start| &path[start..]);
            }
            let count = || {
                let (number, count) = line.strip_prefix("lcount:")?.split_once(',')?;
                Some((file?, number.parse().ok()?, count.parse().ok()?))
            };
            if let Some((file, number, count)) = count() {
                coverage.count(file, number, count);
            }
        }
        coverage
    }

    fn count(&mut self, file: &str, line: u32, count: u64) {
        let total = self
            .files
            .entry(file.into())
            .or_default()
            .entry(line)
            .or_default();
        *total = total.saturating_add(count);
    }

    pub fn add(&mut self, other: Self) {
        self.lost_guests += other.lost_guests;
        for (file, lines) in other.files {
            lines
                .into_iter()
                .for_each(|(line, count)| self.count(&file, line, count));
        }
    }

    /// How often each line of code of a file ran. `None` if the file is not measured, or has no code.
    pub fn of(&self, file: &str) -> Option<&BTreeMap<u32, u64>> {
        self.files.get(file)
    }

    pub fn summary(&self) -> CoverageSummary {
        let files = self
            .files
            .iter()
            .map(|(file, lines)| (file.clone(), Lines::of(lines)));
        CoverageSummary {
            files: files.collect(),
            lost_guests: self.lost_guests,
        }
    }

    /// A tracefile whose paths lead into `tree`.
    pub fn lcov(&self, tree: &Path) -> String {
        let mut text = String::new();
        for (file, lines) in &self.files {
            let Lines { run, total } = Lines::of(lines);
            let _ = writeln!(text, "TN:\nSF:{}", tree.join(file).display());
            text.extend(
                lines
                    .iter()
                    .map(|(line, count)| format!("DA:{line},{count}\n")),
            );
            let _ = writeln!(text, "LF:{total}\nLH:{run}\nend_of_record");
        }
        text
    }
}

impl Lines {
    fn of(counts: &BTreeMap<u32, u64>) -> Self {
        Self {
            run: counts.values().filter(|&&count| count > 0).count(),
            total: counts.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn guests_add_up_and_other_folders_are_left_out() {
        let of = |count| {
            Coverage::parse(&format!(
                "file:/m/drivers/infiniband/a.c\nlcount:3,{count}\nlcount:4,0\nfile:/m/include/b.h\nlcount:1,1\n"
            ))
        };
        let mut all = of(0);
        all.add(of(2));
        assert_eq!(
            all.lcov(Path::new("/t")),
            "TN:\nSF:/t/drivers/infiniband/a.c\nDA:3,2\nDA:4,0\nLF:2\nLH:1\nend_of_record\n"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_count_is_read(lines in prop::collection::btree_map(any::<u32>(), any::<u64>(), 1..9), noise in "[a-z:,0-9]{0,9}") {
            let counts: String = lines.iter().map(|(line, count)| format!("lcount:{line},{count}\nfunction:{noise}\n")).collect();
            let read = Coverage::parse(&format!("file:{MEASURED}a.c\n{counts}"));
            prop_assert_eq!(read.files.into_values().collect::<Vec<_>>(), [lines]);
        }
    }
}
