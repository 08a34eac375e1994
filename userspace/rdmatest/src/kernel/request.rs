// SPDX-License-Identifier: GPL-2.0-only

//! Which kernels a command asks for.

use super::Workbench;
use super::builder::{Extras, all_fixes};
use super::source::git::Repository;
use super::source::package::Version;
use super::source::{Origin, Patch};
use crate::host::cache::Cache;
use crate::model::catalogue::Test;
use crate::model::target::{Accel, Flavour, Qemu, Target};
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;

/// Which kernels to build, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// With neither this nor `version`: the tree that we are in, else the default package.
    pub tree: Option<PathBuf>,
    pub version: Option<Version>,
    pub commit: Option<String>,
    /// Build fixes for the commits that are checked out.
    pub patches: Vec<PathBuf>,
    /// Changes on top of the tree.
    pub applied: Vec<PathBuf>,
    /// Builds with each of our patches for known issues that fits.
    pub fix_known_issues: bool,
    /// Builds the full kernel, whether or not a test needs that.
    pub full: bool,
    /// Names, or `all`.
    pub targets: Vec<String>,
    pub flavours: Vec<Flavour>,
    /// A whole `.config` under ours.
    pub config: Option<PathBuf>,
    /// Fragments on top of ours.
    pub kconfig: Vec<PathBuf>,
    /// `NAME=VALUE`, for make.
    pub make: Vec<String>,
    pub jobs: Option<u16>,
    pub accel: Accel,
    pub offline: bool,
}

/// Checked options. Making this installs and builds nothing, so a mistake is reported at once.
pub struct Request {
    pub options: Options,
    pub targets: Vec<Target>,
    pub extras: Extras,
    pub origin: Origin,
    pub patches: Vec<Patch>,
}

impl Request {
    /// For a command that tests one tree, which must then have every `--patch`.
    pub fn check(options: &Options) -> Result<Self> {
        ensure!(
            options.patches.is_empty() || options.commit.is_some(),
            "--patch is for commits, and none is checked out; add --commit HEAD"
        );
        let mut request = Self::check_tree(options)?;
        request.expect_patches()?;
        request.apply(&options.applied).map(|()| request)
    }

    /// Puts the patches in these `files` on top of its tree.
    pub fn apply(&mut self, files: &[PathBuf]) -> Result<()> {
        let patches: Result<Vec<_>, _> = files.iter().map(|path| Patch::load(path)).collect();
        self.origin = self.origin.with(&patches.context("--apply")?);
        Ok(())
    }

    /// A patch that is left out of the tree under test would give its verdict to another tree.
    pub fn expect_patches(&self) -> Result<()> {
        for patch in &self.patches {
            let path = patch.path.display();
            match &self.origin {
                Origin::Commit { repository, id, .. } => ensure!(
                    patch.fits_or_is_in(repository, id)?,
                    "--patch {path} does not apply to {id:.12}, which does not have it already"
                ),
                origin => ensure!(
                    patch.is_in_work_tree(&origin.repository()?)?,
                    "--patch {path} would be applied to the base and not to the tree under test, which \
                     lacks it. To test a change, apply it to your tree; for a build fix, add --commit HEAD"
                ),
            }
        }
        Ok(())
    }

    /// For a command that chooses its commits itself.
    pub fn check_with_own_commits(options: &Options) -> Result<Self> {
        ensure!(
            options.commit.is_none() && options.version.is_none(),
            "this command takes neither --commit nor --kernel"
        );
        Self::check_for_commits(options)
    }

    /// For a command that checks out commits, with or without `--commit`.
    pub fn check_for_commits(options: &Options) -> Result<Self> {
        ensure!(
            options.applied.is_empty(),
            "--apply is for one tree; `review` compares a tree with and without patches"
        );
        Self::check_tree(options)
    }

    fn check_tree(options: &Options) -> Result<Self> {
        let mut targets = Target::select(&options.targets)?;
        for target in &mut targets {
            target.is_full = options.full;
            if let Some(why) = target.host_obstacle() {
                bail!(why);
            }
            let qemu = target.qemu().filter(|_| options.accel == Accel::Kvm);
            if let Some(why) = qemu.and_then(Qemu::kvm_obstacle) {
                bail!("--accel kvm cannot be used for {}: {why}", target.name);
            }
        }
        let mut request = Self {
            options: options.clone(),
            targets,
            extras: Extras::load(options.config.as_deref(), &options.kconfig, &options.make)?,
            origin: match (&options.tree, &options.version) {
                (Some(tree), _) => Origin::tree(tree)?,
                (None, Some(version)) => Origin::Package(version.clone()),
                (None, None) => Origin::here()?,
            },
            patches: options
                .patches
                .iter()
                .map(|path| Patch::load(path))
                .collect::<Result<_, _>>()
                .context("--patch")?,
        };
        if options.fix_known_issues {
            request.extras.fixes = all_fixes();
        }
        if let Some(revision) = &options.commit {
            let repository = request.origin.repository()?;
            request.origin = request.commit(&repository, &repository.resolve(revision)?);
        }
        Ok(request)
    }

    /// Asks for the full kernel of each target on which one of `tests` needs that.
    pub fn provide_for(&mut self, tests: &[Test]) {
        for target in &mut self.targets {
            target.is_full |= target.needs_full_kernel_for(tests);
        }
    }

    /// A commit, with the build fixes.
    pub fn commit(&self, repository: &Repository, id: &str) -> Origin {
        Origin::Commit {
            repository: repository.clone(),
            id: id.into(),
            patches: self.patches.clone(),
        }
    }

    /// Each target with each flavour, once.
    pub fn kernels(&self) -> Vec<(&Target, Flavour)> {
        self.kernels_of(&self.targets)
    }

    /// Each of `targets` with each of its flavours.
    pub fn kernels_of<'a>(&self, targets: &'a [Target]) -> Vec<(&'a Target, Flavour)> {
        let flavours = [Flavour::Fast, Flavour::Debug]
            .into_iter()
            .filter(|flavour| self.options.flavours.contains(flavour));
        flavours
            .flat_map(|flavour| targets.iter().map(move |target| (target, flavour)))
            .collect()
    }

    /// Gets the tools and the source.
    pub fn set_up<'a>(&'a self, cache: &'a Cache) -> Result<Workbench<'a>> {
        Workbench::set_up(cache, self, &self.origin)
    }
}
