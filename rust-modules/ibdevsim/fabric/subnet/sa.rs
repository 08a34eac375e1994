// SPDX-License-Identifier: GPL-2.0-only

//! The built-in subnet administrator (SA): its dispatch, and path records.
//!
//! Where the specification leaves a choice, it answers as OpenSM does. `interop.sa.*` compares.

use super::sm::SUBNET_TIMEOUT;
use super::sma::guid;
use super::{Node, PortId, Subnet};
use crate::wire::mad::status::{BAD_VERSION, UNSUPPORTED_ATTRIBUTE, UNSUPPORTED_METHOD};
use crate::wire::mad::{method, ClassPortInfo};
use crate::wire::sa::{self, attribute, components, selector, status, PathRecord, SaHeader};
use crate::wire::smp::port_state::DOWN;
use crate::wire::{Gid, Layout, Mad};

/// An error is a MAD status.
pub(super) type Answer<T> = Result<T, u16>;

/// The rate of every link: 40 Gb/s.
pub(super) const LINK_RATE: u8 = 7;
/// In ClassPortInfo: UD multicast, and in the second mask, joins as a send-only full member.
const CAPABILITIES: (u16, u32) = (1 << 9, 1 << 12);

/// A record, and which of its fields count.
pub(super) struct Query<T> {
    pub(super) record: T,
    given: u64,
}

impl<T: Layout> Query<T> {
    fn of(request: &Mad) -> Self {
        Self {
            record: request.get(sa::DATA),
            given: request.get::<SaHeader>(SaHeader::OFFSET).components,
        }
    }

    /// Whether all of these fields are given.
    pub(super) fn has(&self, fields: &[&str]) -> bool {
        let mask = components::<T>(fields);
        self.given & mask == mask
    }

    /// `value` if `field` is given.
    pub(super) fn given<V>(&self, field: &str, value: V) -> Option<V> {
        self.has(&[field]).then_some(value)
    }
}

/// What is asked of an MTU or a rate: a selector and a value.
pub(super) type Demand = Option<(u8, u8)>;

/// The codes of MTUs, and of the rates up to [`LINK_RATE`], in ascending order.
pub(super) const MTUS: &[u8] = &[1, 2, 3, 4, 5];
pub(super) const RATES: &[u8] = &[2, 5, 3, 11, 6, 15, 19, 4, 7];

/// Whether `have` meets `demand`. A code that `scale` lacks lies above all of it.
pub(super) fn meets(scale: &[u8], have: u8, demand: Demand) -> bool {
    let rank = |code| {
        scale
            .iter()
            .position(|&own| own == code)
            .unwrap_or(scale.len())
    };
    match demand {
        Some((selector::GREATER, value)) => rank(have) > rank(value),
        Some((selector::LESS, value)) => rank(have) < rank(value),
        Some((selector::EXACTLY, value)) => have == value,
        _ => true,
    }
}

/// The best value up to `most` that meets `demand`.
pub(super) fn choose(scale: &[u8], most: u8, demand: Demand) -> Option<u8> {
    scale
        .iter()
        .copied()
        .rev()
        .skip_while(|&code| code != most)
        .find(|&code| meets(scale, code, demand))
}

impl Subnet {
    pub(super) fn answer_sa(&mut self, from: PortId, request: &Mad) -> Option<Mad> {
        let header = request.header();
        if header.is_response() {
            return None;
        }
        let answer = match (header.method, header.attribute) {
            _ if header.class_version != sa::VERSION => Err(BAD_VERSION),
            (method::GET, ClassPortInfo::ATTRIBUTE) => Ok(with_record(
                request,
                &ClassPortInfo::new(sa::VERSION, CAPABILITIES.0, CAPABILITIES.1),
            )),
            (method::GET, attribute::PATH) => self
                .path(&Query::of(request))
                .map(|path| with_record(request, &path)),
            (method::GET, attribute::MEMBER) => self
                .find_group(&Query::of(request))
                .map(|group| with_record(request, &group)),
            (method::SET, attribute::MEMBER) => self
                .join(from, &Query::of(request))
                .map(|member| with_record(request, &member)),
            (method::DELETE, attribute::MEMBER) => self
                .leave_group(from, &Query::of(request))
                .map(|member| with_record(request, &member)),
            (method::GET | method::SET | method::DELETE, _) => Err(UNSUPPORTED_ATTRIBUTE),
            // Tables need RMPP, which is left to OpenSM.
            _ => Err(UNSUPPORTED_METHOD),
        };
        Some(match answer {
            Ok(response) => response.with(0, &header.response(0)),
            Err(status) => request.clone().with(0, &header.response(status)),
        })
    }

