// SPDX-License-Identifier: GPL-2.0-only

//! The kernel image, with its own modules and configuration.

use super::kbuild::Kbuild;
use super::{Builder, Extras, Foreign, ModuleSet, configure, headers, probes, symbols};
use crate::host::cache::{Cache, Key};
use crate::host::embedded;
use crate::host::files;
use crate::kernel::tools::Toolchain;
use crate::model::config::Config;
use crate::model::rdma_code;
use crate::model::target::Abi;
use crate::protocol::Side;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

const NOTES: &str = "gcno";
const INTERFACE: &str = "interface";
const FACTS: &str = "facts.json";

/// What is known of a kernel beside its `.config`.
#[derive(Serialize, Deserialize)]
pub struct Facts {
    /// Whether its source has each feature. One that could not be decided is absent.
    pub features: BTreeMap<String, bool>,
    /// How its build differs from a plain one.
    pub build_changes: Vec<String>,
    #[serde(default)]
    pub has_hook: bool,
    /// The patches for known issues that it has.
    #[serde(default)]
    pub fixes: Vec<String>,
    /// Only for a prebuilt kernel.
    pub foreign: Option<Foreign>,
}

impl Facts {
    pub fn save(&self, dir: &Path) -> io::Result<()> {
        fs::write(dir.join(FACTS), serde_json::to_vec(self)?)
    }
}

/// A built kernel.
pub struct Kernel {
    pub dir: PathBuf,
    pub config: Config,
    /// As `uname -r` prints it.
    pub release: String,
    pub modules: ModuleSet,
    pub facts: Facts,
}

impl Kernel {
    pub fn load(dir: PathBuf) -> io::Result<Self> {
        Ok(Self {
            config: Config::parse(&fs::read_to_string(dir.join("config"))?),
            release: fs::read_to_string(dir.join("release"))?.trim().into(),
            modules: ModuleSet::load(&dir)?,
            facts: serde_json::from_slice(&fs::read(dir.join(FACTS))?)?,
            dir,
        })
    }

    pub fn image(&self) -> PathBuf {
        self.dir.join("image")
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir.join("config")
    }

    /// The folder of the compiler's notes for gcov, by their paths in the build.
    pub fn coverage_notes(&self) -> PathBuf {
        self.dir.join(NOTES)
    }

    /// The hash of everything that a module from outside the tree is built against.
    pub(super) fn interface(&self) -> io::Result<String> {
        fs::read_to_string(self.dir.join(INTERFACE))
    }

