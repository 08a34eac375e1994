// SPDX-License-Identifier: GPL-2.0-only

//! Running make in the mirror.

use super::Builder;
use super::fixes::Patched;
use super::objects::{Objects, Sources};
use crate::host::cache::{Key, ledger};
use crate::host::embedded;
use crate::host::files;
use crate::host::progress::Step;
use crate::kernel::mirror::Mirror;
use crate::kernel::tools::Tool;
use crate::model::config::Config;
use crate::model::rdma_code;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// With these pinned, an edit to a module relinks no image.
const PINNED: [(&str, &str); 4] = [
    ("KBUILD_BUILD_TIMESTAMP", "Thu Jan  1 00:00:00 UTC 1970"),
    ("KBUILD_BUILD_USER", "rdmatest"),
    ("KBUILD_BUILD_HOST", "rdmatest"),
    ("KBUILD_BUILD_VERSION", "1"),
];

/// Enough to give a stack its files and lines. Kconfig offers only whole debug info, which is much slower to build.
const LINE_TABLES: [&str; 2] = ["CFLAGS_KERNEL=-g1", "CFLAGS_MODULE=-g1"];
const RUST_LINE_TABLES: &str = "-Cdebuginfo=line-tables-only";

/// Holds the key of the kernel that the build folder has.
const BUILT: &str = "built";
/// Holds the base key of the last whole build, then that build's list of modules.
const BUILT_WHOLE: &str = "built-whole";
pub(super) const MODULE_LIST: &str = "modules.order";

/// Kbuild has the flags for KCOV's hook. `KCOV_INSTRUMENT` chooses the objects among the folders that the first of these names.
const HOOK: [&str; 4] = [
    "CONFIG_KCOV=$(if $(filter drivers/infiniband% drivers/block/rnbd drivers/nvme/% net/%,$(obj)),y)",
    // A function that is inlined has no name at which to aim, or to pause.
    "CFLAGS_KCOV=-fsanitize-coverage=trace-pc $(call cc-option,-finline-hint-functions -fsanitize-coverage=no-prune)",
    // `rust-modules/points/exports.c` adds a point after each of these.
    "LDFLAGS_MODULE=$(addprefix --wrap=,_raw_spin_unlock _raw_spin_unlock_bh _raw_spin_unlock_irq \
     _raw_spin_unlock_irqrestore mutex_unlock up_read up_write rtnl_unlock complete kfree fput \
     skb_queue_tail queue_work_on)",
    // The module that has the hook is built later.
    "KBUILD_MODPOST_WARN=1",
];

/// The build folder of one target and flavour, locked.
pub(super) struct Kbuild<'a> {
    pub builder: &'a Builder<'a>,
    pub mirror: Mirror,
    pub dir: PathBuf,
    pub patched: Patched,
    sources: Sources,
}

impl Builder<'_> {
    /// The hash of everything that goes into the kernel.
    pub(super) fn kernel_key(&self) -> Key {
        self.key_for(&self.source.description.content)
            .with(self.extras.coverage_variables().concat())
            .with(format!("{:?} {}", self.extras.fixes, self.has_hook))
    }

    /// Names what is compiled into the RDMA objects.
    fn kind_of_objects(&self, has_hook: bool) -> String {
        let parts = [
            (self.extras.coverage, "-gcov"),
            (has_hook, "-hook"),
            (!self.extras.fixes.is_empty(), "-fixed"),
        ];
        let own = parts.into_iter().filter(|(is_own, _)| *is_own);
        own.fold("objects".to_owned(), |name, (_, part)| name + part)
    }

    /// The same without the C files of the RDMA subsystem, which nothing outside it includes, and their counters.
    pub(super) fn base_key(&self) -> io::Result<Key> {
        let is_rdma_code =
            |name: &str| rdma_code::has(name) && (name.ends_with(".c") || name.ends_with(".h"));
        let is_base = |name: &str| !is_rdma_code(name) && !name.starts_with(rdma_code::OWN_TESTS);
        Ok(self.key_for(&self.source.index()?.content_of(is_base)))
    }

    /// The first line of [`BUILT_WHOLE`]. Counters outside the RDMA subsystem take a whole build.
    fn whole_key(&self) -> io::Result<String> {
        let counted = format!("{:?}", self.extras.counted);
        Ok(format!("{}\n", self.base_key()?.with(counted)))
    }

    fn key_for(&self, content: &str) -> Key {
        let Self {
            target,
            tools,
            extras,
            ..
        } = self;
        Key::default()
            .with(content)
            .with(self.requested().text())
            .with(format!("{:?}", extras.variables))
            .with(format!("{:?}", target.patches()))
            .with(self.prelude().unwrap_or_default())
            .with(format!("{:?} {:?}", target.kernel, tools.versions))
            .with(rdma_code::for_make())
            .with(include_str!("kbuild.rs"))
            .with(include_str!("configure.rs"))
            .with(include_str!("probes.rs"))
    }

    /// Builds the kernel in its folder, and returns the make for that, with no goal.
    pub fn make_by_hand(&self) -> io::Result<Tool<'_>> {
        let kbuild = Kbuild::lock(self)?;
        kbuild.make_kernel().and_then(|()| kbuild.command())
    }

    /// Builds the kernel in its folder, even if the cache has it.
    pub fn make_in_folder(&self) -> io::Result<()> {
        Kbuild::lock(self)?.make_kernel()
    }

    /// A header that every file of this target's kernel includes first.
    fn prelude(&self) -> Option<&'static str> {
        let fixes = self.target.kernel.rust_fixes.as_ref()?;
        embedded::text(&format!("ci/kconfig/{}", fixes.prelude))
    }
}

