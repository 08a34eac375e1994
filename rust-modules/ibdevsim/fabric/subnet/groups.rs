// SPDX-License-Identifier: GPL-2.0-only

//! Multicast groups, as the built-in SA keeps them.

use super::super::{require, Error, Result};
use super::sa::{choose, meets, Answer, Demand, Query, LINK_RATE, MTUS, RATES};
use super::sm::SUBNET_TIMEOUT;
use super::{PortId, Subnet, SWITCH_PORTS};
use crate::wire::sa::{broadcast_gid, join, selector, status, MemberRecord};
use crate::wire::smp::{mtu_bytes, MULTICAST_LID};
use crate::wire::Gid;
use core::fmt;

/// The memberships that create a group and keep it alive.
const OWNING: u8 = join::FULL | join::SEND_ONLY_FULL;
/// The memberships that receive.
const RECEIVING: u8 = join::FULL | join::NON_MEMBER;
/// What every answer says alike.
const BLANK: MemberRecord = MemberRecord {
    mtu_selector: selector::EXACTLY,
    rate_selector: selector::EXACTLY,
    lifetime_selector: selector::EXACTLY,

    ..MemberRecord::ZERO
};
/// OpenSM's defaults for a partition's broadcast group: 2048 bytes and 10 Gb/s.
const BROADCAST: MemberRecord = MemberRecord {
    qkey: 0x0b1b,
    mtu: 4,
    rate: 3,
    scope: 2,
    lifetime: SUBNET_TIMEOUT,
    ..BLANK
};

/// A group. Its id in the table is its multicast LID's offset.
pub(super) struct Group {
    record: MemberRecord,
    /// Each port's join state, by [`PortId::index`].
    members: [u8; SWITCH_PORTS as usize],
    /// A broadcast group stays when its last member leaves.
    permanent: bool,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MemberRecord {
            mgid,
            mlid,
            pkey,
            qkey,
            mtu,
            ..
        } = self.record;
        write!(
            f,
            "mgid={mgid:?} mlid={mlid:#x} pkey={pkey:#x} qkey={qkey:#x} mtu={} members=",
            mtu_bytes(mtu)
        )?;
        let members = PortId::all().filter(|id| self.members[id.index()] != 0);
        members.enumerate().try_for_each(|(n, id)| {
            write!(
                f,
                "{}{id}:{}",
                if n == 0 { "" } else { "," },
                self.members[id.index()]
            )
        })
    }
}

impl Query<MemberRecord> {
    fn mtu(&self) -> Demand {
        self.has(&["mtu_selector", "mtu"])
            .then_some((self.record.mtu_selector, self.record.mtu))
    }

    fn rate(&self) -> Demand {
        self.has(&["rate_selector", "rate"])
            .then_some((self.record.rate_selector, self.record.rate))
    }
}

impl Subnet {
    fn group_id(&self, mgid: Gid) -> Option<usize> {
        self.groups
            .iter()
            .find(|(_, group)| group.record.mgid == mgid)
            .map(|(id, _)| id)
    }

    fn add_group(&mut self, record: MemberRecord, permanent: bool) -> Option<usize> {
        let id = self.groups.vacancy()?;
        let record = MemberRecord {
            mlid: MULTICAST_LID + id as u16,
            ..record
        };
        self.groups.fill(
            id,
            Group {
                record,
                members: [0; SWITCH_PORTS as usize],
                permanent,
            },
        );
        Some(id)
    }

    /// IPoIB cannot create its broadcast group, so each partition gets one beforehand.
    pub(super) fn add_partitions(&mut self, pkeys: &[u16]) {
        for &pkey in pkeys.iter().filter(|&pkey| pkey & 0x7fff != 0) {
            if self.group_id(broadcast_gid(pkey)).is_none() {
                self.add_group(
                    MemberRecord {
                        mgid: broadcast_gid(pkey),
                        pkey: pkey | 0x8000,
                        ..BROADCAST
                    },
                    true,
                );
            }
        }
    }

    /// Changes a partition's broadcast group, for those who join from now on.
    pub(in super::super) fn set_partition(
        &mut self,
        pkey: u16,
        mtu: Option<u8>,
        qkey: Option<u32>,
    ) -> Result {
        require(
            self.managed,
            Error::Unsupported("partitions belong to the outside subnet manager"),
        )?;
        require(
            pkey & 0x7fff != 0,
            Error::Invalid("that P_Key names no partition"),
        )?;
        self.add_partitions(&[pkey]);
        let id = self
            .group_id(broadcast_gid(pkey))
            .ok_or(Error::Exhausted("no multicast LID is free"))?;
        let record = &mut self.groups[id].record;
        (record.mtu, record.qkey) = (mtu.unwrap_or(record.mtu), qkey.unwrap_or(record.qkey));
        Ok(())
    }

