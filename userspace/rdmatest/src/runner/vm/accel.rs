// SPDX-License-Identifier: GPL-2.0-only

//! KVM or emulation. `/dev/kvm` may open and still not work, so the probe is a real boot.

use super::{Ending, Launcher};
use crate::host::cache::Key;
use crate::host::{files, interrupt, progress};
use crate::model::catalogue::Needs;
use crate::model::target::Accel;
use std::fs;
use std::io;
use std::path::Path;

impl Launcher<'_> {
    /// Sets whether guests use KVM. A probe's console goes to `log`.
    pub fn choose_accelerator(&mut self, accel: Accel, log: &Path) -> io::Result<()> {
        let obstacle = match accel {
            Accel::Tcg => Some(String::new()),
            _ => crate::host::kvm_obstacle(self.boot.machine.kvm_host.as_deref())
                .map_or_else(|| self.probe(log), |why| Ok(Some(why)))?,
        };
        self.boot.kvm = obstacle.is_none();
        match obstacle {
            Some(why) if accel == Accel::Kvm => Err(io::Error::other(format!(
                "--accel kvm cannot be used: {why}"
            ))),
            _ => Ok(()),
        }
    }

    /// Why KVM does not work, if it does not. The answer holds until the host reboots.
    fn probe(&mut self, log: &Path) -> io::Result<Option<String>> {
        let boot_id = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let qemu = files::which(&self.boot.machine.qemu).unwrap_or_default();
        let key = Key::default().with("kvm").with(boot_id).with_program(&qemu);
        if let Some(answer) = self.cache.recall(&key) {
            return Ok(Some(answer).filter(|why| !why.is_empty()));
        }
        let why = match self.empty_boot(true, log)? {
            Ending::InOrder => return self.cache.remember(&key, "").map(|()| None),
            Ending::Lost(why) | Ending::HostFailed(why) => why,
            _ => "a guest does not boot with it".into(),
        };
        // A kernel that boots neither way says nothing about KVM.
        if self.empty_boot(false, &log.with_extension("tcg.log"))? == Ending::InOrder {
            progress::note(format_args!(
                "KVM does not work here ({why}), so guests are emulated"
            ));
            self.cache.remember(&key, &why)?;
        }
        Ok(Some(why))
    }

    fn empty_boot(&mut self, kvm: bool, log: &Path) -> io::Result<Ending> {
        self.boot.kvm = kvm;
        // Where KVM works, it is many times faster than emulation.
        let limit = if kvm {
            self.boot_limit / 6
        } else {
            self.boot_limit
        };
        let ending = self
            .start(&self.boot, &Needs::default(), Vec::new(), log)?
            .watch_boot(limit)
            .ending;
        interrupt::check().map(|()| ending)
    }
}
