// SPDX-License-Identifier: GPL-2.0-only

//! A tar archive of built kernels, and of all that their guests boot.

use crate::host::cache::{Cache, Key, seal};
use crate::host::embedded;
use crate::host::{files, interrupt};
use crate::kernel::builder::{Builder, Error, Kernel, ModuleSet, Products};
use crate::model::subject::Description;
use crate::model::subject::Versions;
use crate::model::target::{Abi, Flavour, Target};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

const MANIFEST: &str = "manifest.json";
const MAX_GIB: u64 = 4;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// The hash of the guest's code, which only the host command that it was built with can drive.
    suite: String,
    pub tree: Description,
    pub compilers: Versions,
    pub kernels: Vec<(String, Flavour)>,
}

fn suite() -> String {
    embedded::extend_key(Key::default(), &["userspace/", "rust-modules/"]).to_string()
}

/// A bundle's files, in a folder of the cache.
pub struct Bundle {
    dir: TempDir,
    pub manifest: Manifest,
}

/// The files for one target and flavour.
pub struct Part {
    dir: PathBuf,
}

impl Bundle {
    pub fn new(cache: &Cache, tree: Description, compilers: Versions) -> io::Result<Self> {
        Ok(Self {
            dir: cache.scratch()?,
            manifest: Manifest {
                suite: suite(),
                tree,
                compilers,
                kernels: Vec::new(),
            },
        })
    }

    pub fn part(&self, target: &Target, flavour: Flavour) -> Part {
        Part {
            dir: self.dir.path().join(format!("{}-{flavour}", target.name)),
        }
    }

    /// Builds one kernel and what goes with it.
    pub fn add(&mut self, builder: &Builder<'_>) -> Result<()> {
        let dir = self.part(builder.target, builder.flavour).dir;
        let kernel = builder.kernel()?;
        fs::create_dir_all(dir.join("kernel"))?;
        for path in files::children(&kernel.dir) {
            fs::copy(
                &path,
                dir.join("kernel")
                    .join(path.file_name().unwrap_or_default()),
            )?;
        }
        let mut modules = kernel.modules.clone();
        if kernel.config.has("RUST") {
            let ours = builder.our_modules(&kernel)?;
            ours.save(&dir.join("modules"))?;
            modules.extend(ours);
        }
        builder.symbols(&kernel, &modules, &dir.join("symbols"))?;
        for (_, abi) in builder.target.processes() {
            fs::copy(builder.driver(abi)?, dir.join(&abi.rust_target))?;
        }
        self.manifest
            .kernels
            .push((builder.target.name.into(), builder.flavour));
        Ok(())
    }

    /// This program goes in too, for the host that runs the bundle.
    pub fn pack(&self, to: &Path) -> io::Result<()> {
        let dir = self.dir.path();
        fs::copy("/proc/self/exe", dir.join("rdmatest"))?;
        fs::write(
            dir.join(MANIFEST),
            serde_json::to_vec_pretty(&self.manifest)?,
        )?;
        seal::apply(dir)?;
        files::replace(to, |file| {
            let mut archive = tar::Builder::new(file);
            archive.mode(tar::HeaderMode::Deterministic);
            // `unpack` takes only plain files, and PowerPC's symbol files have holes.
            archive.sparse(false);
            for path in files::walk(dir).collect::<BTreeSet<_>>() {
                archive.append_path_with_name(
                    &path,
                    path.strip_prefix(dir).map_err(io::Error::other)?,
                )?;
            }
            archive.finish()
        })
    }

    /// Whether the file at `path` is one, of any release.
    pub fn is_at(path: &Path) -> bool {
        let names = || -> io::Result<BTreeSet<PathBuf>> {
            let mut archive = tar::Archive::new(File::open(path)?);
            let entries = archive.entries_with_seek()?;
            entries.map(|entry| Ok(entry?.path()?.into())).collect()
        };
        names().is_ok_and(|names| {
            names.contains(Path::new(MANIFEST)) && names.contains(Path::new("rdmatest"))
        })
    }

    pub fn unpack(cache: &Cache, path: &Path) -> Result<Self> {
        let dir = cache.scratch()?;
        interrupt::exit_during(|| Ok(Self::unpack_into(dir, path)))?
            .with_context(|| format!("the bundle {}", path.display()))
    }

    fn unpack_into(dir: TempDir, path: &Path) -> Result<Self> {
        const DAMAGED: &str = "it is damaged, cut off, or no bundle";
        let file = File::open(path)?;
        ensure!(
            file.metadata()?.len() <= MAX_GIB << 30,
            "it is larger than {MAX_GIB} GiB"
        );
        let mut archive = tar::Archive::new(io::Read::take(BufReader::new(file), MAX_GIB << 30));
        for entry in archive.entries()? {
            // The reader's own message would quote the damaged bytes.
            let mut entry = entry
                .ok()
                .filter(|entry| entry.header().entry_type().is_file())
                .context(DAMAGED)?;
            entry
                .unpack_in(dir.path())
                .context("it cannot be unpacked; it is cut off, or the disk is full")?;
        }
        ensure!(seal::is_intact(dir.path()), DAMAGED);
        let manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(dir.path().join(MANIFEST))?)?;
        ensure!(
            manifest["suite"] == suite(),
            "another version of rdmatest built it; `tar -xf BUNDLE rdmatest` gets you that one"
        );
        Ok(Self {
            manifest: serde_json::from_value(manifest)?,
            dir,
        })
    }
}

impl Products for Part {
    fn kernel(&self) -> Result<Kernel, Error> {
        Kernel::load(self.dir.join("kernel")).map_err(Error::Host)
    }

    fn our_modules(&self, _: &Kernel) -> Result<ModuleSet, Error> {
        ModuleSet::load(&self.dir.join("modules")).map_err(Error::Host)
    }

    fn driver(&self, abi: &Abi) -> Result<PathBuf, Error> {
        Ok(self.dir.join(&abi.rust_target))
    }

    fn symbols(&self, _: &Kernel, _: &ModuleSet, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to)?;
        files::children(self.dir.join("symbols")).try_for_each(|file| {
            fs::copy(&file, to.join(file.file_name().unwrap_or_default())).map(drop)
        })
    }

    fn builder(&self) -> Option<&Builder<'_>> {
        None
    }
}
