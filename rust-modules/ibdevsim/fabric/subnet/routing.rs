// SPDX-License-Identifier: GPL-2.0-only

//! Links and the switch: where a packet ends up, or one word for why it does not.

use super::super::packet::{Kind, Packet};
use super::{Node, Port, PortId, Subnet};
use crate::wire::smp::port_state::{ACTIVE, ARMED, INIT};
use crate::wire::smp::{DirectedRoute, INITIAL_PATH, MULTICAST_LID, PERMISSIVE_LID, RETURN_PATH};
use crate::wire::Mad;

type Routed<T> = Result<T, &'static str>;

/// SMPs pass from Init on. Other packets leave an active port, and enter an armed one too.
fn cross(from: &mut Port, to: &mut Port, packet: &Packet) -> Routed<()> {
    let (to_send, to_receive) = if packet.kind() == Kind::Smp {
        (INIT, INIT)
    } else {
        (ACTIVE, ARMED)
    };
    let obstacle = if from.info.state < to_send || to.info.state < to_receive {
        Some("link")
    } else {
        (packet.largest() > from.mtu().min(to.mtu())).then_some("mtu")
    };
    if let Some(why) = obstacle {
        from.counters.discards = from.counters.discards.saturating_add(1);
        return Err(why);
    }
    from.counters.sent.count(packet);
    to.counters.received.count(packet);
    Ok(())
}

impl Subnet {
    /// Takes a packet to the switch.
    fn enter(&mut self, packet: &Packet) -> Routed<()> {
        let Node::Port(id) = packet.from else {
            return Ok(());
        };
        cross(
            &mut self.ports[id.index()],
            &mut self.switch_ports[usize::from(id.switch_port())],
            packet,
        )
    }

    /// Takes a packet out by a port of the switch.
    fn leave(&mut self, switch_port: u8, packet: &Packet) -> Routed<PortId> {
        let id = PortId::behind(switch_port).ok_or("no_route")?;
        cross(
            &mut self.switch_ports[usize::from(switch_port)],
            &mut self.ports[id.index()],
            packet,
        )
        .map(|()| id)
    }

    /// Follows the linear forwarding table. A port's packets to itself stay in its HCA.
    pub(in super::super) fn unicast(&mut self, packet: &Packet) -> Routed<Node> {
        let sender = &self.node(packet.from).info;
        if packet.dlid == sender.lid && packet.dlid != 0 {
            return (sender.state == ACTIVE || packet.kind() == Kind::Smp)
                .then_some(packet.from)
                .ok_or("link");
        }
        self.enter(packet)?;
        let way = self
            .linear
            .get(usize::from(packet.dlid))
            .filter(|_| packet.dlid <= self.switch.linear_top);
        let to = match way.copied().ok_or("no_route")? {
            0 => Node::Switch,
            way => Node::Port(self.leave(way, packet)?),
        };
        (self.node(to).info.lid == packet.dlid)
            .then_some(to)
            .ok_or("wrong_lid")
    }

    /// Follows the multicast table, and returns a mask of [`PortId::bit`]s. The switch sends
    /// nothing back the way it came, but the sender's HCA loops a copy back.
    pub(in super::super) fn multicast(&mut self, packet: &Packet) -> Routed<u32> {
        self.enter(packet)?;
        let own = match packet.from {
            Node::Port(id) => id.bit(),
            Node::Switch => 0,
        };
        let ways = self
            .multicast
            .get(usize::from(packet.dlid - MULTICAST_LID))
            .map_or(0, |ways| ways & !own);
        let reached = PortId::all()
            .filter(|id| ways & id.bit() != 0 && self.leave(id.switch_port(), packet).is_ok());
        Ok(reached.fold(own, |mask, id| mask | id.bit()))
    }

    /// Does the switch's part of a directed route. The kernel does the steps at both HCAs.
    pub(in super::super) fn directed(&mut self, packet: &Packet, mad: &mut Mad) -> Routed<Node> {
        let mut route: DirectedRoute = mad.get(DirectedRoute::OFFSET);
        let pointer = usize::from(route.hop_pointer);
        let count = usize::from(route.hop_count);
        // Routes with a LID-routed part need more than one switch to be of use.
        if (route.slid, route.dlid) != (PERMISSIVE_LID, PERMISSIVE_LID) || count >= 64 {
            return Err("bad_route");
        }
        self.enter(packet)?;
        let way = match (route.returning, packet.from) {
            (false, Node::Port(from)) if (1..=count).contains(&pointer) => {
                mad.0[RETURN_PATH + pointer] = from.switch_port();
                if pointer == count {
                    return Ok(Node::Switch);
                }
                route.hop_pointer += 1;
                mad.0[INITIAL_PATH + pointer + 1]
            }
            (true, _) if (2..=count + 1).contains(&pointer) => {
                route.hop_pointer -= 1;
                mad.0[RETURN_PATH + pointer - 1]
            }
            _ => return Err("bad_route"),
        };
        mad.put(DirectedRoute::OFFSET, &route);
        self.leave(way, packet).map(Node::Port)
    }
}
