// SPDX-License-Identifier: GPL-2.0-only

//! The system calls of each operation. With `sys`, this is the guest's binding layer.

use super::Reply;
use super::handles::{find_file, find_mapping};
use crate::sys::raw_io::{self, Direction};
use crate::sys::{self, Errno, Mapping, module, namespace, netlink, packet, socket};
use rdmatest_ops::{Call, Data, Kind, Op, Placement, Record, SocketCall, Space, Via, packets};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::net::{
    self, AddressFamily, Protocol, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType,
};
use std::ffi::CString;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

/// Holds the argument and the buffers of a call, with room to spare for a kernel that writes too much.
const SCRATCH_LEN: usize = 16 << 10;
/// Below this address nothing is ever mapped.
const LOWEST_ADDRESS: u64 = 1 << 16;
/// Well below `SKB_MAX_ALLOC`, from which on a packet is put into pages.
const LONGEST_LINEAR_PACKET: usize = 12_000;

thread_local! {
    static SCRATCH: Mapping = Mapping::new(SCRATCH_LEN).expect("memory for calls");
}

pub(super) fn perform(op: &Op) -> Reply {
    try_perform(op).unwrap_or_else(|errno| Reply::of(Err(errno), Vec::new()))
}

fn done() -> Reply {
    Reply::of(Ok(0), Vec::new())
}

fn opened(files: impl Into<Vec<OwnedFd>>) -> Reply {
    Reply {
        files: files.into(),
        ..done()
    }
}

fn read(name: &'static str, kind: Kind, all: impl IntoIterator<Item = Vec<u8>>) -> Reply {
    let data = all
        .into_iter()
        .map(|bytes| Data::from_bytes(name, kind, bytes).output());
    Reply::of(Ok(0), data.collect())
}