    /// Whether the two boot the same bytes.
    pub fn is_same_as(&self, other: &Self) -> io::Result<bool> {
        let booted = |path: &PathBuf| {
            path.ends_with("image") || path.extension().is_some_and(|kind| kind == "ko")
        };
        for path in files::children(&self.dir).filter(booted) {
            let theirs = other.dir.join(path.file_name().unwrap_or_default());
            if !theirs.exists() || fs::read(&path)? != fs::read(theirs)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the tree's umad header means to one kind of process.
    pub fn layouts(&self, side: Side) -> PathBuf {
        layouts_file(&self.dir, side)
    }
}

fn store_coverage_notes(build: &Path, extras: &Extras, to: &Path) -> io::Result<()> {
    let further = extras
        .counted
        .iter()
        .map(|object| build.join(object).with_extension(NOTES));
    let own = |prefix: &str| match prefix.ends_with('/') {
        true => Vec::from_iter(files::walk(&build.join(prefix))),
        false => vec![build.join(prefix).with_extension(NOTES)],
    };
    let notes = rdma_code::PREFIXES
        .into_iter()
        .flat_map(own)
        .filter(|path| path.extension().is_some_and(|own| own == NOTES))
        .chain(further)
        .filter(|path| path.exists());
    for path in notes {
        let name = path.strip_prefix(build).map_err(io::Error::other)?;
        files::write_atomically(&to.join(name), &fs::read(&path)?)?;
    }
    Ok(())
}

pub fn layouts_file(dir: &Path, side: Side) -> PathBuf {
    dir.join(format!("layouts-{side}"))
}

/// `KEY VALUE` lines for the tests `*.abi.*`.
pub fn read_layouts(
    cache: &Cache,
    tools: &Toolchain,
    tree: &Path,
    abi: &Abi,
) -> io::Result<String> {
    const FROZEN: [&str; 9] = [
        "ib_user_mad",
        "ib_user_verbs",
        "ib_user_ioctl_cmds",
        "ib_user_ioctl_verbs",
        "rdma_user_ioctl_cmds",
        "rdma_user_cm",
        "rdma_user_rxe",
        "siw-abi",
        "rdma_netlink",
    ];
    let mut names = FROZEN
        .map(|name| PathBuf::from(format!("rdma/{name}.h")))
        .to_vec();
    names.push("linux/rds.h".into());
    let values = headers::read(cache, tools, tree, abi, &names)?;
    Ok(values
        .iter()
        .map(|(key, value)| format!("{key} {value}\n"))
        .collect())
}

impl Builder<'_> {
    pub(super) fn find_or_build_kernel(&self) -> io::Result<Kernel> {
        let recipe = [
            include_str!("kernel.rs"),
            include_str!("headers.rs"),
            include_str!("modules.rs"),
            embedded::text("ci/fixtures.toml").unwrap_or_default(),
        ];
        let key = self
            .kernel_key()
            .with(recipe.concat())
            .with(format!("{:?}", self.target.processes().collect::<Vec<_>>()));
        let entry = self.entry("kernels", &key);
        self.cache.find_or_make(
            &entry,
            || Kbuild::lock(self),
            |kbuild, dir| {
                kbuild.make_kernel()?;
                self.store_symbols(&kbuild.dir, &entry)?;
                self.store_kernel(kbuild, dir)
            },
        )?;
        Kernel::load(entry)
    }

    fn store_kernel(&self, kbuild: &Kbuild<'_>, dir: &Path) -> io::Result<()> {
        for (from, to) in [
            (self.target.kernel.image.as_str(), "image"),
            (".config", "config"),
            ("include/config/kernel.release", "release"),
        ] {
            fs::copy(kbuild.dir.join(from), dir.join(to))?;
        }
        if self.target.kernel.image == symbols::VMLINUX {
            let strip = self.tools.command(self.tools.llvm.program("llvm-strip"));
            strip
                .args(["--strip-debug", "image"])
                .working_in(dir)
                .output()?;
            // UML runs it, and in a sandbox the strip cannot keep its mode.
            fs::set_permissions(dir.join("image"), fs::Permissions::from_mode(0o755))?;
        }
        let config = Config::parse(&fs::read_to_string(dir.join("config"))?);
        let fixes = self
            .target
            .kernel
            .rust_fixes
            .iter()
            .filter(|_| config.has("RUST"));
        let facts = Facts {
            features: probes::features(self.source)?,
            build_changes: fixes
                .flat_map(|fixes| fixes.about.clone())
                .chain(kbuild.patched.describe(self.target))
                .chain(self.extras.describe(&config))
                .chain(self.has_hook.then(|| "with the explorer's hook".into()))
                .chain(configure::lost_rust(self, &config))
                .collect(),
            has_hook: self.has_hook,
            fixes: kbuild
                .patched
                .fixes
                .iter()
                .map(ToString::to_string)
                .collect(),
            foreign: None,
        };
        facts.save(dir)?;
        let base = self.base_key()?;
        for (side, abi) in self.target.processes() {
            let key = base
                .clone()
                .with(format!("{abi:?}"))
                .with(include_str!("headers.rs"))
                .with(include_str!("kernel.rs"));
            let layouts = self.cache.recall(&key).map_or_else(
                || read_layouts(self.cache, self.tools, &kbuild.mirror.tree(), abi),
                Ok,
            )?;
            if self.tools.sandbox.is_none() {
                self.cache.remember(&key, &layouts)?;
            }
            fs::write(layouts_file(dir, side), layouts)?;
        }
        let exports = fs::read_to_string(kbuild.dir.join("Module.symvers"))?;
        let exports: std::collections::BTreeSet<&str> = exports.lines().collect();
        fs::write(
            dir.join(INTERFACE),
            exports.into_iter().fold(base, Key::with).to_string(),
        )?;
        if self.extras.coverage {
            store_coverage_notes(&kbuild.dir, self.extras, &dir.join(NOTES))?;
        }
        super::store_modules(self.tools, &kbuild.dir, dir)
    }
}