impl<'a> Kbuild<'a> {
    pub fn lock(builder: &'a Builder<'a>) -> io::Result<Self> {
        let mirrors = builder.cache.path("mirrors", "");
        if !mirrors.to_str().is_some_and(|path| {
            path.chars()
                .all(|c| c.is_alphanumeric() || "/._-+@".contains(c))
        }) {
            let problem =
                "Kbuild cannot work in a path with spaces or signs; set RDMATEST_CACHE to another";
            return Err(files::at(&mirrors)(io::Error::other(problem)));
        }
        let (source, patched) = builder.fixed_source()?;
        let mut mirror = Mirror::lock(builder.cache, &source, builder.target)?;
        let dir = mirror.build_dir(&builder.name());
        if ledger::remove_damaged_files(&dir)? {
            [BUILT, BUILT_WHOLE]
                .iter()
                .try_for_each(|stamp| files::remove(&dir.join(stamp)))?;
        }
        fs::create_dir_all(&dir)?;
        if let Some(sandbox) = &builder.tools.sandbox {
            // The files that this tree changes have new times now. Unless the next trusted run
            // catches up with those, every later copy of the folder has to.
            let whole = fs::read_to_string(dir.join(BUILT_WHOLE)).unwrap_or_default();
            if !whole.starts_with(&builder.whole_key()?) {
                files::remove(&dir.join(BUILT_WHOLE))?;
            }
            files::remove(&dir.join(BUILT))?;
            ledger::record(&dir)?;
            mirror.lend(&builder.name(), sandbox)?;
        }
        Ok(Self {
            builder,
            dir,
            mirror,
            patched,
            sources: Sources::of(source.index()?, builder.key_for("")),
        })
    }

    /// Brings the kernel and its modules up to date.
    pub fn make_kernel(&self) -> io::Result<()> {
        let stamp = self.dir.join(BUILT);
        let key = self.builder.kernel_key().to_string();
        if fs::read_to_string(&stamp).is_ok_and(|built| built == key) {
            return Ok(());
        }
        files::remove(&stamp)?;
        let (whole, base) = (self.dir.join(BUILT_WHOLE), self.builder.whole_key()?);
        let modules_of_whole = || {
            let text = fs::read_to_string(&whole).ok()?;
            text.strip_prefix(&base).map(String::from)
        };
        let is_whole = modules_of_whole().is_none();
        if is_whole {
            self.with_objects(false, || self.make_whole(&base))?;
        }
        if let Some(order) = modules_of_whole().filter(|_| !is_whole || self.builder.has_hook) {
            self.with_objects(self.builder.has_hook, || self.make_modules_alone(&order))?;
        }
        fs::write(stamp, key)
    }

    /// Runs `make` with the RDMA objects of its kind in place.
    fn with_objects(
        &self,
        has_hook: bool,
        make: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let objects = Objects(&self.dir);
        objects.swap_in(&self.builder.kind_of_objects(has_hook))?;
        objects.spare_unchanged(&self.mirror.tree(), &self.sources)?;
        make()?;
        objects.made_from(&self.sources)
    }

