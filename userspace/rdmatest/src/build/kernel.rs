// SPDX-License-Identifier: GPL-2.0-only

//! The kernel image, with its own modules and configuration.

use super::kbuild::Kbuild;
use super::{Builder, Config, Error, ModuleSet};
use rdmatest_protocol::Side;
use std::path::{Path, PathBuf};
use std::{fs, io};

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

    /// What the tree's umad header means to one kind of process.
    pub fn layouts(&self, side: Side) -> PathBuf {
        layouts_file(&self.dir, side)
    }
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
        self.store_modules(&kbuild.dir, dir)
    }
}
