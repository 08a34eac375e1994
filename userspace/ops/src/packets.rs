// SPDX-License-Identifier: GPL-2.0-only

//! The fields of what goes over a wire: MADs, the transport of RoCE, and iWARP.

use crate::Kind::{self, Address, Flags, Plain, Ref};
use crate::roce::{Datagram, ETHERNET_LEN};
use crate::{Fields, Order, Shape, Space};
use ib_wire::cm::{self, Message};

use ib_wire::mad::class;
use ib_wire::rmpp::RmppHeader;
use ib_wire::transport::{Aeth, AtomicEth, Bth, Deth, Reth};
use ib_wire::{Layout, MadHeader};

type Widths = &'static [(&'static str, usize)];

pub const MAD: Kind = Kind::Format("mad", mad);
pub const TRANSPORT: Kind = Kind::Format("transport", transport);
pub const ROCE_FRAME: Kind = Kind::Format("roce_frame", roce_frame);
pub const DDP_SEGMENT: Kind = Kind::Format("ddp_segment", ddp_segment);

static CRC32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);

fn kind_of(header: &str, field: &str) -> Kind {
    match (header, field) {
        (_, "qpn" | "source_qpn" | "remote_qpn") => Ref(Space::Qpn),
        (_, "rkey" | "stag" | "sink_stag" | "source_stag") => Ref(Space::Key),
        (_, "address" | "to" | "sink_to" | "source_to") => Address,
        (_, "local_id" | "remote_id" | "request_id") => Ref(Space::CommId),
        (_, "tid") => Ref(Space::Tid),
        (_, "ca_guid") => Ref(Space::Guid),
        ("REQ" | "REP", "psn") => Ref(Space::Psn),
        (_, "opcode" | "syndrome" | "class" | "method" | "attribute") => Flags,
        _ => Plain,
    }
}

/// Adds the header that `bytes` start with, if they hold all of it. Returns what follows.
pub(crate) fn header<'a>(
    fields: &mut Fields<'_>,
    name: &str,
    widths: Widths,
    bytes: &'a [u8],
) -> &'a [u8] {
    let len = widths.iter().map(|(_, width)| width).sum::<usize>() / 8;
    let Some(rest) = bytes.get(len..) else {
        return bytes;
    };
    fields.within(name, |fields| {
        let mut offset = 0;
        for &(field, width) in widths {
            let order = if width <= 64 {
                Order::BigEndian
            } else {
                Order::Bytes
            };
            fields.bits(
                field,
                kind_of(name, field),
                bytes,
                offset..offset + width,
                order,
            );
            offset += width;
        }
    });
    rest
}

fn cm_message(attribute: u16) -> Option<(&'static str, Widths)> {
    Some(match attribute {
        cm::Req::ATTRIBUTE => ("REQ", cm::Req::WIDTHS),
        cm::Mra::ATTRIBUTE => ("MRA", cm::Mra::WIDTHS),
        cm::Rej::ATTRIBUTE => ("REJ", cm::Rej::WIDTHS),
        cm::Rep::ATTRIBUTE => ("REP", cm::Rep::WIDTHS),
        cm::Rtu::ATTRIBUTE => ("RTU", cm::Rtu::WIDTHS),
        cm::Dreq::ATTRIBUTE => ("DREQ", cm::Dreq::WIDTHS),
        cm::Drep::ATTRIBUTE => ("DREP", cm::Drep::WIDTHS),
        cm::SidrReq::ATTRIBUTE => ("SIDR_REQ", cm::SidrReq::WIDTHS),
        cm::SidrRep::ATTRIBUTE => ("SIDR_REP", cm::SidrRep::WIDTHS),
        cm::Lap::ATTRIBUTE => ("LAP", cm::Lap::WIDTHS),
        _ => return None,
    })
}

/// What rdma_cm puts first in the private data of a request: Annex A11 of the specification.
const IP_CM_HEADER: Widths = &[("version", 8), ("ip_version", 4), ("reserved", 4)];

/// A MAD, or a whole message of RMPP.
fn mad(fields: &mut Fields<'_>, bytes: &[u8]) {
    let mut rest = header(fields, "mad", MadHeader::WIDTHS, bytes);
    if rest.len() < bytes.len() {
        let own = MadHeader::decode(bytes);
        match (own.class, cm_message(own.attribute)) {
            (class::COMMUNICATION, Some((name, widths))) => {
                rest = header(fields, name, widths, rest);
                if name.ends_with("REQ") && name != "DREQ" {
                    rest = header(fields, "ip_cm", IP_CM_HEADER, rest);
                    let port;
                    (port, rest) = rest.split_at(rest.len().min(2));
                    fields.add(
                        "ip_cm.source_port",
                        Shape::BigEndian,
                        Ref(Space::Port),
                        port,
                    );
                }
            }
            (class::SUBNET_ADMINISTRATION | class::VENDOR_OUI..=class::VENDOR_OUI_LAST, _) => {
                rest = header(fields, "rmpp", RmppHeader::WIDTHS, rest);
            }
            _ => {}
        }
    }
    fields.bytes("data", rest);
}