    /// Sets a port's join state, and keeps the switch's table and the group's life in step.
    fn set_membership(&mut self, id: usize, port: PortId, state: u8) {
        let group = &mut self.groups[id];
        group.members[port.index()] = state;
        let alive = group.permanent || group.members.iter().any(|state| state & OWNING != 0);
        let receivers =
            PortId::all().filter(|port| alive && group.members[port.index()] & RECEIVING != 0);
        self.multicast[id] = receivers.fold(0, |mask, port| mask | port.bit());
        if !alive {
            self.groups.remove(id);
        }
    }

    pub(super) fn leave_all_groups(&mut self, port: PortId) {
        for id in self.groups.ids() {
            if self
                .groups
                .get(id)
                .is_some_and(|group| group.members[port.index()] != 0)
            {
                self.set_membership(id, port, 0);
            }
        }
    }

    pub(super) fn find_group(&self, query: &Query<MemberRecord>) -> Answer<MemberRecord> {
        let mgid = query.given("mgid", query.record.mgid);
        let mlid = query.given("mlid", query.record.mlid);
        let records = self.groups.iter().map(|(_, group)| group.record);
        let mut found = records.filter(|record| {
            mgid.is_none_or(|mgid| mgid == record.mgid)
                && mlid.is_none_or(|mlid| mlid == record.mlid)
        });
        let first = found.next().ok_or(status::NO_RECORDS)?;
        found
            .next()
            .map_or(Ok(first), |_| Err(status::TOO_MANY_RECORDS))
    }

    /// A port may only speak for itself.
    fn check_member(&self, from: PortId, query: &Query<MemberRecord>) -> Answer<()> {
        if !query.has(&["mgid", "port_gid", "join_state"]) {
            return Err(status::INSUFFICIENT_COMPONENTS);
        }
        let valid = self.port(from).has_gid(from.guid(), query.record.port_gid)
            && query.record.join_state != 0;
        valid.then_some(()).ok_or(status::INVALID_REQUEST)
    }

    pub(super) fn join(
        &mut self,
        from: PortId,
        query: &Query<MemberRecord>,
    ) -> Answer<MemberRecord> {
        self.check_member(from, query)?;
        let asked = &query.record;
        let existing = self.group_id(asked.mgid);
        let record = existing.map_or_else(
            || self.new_group(from, query),
            |id| Ok(self.groups[id].record),
        )?;
        let port = self.port(from);
        let fits = meets(MTUS, record.mtu, query.mtu())
            && meets(RATES, record.rate, query.rate())
            && record.mtu <= port.info.neighbor_mtu
            && port.find_pkey(record.pkey | 0x8000).is_some();
        if !fits {
            return Err(status::INVALID_REQUEST);
        }
        let id = existing
            .or_else(|| self.add_group(record, false))
            .ok_or(status::NO_RESOURCES)?;
        let join_state = self.groups[id].members[from.index()] | asked.join_state;
        self.set_membership(id, from, join_state);
        Ok(MemberRecord {
            port_gid: asked.port_gid,
            join_state,
            ..self.groups[id].record
        })
    }

    fn new_group(&self, from: PortId, query: &Query<MemberRecord>) -> Answer<MemberRecord> {
        let MemberRecord {
            mgid,
            qkey,
            pkey,
            sl,
            flow_label,
            hop_limit,
            traffic_class,
            join_state,
            scope,
            lifetime,
            ..
        } = query.record;
        if !query.has(&["qkey", "pkey", "sl", "flow_label", "traffic_class"]) {
            return Err(status::INSUFFICIENT_COMPONENTS);
        }
        if join_state & OWNING == 0 || !mgid.is_multicast() {
            return Err(status::INVALID_REQUEST);
        }
        let mtu = choose(MTUS, self.port(from).info.neighbor_mtu, query.mtu())
            .ok_or(status::INVALID_REQUEST)?;
        let rate = choose(RATES, LINK_RATE, query.rate()).ok_or(status::INVALID_REQUEST)?;
        Ok(MemberRecord {
            mgid,
            qkey,
            pkey,
            sl,
            flow_label,
            hop_limit,
            traffic_class,
            mtu,
            rate,
            scope,
            lifetime,
            ..BLANK
        })
    }

    pub(super) fn leave_group(
        &mut self,
        from: PortId,
        query: &Query<MemberRecord>,
    ) -> Answer<MemberRecord> {
        self.check_member(from, query)?;
        let asked = &query.record;
        let id = self.group_id(asked.mgid).ok_or(status::INVALID_REQUEST)?;
        let record = self.groups[id].record;
        let held = self.groups[id].members[from.index()];
        if asked.join_state & !held != 0 {
            return Err(status::INVALID_REQUEST);
        }
        let join_state = held & !asked.join_state;
        self.set_membership(id, from, join_state);
        Ok(MemberRecord {
            mgid: asked.mgid,
            port_gid: asked.port_gid,
            scope: record.scope,
            join_state,
            ..BLANK
        })
    }
}
