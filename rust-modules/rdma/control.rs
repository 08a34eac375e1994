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
/// `dentry` is the directory, which only `drop` removes. Each file in it has a pointer to
/// `shared`'s `Arc` as its data, and the operations of a `Session` that shares a `T`.
pub struct Directory<T> {
    dentry: *mut bindings::dentry,
    shared: KBox<Arc<T>>,
}

// SAFETY: Any thread may add to or remove a debugfs directory, and `Arc<T>` is `Send` for such a
// `T`.
unsafe impl<T: Send + Sync> Send for Directory<T> {}
// SAFETY: No method takes a shared reference.
unsafe impl<T: Send + Sync> Sync for Directory<T> {}

impl<T> Directory<T> {
    /// Makes the directory.
    pub fn new(name: &core::ffi::CStr, shared: Arc<T>) -> Result<Self> {
        let shared = KBox::new(shared, GFP_KERNEL)?;
        // SAFETY: `name` ends in a NUL, and debugfs copies it.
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
        let operations: &'static _ = &Operations::<S>::TABLE;
        // SAFETY: By the type's invariant the parent exists, and `drop` removes the file before it
        // frees `data`. The operations are static, and expect this `data`.
        from_err_ptr(unsafe {
            bindings::shim_debugfs_create_file(
                name.to_bytes().as_ptr().cast(),
                S::MODE,
                self.dentry,
                data,
                operations,
            )
        })?;
        Ok(self)
    }
}

impl<T> Drop for Directory<T> {
    fn drop(&mut self) {
        // SAFETY: By the type's invariant the directory is not removed yet. The call waits for
        // every `open` that could still see `shared`.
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
        // SAFETY: Every other member is a set of flags or an `Option` of a function, so zero is
        // valid.
        ..unsafe { core::mem::zeroed() }
    };

    /// # Safety
    ///
    /// `inode` must be a file that [`Directory::with`] made for `S`, and `file` a new open of it.
    unsafe extern "C" fn open(inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: By the invariant of `Directory` the inode's data is this `Arc`, and debugfs holds
        // the directory's removal back until we return.
        let shared = unsafe { &*bindings::shim_inode_private(inode).cast::<Arc<S::Shared>>() };
        match S::open(shared.clone())
            .and_then(|session| KBox::pin_init(new_mutex!(session), GFP_KERNEL))
        {
            Ok(session) => {
                // SAFETY: The mutex never moves: `release` drops it in place. The VFS leaves the
                // private data of a new open to us.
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
        // SAFETY: `open` left a mutex here, and only `release` frees it, once the file is closed.
        let session = unsafe { &*(*bindings::shim_file_private(file)).cast::<Mutex<S>>() };
        f(&mut session.lock()).unwrap_or_else(|error| error.to_errno() as isize)
    }

    /// # Safety
    ///
    /// [`Self::open`] must have accepted `file`, which must stay open during the call. `position`
    /// must be valid for reads and writes.
    unsafe extern "C" fn read(
        file: *mut bindings::file,
        to: *mut c_char,
        len: usize,
        position: *mut bindings::loff_t,
    ) -> isize {
        let read = |session: &mut S| {
            let text = session.text()?;
            // SAFETY: The VFS passes its own copy of the position. The function reads only within
            // `text`, and checks the user's pointer `to`.
            Ok(unsafe {
                bindings::simple_read_from_buffer(
                    to.cast(),
                    len,
                    position,
                    text.as_ptr().cast(),
                    text.len(),
                )
            })
        };
        // SAFETY: The VFS reads only a file that `open` accepted, and holds a reference on it.
        unsafe { Self::call(file, read) }
    }

    /// # Safety
    ///
    /// [`Self::open`] must have accepted `file`, which must stay open during the call.
    unsafe extern "C" fn write(
        file: *mut bindings::file,
        from: *const c_char,
        len: usize,
        _position: *mut bindings::loff_t,
    ) -> isize {
        let write = |session: &mut S| {
            if len > MAX_COMMAND_LEN {
                return Err(E2BIG);
            }
            // SAFETY: `memdup_user` checks the user's pointer `from`.
            let copy = from_err_ptr(unsafe { bindings::memdup_user(from.cast(), len) })?;
            // SAFETY: `copy` is not null, even if `len` is 0, and has `len` bytes that are ours
            // alone.
            let bytes = unsafe { core::slice::from_raw_parts(copy.cast(), len) };
            let result = core::str::from_utf8(bytes)
                .map_err(|_| EINVAL)
                .and_then(|text| session.write(text));
            // SAFETY: `copy` is from `kmalloc`, and the session's borrow of it has ended.
            unsafe { bindings::kfree(copy) };
            result.map(|()| len as isize)
        };
        // SAFETY: The VFS writes only a file that `open` accepted, and holds a reference on it.
        unsafe { Self::call(file, write) }
    }

    /// # Safety
    ///
    /// [`Self::open`] must have accepted `file`, and nothing may use it afterwards.
    unsafe extern "C" fn release(_inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: `open` left this box here, and the VFS calls `release` once, after every other
        // use.
        drop(unsafe { KBox::from_raw((*bindings::shim_file_private(file)).cast::<Mutex<S>>()) });
        0
    }
}