fn try_perform(op: &Op) -> Result<Reply, Errno> {
    Ok(match op {
        Op::Open { path, flags } => {
            let flags = OFlags::from_bits_retain(*flags as u32) | OFlags::CLOEXEC;
            opened([rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?])
        }
        Op::Write { fd, call } => make_call(find_file(*fd)?.as_fd(), Direction::Write, call),
        Op::Read { fd, call } => make_call(find_file(*fd)?.as_fd(), Direction::Read, call),
        Op::Ioctl { fd, request, call } => {
            make_call(find_file(*fd)?.as_fd(), Direction::Ioctl(*request), call)
        }
        Op::Poll {
            fd,
            events,
            timeout,
        } => {
            let file = find_file(*fd)?;
            let mut fds = [PollFd::from_borrowed_fd(
                file.as_fd(),
                PollFlags::from_bits_retain(*events),
            )];
            let timeout = timeout.map(|time| time.try_into().expect("a timeout"));
            poll(&mut fds, timeout.as_ref())?;
            Reply::of(Ok(fds[0].revents().bits() as usize), Vec::new())
        }
        Op::Mmap { fd, offset, len } => Reply {
            mapping: Some(Mapping::of(find_file(*fd)?.as_fd(), *offset, *len)?),
            ..done()
        },
        Op::Store {
            address,
            data,
            valid_at,
            ..
        } => {
            let (mapping, offset) = find_range(*address, data.len())?;
            match *valid_at {
                None => mapping.write(offset, &data.bytes),
                Some(at) if at.saturating_add(4) > data.len() || (offset + at) % 4 != 0 => {
                    return Err(Errno::EINVAL);
                }
                Some(at) => {
                    mapping.write(offset, &data.bytes[..at]);
                    mapping.write(offset + at + 4, &data.bytes[at + 4..]);
                    mapping.set_index(offset + at, u32::parse(&data.bytes[at..]));
                }
            }
            done()
        }
        Op::Load { address, room, .. } => {
            let (mapping, offset) = find_range(*address, room.len())?;
            let mut data = room.clone();
            mapping.copy_to(offset, &mut data.bytes);
            Reply::of(Ok(0), vec![data])
        }
        Op::Netlink {
            protocol,
            nlmsg_type,
            nlmsg_flags,
            body,
            kind,
            ..
        } => read(
            "",
            *kind,
            netlink::request(*protocol, *nlmsg_type, *nlmsg_flags, body)?,
        ),
        Op::Send {
            fd, packet, via, ..
        } => {
            send(find_file(*fd)?.as_fd(), &packet.bytes, via)?;
            done()
        }
        Op::Receive {
            fd,
            len,
            flags,
            kind,
            ..
        } => {
            let mut bytes = Vec::with_capacity(*len);
            if *len > 0 {
                let flags = RecvFlags::from_bits_retain(*flags as u32);
                let ((got, _), _) = net::recv(
                    find_file(*fd)?.as_fd(),
                    &mut bytes.spare_capacity_mut()[..*len],
                    flags,
                )?;
                bytes = got.to_vec();
            }
            read("", *kind, [bytes])
        }
        Op::ReadFile { path } => read("text", Kind::Text, [std::fs::read(path)?]),
        Op::WriteFile { path, text } => {
            sys::write_bytes(path, text)?;
            done()
        }
        Op::List { path } => read(
            "name",
            Kind::Text,
            sys::names_in(path)?.into_iter().map(String::into_bytes),
        ),
        Op::Stat { path } => {
            let stat = rustix::fs::lstat(path)?;
            let mode = Data::field("mode", Kind::Flags, stat.st_mode as u32);
            let rdev = Data::field("rdev", Kind::Flags, stat.st_rdev as u64);
            Reply::of(Ok(0), vec![mode.chain(rdev).output()])
        }
        Op::MakeFolder { path } => {
            rustix::fs::mkdir(path, Mode::RWXU)?;
            done()
        }
        Op::RemoveFolder { path } => {
            rustix::fs::rmdir(path)?;
            done()
        }
        Op::Link { target, path } => {
            rustix::fs::symlink(target, path)?;
            done()
        }
        Op::Unlink { path } => {
            rustix::fs::unlink(path)?;
            done()
        }
        Op::Mount {
            source,
            path,
            kind,
            options,
        } => {
            let options = CString::new(options.as_str()).map_err(|_| Errno::EINVAL)?;
            mount(source, path, kind, MountFlags::empty(), &*options)?;
            done()
        }
        Op::Unmount { path } => {
            unmount(path, UnmountFlags::empty())?;
            done()
        }
        Op::Transfer {
            fd,
            is_write,
            offset,
            address,
            len,
        } => {
            let (file, _mapping) = (find_file(*fd)?, find_range(*address, *len)?);
            let direction = if *is_write {
                Direction::WriteAt(*offset)
            } else {
                Direction::ReadAt(*offset)
            };
            // SAFETY: The bytes lie in a `Mapping`, to which no reference ever exists.
            Reply::of(
                unsafe { raw_io::call(file.as_fd(), direction, *address, *len) },
                Vec::new(),
            )
        }
        Op::Sync { fd } => {
            rustix::fs::fsync(find_file(*fd)?.as_fd())?;
            done()
        }
        Op::Message {
            fd,
            is_send,
            flags,
            address,
            len,
            peer,
            control,
            is_control_bad,
        } => {
            let (socket, _mapping) = (find_file(*fd)?, find_range(*address, *len)?);
            let [mut peer, mut control] = [peer.clone(), control.clone()];
            let parts = [&mut peer.bytes, &mut control.bytes];
            // SAFETY: The bytes lie in a `Mapping`, to which no reference ever exists. So does what a test's
            // `control` leads to, and the explorer gives each of its programs a process that nothing depends on.
            let result = unsafe {
                raw_io::message(
                    socket.as_fd(),
                    *is_send,
                    *flags,
                    (*address, *len),
                    parts,
                    *is_control_bad,
                )
            };
            Reply::of(result, vec![peer, control])
        }
        Op::Control(text) => {
            sys::write_bytes("/sys/kernel/debug/ibdevsim/control", text.as_bytes())?;
            done()
        }
        Op::LoadModule { name, parameters } => {
            module::insert(name, parameters)?;
            done()
        }
        Op::UnloadModule { name } => {
            module::remove(name)?;
            done()
        }
        Op::Allocate { len } => Reply {
            mapping: Some(Mapping::new(*len)?),
            ..done()
        },
        // Only its owner can give a file or a mapping up.
        Op::Close { .. } | Op::Unmap { .. } => return Err(Errno::EBADF),
        Op::Socket {
            domain,
            kind,
            protocol,
        } => {
            let (domain, kind) = (
                AddressFamily::from_raw(*domain as u16),
                SocketType::from_raw(*kind as u32),
            );
            let protocol = NonZero::new(*protocol as u32).map(Protocol::from_raw);
            opened([net::socket_with(
                domain,
                kind,
                SocketFlags::CLOEXEC,
                protocol,
            )?])
        }
        Op::OnSocket { fd, call, data } => on_socket(find_file(*fd)?.as_fd(), *call, data)?,
        Op::Namespace { is_new: true } => opened(namespace::create()?),
        Op::Namespace { is_new: false } => opened(namespace::current()?),
        Op::Wait(time) => {
            std::thread::sleep(*time);
            done()
        }
    })
}

