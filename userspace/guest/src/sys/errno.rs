// SPDX-License-Identifier: GPL-2.0-only

//! Error and signal numbers by name, since the numbers differ between architectures.

use std::ffi::{CStr, c_char, c_int};
use std::fmt;

// Both take any number, and return a static string or null.
unsafe extern "C" {
    safe fn strerrorname_np(errno: c_int) -> *const c_char;
    safe fn sigabbrev_np(signal: c_int) -> *const c_char;
}

/// An error number that prints as its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

macro_rules! errnos {
    ($($name:ident)*) => {
        impl Errno {
            $(pub const $name: Self = Self(libc::$name);)*
        }
    };
}
errnos!(E2BIG ECONNREFUSED EHOSTUNREACH EISCONN EINPROGRESS EMSGSIZE ENOBUFS ENOTCONN EADDRINUSE EADDRNOTAVAIL EAGAIN EALREADY EBADF EBUSY EEXIST EFAULT EINVAL EIO ENETUNREACH ENODATA ENODEV ENOENT ENOMEM ENOSPC ENOSYS ENOTTY ENOTUNIQ ENXIO EOPNOTSUPP EPERM EPIPE EPROTONOSUPPORT ETIMEDOUT);

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match lookup(strerrorname_np, self.0) {
            Some(name) => f.write_str(name),
            None => write!(f, "errno {}", self.0),
        }
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Errno {}

impl From<rustix::io::Errno> for Errno {
    fn from(errno: rustix::io::Errno) -> Self {
        Self(errno.raw_os_error())
    }
}

impl From<std::io::Error> for Errno {
    fn from(error: std::io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EBADMSG))
    }
}

/// Such as `SIGSEGV`.
pub fn signal_name(signal: i32) -> String {
    lookup(sigabbrev_np, signal).map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}

fn lookup(table: extern "C" fn(c_int) -> *const c_char, number: c_int) -> Option<&'static str> {
    let name = table(number);
    // SAFETY: `table` is one of the two functions above, so `name` is a static C string or null.
    (!name.is_null())
        .then(|| unsafe { CStr::from_ptr(name) })?
        .to_str()
        .ok()
}
