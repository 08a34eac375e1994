// SPDX-License-Identifier: GPL-2.0-only

//! What the compiler says about some files at `W=1`.
//!
//! This has build folders of its own, with `allmodconfig`, so it also compiles what no guest runs.

use super::Builder;
use super::kbuild::assignment;
use crate::host::cache::Key;
use crate::host::files;
use crate::host::process::{self, Refused};
use crate::host::progress::Step;
use crate::kernel::mirror::Mirror;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::{fs, io};

/// What would need further tools or much time, or stop at the first warning.
const LEFT_OUT: [&str; 8] = [
    "RUST",
    "WERROR",
    "MODVERSIONS",
    "KASAN",
    "KCOV",
    "UBSAN",
    "GCOV_KERNEL",
    "IKHEADERS",
];

impl Builder<'_> {
    /// Each warning and error about `changed` files on a kernel of 32 or 64 `bits`, with paths from the top of the tree.
    pub fn warnings(&self, changed: &BTreeSet<String>, bits: u8) -> io::Result<Vec<String>> {
        let objects = self.objects_of(changed)?;
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let step = Step::start(format_args!(
            "compiling the changed files at W=1 for {bits} bits"
        ));
        let mirror = Mirror::lock(self.cache, self.source)?;
        let arch = if bits == 32 { "i386" } else { "x86_64" };
        let dir = mirror.build_dir(&format!("{arch}-warnings"));
        let make = |arguments: &[OsString], log| {
            let mut make = self.tools.command("make");
            make.arg("-C").arg(mirror.tree()).arg(assignment("O", &dir));
            make.args([
                format!("ARCH={arch}"),
                format!("LLVM={}", self.tools.llvm.kbuild_value()),
                format!("-j{}", self.jobs),
            ]);
            make.args(["W=1", "--keep-going"]).args(arguments);
            process::run_logged(make, &step, log)
        };

        let is_outside = |name: &str| !name.starts_with("drivers/") || name.contains("Kconfig");
        let key = Key::default()
            .with(self.source.index()?.content_of(is_outside))
            .with(format!("{:?}", self.tools.versions))
            .to_string();
        let stamp = dir.join("prepared");
        if !fs::read_to_string(&stamp).is_ok_and(|prepared| prepared == key) {
            files::remove(&stamp)?;
            let fragment = dir.join("left-out.config");
            files::write_atomically(
                &fragment,
                LEFT_OUT
                    .map(|option| format!("CONFIG_{option}=n\n"))
                    .concat()
                    .as_bytes(),
            )?;
            make(
                &[
                    assignment("KCONFIG_ALLCONFIG", &fragment),
                    "allmodconfig".into(),
                ],
                &self.log,
            )?;
            make(&["prepare".into()], &self.log)?;
            fs::write(stamp, key)?;
        }

        let log = dir.join("warnings.log");
        objects
            .iter()
            .map(|object| dir.join(object))
            .chain([log.clone()])
            .try_for_each(|file| files::remove(&file))?;
        let made = make(&Vec::from_iter(objects.iter().map(OsString::from)), &log);
        let said = String::from_utf8_lossy(&fs::read(&log)?)
            .replace(&format!("{}/", mirror.tree().display()), "");
        let is_complaint = |line: &&str| {
            line.contains(": warning: ")
                || line.contains(" error: ")
                || line.starts_with("Warning: ")
        };
        let complaints = BTreeSet::from_iter(said.lines().filter(is_complaint).map(String::from));
        match made {
            // A file may be for another architecture, or be included by another.
            Err(error)
                if !Refused::is(&error)
                    || complaints.is_empty() && !said.contains("No rule to make target") =>
            {
                Err(error)
            }
            _ => Ok(complaints.into_iter().collect()),
        }
    }

    /// A header is compiled within one file of the RDMA subsystem that includes it.
    fn objects_of(&self, changed: &BTreeSet<String>) -> io::Result<BTreeSet<String>> {
        let index = self.source.index()?;
        let mut sources = BTreeSet::from_iter(
            changed
                .iter()
                .map(String::as_str)
                .filter(|name| name.ends_with(".c") && index.get(name).is_some()),
        );
        for header in changed.iter().filter(|name| name.ends_with(".h")) {
            let (folder, name) = header.rsplit_once('/').unwrap_or_default();
            let includes = match header.strip_prefix("include/") {
                Some(public) => format!("{}>", public.trim_start_matches("uapi/")),
                None => format!("\"{name}\""),
            };
            let folder = if header.starts_with("include/") {
                "drivers/infiniband"
            } else {
                folder
            };
            for (user, _) in index
                .files()
                .filter(|(user, _)| user.starts_with(folder) && user.ends_with(".c"))
            {
                if String::from_utf8_lossy(&self.source.file(user)?.unwrap_or_default())
                    .contains(&includes)
                {
                    sources.insert(user);
                    break;
                }
            }
        }
        // A name must not look like an option or a variable to make.
        let is_plain = |name: &&str| {
            name.contains('/')
                && !name.starts_with('-')
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        };
        Ok(sources
            .into_iter()
            .filter(is_plain)
            .map(|name| format!("{}o", &name[..name.len() - 1]))
            .collect())
    }
}