const IMMEDIATE: Widths = &[("data", 32)];
const IETH: Widths = &[("rkey", 32)];
const FETH: Widths = &[("reserved", 26), ("level", 2), ("placement", 4)];

/// The extended headers that follow a BTH, by the low five bits of its opcode.
fn extended_headers(operation: u8) -> &'static [(&'static str, Widths)] {
    match operation {
        0x03 | 0x05 | 0x09 => &[("immdt", IMMEDIATE)],
        0x06 | 0x0a | 0x0c | 0x1d => &[("reth", Reth::WIDTHS)],
        0x0b => &[("reth", Reth::WIDTHS), ("immdt", IMMEDIATE)],
        0x0d | 0x0f..=0x12 => &[("aeth", Aeth::WIDTHS)],
        0x13 | 0x14 => &[("atomiceth", AtomicEth::WIDTHS)],
        0x16 | 0x17 => &[("ieth", IETH)],
        0x1c => &[("feth", FETH), ("reth", Reth::WIDTHS)],
        _ => &[],
    }
}

/// A packet of the transport, from its BTH to the end of its padding.
fn transport(fields: &mut Fields<'_>, bytes: &[u8]) {
    const UD: u8 = 0x60;
    let mut rest = header(fields, "bth", Bth::WIDTHS, bytes);
    if rest.len() == bytes.len() {
        return fields.bytes("payload", rest);
    }
    let bth = Bth::decode(bytes);
    if bth.opcode & 0xe0 == UD {
        rest = header(fields, "deth", Deth::WIDTHS, rest);
    }
    for (name, widths) in extended_headers(bth.opcode & 0x1f) {
        rest = header(fields, name, widths, rest);
    }
    match bth.qpn {
        1 => mad(fields, rest),
        _ => fields.bytes("payload", rest),
    }
}

/// An Ethernet frame with a packet of RoCEv2.
fn roce_frame(fields: &mut Fields<'_>, frame: &[u8]) {
    let Some(datagram) = frame.get(ETHERNET_LEN..).and_then(Datagram::decode) else {
        return fields.bytes("frame", frame);
    };
    fields.bytes("ethernet", &frame[..ETHERNET_LEN]);
    fields.bytes("ip.traffic_class", &[datagram.traffic_class]);
    fields.bytes("ip.hop_limit", &[datagram.hop_limit]);
    transport(fields, &datagram.transport);
}

const DDP_CONTROL: Widths = &[
    ("tagged", 1),
    ("last", 1),
    ("reserved", 4),
    ("version", 2),
    ("rdmap_version", 2),
    ("reserved_too", 2),
    ("opcode", 4),
];
const TAGGED: Widths = &[("stag", 32), ("to", 64)];
const UNTAGGED: Widths = &[("stag", 32), ("qn", 32), ("msn", 32), ("mo", 32)];
const READ_REQUEST: Widths = &[
    ("sink_stag", 32),
    ("sink_to", 64),
    ("size", 32),
    ("source_stag", 32),
    ("source_to", 64),
];
/// The headers that follow this in a TERMINATE are copies of the peer's.
const TERMINATE: Widths = &[("layer", 4), ("etype", 4), ("code", 8), ("header_bits", 16)];

/// A DDP segment with its RDMAP message.
fn ddp_segment(fields: &mut Fields<'_>, bytes: &[u8]) {
    let [control, rdmap, ..] = *bytes else {
        return fields.bytes("payload", bytes);
    };
    let is_tagged = control & 0x80 != 0;
    let rest = header(fields, "ddp", DDP_CONTROL, bytes);
    let rest = header(
        fields,
        "ddp",
        if is_tagged { TAGGED } else { UNTAGGED },
        rest,
    );
    match rdmap & 0xf {
        1 => _ = header(fields, "read", READ_REQUEST, rest),
        7 => _ = header(fields, "terminate", TERMINATE, rest),
        _ => fields.bytes("payload", rest),
    }
}

/// The CRC that follows the `frame` of MPA.
pub fn mpa_crc(frame: &[u8]) -> [u8; 4] {
    CRC32C.checksum(frame).to_le_bytes()
}

/// MPA's frame around a `segment`: its length, padding and a CRC.
pub fn mpa_frame(segment: &[u8], has_crc: bool) -> Vec<u8> {
    let mut frame = [&(segment.len() as u16).to_be_bytes(), segment].concat();
    frame.resize(frame.len().next_multiple_of(4), 0);
    frame.extend(if has_crc { mpa_crc(&frame) } else { [0; 4] });
    frame
}
