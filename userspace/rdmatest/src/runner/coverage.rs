// SPDX-License-Identifier: GPL-2.0-only

//! Line coverage of the kernel, from the counts that guests send.

use crate::host::files;
use crate::kernel::Mirror;
use crate::kernel::builder::{Builder, Kernel};
use crate::model::rdma_code;
use crate::model::results::{CoverageSummary, Lines};
use crate::protocol::archive;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

/// The name of the lcov data in the output folder.
pub const LCOV: &str = "coverage.info";

/// How often each line of code of one file ran.
pub type Counts = BTreeMap<u32, u64>;

#[derive(Debug, Default, PartialEq)]
pub struct Coverage {
    /// By their names in the tree.
    files: BTreeMap<String, Counts>,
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
        let mut inputs = Vec::new();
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
            inputs.push(format!("{number}.gcno"));
        }
        let lines = if kernel.config.has("CC_IS_GCC") {
            run_gcov(builder, scratch.path(), &inputs)?
        } else {
            run_llvm_cov(builder, scratch.path(), &inputs)?
        };
        let mut coverage = Self::default();
        for (path, counts) in lines {
            if let Some(name) = Mirror::name_in_tree(builder, &path) {
                coverage.count(&name, counts);
            }
        }
        // Both tools exit with 0 on files that they cannot read.
        let mut all = coverage.files.values().flat_map(Counts::values);
        if !all.any(|&count| count > 0 || counts.is_empty()) {
            return Err(io::Error::other(
                "gcov has found no line in the kernel's counts",
            ));
        }
        Ok(coverage)
    }

    fn count(&mut self, file: &str, counts: impl IntoIterator<Item = (u32, u64)>) {
        for (line, count) in counts {
            let total = self
                .files
                .entry(file.into())
                .or_default()
                .entry(line)
                .or_default();
            *total = total.saturating_add(count);
        }
    }

    pub fn add(&mut self, other: Self) {
        self.lost_guests += other.lost_guests;
        for (file, lines) in other.files {
            self.count(&file, lines);
        }
    }

    pub fn keep_rdma_code(&mut self) {
        self.files.retain(|name, _| rdma_code::has(name));
    }

    /// Each file that is measured and has code.
    pub fn files(&self) -> &BTreeMap<String, Counts> {
        &self.files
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

/// The path of a source file, with the count of each of its lines.
type Counted = (String, Vec<(u32, u64)>);

fn run_llvm_cov(builder: &Builder<'_>, dir: &Path, notes: &[String]) -> io::Result<Vec<Counted>> {
    let tool = builder
        .tools
        .command(builder.tools.llvm.program("llvm-cov"));
    let said = tool
        .args(["gcov", "--intermediate-format"])
        .args(notes)
        .working_in(dir)
        .collect()?;
    expect_no_complaint(&said.stderr)?;
    let mut counted = Vec::new();
    for path in files::children(dir).filter(|path| path.extension() == Some("gcov".as_ref())) {
        counted.extend(parse_intermediate(&fs::read_to_string(path)?));
    }
    Ok(counted)
}

/// Only the gcov of the same release reads what a gcc has written.
fn run_gcov(builder: &Builder<'_>, dir: &Path, notes: &[String]) -> io::Result<Vec<Counted>> {
    #[derive(Deserialize)]
    struct Object {
        files: Vec<File>,
    }
    #[derive(Deserialize)]
    struct File {
        file: String,
        lines: Vec<Line>,
    }
    #[derive(Deserialize)]
    struct Line {
        line_number: u32,
        count: i64,
    }

    let tool = builder.tools.command(builder.extras.gcov());
    let said = tool
        .args(["--json-format", "--stdout"])
        .args(notes)
        .working_in(dir)
        .collect()?;
    expect_no_complaint(&said.stderr)?;
    let mut counted = Vec::new();
    for object in serde_json::Deserializer::from_slice(&said.stdout).into_iter::<Object>() {
        for File { file, lines } in object?.files {
            // A count that gcov derives can be negative if a task was halfway through the function.
            let count = |line: Line| (line.line_number, line.count.try_into().unwrap_or(0));
            counted.push((file, lines.into_iter().map(count).collect()));
        }
    }
    Ok(counted)
}

/// An object may have no functions, and a module that was never loaded has no counts.
fn expect_no_complaint(stderr: &[u8]) -> io::Result<()> {
    let said = String::from_utf8_lossy(stderr);
    let is_harmless = |line: &str| {
        line.ends_with("assuming not executed") || line.ends_with("no functions found")
    };
    match said.lines().find(|line| !is_harmless(line)) {
        Some(complaint) => Err(io::Error::other(format!("gcov says: {complaint}"))),
        None => Ok(()),
    }
}

/// Reads llvm-cov's intermediate format.
fn parse_intermediate(text: &str) -> Vec<Counted> {
    let mut counted: Vec<Counted> = Vec::new();
    for line in text.lines() {
        if let Some(path) = line.strip_prefix("file:") {
            counted.push((path.into(), Vec::new()));
        }
        let count = || {
            let (number, count) = line.strip_prefix("lcount:")?.split_once(',')?;
            // A derived count that is below zero comes out as a huge one.
            let count = count.parse::<u64>().ok()?;
            Some((
                number.parse().ok()?,
                if count > i64::MAX as u64 { 0 } else { count },
            ))
        };
        if let Some((_, counts)) = counted.last_mut() {
            counts.extend(count());
        }
    }
    counted
}

impl Lines {
    fn of(counts: &Counts) -> Self {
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
        let mut all = Coverage::default();
        for count in [0, 2] {
            let mut guest = Coverage::default();
            guest.count("drivers/infiniband/a.c", [(3, count), (4, 0)]);
            guest.count("include/b.h", [(1, 1)]);
            all.add(guest);
        }
        all.keep_rdma_code();
        assert_eq!(
            all.lcov(Path::new("/t")),
            "TN:\nSF:/t/drivers/infiniband/a.c\nDA:3,2\nDA:4,0\nLF:2\nLH:1\nend_of_record\n"
        );
    }

    #[test]
    fn notes_that_gcov_cannot_read_are_an_error() {
        assert!(
            expect_no_complaint(b"1.gcda:cannot open data file, assuming not executed\n").is_ok()
        );
        assert!(expect_no_complaint(b"Invalid .gcno File!\n").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_count_is_read(lines in prop::collection::vec((any::<u32>(), 0..=i64::MAX as u64), 1..9), noise in "[a-z:,0-9]{0,9}") {
            let counts: String = lines.iter().map(|(line, count)| format!("lcount:{line},{count}\nfunction:{noise}\n")).collect();
            prop_assert_eq!(parse_intermediate(&format!("file:a.c\n{counts}")), [("a.c".into(), lines)]);
        }
    }
}
