// SPDX-License-Identifier: GPL-2.0-only

//! Seeded properties of the codecs, and offsets as the kernel's headers have them.

use ib_wire::grh::Grh;
use ib_wire::layout::Bits;
use ib_wire::mad::{ClassPortInfo, VendorHeader};
use ib_wire::pma::{ExtendedCounters, PortCounters};
use ib_wire::rmpp::RmppHeader;
use ib_wire::sa::{components, MemberRecord, PathRecord, SaHeader};
use ib_wire::smp::{pkeys_match, DirectedRoute, NodeInfo, Notice, PortInfo, SmInfo, SwitchInfo};
use ib_wire::transport::{AtomicEth, Bth, Deth, Ipv4, Lrh, Reth, Udp};
use ib_wire::{cm, ipoib, pcap};
use ib_wire::{Layout, MadHeader, Methods};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn round_trips<T: Layout>(bytes: &[u8], background: u8) {
    let mut again = vec![background; T::LEN + 1];
    T::decode(bytes).encode(&mut again);
    assert_eq!(
        (&again[..T::LEN], again[T::LEN]),
        (&bytes[..T::LEN], background),
        "{}",
        std::any::type_name::<T>()
    );
}

fn byte_of<T: Layout>(name: &str) -> usize {
    T::fields().find(|field| field.name == name).unwrap().offset / 8
}

#[test]
fn fields_lie_where_the_kernel_has_them() {
    assert_eq!(
        ["tid", "attribute", "modifier"].map(byte_of::<MadHeader>),
        [8, 16, 20]
    );
    assert_eq!(
        [
            "lid",
            "state",
            "neighbor_mtu",
            "mtu_cap",
            "client_reregister"
        ]
        .map(byte_of::<PortInfo>),
        [16, 32, 36, 41, 51]
    );
    assert_eq!(
        ["dgid", "dlid", "pkey", "mtu", "preference"].map(byte_of::<PathRecord>),
        [8, 40, 50, 54, 57]
    );
    assert_eq!(
        ["qkey", "mlid", "pkey", "join_state"].map(byte_of::<MemberRecord>),
        [32, 36, 40, 48]
    );
    assert_eq!(
        ["transmit_data", "transmit_wait"].map(byte_of::<PortCounters>),
        [24, 40]
    );
}

#[test]
fn connection_messages_are_those_of_ib_cm() {
    assert_eq!(
        [
            "service_id",
            "qpn",
            "psn",
            "pkey",
            "remote_gid",
            "ack_timeout"
        ]
        .map(byte_of::<cm::Req>),
        [8, 32, 44, 48, 72, 95]
    );
    assert_eq!(
        ["qpn", "psn", "rnr_retries", "ca_guid"].map(byte_of::<cm::Rep>),
        [12, 20, 27, 28]
    );
    assert_eq!(byte_of::<cm::Rej>("reason"), 10);
}

#[test]
fn groups_map_to_gids_as_in_rfc_4391() {
    let gid = |group: &str| format!("{:?}", ipoib::multicast_gid(0x8000, group.parse().unwrap()));
    assert_eq!(gid("224.0.0.2"), "ff12:401b:8000::2");
    assert_eq!(gid("239.255.255.250"), "ff12:401b:8000::fff:fffa");
    assert_eq!(gid("ff02::2"), "ff12:601b:8000::2");
}

#[test]
fn component_masks_are_those_of_ib_sa() {
    assert_eq!(
        components::<PathRecord>(&["dgid", "paths", "pkey", "mtu"]),
        1 << 2 | 1 << 12 | 1 << 13 | 1 << 17
    );
    assert_eq!(
        components::<MemberRecord>(&["mgid", "mtu", "pkey", "join_state"]),
        1 | 1 << 5 | 1 << 7 | 1 << 16
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_record_keeps_every_bit(bytes in vec(any::<u8>(), 140), background: u8) {
        macro_rules! each {
            ($($record:ty),*) => { $(round_trips::<$record>(&bytes, background);)* };
        }
        each!(pcap::FileHeader, pcap::PacketHeader, pcap::ErfHeader);
        each!(Lrh, Deth, Bth, Reth, AtomicEth, Ipv4, Udp);
        each!(MadHeader, VendorHeader, ClassPortInfo, RmppHeader, Grh, DirectedRoute, NodeInfo, SwitchInfo, PortInfo);
        each!(SmInfo, Notice, SaHeader, PathRecord, MemberRecord, PortCounters, ExtendedCounters);
        each!(cm::Req, cm::Rep, cm::Rej, cm::Rtu, cm::Dreq, cm::Drep);
        each!(cm::Mra, cm::Lap, cm::SidrReq, cm::SidrRep);
        each!(ipoib::Encapsulation, ipoib::LinkAddress, ipoib::Arp, ipoib::AddressOption, ipoib::PrivateData);
    }

    #[test]
    fn a_field_is_its_bits_and_no_others(before: u128, value: u64, offset in 0..64_usize, width in 1..=57_usize) {
        let mut bytes = before.to_be_bytes();
        value.write(&mut bytes, offset, width);
        let shift = 128 - offset - width;
let mask = (1_u128 << width) - 1;
        prop_assert_eq!(u128::from_be_bytes(bytes), before & !(mask << shift) | (u128::from(value) & mask) << shift);
        prop_assert_eq!(u64::read(&bytes, offset, width), value & mask as u64);
    }

    #[test]
    fn methods_survive_their_text(bits: u128) {
        let methods: Methods = (0..128).filter(|method| bits >> method & 1 != 0).collect();
        prop_assert_eq!(methods.iter().count() as u32, bits.count_ones());
        prop_assert_eq!(Methods::parse(&methods.to_string()), Some(methods));
    }

    #[test]
    fn any_text_is_methods_or_refused(text in "[0-9,-]{0,12}") {
        prop_assert!(Methods::parse(&text).is_none_or(|methods| methods != Methods::NONE));
    }

    #[test]
    fn limited_members_never_meet(a: u16, b in prop_oneof![Just(0_u16), any::<u16>()]) {
        prop_assert_eq!(pkeys_match(a, b), pkeys_match(b, a));
        prop_assert!(!pkeys_match(a & 0x7fff, a & 0x7fff));
        prop_assert_eq!(pkeys_match(a, a | 0x8000), a & 0x7fff != 0);
    }
}
