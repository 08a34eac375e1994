// SPDX-License-Identifier: GPL-2.0-only

//! What the standard library cannot do with a TCP socket.

use super::Errno;
use super::raw_io::check;
use std::net::TcpStream;
use std::os::fd::AsRawFd;

/// Makes its close send neither a FIN nor an RST, as on a host that loses power.
pub fn silence_close(stream: &TcpStream) -> Result<(), Errno> {
    let on: libc::c_int = 1;
    // SAFETY: The call reads only `on`, whose size it is given.
    check(unsafe {
        libc::setsockopt(
            stream.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_REPAIR,
            (&raw const on).cast(),
            size_of_val(&on) as _,
        )
    } as isize)?;
    Ok(())
}
