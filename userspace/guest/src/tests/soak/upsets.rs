// SPDX-License-Identifier: GPL-2.0-only

//! What the soak does to the fabric.

use crate::tests::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Upset {
    LinkFlap,
    NewLid,
    Reregistration,
    PkeyTable,
    ModeChange,
    Membership,
    Child,
    Loss,
    Delay,
    Stall,
    SendError,
    RefusedPath,
}

impl Upset {
    const ALL: [Self; 12] = [
        Self::LinkFlap,
        Self::NewLid,
        Self::Reregistration,
        Self::PkeyTable,
        Self::ModeChange,
        Self::Membership,
        Self::Child,
        Self::Loss,
        Self::Delay,
        Self::Stall,
        Self::SendError,
        Self::RefusedPath,
    ];

    pub fn draw() -> Self {
        Self::ALL[fastrand::usize(..Self::ALL.len())]
    }

    /// Does it to `host`, whose streams must be flowing. What it draws does not depend on timing.
    pub fn inflict(self, host: &Host, peer: &Host) -> Result<()> {
        let (port, connected) = (
            host.port(),
            host.options()?.mode == Some(Mode::Connected as u16),
        );
        let kind = if connected { "rc" } else { "ud" };
        let hit_traffic = |action: &str, count| {
            Fault::set(format_args!(
                "{action} kind={kind} from={port} count={count}"
            ))?
            .clear_after(1)
        };
        match self {
            Self::LinkFlap => {
                control(format_args!("link {port} down"))?;
                wait::until_eq("carrier", || host.has_carrier(), false)?;
                control(format_args!("link {port} up"))
            }
            Self::NewLid => {
                control(format_args!(
                    "lid {port} {}",
                    100 * u16::from(host.number) + fastrand::u16(..100)
                ))?;
                control("reregister")
            }
            Self::Reregistration => control(format_args!("reregister {port}")),
            Self::PkeyTable => control(format_args!(
                "pkeys {port} 0xffff,{}",
                fastrand::u16(0x8001..0x8005)
            )),
            Self::ModeChange => host.set_mode(if connected {
                Mode::Datagram
            } else {
                Mode::Connected
            }),
            Self::Membership => {
                let flow = Flow::joining(
                    peer,
                    host,
                    std::net::Ipv4Addr::new(224, 0, 0, fastrand::u8(50..54)).into(),
                )?;
                flow.burst(4).map(drop)
            }
            Self::Child => {
                let child = host.add_child("blue", Options::default().body())?;
                child.set_up(true)?;
                Ok(child.delete()?)
            }
            Self::Loss => hit_traffic("drop", fastrand::u32(1..4)),
            Self::Delay => hit_traffic("delay=20", fastrand::u32(1..9)),
            Self::Stall => hit_traffic("stall", 1),
            Self::SendError => hit_traffic("send_error=general", 1),
            Self::RefusedPath => {
                let refusal = Fault::set(format_args!(
                    "refuse=0x100 from={port} class=3 attribute=0x35 count=1"
                ))?;
                control(format_args!("reregister {port}"))?;
                // An open connection asks for no path.
                if connected {
                    return Ok(());
                }
                refusal.clear_after(1)
            }
        }
    }
}
