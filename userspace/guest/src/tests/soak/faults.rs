// SPDX-License-Identifier: GPL-2.0-only

//! What the soak does to the fabric.

use crate::tests::prelude::*;
use ib_wire::sa;

/// A change to the subnet, or a fault on its packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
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

impl FaultKind {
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

    pub fn random() -> Self {
        Self::ALL[fastrand::usize(..Self::ALL.len())]
    }

    /// Does the fault to `host`, whose streams must be flowing. The random numbers that this takes
    /// do not depend on timing.
    pub fn inject(self, host: &Host, peer: &Host) -> Result<()> {
        let port = host.port();
        let connected = host.options()?.mode == Some(Mode::Connected as u16);
        let traffic = if connected { Packets::RC } else { Packets::UD }.from(port);
        let hit = |rule: Rule| Fault::set(rule)?.clear_after(1);
        match self {
            Self::LinkFlap => {
                control(Control::LinkDown(port))?;
                wait::until_eq("carrier", || host.has_carrier(), false)?;
                control(Control::LinkUp(port))
            }
            Self::NewLid => {
                let lid = 100 * u16::from(host.number) + fastrand::u16(..100);
                control(Control::Lid(port, lid))?;
                control(Control::ReregisterAll)
            }
            Self::Reregistration => control(Control::Reregister(port)),
            Self::PkeyTable => control(Control::Pkeys(
                port,
                &[0xffff, fastrand::u16(0x8001..0x8005)],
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
            Self::Loss => hit(traffic.drop().count(fastrand::u32(1..4))),
            Self::Delay => hit(traffic.delay_ms(20).count(fastrand::u32(1..9))),
            Self::Stall => hit(traffic.stall().once()),
            Self::SendError => hit(traffic.send_error(Status::General).once()),
            Self::RefusedPath => {
                let queries = Packets::mads(class::SUBNET_ADMINISTRATION)
                    .from(port)
                    .attribute(sa::attribute::PATH);
                let refusal = Fault::set(queries.refuse(sa::status::NO_RESOURCES).once())?;
                control(Control::Reregister(port))?;
                // An open connection asks for no path.
                if connected {
                    return Ok(());
                }
                refusal.clear_after(1)
            }
        }
    }
}
