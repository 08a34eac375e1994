// SPDX-License-Identifier: GPL-2.0-only

//! Running make in the mirror.

use super::Builder;
use super::kconfig::{self, Config};
use crate::embedded;
use crate::host::cache::Key;
use crate::host::progress::Step;
use crate::host::{files, process};
use crate::mirror::Mirror;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

/// With these pinned, an edit to a module relinks no image.
const PINNED: [(&str, &str); 4] = [
    ("KBUILD_BUILD_TIMESTAMP", "Thu Jan  1 00:00:00 UTC 1970"),
    ("KBUILD_BUILD_USER", "rdmatest"),
    ("KBUILD_BUILD_HOST", "rdmatest"),
    ("KBUILD_BUILD_VERSION", "1"),
];

pub(super) const MODULE_LIST: &str = "modules.order";

/// The build folder of one target and flavour, locked.
pub(super) struct Kbuild<'a> {
    builder: &'a Builder<'a>,
    pub mirror: Mirror,
    pub dir: PathBuf,
}

impl Builder<'_> {
    /// The hash of everything that goes into the kernel.
    pub(super) fn kernel_key(&self) -> Key {
        self.key_for(&self.source.description.content)
    }

    /// The same without the C files of the RDMA subsystem, which nothing outside it includes.
    pub(super) fn base_key(&self) -> io::Result<Key> {
        let is_rdma_code = |name: &str| {
            name.starts_with("drivers/infiniband/")
                && (name.ends_with(".c") || name.ends_with(".h"))
        };
        Ok(self.key_for(&self.source.index()?.content_of(|name| !is_rdma_code(name))))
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
            .with(format!("{:?}", extras.variables()))
            .with(self.prelude().unwrap_or_default())
            .with(format!("{:?} {:?}", target.kernel, tools.versions))
            .with(include_str!("kbuild.rs"))
    }

    /// Builds the kernel in its folder, and returns the make for that, with no goal.
    pub fn make_by_hand(&self) -> io::Result<Command> {
        let kbuild = Kbuild::lock(self)?;
        kbuild.make_kernel().and_then(|()| kbuild.command())
    }

    /// A header that every file of this target's kernel includes first.
    fn prelude(&self) -> Option<&'static str> {
        embedded::text(&format!("ci/kconfig/{}-prelude.h", self.target.name))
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
        let mirror = Mirror::lock(builder.cache, builder.source)?;
        Ok(Self {
            builder,
            dir: mirror.build_dir(&builder.name()),
            mirror,
        })
    }

    /// Brings the kernel and its modules up to date.
    pub fn make_kernel(&self) -> io::Result<()> {
        let (stamp, key) = (
            self.dir.join("built"),
            self.builder.kernel_key().to_string(),
        );
        if fs::read_to_string(&stamp).is_ok_and(|built| built == key) {
            return Ok(());
        }
        files::remove(&stamp)?;
        let name = self.builder.name();
        // The base key of the last whole build, then that build's list of modules.
        let (whole, base) = (
            self.dir.join("built-whole"),
            format!("{}\n", self.builder.base_key()?),
        );
        match fs::read_to_string(&whole)
            .unwrap_or_default()
            .strip_prefix(&base)
        {
            Some(order) => {
                let step = Step::start(format_args!("building the RDMA modules of {name}"));
                self.make_modules_alone(&step, order)?;
            }
            None => {
                let step = Step::start(format_args!("building the {name} kernel"));
                files::remove(&whole)?;
                self.configure(&step)?;
                self.make(
                    &step,
                    [self.builder.target.kernel.make_target.as_str(), "modules"],
                )?;
                if self.builder.requested().is_module("INFINIBAND") {
                    files::write_atomically(
                        &whole,
                        (base + &fs::read_to_string(self.dir.join(MODULE_LIST))?).as_bytes(),
                    )?;
                }
            }
        }
        fs::write(stamp, key)
    }

    /// Spares Kconfig and the walk through the whole tree. Naming every module lets modpost resolve
    /// their symbols as it does in a whole build.
    fn make_modules_alone(&self, step: &Step, order: &str) -> io::Result<()> {
        let made = self.make(
            step,
            order
                .lines()
                .map(|object| Path::new(object).with_extension("ko")),
        );
        // Kbuild removes the list after such a build.
        made.and(fs::write(self.dir.join(MODULE_LIST), order))
    }

    fn configure(&self, step: &Step) -> io::Result<()> {
        let requested = self.builder.requested();
        let request = self.dir.join("requested.config");
        files::write_if_changed(&request, requested.text().as_bytes())?;
        self.make(
            step,
            [
                assignment("KCONFIG_ALLCONFIG", &request),
                "allnoconfig".into(),
            ],
        )?;

        let mut dropped = requested.dropped(&Config::parse(&fs::read_to_string(
            self.dir.join(".config"),
        )?));
        let theirs: Vec<&str> = self.builder.extras.kconfig.names().collect();
        if let Some(name) = dropped.iter().find(|name| theirs.contains(name)) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("Kconfig did not give CONFIG_{name} the value that --kconfig asks for"),
            ));
        }
        dropped.retain(|name| !self.builder.target.may_lose(name));
        if dropped.is_empty() {
            return Ok(());
        }
        // An option that this tree has never heard of is no loss.
        let mut lost = Vec::new();
        for (name, _) in self
            .builder
            .source
            .index()?
            .files()
            .filter(|(name, _)| name.contains("Kconfig") && !name.starts_with("Documentation/"))
        {
            let text = fs::read_to_string(self.mirror.tree().join(name)).unwrap_or_default();
            lost.extend(
                dropped
                    .extract_if(.., |option| {
                        text.contains(*option) && kconfig::defines(&text, option)
                    })
                    .map(|option| format!("CONFIG_{option}")),
            );
        }
        if lost.is_empty() {
            return Ok(());
        }
        Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!(
                "Kconfig dropped {}, which {} needs",
                lost.join(", "),
                self.builder.target.name
            ),
        ))
    }

    pub fn make<S: AsRef<OsStr>>(
        &self,
        step: &Step,
        arguments: impl IntoIterator<Item = S>,
    ) -> io::Result<()> {
        let mut make = self.command()?;
        make.args(arguments);
        process::run_logged(make, step, &self.builder.log)
    }

    fn command(&self) -> io::Result<Command> {
        let Builder {
            tools,
            target,
            jobs,
            ..
        } = self.builder;
        let mut make = tools.command("make");
        make.envs(PINNED)
            .arg("-C")
            .arg(self.mirror.tree())
            .arg(assignment("O", &self.dir));
        make.args([
            format!("ARCH={}", target.kernel.arch),
            format!("LLVM={}", tools.llvm.kbuild_value()),
            format!("-j{jobs}"),
        ]);
        if let Some(prelude) = self.builder.prelude() {
            let path = self.dir.join("prelude.h");
            files::write_if_changed(&path, prelude.as_bytes())?;
            make.arg(format!("KCPPFLAGS=-include {}", path.display()));
        }
        make.args(self.builder.extras.variables());
        Ok(make)
    }
}

/// `NAME=path`, for make.
pub(super) fn assignment(name: &str, path: &Path) -> OsString {
    [name.as_ref(), "=".as_ref(), path.as_os_str()].join(OsStr::new(""))
}
