// SPDX-License-Identifier: GPL-2.0-only

//! Network namespaces, and which of them an operation is made in.

use super::handles::find_file;
use super::{File, execute, files};
use crate::sys::{self, Errno, namespace};
use anyhow::{Context, Result};
use rdmatest_ops::Op;
use std::cell::Cell;

thread_local! {
    /// The file of the namespace that this thread has entered.
    pub(super) static INSIDE: Cell<Option<i32>> = const { Cell::new(None) };
}

/// Runs `f` with this thread in the namespace of the file `fd`.
pub fn inside<T>(fd: i32, f: impl FnOnce() -> T) -> Result<T, Errno> {
    let _return = namespace::enter(find_file(fd)?.as_fd())?;
    let before = INSIDE.replace(Some(fd));
    let result = f();
    INSIDE.set(before);
    Ok(result)
}

/// A network namespace. One that [`Namespace::new`] made dies with this value and its sockets.
pub struct Namespace {
    handle: File,
    /// A sysfs shows only the interfaces of the namespace that mounted it.
    sysfs: File,
}

impl Namespace {
    fn open(is_new: bool) -> Result<Self, Errno> {
        let mut reply = execute(Op::Namespace { is_new });
        let sysfs = reply.take_file()?;
        Ok(Self {
            handle: reply.take_file()?,
            sysfs,
        })
    }

    /// The one that this thread is in.
    pub fn current() -> Result<Self> {
        Self::open(false).context("mount sysfs")
    }

    pub fn new() -> Result<Self> {
        Self::open(true).context("make a namespace")
    }

    /// Runs `f` with this thread inside. Sockets and child processes that it makes stay there.
    pub fn enter<T>(&self, f: impl FnOnce() -> T) -> T {
        inside(self.handle.fd(), f).expect("setns")
    }

    /// For `IFLA_NET_NS_FD`.
    pub fn descriptor(&self) -> u32 {
        self.handle.fd() as u32
    }

    /// The namespace's `/sys/class/net`.
    pub fn interfaces_dir(&self) -> String {
        format!("/proc/self/fd/{}/class/net", self.sysfs.fd())
    }

    /// The names of its interfaces, without the loopback.
    pub fn interfaces(&self) -> Result<Vec<String>> {
        let mut names = sys::list(self.interfaces_dir())?;
        names.retain(|name| name != "lo");
        Ok(names)
    }

    /// Sets a file under `/proc/sys/net`.
    pub fn set(&self, sysctl: &str, value: impl std::fmt::Display) -> Result<()> {
        self.enter(|| files::write(format!("/proc/sys/net/{sysctl}"), value))
    }
}
