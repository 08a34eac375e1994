// SPDX-License-Identifier: GPL-2.0-only

//! The kernel image, with its own modules and configuration.

use super::kbuild::Kbuild;
use super::{Builder, Config, Error, ModuleSet};
use crate::host::files;
use rdmatest_protocol::Side;
use std::path::{Path, PathBuf};
use std::{fs, io};

const NOTES: &str = "gcno";

/// A built kernel.
pub struct Kernel {
    dir: PathBuf,
    pub config: Config,
    /// As `uname -r` prints it.
    pub release: String,
    pub modules: ModuleSet,
}

impl Kernel {
    fn load(dir: PathBuf) -> io::Result<Self> {
        Ok(Self {
            config: Config::parse(&fs::read_to_string(dir.join("config"))?),
            release: fs::read_to_string(dir.join("release"))?.trim().into(),
            modules: ModuleSet::load(&dir)?,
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

    /// Whether the two boot the same bytes.
    pub fn is_same_as(&self, other: &Self) -> io::Result<bool> {
        for path in files::children(&self.dir).filter(|path| path.is_file()) {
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

fn store_coverage_notes(build: &Path, to: &Path) -> io::Result<()> {
    let notes = files::walk(&build.join("drivers/infiniband"))
        .filter(|path| path.extension().is_some_and(|own| own == NOTES));
    for path in notes {
        let name = path.strip_prefix(build).map_err(io::Error::other)?;
        files::write_atomically(&to.join(name), &fs::read(&path)?)?;
    }
    Ok(())
}

fn layouts_file(dir: &Path, side: Side) -> PathBuf {
    dir.join(format!("layouts-{side}"))
}

impl Builder<'_> {
    /// Finds or builds the kernel.
    pub fn kernel(&self) -> Result<Kernel, Error> {
        let recipe = [
            include_str!("kernel.rs"),
            include_str!("layouts.rs"),
            include_str!("modules.rs"),
        ];
        let key = self
            .kernel_key()
            .with(recipe.concat())
            .with(format!("{:?}", self.target.processes().collect::<Vec<_>>()));
        let entry = self.cache.path("kernels", key);
        let find_or_build = || {
            if !entry.exists() {
                let kbuild = Kbuild::lock(self)?;
                // The run that we waited for may have built it.
                if !entry.exists() {
                    kbuild.make_kernel()?;
                    self.cache
                        .publish(&entry, |dir| self.store_kernel(&kbuild, dir))?;
                }
            }
            Kernel::load(entry.clone())
        };
        find_or_build().map_err(Error::Kernel)
    }

    fn store_kernel(&self, kbuild: &Kbuild<'_>, dir: &Path) -> io::Result<()> {
        for (from, to) in [
            (self.target.kernel.image.as_str(), "image"),
            (".config", "config"),
            ("include/config/kernel.release", "release"),
        ] {
            fs::copy(kbuild.dir.join(from), dir.join(to))?;
        }
        for (side, abi) in self.target.processes() {
            fs::write(
                layouts_file(dir, side),
                self.read_layouts(&kbuild.mirror.tree(), abi)?,
            )?;
        }
        if self.extras.coverage {
            store_coverage_notes(&kbuild.dir, &dir.join(NOTES))?;
        }
        self.store_modules(&kbuild.dir, dir)
    }
}
