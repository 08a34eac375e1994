// SPDX-License-Identifier: GPL-2.0-only

//! Loadable modules: building ours out of tree, and storing any with their dependencies.

use super::kbuild::{Kbuild, assignment};
use super::{Builder, Error, Kernel, probes, symbols};
use crate::host::cache::Key;
use crate::host::embedded;
use crate::host::files;
use crate::host::progress::Step;
use crate::kernel::tools::Toolchain;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

const SOURCES: &[&str] = &["rust-modules/"];

/// Modules by name, each with its file and the modules that it depends on.
#[derive(Clone, Debug, Default)]
pub struct ModuleSet(BTreeMap<String, (PathBuf, Vec<String>)>);

impl ModuleSet {
    pub fn load(dir: &Path) -> io::Result<Self> {
        let depends: BTreeMap<String, Vec<String>> =
            serde_json::from_slice(&fs::read(dir.join("depends.json"))?)?;
        let entry = |(name, depends): (String, _)| {
            (name.clone(), (dir.join(format!("{name}.ko")), depends))
        };
        Ok(Self(depends.into_iter().map(entry).collect()))
    }

    /// Makes `dir` a folder that [`ModuleSet::load`] reads.
    pub fn save(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir)?;
        for (name, (file, _)) in &self.0 {
            fs::copy(file, dir.join(format!("{name}.ko")))?;
        }
        let depends: BTreeMap<_, _> = self
            .0
            .iter()
            .map(|(name, (_, depends))| (name, depends))
            .collect();
        fs::write(dir.join("depends.json"), serde_json::to_vec(&depends)?)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The modules that the one of this `name` uses itself.
    pub fn needed_by(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], |(_, depends)| depends)
    }

    /// The folder of each module's file.
    pub(super) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.values().filter_map(|(file, _)| file.parent())
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// `wanted` and what they depend on, in an order in which they load.
    pub fn load_order<'a>(
        &'a self,
        wanted: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<Vec<(&'a str, &'a Path)>> {
        let mut order = Vec::new();
        wanted
            .into_iter()
            .try_for_each(|name| self.visit(name, &mut Vec::new(), &mut order))?;
        Ok(order)
    }

    fn visit<'a>(
        &'a self,
        name: &'a str,
        path: &mut Vec<&'a str>,
        order: &mut Vec<(&'a str, &'a Path)>,
    ) -> io::Result<()> {
        if order.iter().any(|(done, _)| *done == name) {
            return Ok(());
        }
        let (file, depends) = self
            .0
            .get(name)
            .ok_or_else(|| io::Error::other(format!("the build made no {name}.ko")))?;
        if path.contains(&name) {
            return Err(io::Error::other(format!("{name}.ko depends on itself")));
        }
        path.push(name);
        depends
            .iter()
            .try_for_each(|dependency| self.visit(dependency, path, order))?;
        path.pop();
        order.push((name, file));
        Ok(())
    }
}

impl Builder<'_> {
    pub(super) fn find_or_build_modules(&self, kernel: &Kernel) -> io::Result<ModuleSet> {
        let key = Key::default()
            .with(kernel.interface()?)
            .with(include_str!("modules.rs"));
        let entry = self.entry("modules", &embedded::extend_key(key, SOURCES));
        self.cache.find_or_make(
            &entry,
            || Kbuild::lock(self),
            |kbuild, dir| {
                let build = self.make_our_modules(kbuild, "rdmatest-modules", &[])?;
                self.store_symbols(&build, &entry)?;
                store_modules(self.tools, &build, dir)
            },
        )?;
        ModuleSet::load(&entry)
    }

    /// Fails on any warning of clippy's, with the kernel's own choice of lints.
    pub fn clippy_our_modules(&self) -> Result<(), Error> {
        let strict = ["CLIPPY=1", "KRUSTFLAGS=-Dwarnings", "KCFLAGS=-Werror"];
        let lint = || self.make_our_modules(&Kbuild::lock(self)?, "rdmatest-clippy", &strict);
        lint().map(drop).map_err(Error::Modules)
    }

    fn make_our_modules(
        &self,
        kbuild: &Kbuild<'_>,
        output: &str,
        variables: &[&str],
    ) -> io::Result<PathBuf> {
        kbuild.make_kernel()?;
        let step = Step::start(format_args!("building our modules for {}", self.name()));
        let output = kbuild.dir.join(output);
        fs::create_dir_all(&output)?;
        let places = if probes::has_module_output(self.source)? {
            let sources = kbuild.dir.join("rdmatest-sources");
            embedded::extract(SOURCES, &sources)?;
            vec![
                assignment("M", &sources.join("rust-modules")),
                assignment("MO", &output),
            ]
        } else {
            // This Kbuild writes beside the sources.
            for (name, bytes) in embedded::under(SOURCES) {
                files::write_if_changed(&output.join(&name[SOURCES[0].len()..]), bytes)?;
            }
            vec![assignment("M", &output)]
        };
        kbuild.make(
            &step,
            places
                .into_iter()
                .chain(variables.iter().map(OsString::from))
                .chain(["modules".into()]),
        )?;
        Ok(output)
    }
}

/// Copies the modules that the last make in `build` made, and no stale ones.
pub fn store_modules(tools: &Toolchain, build: &Path, to: &Path) -> io::Result<()> {
    let mut depends = BTreeMap::new();
    // The build id is a hash of the line tables too, and so of paths and blank lines.
    let mut strip = tools
        .command(tools.llvm.program("llvm-strip"))
        .args(["--strip-debug", "--remove-section=.note.gnu.build-id"])
        .working_in(to);
    let modules = BTreeMap::from_iter(symbols::modules_in(build)?);
    for (name, module) in &modules {
        let stored = to.join(format!("{name}.ko"));
        fs::copy(module, &stored)?;
        strip = strip.arg(stored);
        let mut own = dependencies(&fs::read_to_string(module.with_extension("mod.c"))?);
        own.extend(checksum_module(name, &modules));
        depends.insert(name, own);
    }
    strip.output()?;
    fs::write(to.join("depends.json"), serde_json::to_vec(&depends)?)
}

/// The one of `modules` from which an older kernel's crypto API gets the checksum for `name`.
/// That API would ask modprobe for it, which guests lack.
pub fn checksum_module(name: &str, modules: &BTreeMap<String, PathBuf>) -> Option<String> {
    let provider = match name {
        "rdma_rxe" => "crc32_generic",
        "siw" | "libcrc32c" => "crc32c_generic",
        _ => return None,
    };
    modules.contains_key(provider).then(|| provider.into())
}

/// From the source that modpost wrote for a module.
fn dependencies(mod_c: &str) -> Vec<String> {
    let list = mod_c.lines().find_map(|line| {
        line.strip_prefix("MODULE_INFO(depends, \"")?
            .strip_suffix("\");")
    });
    list.unwrap_or_default()
        .split_terminator(',')
        .map(|name| name.replace('-', "_"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_load_first_and_once() {
        let module = |name: &str, depends| {
            (
                name.into(),
                (
                    name.into(),
                    dependencies(&format!("MODULE_INFO(depends, \"{depends}\");")),
                ),
            )
        };
        let set = ModuleSet([module("a", "b-x,c"), module("b_x", "c"), module("c", "")].into());

        let order: Vec<&str> = set
            .load_order(["a", "c"])
            .unwrap()
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        assert_eq!(order, ["c", "b_x", "a"]);
        assert_eq!(
            set.load_order(["d"]).unwrap_err().to_string(),
            "the build made no d.ko"
        );
    }
}