fn find_range(address: u64, len: usize) -> Result<(Arc<Mapping>, usize), Errno> {
    find_mapping(address)
        .filter(|(mapping, offset)| mapping.holds(*offset, len))
        .ok_or(Errno::EFAULT)
}

fn on_socket(file: BorrowedFd<'_>, call: SocketCall, data: &Data) -> Result<Reply, Errno> {
    const BACKLOG: i32 = 128;
    let mut data = data.clone();
    match call {
        SocketCall::Bind => socket::bind(file, &data.bytes)?,
        SocketCall::Connect => socket::connect(file, &data.bytes)?,
        SocketCall::Listen => net::listen(file, BACKLOG).map(|()| 0)?,
        SocketCall::Accept => return Ok(opened([net::accept_with(file, SocketFlags::CLOEXEC)?])),
        SocketCall::GetName => socket::get_name(file, &mut data.bytes)?,
        SocketCall::SetOption { level, name } => {
            socket::set_option(file, level, name, &data.bytes)?
        }
        SocketCall::GetOption { level, name } => {
            let result = socket::get_option(file, level, name, &mut data.bytes);
            return Ok(Reply::of(result, vec![data]));
        }
        SocketCall::Shutdown { how } => {
            let how = match how {
                libc::SHUT_RD => Shutdown::Read,
                libc::SHUT_WR => Shutdown::Write,
                _ => Shutdown::Both,
            };
            net::shutdown(file, how).map(|()| 0)?
        }
    };
    Ok(Reply::of(Ok(0), vec![data]))
}

fn send(socket: BorrowedFd<'_>, bytes: &[u8], via: &Via) -> Result<(), Errno> {
    let send_all = |mut rest: &[u8]| {
        while !rest.is_empty() {
            rest = &rest[net::send(socket, rest, SendFlags::NOSIGNAL)?..];
        }
        Ok::<_, Errno>(0)
    };
    let ping = |to: IpAddr| net::sendto(socket, bytes, SendFlags::empty(), &SocketAddr::new(to, 0));
    match via {
        Via::Tcp => send_all(bytes)?,
        Via::Mpa { has_crc } => send_all(&packets::mpa_frame(bytes, *has_crc))?,
        Via::Udp => net::send(socket, bytes, SendFlags::empty())?,
        // Over IPv4, `ping_getfrag` gets the checksum wrong if a fragment of the request has an odd length.
        // A long request is cut where its task's last packet has ended, so it goes from a new task.
        Via::Ping(to) if to.is_ipv4() && bytes.len() > LONGEST_LINEAR_PACKET => {
            std::thread::scope(|scope| scope.spawn(|| ping(*to)).join())
                .expect("the sender's thread")?
        }
        Via::Ping(to) => ping(*to)?,
        Via::Link { ifindex } => packet::send(socket, *ifindex, bytes)?,
        Via::Roce(envelope) => packet::send(socket, envelope.ifindex, &envelope.wrap(bytes))?,
    };
    Ok(())
}

/// The integer of four or eight bytes at `place`.
fn number_at(data: &Data, place: Range<usize>) -> u64 {
    match place.len() {
        4 => u32::parse(&data.bytes[place]).into(),
        _ => u64::parse(&data.bytes[place]),
    }
}

