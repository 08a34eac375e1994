// SPDX-License-Identifier: GPL-2.0-only

//! Network namespaces.

use anyhow::{Context, Result};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

/// A network namespace. One that [`Namespace::new`] made dies with this value and its sockets.
pub struct Namespace {
    handle: File,
    /// A sysfs shows only the interfaces of the namespace that mounted it.
    sysfs: OwnedFd,
}

/// Takes the thread back to where it was when this was made.
struct Return(File);

impl Drop for Return {
    fn drop(&mut self) {
        switch_to(&self.0);
    }
}

fn own() -> File {
    File::open("/proc/thread-self/ns/net").expect("this thread's namespace")
}

fn switch_to(handle: &File) {
    move_into_link_name_space(handle.as_fd(), None).expect("setns");
}

impl Namespace {
    /// The one that this thread is in.
    pub fn current() -> Result<Self> {
        let context = fsopen("sysfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context).context("mount sysfs")?;
        Ok(Self {
            handle: own(),
            sysfs: fsmount(
                context,
                FsMountFlags::FSMOUNT_CLOEXEC,
                MountAttrFlags::empty(),
            )?,
        })
    }

    pub fn new() -> Result<Self> {
        let _return = Return(own());
        // SAFETY: The table of descriptors stays shared.
        unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.context("make a namespace")?;
        Self::current()
    }

    /// Runs `f` with this thread inside. Sockets and child processes that it makes stay there.
    pub fn enter<T>(&self, f: impl FnOnce() -> T) -> T {
        let _return = Return(own());
        switch_to(&self.handle);
        f()
    }

    /// For `IFLA_NET_NS_FD`.
    pub fn descriptor(&self) -> u32 {
        self.handle.as_raw_fd() as u32
    }

    /// The namespace's `/sys/class/net`.
    pub fn interfaces_dir(&self) -> String {
        format!("/proc/self/fd/{}/class/net", self.sysfs.as_raw_fd())
    }

    /// The names of its interfaces, without the loopback.
    pub fn interfaces(&self) -> Result<Vec<String>> {
        Ok(super::list(self.interfaces_dir())?
            .into_iter()
            .filter(|name| name != "lo")
            .collect())
    }

    /// Sets a file under `/proc/sys/net`.
    pub fn set(&self, sysctl: &str, value: impl std::fmt::Display) -> Result<()> {
        self.enter(|| super::write_text(format!("/proc/sys/net/{sysctl}"), value))
    }
}
