// SPDX-License-Identifier: GPL-2.0-only

//! Frames as the peer builds them, from the encapsulation header on.

use crate::wire::ipoib::{ethertype, AddressOption, Arp, Encapsulation, LinkAddress};
use crate::wire::{subject, Layout};
use kernel::prelude::*;

pub(crate) type Frame = KVec<u8>;

/// Where the ICMP message starts in a frame of IPv4.
pub(crate) const ICMP4: usize = 4 + 20;
/// Where the ICMPv6 message starts in a frame of IPv6.
pub(crate) const ICMP6: usize = 4 + 40;
/// The bytes of an echo over IPv4 that are no payload, without the encapsulation header.
pub(crate) const ECHO4_LEN: usize = 28;

/// The first byte of an ICMP message.
pub(crate) mod icmp {
    pub(crate) const REPLY4: u8 = 0;
    pub(crate) const REQUEST4: u8 = 8;
    pub(crate) const REQUEST6: u8 = 128;
    pub(crate) const REPLY6: u8 = 129;
    pub(crate) const SOLICITATION: u8 = 135;
    pub(crate) const ADVERTISEMENT: u8 = 136;
}

/// Host `number` of the subject's network.
pub(crate) fn ipv4(number: u8) -> [u8; 4] {
    let mut address = subject::IPV4;
    address[3] = number;
    address
}

/// Host `number` of the subject's network.
pub(crate) fn ipv6(number: u8) -> [u8; 16] {
    let mut address = subject::IPV6;
    address[15] = number;
    address
}

/// The group that neighbour solicitations for `address` go to.
pub(crate) fn solicited_node(mut address: [u8; 16]) -> [u8; 16] {
    address[..13].copy_from_slice(&[0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff]);
    address
}

pub(crate) fn concat(parts: &[&[u8]]) -> Result<Frame> {
    let mut frame = KVec::new();
    for part in parts {
        frame.extend_from_slice(part, GFP_KERNEL)?;
    }
    Ok(frame)
}

fn encoded<T: Layout>(record: &T) -> Result<Frame> {
    let mut bytes = KVec::from_elem(0, T::LEN, GFP_KERNEL)?;
    record.encode(&mut bytes);
    Ok(bytes)
}

pub(crate) fn frame(kind: u16, payload: &[u8]) -> Result<Frame> {
    concat(&[&encoded(&Encapsulation { kind, reserved: 0 })?, payload])
}

pub(crate) fn has_kind(frame: &[u8], kind: u16) -> bool {
    frame.starts_with(&kind.to_be_bytes())
}

/// Whether a frame holds this kind of ICMP or ICMPv6 message.
pub(crate) fn is_icmp(frame: &[u8], kind: u8) -> bool {
    let (ethertype, protocol, start) = if kind < 128 {
        (ethertype::IPV4, (13, 1), ICMP4)
    } else {
        (ethertype::IPV6, (10, 58), ICMP6)
    };
    has_kind(frame, ethertype)
        && frame.get(protocol.0) == Some(&protocol.1)
        && frame.get(start) == Some(&kind)
}

pub(crate) fn arp(packet: &Arp) -> Result<Frame> {
    frame(ethertype::ARP, &encoded(packet)?)
}

/// Puts the Internet checksum of `before` and `bytes` at byte `at` of the latter.
fn seal(before: &[u8], bytes: &mut [u8], at: usize) {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(pair.get(1).copied().unwrap_or(0));
    let sum: u32 = [before, bytes]
        .iter()
        .flat_map(|part| part.chunks(2))
        .map(word)
        .sum();
    let folded = (sum & 0xffff) + (sum >> 16);
    bytes[at..at + 2].copy_from_slice(&(!((folded + (folded >> 16)) as u16)).to_be_bytes());
}

/// An echo's ICMP message of `len` bytes, with no checksum yet.
fn echo(kind: u8, number: u8, len: usize) -> Result<Frame> {
    let mut message = concat(&[&[kind, 0, 0, 0, 0x12, 0x34, 0, number]])?;
    for offset in 8..len {
        message.push((offset % 251) as u8, GFP_KERNEL)?;
    }
    Ok(message)
}

/// An echo request or reply, in an IP packet of `len` bytes.
pub(crate) fn echo4(kind: u8, from: [u8; 4], to: [u8; 4], number: u8, len: usize) -> Result<Frame> {
    let mut header = concat(&[
        &[0x45, 0],
        &(len as u16).to_be_bytes(),
        &[0, 0, 0, 0, 64, 1, 0, 0],
        &from,
        &to,
    ])?;
    let mut message = echo(kind, number, len - header.len())?;
    seal(&[], &mut header, 10);
    seal(&[], &mut message, 2);
    frame(ethertype::IPV4, &concat(&[&header, &message])?)
}

fn icmp6(from: [u8; 16], to: [u8; 16], mut message: Frame) -> Result<Frame> {
    let len = (message.len() as u16).to_be_bytes();
    seal(&concat(&[&from, &to, &len, &[0, 58]])?, &mut message, 2);
    frame(
        ethertype::IPV6,
        &concat(&[&[0x60, 0, 0, 0], &len, &[58, 255], &from, &to, &message])?,
    )
}

/// An echo request or reply, in an IP packet of `len` bytes.
pub(crate) fn echo6(kind: u8, from: [u8; 16], to: [u8; 16], len: usize) -> Result<Frame> {
    icmp6(from, to, echo(kind, 0, len - 40)?)
}

/// Host `from`, which has `address`, asks for `target`.
pub(crate) fn solicitation(
    from: [u8; 16],
    address: LinkAddress,
    target: [u8; 16],
) -> Result<Frame> {
    let option = encoded(&AddressOption {
        kind: 1,
        words: 3,
        padding: 0,
        address,
    })?;
    icmp6(
        from,
        solicited_node(target),
        concat(&[&[icmp::SOLICITATION, 0, 0, 0, 0, 0, 0, 0], &target, &option])?,
    )
}

/// Host `from` answers a solicitation with its `address`.
pub(crate) fn advertisement(from: [u8; 16], address: LinkAddress, to: [u8; 16]) -> Result<Frame> {
    const SOLICITED_AND_OVERRIDING: u8 = 0x60;
    let option = encoded(&AddressOption {
        kind: 2,
        words: 3,
        padding: 0,
        address,
    })?;
    icmp6(
        from,
        to,
        concat(&[
            &[
                icmp::ADVERTISEMENT,
                0,
                0,
                0,
                SOLICITED_AND_OVERRIDING,
                0,
                0,
                0,
            ],
            &from,
            &option,
        ])?,
    )
}
