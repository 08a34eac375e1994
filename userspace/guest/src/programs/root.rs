// SPDX-License-Identifier: GPL-2.0-only

//! The host's file system as this process's root. Writes stay in the guest's memory.

use anyhow::{Context, Result};
use rdmatest_protocol::session::{HOST_SHARE, SHOWN, TOOLS_SHARE, writable_share};
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind, mount_bind_recursive, unmount};
use std::ffi::{CString, OsString};
use std::fs;

const ROOT: &str = "/host/root";
/// The same without the guest's own mounts.
const UNCOVERED: &str = "/host/uncovered";

/// Where [`take_over_guest`] puts it. Only `..` leads from our root to what is mounted over it.
const TAKEN_OVER: &str = "/..";
/// A link to this program, which then runs [`modprobe`].
pub const MODPROBE: &str = "/modprobe";

/// Makes it the root of this process. It is mounted once for the whole guest, so that its page
/// cache serves every test.
pub fn enter_host_root() -> Result<()> {
    crate::sys::module::folder();
    if !fs::exists(format!("{ROOT}/proc/self"))? {
        assemble()?;
    }
    change_root(ROOT)
}

/// [`enter_host_root`] for a process that has the guest to itself. A process that enters a mount
/// namespace then finds the same root, and modules are loaded as on any machine.
pub fn take_over_guest() -> Result<()> {
    let config = crate::sys::read_text(rdmatest_protocol::paths::CONFIG)?;
    crate::sys::module::folder();
    assemble()?;
    super::console::pin(ROOT, "/host")?;
    std::os::unix::fs::symlink(rdmatest_protocol::paths::NATIVE, MODPROBE)?;
    crate::sys::write_text("/proc/sys/kernel/modprobe", MODPROBE)?;
    mount_bind_recursive(ROOT, "/").context("mount the new root")?;
    change_root(TAKEN_OVER)?;
    // A kernel that lacks one of these has no folder for it, or refuses it.
    for (kind, path) in [
        ("cgroup2", "/sys/fs/cgroup"),
        ("tracefs", "/sys/kernel/tracing"),
        ("hugetlbfs", "/dev/hugepages"),
    ] {
        let _ = mount_at(kind, path, kind, MountFlags::empty(), "");
    }
    super::install_modules(&config)
}

/// Puts the host's own `folders` in place of the guest's copies.
pub fn make_writable(folders: &[OsString]) -> Result<()> {
    let mut shares = Vec::from_iter(folders.iter().enumerate());
    // A folder that came later would cover those within it.
    shares.sort_by_key(|(_, path)| path.len());
    for (index, path) in shares {
        fs::create_dir_all(path)?;
        mount(
            writable_share(index),
            path,
            "9p",
            MountFlags::empty(),
            c"trans=virtio,version=9p2000.L,cache=mmap,msize=262144",
        )
        .with_context(|| format!("mount {path:?}"))?;
    }
    Ok(())
}

/// The kernel calls this in init's root, for a module that it needs.
pub fn modprobe(arguments: &[String]) -> Result<()> {
    change_root(TAKEN_OVER)?;
    Err(
        std::os::unix::process::CommandExt::exec(super::command("modprobe", "").args(arguments))
            .into(),
    )
}

fn change_root(to: &str) -> Result<()> {
    std::os::unix::fs::chroot(to)
        .and_then(|()| std::env::set_current_dir("/"))
        .context("chroot")
}

/// Lets go of the namespaces of `ip netns add`, which outlive every process. Returns whether there were any.
pub fn release_namespaces() -> Result<bool> {
    let dir = format!("{ROOT}/run/netns");
    let names = if fs::exists(&dir)? {
        crate::sys::list(&dir)?
    } else {
        Vec::new()
    };
    for name in &names {
        let path = format!("{dir}/{name}");
        // An `ip` that was killed may have made the file and not yet the mount.
        for place in [&path, &format!("{TAKEN_OVER}/run/netns/{name}")] {
            let _ = unmount(place, UnmountFlags::DETACH);
        }
        fs::remove_file(&path).with_context(|| format!("remove {path}"))?;
    }
    Ok(!names.is_empty())
}

fn mount_at(source: &str, path: &str, kind: &str, flags: MountFlags, options: &str) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("create {path}"))?;
    mount(source, path, kind, flags, &*CString::new(options)?)
        .with_context(|| format!("mount {kind} on {path}"))
}

fn assemble() -> Result<()> {
    // Programs look up the host's name, and some refuse the kernel's "(none)".
    rustix::system::sethostname(b"localhost")?;
    let plain = MountFlags::empty();
    mount_at("tmpfs", "/host", "tmpfs", plain, "mode=755")?;
    for share in [HOST_SHARE, TOOLS_SHARE] {
        mount_at(
            share,
            &format!("/host/{share}"),
            "9p",
            MountFlags::RDONLY,
            "trans=virtio,version=9p2000.L,cache=loose,msize=262144",
        )?;
    }
    for dir in ["/host/upper", "/host/work"] {
        fs::create_dir(dir)?;
    }
    // What the host has itself comes before our copy.
    let layers = format!(
        "lowerdir=/host/{HOST_SHARE}:/host/{TOOLS_SHARE},upperdir=/host/upper,workdir=/host/work"
    );
    mount_at("overlay", ROOT, "overlay", plain, &layers)?;

    fs::create_dir(UNCOVERED)?;
    mount_bind(ROOT, UNCOVERED)?;

    mount_at("devpts", "/dev/pts", "devpts", plain, "ptmxmode=666")?;
    mount_at("tmpfs", "/dev/shm", "tmpfs", plain, "")?;
    crate::sys::mount_configfs()?;
    for (name, to) in [
        ("fd", "fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ] {
        std::os::unix::fs::symlink(format!("/proc/self/{to}"), format!("/dev/{name}"))?;
    }
    mount_at("tmpfs", &format!("{ROOT}/run"), "tmpfs", plain, "mode=755")?;
    for dir in ["/dev", "/sys", "/proc"] {
        mount_bind_recursive(dir, format!("{ROOT}{dir}")).with_context(|| format!("bind {dir}"))?;
    }
    for dir in SHOWN {
        let (from, to) = (format!("{UNCOVERED}{dir}"), format!("{ROOT}{dir}"));
        if fs::symlink_metadata(&from).is_ok_and(|found| found.is_dir()) {
            fs::create_dir_all(&to)?;
            mount_bind(&from, &to).with_context(|| format!("bind {dir}"))?;
        }
    }
    // With no syslog daemon, programs write there, and could break a record's line in two.
    mount_bind("/dev/null", format!("{ROOT}/dev/console")).context("hide the console")
}
