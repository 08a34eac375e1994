// SPDX-License-Identifier: GPL-2.0-only

//! Network namespaces.

use super::Errno;
use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use std::os::fd::{AsFd, OwnedFd};

/// Takes the thread back to where it was when this was made.
pub struct Return(OwnedFd);

impl Drop for Return {
    fn drop(&mut self) {
        move_into_link_name_space(self.0.as_fd(), None).expect("setns");
    }
}

fn own() -> Result<OwnedFd, Errno> {
    Ok(open(
        "/proc/thread-self/ns/net",
        OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

/// The one that this thread is in, and a sysfs that shows its interfaces.
pub fn current() -> Result<[OwnedFd; 2], Errno> {
    let context = fsopen("sysfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    let sysfs = fsmount(
        context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::empty(),
    )?;
    Ok([own()?, sysfs])
}

/// The same for a new one.
pub fn create() -> Result<[OwnedFd; 2], Errno> {
    let _return = Return(own()?);
    // SAFETY: The table of descriptors stays shared.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET) }?;
    current()
}

pub fn enter(namespace: impl AsFd) -> Result<Return, Errno> {
    let before = own()?;
    move_into_link_name_space(namespace.as_fd(), None)?;
    Ok(Return(before))
}
