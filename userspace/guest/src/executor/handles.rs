// SPDX-License-Identifier: GPL-2.0-only

//! Open files and mappings. Operations name them by their numbers, which lead here while they live.

use super::{execute, script, step, trace};
use crate::sys::{Errno, Mapping};
use rdmatest_ops::{Call, Data, Kind, Op, Record};
use rustix::event::PollFlags;
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

type AnyFile = dyn AsFd + Send + Sync;

static FILES: Mutex<BTreeMap<i32, Weak<AnyFile>>> = Mutex::new(BTreeMap::new());
static MAPPINGS: Mutex<Vec<Weak<Mapping>>> = Mutex::new(Vec::new());

pub(super) fn find_file(fd: i32) -> Result<Arc<AnyFile>, Errno> {
    FILES
        .lock()
        .unwrap()
        .get(&fd)
        .and_then(Weak::upgrade)
        .ok_or(Errno::EBADF)
}

/// The mapping that has `address`, and the offset in it.
pub(super) fn find_mapping(address: u64) -> Option<(Arc<Mapping>, usize)> {
    let mappings = MAPPINGS.lock().unwrap();
    mappings
        .iter()
        .filter_map(Weak::upgrade)
        .find_map(|mapping| {
            let offset = mapping.offset_of(address)?;
            Some((mapping, offset))
        })
}

/// An open file or socket. It is closed when its last clone is dropped.
pub struct File<T: AsFd = OwnedFd>(Arc<T>);

impl<T: AsFd> Clone for File<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: AsFd> Deref for File<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsFd> Drop for File<T> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1 {
            script::note_release(Op::Close {
                fd: self.0.as_fd().as_raw_fd(),
            });
        }
    }
}

impl File {
    /// Opens a device for reading and writing, with more `flags`.
    pub fn open(path: &str, flags: i32) -> Result<Self, Errno> {
        step(Op::Open {
            path: path.into(),
            flags: flags | libc::O_RDWR,
        })
        .take_file()
    }
}

impl<T: AsFd + Send + Sync + 'static> File<T> {
    pub fn new(file: T) -> Self {
        let file = Self(Arc::new(file));
        let weak: Weak<T> = Arc::downgrade(&file.0);
        FILES.lock().unwrap().insert(file.fd(), weak);
        file
    }

    pub fn fd(&self) -> i32 {
        self.0.as_fd().as_raw_fd()
    }

    /// A `write` that is no step, as of a malformed request.
    pub fn write(&self, call: Call) -> Result<usize, Errno> {
        execute(Op::Write {
            fd: self.fd(),
            call,
        })
        .result
    }

    /// An `ioctl` that is no step.
    pub fn ioctl(&self, request: u32, call: Call) -> super::Reply {
        execute(Op::Ioctl {
            fd: self.fd(),
            request,
            call,
        })
    }

    /// Reads one `R`, in no step.
    pub fn read<R: Record>(&self, name: &'static str) -> Result<R, Errno> {
        let call = Call::new(name, Data::room::<R>());
        Ok(execute(Op::Read {
            fd: self.fd(),
            call,
        })
        .ok()?
        .data[0]
            .parse())
    }

    /// `recv`, of up to `len` bytes of this `kind`.
    pub fn receive(
        &self,
        name: &'static str,
        kind: Kind,
        len: usize,
        flags: i32,
    ) -> Result<Vec<u8>, Errno> {
        execute(Op::Receive {
            fd: self.fd(),
            name,
            len,
            flags,
            kind,
        })
        .into_bytes()
    }

    /// Writes a `range` of `memory` at an `offset` in the file, as a step.
    pub fn write_at(
        &self,
        offset: u64,
        memory: &Memory,
        range: Range<usize>,
    ) -> Result<usize, Errno> {
        step(self.transfer(true, offset, memory, range)).result
    }

    /// The same the other way.
    pub fn read_at(
        &self,
        offset: u64,
        memory: &Memory,
        range: Range<usize>,
    ) -> Result<usize, Errno> {
        step(self.transfer(false, offset, memory, range)).result
    }

    fn transfer(&self, is_write: bool, offset: u64, memory: &Memory, range: Range<usize>) -> Op {
        Op::Transfer {
            fd: self.fd(),
            is_write,
            offset,
            address: memory.address(range.start),
            len: range.len(),
        }
    }

    pub fn sync(&self) -> Result<(), Errno> {
        step(Op::Sync { fd: self.fd() }).result.map(drop)
    }

    /// Waits for one of `events`, and returns those that are there.
    pub fn poll(&self, events: PollFlags, timeout: Option<Duration>) -> Result<PollFlags, Errno> {
        let got = execute(Op::Poll {
            fd: self.fd(),
            events: events.bits(),
            timeout,
        })
        .result?;
        Ok(PollFlags::from_bits_retain(got as i16))
    }

    pub fn is_readable_within(&self, time: Duration) -> Result<bool, Errno> {
        Ok(!self.poll(PollFlags::IN, Some(time))?.is_empty())
    }
}

/// Memory that the kernel may read and write at any time.
pub struct Memory(Arc<Mapping>);

impl Deref for Memory {
    type Target = Mapping;

    fn deref(&self) -> &Mapping {
        &self.0
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        script::note_release(Op::Unmap {
            address: self.address(0),
        });
    }
}

impl Memory {
    /// Zeroed pages.
    pub fn new(len: usize) -> Result<Self, Errno> {
        execute(Op::Allocate { len })
            .ok()?
            .into_handles()
            .1
            .ok_or(Errno::ENOMEM)
    }

    /// Pages that a device shares.
    pub fn of(file: &File, offset: u64, len: usize) -> Result<Self, Errno> {
        step(Op::Mmap {
            fd: file.fd(),
            offset,
            len,
        })
        .ok()?
        .into_handles()
        .1
        .ok_or(Errno::ENOMEM)
    }

    pub(super) fn register(mapping: Mapping) -> Self {
        trace::add_mapping(mapping.address(0), mapping.size());
        let mapping = Arc::new(mapping);
        let mut all = MAPPINGS.lock().unwrap();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&mapping));
        Self(mapping)
    }

    /// The data that is in a `range`.
    pub fn read(&self, range: Range<usize>) -> Vec<u8> {
        let room = Data::from_bytes("data", Kind::Plain, vec![0; range.len()]).output();
        self.fill("memory", range.start, room).bytes
    }

    /// The `R` at `offset`, such as a completion.
    pub fn load<R: Record>(&self, name: &'static str, offset: usize) -> R {
        self.fill(name, offset, Data::room::<R>()).parse()
    }

    fn fill(&self, name: &'static str, offset: usize, room: Data) -> Data {
        let address = self.address(offset);
        execute(Op::Load {
            name,
            address,
            room,
        })
        .data
        .remove(0)
    }

    /// Writes a queue's index in one access, and after the entries that it covers.
    pub fn set_index(&self, offset: usize, index: u32) {
        execute(Op::Store {
            name: "index",
            address: self.address(offset),
            data: Data::of(index),
            valid_at: Some(0),
        });
    }

    /// Puts an entry into a queue.
    pub fn post(&self, name: &'static str, offset: usize, data: Data, valid_at: Option<usize>) {
        step(Op::Store {
            name,
            address: self.address(offset),
            data,
            valid_at,
        });
    }
}
