// SPDX-License-Identifier: GPL-2.0-only

//! The guest's whole file system: drivers, modules and the plan.

use crate::kernel::builder::{Kernel, ModuleSet};
use crate::model::catalogue::Needs;
use crate::protocol::{HOOK_MODULE, Job, Plan, Side, paths};
use cpio::newc::{self, Builder};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

const DIRECTORY: u32 = 0o040_755;
const FILE: u32 = 0o100_755;

/// What the builds made for one kernel.
pub struct Payload {
    pub kernel: Kernel,
    /// The kernel's and ours.
    pub modules: ModuleSet,
    pub drivers: Vec<(Side, PathBuf)>,
}

/// What one guest is to do.
#[derive(Default)]
pub struct Work {
    pub needs: Needs,
    pub jobs: Vec<Job>,
    /// Further files, by their path in the guest.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

impl Payload {
    /// Whether one of the modules holds `text`, as in a format string.
    pub fn has_text(&self, text: &str) -> bool {
        let modules = self
            .modules
            .load_order(self.modules.names())
            .unwrap_or_default();
        let holds = |file: &Path| {
            fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        modules.iter().any(|(_, file)| holds(file))
    }

    /// Writes the archive, uncompressed: under emulation, unpacking costs more than loading.
    pub fn write(&self, work: Work, to: &Path) -> io::Result<()> {
        let Work { needs, jobs, files } = work;
        // The other modules call the hook, but were built before it and do not name its module.
        let hook = self.kernel.facts.has_hook.then_some(HOOK_MODULE);
        let wanted = || {
            hook.into_iter()
                .chain(needs.modules.iter().map(String::as_str))
        };
        let loaded = self.modules.load_order(wanted())?;
        let modules = self
            .modules
            .load_order(wanted().chain(needs.manual_modules.iter().map(String::as_str)))?;
        let plan = Plan {
            modules: loaded.iter().map(|(name, _)| name.to_string()).collect(),
            jobs,
        };

        let mut archive = BufWriter::new(File::create(to)?);
        let mut add = |path: &str, mode, bytes: &[u8]| {
            let len = bytes.len().try_into().map_err(io::Error::other)?;
            let mut entry = Builder::new(path.trim_start_matches('/'))
                .mode(mode)
                .write(&mut archive, len);
            entry.write_all(bytes)?;
            entry.finish().map(drop)
        };
        add(paths::PLAN, FILE, plan.encode().as_bytes())?;
        add(paths::CONFIG, FILE, &fs::read(self.kernel.config_file())?)?;
        files
            .iter()
            .try_for_each(|(path, bytes)| add(path, FILE, bytes))?;
        let line = |(name, _): &(&str, &Path)| {
            format!("{name} {}\n", self.modules.needed_by(name).join(" "))
        };
        add(
            paths::DEPENDENCIES,
            FILE,
            String::from_iter(modules.iter().map(line)).as_bytes(),
        )?;
        add(paths::MODULES, DIRECTORY, &[])?;
        for (name, file) in modules {
            add(
                &format!("{}/{name}.ko", paths::MODULES),
                FILE,
                &fs::read(file)?,
            )?;
        }
        add(paths::LAYOUTS, DIRECTORY, &[])?;
        for (side, driver) in &self.drivers {
            add(
                if *side == Side::Compat {
                    paths::COMPAT
                } else {
                    paths::NATIVE
                },
                FILE,
                &fs::read(driver)?,
            )?;
            add(
                &format!("{}/{side}", paths::LAYOUTS),
                FILE,
                &fs::read(self.kernel.layouts(*side))?,
            )?;
        }
        newc::trailer(archive)?.flush()
    }
}
