// SPDX-License-Identifier: GPL-2.0-only

//! Text files in debugfs that take commands and show state.
//!
//! C header: [`include/linux/debugfs.h`](srctree/include/linux/debugfs.h)

use super::bindings;
use core::marker::PhantomData;
use kernel::error::from_err_ptr;
use kernel::ffi::{c_char, c_int};
use kernel::prelude::*;
use kernel::sync::{new_mutex, Arc, Mutex};

/// The longest write that a file takes. A longer one gives `E2BIG`.
pub const MAX_COMMAND_LEN: usize = 1024;

/// One open of a file in a [`Directory`].
pub trait Session: Send + Unpin + Sized + 'static {
    /// What the directory's files share.
    type Shared: Send + Sync + 'static;

    /// The file's permissions.
    const MODE: u16;

    /// Called on `open`.
    fn open(shared: Arc<Self::Shared>) -> Result<Self>;

    /// Called with the text of each `write`.
    fn write(&mut self, _text: &str) -> Result {
        Err(EINVAL)
    }

    /// Called on each `read`. It should return the same text until the next write.
    fn text(&mut self) -> Result<&[u8]> {
        Err(EINVAL)
    }
}

/// A directory at the top of debugfs.
///
/// # Invariants
///
/// `dentry` is the directory. Each file in it has a pointer to `shared`'s `Arc` as its data.
pub struct Directory<T> {
    dentry: *mut bindings::dentry,
    shared: KBox<Arc<T>>,
}

// SAFETY: Any thread may remove a debugfs directory.
unsafe impl<T: Send + Sync> Send for Directory<T> {}
// SAFETY: A shared reference allows nothing.
unsafe impl<T: Send + Sync> Sync for Directory<T> {}

impl<T> Directory<T> {
    /// Makes the directory.
    pub fn new(name: &core::ffi::CStr, shared: Arc<T>) -> Result<Self> {
        let shared = KBox::new(shared, GFP_KERNEL)?;
        // SAFETY: `name` is a C string, which debugfs copies.
        let dentry = from_err_ptr(unsafe {
            bindings::debugfs_create_dir(name.to_bytes().as_ptr().cast(), core::ptr::null_mut())
        })?;
        Ok(Self { dentry, shared })
    }

    /// Adds a file.
    pub fn with<S: Session<Shared = T>>(self, name: &core::ffi::CStr) -> Result<Self> {
        let data = core::ptr::from_ref::<Arc<T>>(&self.shared)
            .cast_mut()
            .cast();
        // SAFETY: The operations are static, and `data` outlives the file by the type's invariant.
        from_err_ptr(unsafe {
            bindings::shim_debugfs_create_file(
                name.to_bytes().as_ptr().cast(),
                S::MODE,
                self.dentry,
                data,
                &Operations::<S>::TABLE,
            )
        })?;
        Ok(self)
    }
}

impl<T> Drop for Directory<T> {
    fn drop(&mut self) {
        // SAFETY: `dentry` is ours. The call waits for every `open` that could still see `shared`.
        unsafe { bindings::debugfs_remove(self.dentry) }
    }
}

struct Operations<S>(PhantomData<S>);

impl<S: Session> Operations<S> {
    const TABLE: bindings::file_operations = bindings::file_operations {
        owner: &raw mut bindings::__this_module,
        open: Some(Self::open),
        read: Some(Self::read),
        write: Some(Self::write),
        release: Some(Self::release),
        // SAFETY: Every other member may be null or zero.
        ..unsafe { core::mem::zeroed() }
    };

    /// # Safety
    ///
    /// `inode` must be a file that [`Directory::with`] made for `S`, and `file` a new open of it.
    unsafe extern "C" fn open(inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: By the caller's promise and the invariant of `Directory`.
        let shared = unsafe { &*bindings::shim_inode_private(inode).cast::<Arc<S::Shared>>() };
        match S::open(shared.clone())
            .and_then(|session| KBox::pin_init(new_mutex!(session), GFP_KERNEL))
        {
            Ok(session) => {
                // SAFETY: The mutex never moves: `release` drops it in place. The slot is ours.
                unsafe {
                    *bindings::shim_file_private(file) =
                        KBox::into_raw(Pin::into_inner_unchecked(session)).cast()
                };
                0
            }
            Err(error) => error.to_errno(),
        }
    }

    /// # Safety
    ///
    /// [`Self::open`] must have accepted `file`, which must stay open during the call.
    unsafe fn call(file: *mut bindings::file, f: impl FnOnce(&mut S) -> Result<isize>) -> isize {
        // SAFETY: By the caller's promise, `open` left a mutex here.
        let session = unsafe { &*(*bindings::shim_file_private(file)).cast::<Mutex<S>>() };
        f(&mut session.lock()).unwrap_or_else(|error| error.to_errno() as isize)
    }

    /// # Safety
    ///
    /// Only for the VFS to call.
    unsafe extern "C" fn read(
        file: *mut bindings::file,
        to: *mut c_char,
        len: usize,
        position: *mut bindings::loff_t,
    ) -> isize {
        // SAFETY: The VFS passes an open file and a valid position, and the copy checks `to`.
        unsafe {
            Self::call(file, |session| {
                let text = session.text()?;
                Ok(bindings::simple_read_from_buffer(
                    to.cast(),
                    len,
                    position,
                    text.as_ptr().cast(),
                    text.len(),
                ))
            })
        }
    }

    /// # Safety
    ///
    /// Only for the VFS to call.
    unsafe extern "C" fn write(
        file: *mut bindings::file,
        from: *const c_char,
        len: usize,
        _position: *mut bindings::loff_t,
    ) -> isize {
        // SAFETY: The VFS passes an open file. `memdup_user` checks `from`, and returns `len` bytes
        // that are ours until `kfree`.
        unsafe {
            Self::call(file, |session| {
                if len > MAX_COMMAND_LEN {
                    return Err(E2BIG);
                }
                let copy = from_err_ptr(bindings::memdup_user(from.cast(), len))?;
                let text = core::str::from_utf8(core::slice::from_raw_parts(copy.cast(), len));
                let result = text
                    .map_err(|_| EINVAL)
                    .and_then(|text| session.write(text));
                bindings::kfree(copy);
                result.map(|()| len as isize)
            })
        }
    }

    /// # Safety
    ///
    /// Only for the VFS to call.
    unsafe extern "C" fn release(_inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: This is the last use of the box that `open` left here.
        drop(unsafe { KBox::from_raw((*bindings::shim_file_private(file)).cast::<Mutex<S>>()) });
        0
    }
}