    /// The end of a path, named by its GID or else its LID.
    fn endpoint(&self, gid: Option<Gid>, lid: Option<u16>) -> Answer<Node> {
        let mut up = self
            .nodes()
            .filter(|&node| self.node(node).info.state != DOWN);
        match (gid, lid) {
            (Some(gid), _) => up
                .find(|&node| self.node(node).has_gid(guid(node), gid))
                .ok_or(status::NO_RECORDS),
            (None, Some(lid)) => up
                .find(|&node| self.node(node).info.lid == lid)
                .ok_or(status::NO_RECORDS),
            (None, None) => Err(status::INSUFFICIENT_COMPONENTS),
        }
    }

    fn path(&self, query: &Query<PathRecord>) -> Answer<PathRecord> {
        let asked = &query.record;
        let from = self.endpoint(
            query.given("sgid", asked.sgid),
            query.given("slid", asked.slid),
        )?;
        let to = self.endpoint(
            query.given("dgid", asked.dgid),
            query.given("dlid", asked.dlid),
        )?;
        let source = self.node(from);
        let destination = self.node(to);

        let wanted = query.given("pkey", asked.pkey);
        let shared = |&own: &u16| {
            wanted.is_none_or(|pkey| (pkey ^ own) & 0x7fff == 0)
                && destination.find_pkey(own).is_some()
        };
        let shared = source
            .pkeys
            .into_iter()
            .find(shared)
            .ok_or(status::NO_RECORDS)?;
        let mtu = query
            .has(&["mtu_selector", "mtu"])
            .then_some((asked.mtu_selector, asked.mtu));
        let rate = query
            .has(&["rate_selector", "rate"])
            .then_some((asked.rate_selector, asked.rate));
        // A smaller MTU can be had for the asking, but no other rate by its exact value.
        if matches!(rate, Some((selector::EXACTLY, rate)) if rate != LINK_RATE) {
            return Err(status::NO_RECORDS);
        }
        Ok(PathRecord {
            dgid: destination.gid(guid(to)),
            sgid: source.gid(guid(from)),
            dlid: destination.info.lid,
            slid: source.info.lid,
            reversible: true,
            pkey: wanted.unwrap_or(shared),
            sl: query.given("sl", asked.sl).unwrap_or(0),
            mtu_selector: selector::EXACTLY,
            mtu: choose(
                MTUS,
                source.info.neighbor_mtu.min(destination.info.neighbor_mtu),
                mtu,
            )
            .ok_or(status::NO_RECORDS)?,
            rate_selector: selector::EXACTLY,
            rate: choose(RATES, LINK_RATE, rate).ok_or(status::NO_RECORDS)?,
            lifetime_selector: selector::EXACTLY,
            lifetime: if from == to { 0 } else { SUBNET_TIMEOUT },
            ..PathRecord::ZERO
        })
    }
}

/// The response that carries `record`, still with the request's common header.
fn with_record<T: Layout>(request: &Mad, record: &T) -> Mad {
    let header = SaHeader {
        sm_key: 0,
        record_words: T::LEN.div_ceil(8) as u16,
        ..request.get(SaHeader::OFFSET)
    };
    Mad::new(request.header())
        .with(SaHeader::OFFSET, &header)
        .with(sa::DATA, record)
}
