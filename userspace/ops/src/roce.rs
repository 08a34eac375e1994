// SPDX-License-Identifier: GPL-2.0-only

//! What RoCEv2 puts around a transport packet: IP, UDP and the invariant CRC.

use ib_wire::grh::Grh;
use ib_wire::transport::{Bth, Ipv4, Udp};
use ib_wire::{Gid, Layout};
use std::net::IpAddr;

pub const ETHERNET_LEN: usize = 14;
const PORT: u16 = 4791;
const UDP: u8 = 17;
const DONT_FRAGMENT: u8 = 2;
const ICRC_LEN: usize = 4;
static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

#[derive(Clone, Debug)]
pub struct Datagram {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub traffic_class: u8,
    pub hop_limit: u8,
    /// From the BTH to the end of the padding.
    pub transport: Vec<u8>,
}

impl Datagram {
    /// The IP packet, with its ICRC.
    pub fn encode(&self) -> Vec<u8> {
        let Self {
            traffic_class,
            hop_limit,
            ..
        } = *self;
        let len = (Udp::LEN + self.transport.len() + ICRC_LEN) as u16;
        let mut bytes = match (self.source, self.destination) {
            (IpAddr::V4(source), IpAddr::V4(destination)) => {
                let header = Ipv4 {
                    version: 4,
                    header_words: 5,
                    traffic_class,
                    len: Ipv4::LEN as u16 + len,
                    id: fastrand::u16(..),
                    flags: DONT_FRAGMENT,
                    hop_limit,
                    protocol: UDP,
                    source: source.octets(),
                    destination: destination.octets(),
                    ..Ipv4::ZERO
                };
                encode(&Ipv4 {
                    checksum: checksum(&encode(&header)),
                    ..header
                })
            }
            (IpAddr::V6(source), IpAddr::V6(destination)) => encode(&Grh {
                version: 6,
                traffic_class,
                flow_label: fastrand::u32(..1 << 20),
                payload_len: len,
                next_header: UDP,
                hop_limit,
                sgid: Gid(source.octets()),
                dgid: Gid(destination.octets()),
            }),
            _ => unreachable!("addresses of two families"),
        };
        bytes.extend(encode(&Udp {
            source: fastrand::u16(0xc000..),
            destination: PORT,
            len,
            checksum: 0,
        }));
        bytes.extend(&self.transport);
        bytes.extend(Self::icrc(&bytes));
        bytes
    }

    /// `None` if `bytes` are no RoCEv2 packet, or their lengths disagree. The ICRC is not checked.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(header_len(bytes))?;
        let (udp, body) = rest.split_at_checked(Udp::LEN)?;
        let transport = body.split_last_chunk::<ICRC_LEN>()?.0.to_vec();
        let (datagram, protocol, len) = if header.len() == Ipv4::LEN {
            let Ipv4 {
                traffic_class,
                hop_limit,
                source,
                destination,
                protocol,
                len,
                ..
            } = Ipv4::decode(header);
            let (source, destination) = (source.into(), destination.into());
            let len = len.checked_sub(Ipv4::LEN as u16)?;
            (
                Self {
                    source,
                    destination,
                    traffic_class,
                    hop_limit,
                    transport,
                },
                protocol,
                len,
            )
        } else {
            let Grh {
                traffic_class,
                hop_limit,
                sgid,
                dgid,
                next_header,
                payload_len,
                ..
            } = Grh::decode(header);
            let (source, destination) = (sgid.0.into(), dgid.0.into());
            (
                Self {
                    source,
                    destination,
                    traffic_class,
                    hop_limit,
                    transport,
                },
                next_header,
                payload_len,
            )
        };
        let udp = Udp::decode(udp);
        let whole = usize::from(len) == rest.len()
            && udp.len == len
            && datagram.transport.len() >= Bth::LEN;
        (whole && (protocol, udp.destination) == (UDP, PORT)).then_some(datagram)
    }

    /// The ICRC that follows an IP packet. It takes ones for the link header, and for each field
    /// that a router may change.
    pub fn icrc(packet: &[u8]) -> [u8; ICRC_LEN] {
        let mut masked = packet.to_vec();
        let udp = header_len(packet);
        let in_header: &[usize] = if udp == Ipv4::LEN {
            &[1, 8, 10, 11]
        } else {
            masked[0] |= 0x0f;
            &[1, 2, 3, 7]
        };
        for &at in in_header
            .iter()
            .chain(&[udp + 6, udp + 7, udp + Udp::LEN + 4])
        {
            // A malformed packet may end before that.
            masked.get_mut(at).into_iter().for_each(|byte| *byte = 0xff);
        }
        CRC.checksum(&[&[0xff; 8], &masked[..]].concat())
            .to_le_bytes()
    }
}

fn header_len(packet: &[u8]) -> usize {
    if packet.first().is_some_and(|byte| byte >> 4 == 4) {
        Ipv4::LEN
    } else {
        Grh::LEN
    }
}

fn checksum(header: &[u8]) -> u16 {
    let words = header
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from(u16::from_be_bytes(word)));
    !((words.sum::<u32>() - 1) % 0xffff + 1) as u16
}

/// What a peer puts around each of its packets.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// Of the peer's interface.
    pub ifindex: u32,
    pub ethernet: [u8; ETHERNET_LEN],
    /// With no transport.
    pub datagram: Datagram,
    /// Whether ICRCs are stored backwards, as a big-endian rxe has them.
    pub has_icrc_backwards: bool,
}

impl Envelope {
    /// The frame of a `transport` packet.
    pub fn wrap(&self, transport: &[u8]) -> Vec<u8> {
        let datagram = Datagram {
            transport: transport.into(),
            ..self.datagram
        };
        self.frame(datagram.encode())
    }

    /// The frame of an IP `packet` that ends in its ICRC.
    pub fn frame(&self, mut packet: Vec<u8>) -> Vec<u8> {
        if self.has_icrc_backwards
            && let Some(icrc) = packet.last_chunk_mut::<ICRC_LEN>()
        {
            icrc.reverse();
        }
        [&self.ethernet[..], &packet].concat()
    }
}

/// The bytes of a header.
pub fn encode<T: Layout>(header: &T) -> Vec<u8> {
    let mut bytes = vec![0; T::LEN];
    header.encode(&mut bytes);
    bytes
}
