// SPDX-License-Identifier: GPL-2.0-only

//! What the compiler says about some files at `W=1`.
//!
//! This has build folders of its own, with `allmodconfig`, so it also compiles what no guest runs.

use super::Builder;
use super::kbuild::{assignment, is_plain};
use crate::host::cache::Key;
use crate::host::files;
use crate::host::process::Refused;
use crate::host::progress::Step;
use crate::kernel::mirror::Mirror;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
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

/// No file has this name, so a compiler that is told to include it stops at once.
const UNLISTED: &str = "rdmatest-not-in-this-kernel";

/// The folder for one word size, locked and prepared.
struct Folder<'a> {
    builder: &'a Builder<'a>,
    mirror: Mirror,
    dir: PathBuf,
    arch: &'static str,
    step: Step,
}

impl<'a> Folder<'a> {
    fn prepare(builder: &'a Builder<'a>, bits: u8) -> io::Result<Self> {
        let step = Step::start(format_args!(
            "compiling the changed files at W=1 for {bits} bits"
        ));
        // Taking the target's patches out of the mirror would give their headers new times.
        let (source, _) = builder.source_for_target()?;
        let mut mirror = Mirror::lock(builder.cache, &source, builder.target)?;
        let arch = if bits == 32 { "i386" } else { "x86_64" };
        let name = format!("{arch}-warnings");
        let dir = mirror.build_dir(&name);
        let stamp = dir.join("prepared");
        let is_outside = |name: &str| !name.starts_with("drivers/") || name.contains("Kconfig");
        let key = Key::default()
            .with(builder.source.index()?.content_of(is_outside))
            .with(format!("{:?}", builder.tools.versions))
            .to_string();
        let is_prepared = || fs::read_to_string(&stamp).is_ok_and(|prepared| prepared == key);
        // Also before a copy takes its place: the trusted folder must catch up with the files' new times.
        if !is_prepared() {
            files::remove(&stamp)?;
        }
        if let Some(sandbox) = &builder.tools.sandbox {
            mirror.lend(&name, sandbox)?;
        }
        let folder = Self {
            builder,
            mirror,
            dir,
            arch,
            step,
        };
        if !is_prepared() {
            files::remove(&stamp)?;
            let fragment = folder.dir.join("left-out.config");
            let options = LEFT_OUT.map(|option| format!("CONFIG_{option}=n\n"));
            files::write_atomically(&fragment, options.concat().as_bytes())?;
            let configure = [
                assignment("KCONFIG_ALLCONFIG", &fragment),
                "allmodconfig".into(),
            ];
            folder.make(&configure, &builder.log)?;
            folder.make(&["prepare".into()], &builder.log)?;
            fs::write(&stamp, &key)?;
        }
        Ok(folder)
    }

    fn make(&self, arguments: &[OsString], log: &Path) -> io::Result<()> {
        let Builder { tools, jobs, .. } = self.builder;
        tools
            .command("make")
            .reading(&self.mirror.tree())
            .working_in(&self.dir)
            .arg("-C")
            .arg(self.mirror.tree())
            .arg(assignment("O", &self.dir))
            .args([
                format!("ARCH={}", self.arch),
                format!("LLVM={}", tools.llvm.kbuild_value()),
                format!("-j{jobs}"),
            ])
            .args(["W=1", "--keep-going"])
            .args(arguments)
            .run_logged(&self.step, log)
    }
}

impl Builder<'_> {
    /// Does for this tree what [`Builder::warnings`] must do first. What a sandbox does is lost with it.
    pub fn prepare_warnings(&self, bits: u8) -> io::Result<()> {
        Folder::prepare(self, bits).map(drop)
    }

    /// Each warning and error about `changed` files on a kernel of 32 or 64 `bits`, with paths from the top of the tree.
    pub fn warnings(&self, changed: &BTreeSet<String>, bits: u8) -> io::Result<Vec<String>> {
        let objects = self.objects_of(changed)?;
        if objects.is_empty() {
            return Ok(Vec::new());
        }
        let folder = Folder::prepare(self, bits)?;
        for object in &objects {
            files::remove(&folder.dir.join(object))?;
        }
        // Kbuild compiles any file that it is asked for as kernel code, even a selftest or a driver for
        // another word size. It expands this for each object that is no part of a module.
        let unlisted = "$(filter-out $(real-obj-y) $(lib-y),$(filter $(MAKECMDGOALS),$@))";
        let mut arguments =
            vec![format!("CFLAGS_KERNEL=$(if {unlisted},-include {UNLISTED})").into()];
        arguments.extend(objects.iter().map(OsString::from));

        let scratch = self.cache.scratch()?;
        let log = scratch.path().join("log");
        let made = folder.make(&arguments, &log);
        let said = String::from_utf8_lossy(&fs::read(&log)?)
            .replace(&format!("{}/", folder.mirror.tree().display()), "");
        let is_complaint = |line: &&str| {
            line.contains(": warning: ")
                || line.contains(" error: ")
                || line.starts_with("Warning: ")
        };
        let mut complaints =
            BTreeSet::from_iter(said.lines().filter(is_complaint).map(String::from));
        if let Err(error) = made {
            let is_explained = !complaints.is_empty() || said.contains("No rule to make target");
            if !Refused::is(&error) || !is_explained {
                return Err(error);
            }
        }
        complaints.retain(|line| !line.contains(UNLISTED));
        Ok(complaints.into_iter().collect())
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
        Ok(sources
            .into_iter()
            .filter(|name| is_plain(name))
            .map(|name| format!("{}o", &name[..name.len() - 1]))
            .collect())
    }
}