/// Gives each `Pointer::BUFFER` the next of `addresses`. A pointer into the program's own data becomes
/// one at which the kernel faults.
fn resolve_pointers(data: &mut Data, addresses: &mut impl Iterator<Item = u64>) {
    for place in data.pointers() {
        let address = match number_at(data, place.clone()) {
            _ if data.bytes[place.clone()].iter().all(|&byte| byte == 0xff) => {
                addresses.next().unwrap_or(0)
            }
            own if own < LOWEST_ADDRESS || find_mapping(own).is_some() => own,
            _ => LOWEST_ADDRESS - 1,
        };
        let bytes = if place.len() == 4 {
            (address as u32).bytes()
        } else {
            address.bytes()
        };
        data.bytes[place].copy_from_slice(&bytes);
    }
}

fn make_call(file: BorrowedFd<'_>, direction: Direction, call: &Call) -> Reply {
    let mut all = vec![call.argument.clone()];
    all.extend(call.buffers.iter().cloned());
    let mut offsets = vec![0];
    for data in &all {
        offsets.push((offsets[offsets.len() - 1] + data.len()).next_multiple_of(8));
    }
    let len = call.argument.len();
    let total = offsets[all.len()];

    let mut make = |memory: &Mapping, start: usize| {
        let mut addresses = offsets[1..all.len()]
            .iter()
            .map(|offset| memory.address(start + offset));
        for data in &mut all {
            resolve_pointers(data, &mut addresses);
        }
        let present = match call.placement {
            Placement::CutOffAt(present) => present,
            _ => len,
        };
        memory.write(start, &all[0].bytes[..present]);
        for (data, offset) in all.iter().zip(&offsets).skip(1) {
            memory.write(start + offset, &data.bytes);
        }
        let address = match call.placement {
            Placement::Null => 0,
            _ => memory.address(start),
        };
        let system_call = || {
            // SAFETY: The argument lies in a `Mapping`, to which no reference ever exists. So does whatever
            // its pointers lead to, unless that is unmapped. A twist can make another field a pointer, but
            // the explorer gives each of its programs a process that nothing depends on.
            unsafe { raw_io::call(file, direction, address, len) }
        };
        let result = match call.placement {
            Placement::ReadOnly => memory.while_read_only(system_call),
            _ => system_call(),
        };
        memory.copy_to(start, &mut all[0].bytes[..present]);
        for (data, offset) in all.iter_mut().zip(&offsets).skip(1) {
            memory.copy_to(start + offset, &mut data.bytes);
        }
        result
    };
    let result = match call.placement {
        Placement::Usual | Placement::Null if total <= SCRATCH_LEN / 2 => {
            SCRATCH.with(|scratch| make(scratch, 0))
        }
        Placement::CutOffAt(present) => {
            Mapping::guarded(present).and_then(|own| make(&own, own.size() - present))
        }
        _ => Mapping::new(total + 1).and_then(|own| make(&own, 0)),
    };
    if let (Direction::Read, Ok(len)) = (direction, result) {
        all[0].bytes.truncate(len);
    }
    let files = if result.is_ok() {
        adopt_files(&all)
    } else {
        Vec::new()
    };
    Reply {
        files,
        ..Reply::of(result, all)
    }
}

/// Takes over the descriptors that a successful call has made.
fn adopt_files(all: &[Data]) -> Vec<OwnedFd> {
    let mut files = Vec::new();
    for data in all {
        for place in data.find(|kind| matches!(kind, Kind::New(Space::File))) {
            let fd = number_at(data, place) as i32;
            if fd > libc::STDERR_FILENO && find_file(fd).is_err() && raw_io::is_open(fd) {
                // SAFETY: The kernel has just opened it for this call, so nothing else owns it.
                files.push(unsafe { OwnedFd::from_raw_fd(fd) });
            }
        }
    }
    files
}

/// Closes each file that uverbs has opened for a changed request, whose answer did not say so.
pub fn close_unknown_files() {
    let is_of_uverbs = |fd: &i32| {
        let target = std::fs::read_link(format!("/proc/self/fd/{fd}")).unwrap_or_default();
        target
            .to_string_lossy()
            .starts_with("anon_inode:[infiniband")
    };
    let all = crate::sys::list("/proc/self/fd").unwrap_or_default();
    for fd in all
        .iter()
        .filter_map(|name| name.parse().ok())
        .filter(is_of_uverbs)
    {
        if find_file(fd).is_err() {
            // SAFETY: Only the executor owns files of uverbs, and it does not have this one.
            drop(unsafe { OwnedFd::from_raw_fd(fd) });
        }
    }
}
