// SPDX-License-Identifier: GPL-2.0-only

//! A 64-bit process that registers agents on the orders of a 32-bit one.

use super::Ioctl;
use super::registrar::{Local, Registrar};
use crate::devices::Port;
use crate::harness::check::HarnessError;
use crate::sys::Errno;
use anyhow::{Context, Result, bail};
use ib_wire::Methods;
use rdmatest_protocol::paths;
use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// The ordering end.
pub struct Peer {
    child: Child,
    orders: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Starts a native process that uses `ioctl`.
    pub fn spawn(port: &Port, ioctl: Ioctl) -> Result<Self> {
        let mut child = Command::new(paths::NATIVE)
            .args(["peer", &port.path()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| HarnessError(format!("cannot start the peer: {error}")))?;
        let answers = BufReader::new(child.stdout.take().expect("piped"));
        let mut peer = Self {
            orders: child.stdin.take(),
            child,
            answers,
        };
        peer.order(&ioctl.to_string())?
            .context("the peer's ENABLE_PKEY")?;
        Ok(peer)
    }

    fn order(&mut self, order: &str) -> Result<Result<(), Errno>> {
        let mut answer = String::new();
        if self
            .orders
            .as_ref()
            .expect("open")
            .write_all(format!("{order}\n").as_bytes())
            .is_ok()
        {
            self.answers.read_line(&mut answer)?;
        }
        match answer.trim().parse() {
            Ok(0) => Ok(Ok(())),
            Ok(errno) => Ok(Err(Errno(errno))),
            Err(_) => bail!("the 64-bit peer ended with {}", self.child.wait()?),
        }
    }
}

impl Registrar for Peer {
    fn claim(&mut self, methods: Methods) -> Result<Result<(), Errno>> {
        self.order(&methods.to_string())
    }

    /// One order instead of three: under emulation, a change of process costs more than an ioctl.
    fn collides_with_only(&mut self, method: u8) -> Result<bool> {
        Ok(self.order(&format!("only {method}"))?.is_ok())
    }

    fn release(&mut self) -> Result<()> {
        self.order("release")?
            .context("the peer's UNREGISTER_AGENT")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.child.wait();
    }
}

/// The peer's `main`: the first order names the ioctl, and each is answered with an errno or 0.
pub fn serve(path: &str) -> Result<()> {
    let mut orders = stdin().lines();
    let first = orders.next().context("no order")??;
    let ioctl = Ioctl::BOTH
        .into_iter()
        .find(|ioctl| ioctl.to_string() == first);
    let mut local = Local::open(path, ioctl.context("no such ioctl")?)?;
    println!("0");
    for order in orders {
        let order = order?;
        let result = match (order.strip_prefix("only "), Methods::parse(&order)) {
            // Any errno means no. The search that follows meets a real error again.
            (Some(method), _) => matches!(local.collides_with_only(method.parse()?), Ok(true))
                .then_some(())
                .ok_or(Errno::EEXIST),
            (None, Some(methods)) => local.claim(methods)?,
            (None, None) => Ok(local.release()?),
        };
        println!("{}", result.err().map_or(0, |errno| errno.0));
    }
    Ok(())
}
