// SPDX-License-Identifier: GPL-2.0-only

//! Whatever bytes a kernel answers with, they can be taken apart and written down.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rdmatest_ops::roce::Datagram;
use rdmatest_ops::uapi::*;
use rdmatest_ops::{Data, Fields, Kind, Op, Record, Recorder, packets, script};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Many zeros and small numbers, which select the cases of unions and headers.
fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop_oneof![Just(0), 0..32_u8, any::<u8>()], 0..400)
}

fn round_trip<R: Record>(bytes: &[u8]) {
    let mut whole = bytes.to_vec();
    whole.resize(R::LEN, 0);
    assert_eq!(R::parse(bytes).bytes(), whole);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_of_any_length_have_fields(bytes in bytes()) {
        for shape in rdmatest_ops::uapi::STRUCTS.concat() {
            let mut visit = |name: &str, _, _: rdmatest_ops::Value<'_>, _| assert!(!name.is_empty());
            Fields::new(&mut visit).add("", shape, Kind::Plain, &bytes);
        }
    }

    #[test]
    fn any_packet_or_text_is_one_line_of_named_fields(bytes in bytes()) {
        for kind in [
            packets::MAD, packets::TRANSPORT, packets::ROCE_FRAME,
            packets::DDP_SEGMENT, rdma_netlink::NESTED, net::LINK_MESSAGE, net::SOCKADDR, Kind::Text,
        ] {
            let mut recorder = Recorder::default();
            let op = Op::Receive { fd: 3, name: "packet", len: bytes.len(), flags: 0, kind };
            recorder.record(&op, Ok(0), &[Data::from_bytes("got", kind, &bytes[..]).output()]);
            let line = recorder.trace().strip_suffix('\n').unwrap();
            prop_assert!(line.bytes().all(|byte| byte == b'\t' || (b' '..=b'~').contains(&byte)));
            prop_assert!(line.split('\t').skip(1).all(|field| field.starts_with("got") && field.contains('=')));
        }
    }

    #[test]
    fn a_line_of_a_script_keeps_every_byte(bytes in bytes()) {
        let structs = [Data::of(ib_user_verbs::ib_uverbs_qp_attr::parse(&bytes)), Data::of(rdma_user_rxe::rxe_send_wqe::parse(&bytes))];
        let formats = [packets::MAD, packets::TRANSPORT, packets::DDP_SEGMENT, rdma_netlink::NESTED, net::LINK_MESSAGE, net::SOCKADDR, Kind::Text];
        for data in structs.into_iter().chain(formats.map(|kind| Data::from_bytes("", kind, &bytes[..]))) {
            let bytes = data.bytes.clone();
            let line = script::write(&Op::Store { name: "a", address: 8, data, valid_at: None }, &|_, _| None);
            let mut is_quoted = false;
            let words = Vec::from_iter(line.split(|c| {
                is_quoted ^= c == '"';
                c == ' ' && !is_quoted
            }));
            let Ok(Op::Store { data, .. }) = script::read(&words, &|_| None) else { panic!("{line}") };
            prop_assert_eq!(&data.bytes, &bytes, "{}", line);
        }
    }

    #[test]
    fn a_struct_keeps_every_byte(bytes in bytes()) {
        round_trip::<ib_user_verbs::ib_uverbs_qp_attr>(&bytes);
        round_trip::<ib_user_mad::ib_user_mad_hdr>(&bytes);
        round_trip::<rdma_user_cm::rdma_ucm_query_route_resp>(&bytes);
        round_trip::<siw_abi::siw_sqe>(&bytes);
    }

    #[test]
    fn a_datagram_of_either_family_is_read_back(transport in prop::collection::vec(any::<u8>(), 12..100), is_ipv4: bool, hop_limit: u8) {
        let address = if is_ipv4 { "192.0.2.1" } else { "2001:db8::1" }.parse().unwrap();
        let sent = Datagram { source: address, destination: address, traffic_class: 4, hop_limit, transport };
        let got = Datagram::decode(&sent.encode()).unwrap();
        prop_assert_eq!((got.source, got.hop_limit, got.transport), (address, hop_limit, sent.transport));
    }
}