    /// Without the hook, since other Makefiles ask for KCOV too.
    fn make_whole(&self, base: &str) -> io::Result<()> {
        let builder = self.builder;
        let step = Step::start(format_args!("building the {} kernel", builder.name()));
        let whole = self.dir.join(BUILT_WHOLE);
        files::remove(&whole)?;
        self.configure(&step)?;
        self.make(
            &step,
            [builder.target.kernel.make_target.as_str(), "modules"],
        )?;
        if Config::parse(&fs::read_to_string(self.dir.join(".config"))?).has_rdma_code_in_modules()
        {
            let order = fs::read_to_string(self.dir.join(MODULE_LIST))?;
            files::write_atomically(&whole, format!("{base}{order}").as_bytes())?;
        }
        Ok(())
    }

    /// Spares Kconfig and the walk through the whole tree. Naming every module lets modpost resolve
    /// their symbols as it does in a whole build.
    fn make_modules_alone(&self, order: &str) -> io::Result<()> {
        let step = Step::start(format_args!(
            "building the RDMA modules of {}",
            self.builder.name()
        ));
        let chosen = format!("KCOV_INSTRUMENT={}", rdma_code::for_make());
        let hook = HOOK
            .into_iter()
            .chain([chosen.as_str()])
            .filter(|_| self.builder.has_hook);
        let modules = order
            .lines()
            .map(|object| Path::new(object).with_extension("ko"));
        let made = self.make(&step, hook.map(PathBuf::from).chain(modules));
        // Kbuild removes the list after such a build.
        made.and(fs::write(self.dir.join(MODULE_LIST), order))
    }

    pub fn make<S: AsRef<OsStr>>(
        &self,
        step: &Step,
        arguments: impl IntoIterator<Item = S>,
    ) -> io::Result<()> {
        self.command()?
            .args(arguments)
            .run_logged(step, &self.builder.log)
    }

    /// A tool that reads the source, and works in the build folder.
    pub fn tool(&self, program: &str) -> Tool<'a> {
        let tool = self.builder.tools.command(program);
        tool.reading(&self.mirror.tree()).working_in(&self.dir)
    }

    pub fn command(&self) -> io::Result<Tool<'a>> {
        let Builder {
            tools,
            target,
            jobs,
            ..
        } = self.builder;
        let mut make = self
            .tool("make")
            .envs(PINNED)
            .arg("-C")
            .arg(self.mirror.tree())
            .arg(assignment("O", &self.dir))
            .args([
                format!("ARCH={}", target.kernel.arch),
                format!("LLVM={}", tools.llvm.kbuild_value()),
                format!("-j{jobs}"),
            ]);
        if !self.builder.requested().has_debug_info() {
            make = make
                .args(LINE_TABLES)
                .envs([("KRUSTFLAGS", RUST_LINE_TABLES)]);
        }
        if let Some(prelude) = self.builder.prelude() {
            let path = self.dir.join("prelude.h");
            files::write_if_changed(&path, prelude.as_bytes())?;
            make = make.arg(format!("KCPPFLAGS=-include {}", path.display()));
        }
        if let Some(fixes) = &target.kernel.rust_fixes {
            make = make.args(&fixes.variables);
        }
        if !self.builder.kconfig_fixes().is_empty() {
            make = make.arg(self.kconfig_with("Kconfig.rdmatest", "")?);
        }

        let extras = self.builder.extras;
        Ok(make
            .args(&extras.variables)
            .args(extras.coverage_variables()))
    }
}

impl Drop for Kbuild<'_> {
    fn drop(&mut self) {
        // With an older ledger, what this build changed is only made again.
        if self.builder.tools.sandbox.is_none() {
            let _ = ledger::record(&self.dir);
        }
    }
}

/// Whether make takes `name` for a file of the tree, and not for an option, a variable or a function.
pub(super) fn is_plain(name: &str) -> bool {
    name.contains('/')
        && !name.starts_with(['-', '/'])
        && !name.contains("..")
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

/// `NAME=path`, for make.
pub(super) fn assignment(name: &str, path: &Path) -> OsString {
    [name.as_ref(), "=".as_ref(), path.as_os_str()].join(OsStr::new(""))
}
