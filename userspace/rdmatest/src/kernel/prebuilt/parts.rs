// SPDX-License-Identifier: GPL-2.0-only

//! Finding a kernel's parts among the files of a build folder, of packages or of TuxMake.

use crate::host::files;
use crate::model::target::Target;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Parts {
    pub config: PathBuf,
    pub image: PathBuf,
    /// The folder that has `rdma/ib_user_mad.h`.
    pub headers: PathBuf,
    /// Each may be compressed.
    pub modules: BTreeMap<String, PathBuf>,
    pub built_in: Vec<String>,
    pub symbol_map: Option<PathBuf>,
    /// A folder against which make can build Rust modules.
    pub build: Option<PathBuf>,
}

fn module_name(path: &Path) -> Option<String> {
    let (name, rest) = path.file_name()?.to_str()?.split_once(".ko")?;
    ["", ".xz", ".zst", ".gz"]
        .contains(&rest)
        .then(|| name.replace('-', "_"))
}

impl Parts {
    pub fn find(folders: &[PathBuf], target: &Target) -> Result<Self> {
        let mut all = Vec::from_iter(folders.iter().flat_map(|folder| files::walk(folder)));
        all.retain(|path| path.is_file());
        // The nearest to the top is the kernel's own, and not that of a tool or a test.
        all.sort_by_cached_key(|path| (path.components().count(), path.clone()));
        let named = |is_it: &dyn Fn(&str) -> bool| {
            let has_name = |path: &&PathBuf| {
                path.file_name()
                    .and_then(|name| name.to_str())
                    .is_some_and(is_it)
            };
            all.iter().find(has_name).cloned()
        };
        let image = target.kernel.image.rsplit('/').next().unwrap_or_default();
        let lines = |path: PathBuf| {
            Vec::from_iter(
                fs::read_to_string(path)
                    .unwrap_or_default()
                    .lines()
                    .map(PathBuf::from),
            )
        };

        // A build folder may still have the modules of an earlier configuration.
        let is_build = |folder: &&PathBuf| {
            folder.join("modules.order").exists() && folder.join("Makefile").exists()
        };
        let built = folders.iter().find(is_build);
        let modules = match built {
            Some(top) => lines(top.join("modules.order"))
                .iter()
                .map(|object| top.join(object).with_extension("ko"))
                .collect(),
            None => all.clone(),
        };
        let sources = folders
            .iter()
            .map(|folder| folder.join("source/include/uapi/rdma/ib_user_mad.h"));
        let header = sources
            .chain(all.iter().cloned())
            .find(|path| path.ends_with("rdma/ib_user_mad.h") && path.exists());
        let metadata = named(&|name| name == "libkernel.rmeta");
        let grandparent = |path: PathBuf| Some(path.parent()?.parent()?.to_owned());
        Ok(Self {
            config: named(&|name| {
                name == ".config" || name == "config" || name.starts_with("config-")
            })
            .context("it has no .config")?,
            image: named(&|name| {
                name == image || name.starts_with("vmlinuz") || name.starts_with("vmlinux-")
            })
            .with_context(|| format!("it has no {image} or vmlinuz"))?,
            headers: header.and_then(grandparent).context(
                "it has no rdma/ib_user_mad.h; name its headers with another --prebuilt",
            )?,
            modules: modules
                .into_iter()
                .filter_map(|path| Some((module_name(&path)?, path)))
                .collect(),
            built_in: named(&|name| name == "modules.builtin")
                .map(lines)
                .unwrap_or_default()
                .iter()
                .filter_map(|path| module_name(path))
                .collect(),
            symbol_map: named(&|name| name.starts_with("System.map")),
            build: metadata
                .and_then(grandparent)
                .filter(|top| top.join("Module.symvers").exists()),
        })
    }

    /// Lays the headers out in `dir` as a source tree has them.
    pub fn link_headers(&self, target: &Target, dir: &Path) -> std::io::Result<()> {
        let own = format!("arch/{}/include/uapi", target.native.uapi_arch);
        // Installed headers have those of their architecture among the rest.
        let of_source = self.headers.join("../..").join(&own);
        let arch = if of_source.exists() {
            &of_source
        } else {
            &self.headers
        };
        for (from, to) in [
            (&self.headers, dir.join("include/uapi")),
            (arch, dir.join(own)),
        ] {
            fs::create_dir_all(to.parent().unwrap_or(dir))?;
            std::os::unix::fs::symlink(from, to)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(names: &str) -> Result<String> {
        let dir = tempfile::tempdir().unwrap();
        for name in names.split(' ') {
            files::write_atomically(&dir.path().join(name), b"d/new-one.o\n").unwrap();
        }
        let parts = Parts::find(&[dir.path().into()], &Target::named("x86_64"))?;
        let paths = [&parts.config, &parts.image, &parts.headers]
            .into_iter()
            .chain(parts.modules.values());
        Ok(
            Vec::from_iter(paths.map(|path| path.strip_prefix(&dir).unwrap().to_str().unwrap()))
                .join(" "),
        )
    }

    #[test]
    fn each_layout_gives_its_own_parts() {
        for (names, expected) in [
            (
                "Makefile .config modules.order tools/a/config arch/x86/boot/bzImage source/include/uapi/rdma/ib_user_mad.h d/new-one.ko d/stale.ko",
                ".config arch/x86/boot/bzImage source/include/uapi d/new-one.ko",
            ),
            (
                "boot/config-7.3 boot/vmlinuz-7.3 usr/src/h/include/uapi/rdma/ib_user_mad.h lib/modules.order lib/a.ko.xz lib/a.ko.cmd",
                "boot/config-7.3 boot/vmlinuz-7.3 usr/src/h/include/uapi lib/a.ko.xz",
            ),
            (
                "config bzImage include/rdma/ib_user_mad.h",
                "config bzImage include",
            ),
        ] {
            assert_eq!(find(names).unwrap(), expected);
        }
        assert!(
            find("config bzImage")
                .unwrap_err()
                .to_string()
                .contains("headers")
        );
    }
}
