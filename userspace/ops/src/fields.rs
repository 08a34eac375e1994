// SPDX-License-Identifier: GPL-2.0-only

//! What a field means, and the walk that takes bytes apart into fields.

use crate::{Enum, Record, Shape};
use ib_wire::layout::Bits;
use std::fmt::Write;
use std::ops::Range;

/// What a field's value is.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A count, a length or data.
    Plain,
    Signed,
    Flags,
    Enum(&'static Enum),
    Text,
    /// The kernel has chosen this number for something that it has just made.
    New(Space),
    /// The number of something that exists.
    Ref(Space),
    /// A number that the trace should have met before. Any other takes no name, so that it cannot shift later ones.
    Echo(Space),
    /// See [`Pointer`](crate::Pointer).
    Pointer,
    /// An address within a memory region.
    Address,
    /// Bytes that this function takes apart.
    Decoded(fn(&mut Fields<'_>, &[u8])),
    /// The same for a whole message, whose format has this name in programs.
    Format(&'static str, fn(&mut Fields<'_>, &[u8])),
    /// A union. The function gets the whole struct that it is in, which says what the union holds.
    Union(fn(&mut Fields<'_>, &[u8])),
    /// It says nothing about the kernel's behaviour.
    Ignored,
}

/// The numbers of one type of thing. Which of them a thing gets is the kernel's choice, or chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    File,
    Pd,
    Cq,
    Qp,
    Srq,
    Ah,
    Mr,
    Mw,
    /// An id of rdma_cm, or a group that one has joined.
    Id,
    /// A number that the core or a driver has for an object, and that no command takes.
    Object,
    Device,
    Interface,
    Process,
    Qpn,
    /// An L_Key, an R_Key or an STag.
    Key,
    Psn,
    CommId,
    Tid,
    /// Of TCP or UDP.
    Port,
    Guid,
    /// What a process gives, to get it back in events.
    Cookie,
    /// Of generic netlink.
    Family,
    /// For `mmap`.
    Offset,
    /// One that lies in no mapping of the process.
    Address,
}

impl Space {
    pub const ALL: [Self; 24] = {
        use Space::*;
        [
            File, Pd, Cq, Qp, Srq, Ah, Mr, Mw, Id, Object, Device, Interface, Process, Qpn, Key,
            Psn, CommId, Tid, Port, Guid, Cookie, Family, Offset, Address,
        ]
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// With its size in bytes.
    Number(u64, usize),
    Bytes(&'a [u8]),
}

/// Where the bits of a field are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spot {
    /// That of the bytes that it counts from.
    pub address: usize,
    /// In bits, as is the width.
    pub offset: usize,
    pub width: usize,
    pub order: Order,
}

/// How the bits of a [`Spot`] are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    BigEndian,
    LittleEndian,
    Bytes,
}

/// Gets the path, the kind and the value of a field. One that was computed has no spot.
type Visit<'v> = &'v mut dyn FnMut(&str, Kind, Value<'_>, Option<Spot>);

/// Calls a function for each field that it is given.
pub struct Fields<'v> {
    path: String,
    visit: Visit<'v>,
}

impl<'v> Fields<'v> {
    pub fn new(visit: Visit<'v>) -> Self {
        let path = String::new();
        Self { path, visit }
    }

    /// Runs `add` for fields whose paths start with `name`, if there is one.
    pub fn within(&mut self, name: &str, add: impl FnOnce(&mut Self)) {
        let len = self.path.len();
        if len > 0 && !name.is_empty() {
            self.path.push('.');
        }
        self.path += name;
        add(self);
        self.path.truncate(len);
    }

    /// A field that was computed from its bytes.
    pub fn value(&mut self, name: &str, kind: Kind, value: Value<'_>) {
        self.within(name, |fields| {
            (fields.visit)(&fields.path, kind, value, None)
        });
    }

    /// The field that has these `bits` of `bytes`. Only a big-endian one may have parts of bytes.
    pub fn bits(&mut self, name: &str, kind: Kind, bytes: &[u8], bits: Range<usize>, order: Order) {
        let spot = Spot {
            address: bytes.as_ptr().addr(),
            offset: bits.start,
            width: bits.len(),
            order,
        };
        self.within(name, |fields| {
            (fields.visit)(&fields.path, kind, spot.read(bytes), Some(spot))
        });
    }

    /// The fields of an `R` at the start of `bytes`, as far as those go.
    pub fn record<R: Record>(&mut self, name: &str, bytes: &[u8]) {
        self.add(name, R::SHAPE, R::KIND, &bytes[..R::LEN.min(bytes.len())]);
    }

    pub fn bytes(&mut self, name: &str, bytes: &[u8]) {
        self.add(name, Shape::Bytes, Kind::Plain, bytes);
    }

    pub fn add(&mut self, name: &str, shape: Shape, kind: Kind, bytes: &[u8]) {
        match (kind, shape) {
            (Kind::Ignored, _) => {}
            _ if bytes.is_empty() => {}
            (Kind::Decoded(decode) | Kind::Format(_, decode), _) => {
                self.within(name, |fields| decode(fields, bytes))
            }
            (_, Shape::Struct(own)) => self.within(name, |fields| fields.members(own, bytes)),
            (_, Shape::Array(shape, size)) => self.within(name, |fields| {
                let len = fields.path.len();
                for (index, element) in bytes.chunks(size).enumerate() {
                    let _ = write!(fields.path, "[{index}]");
                    fields.add("", *shape, kind, element);
                    fields.path.truncate(len);
                }
            }),
            (_, Shape::Native | Shape::BigEndian) if bytes.len() <= 8 => {
                let is_big = matches!(shape, Shape::BigEndian) || cfg!(target_endian = "big");
                let order = if is_big {
                    Order::BigEndian
                } else {
                    Order::LittleEndian
                };
                self.bits(name, kind, bytes, 0..8 * bytes.len(), order);
            }
            _ => self.bits(name, kind, bytes, 0..8 * bytes.len(), Order::Bytes),
        }
    }

    fn members(&mut self, own: &crate::Struct, whole: &[u8]) {
        let mut rest = whole;
        for field in own.fields {
            let Some((bytes, after)) = rest.split_at_checked(field.size) else {
                return;
            };
            match field.kind {
                Kind::Union(decode) => self.within(field.name, |fields| decode(fields, whole)),
                kind => self.add(field.name, field.shape, kind, bytes),
            }
            rest = after;
        }
    }
}

impl Spot {
    /// The bytes that it touches.
    pub fn span(&self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width).div_ceil(8)
    }

    pub fn read<'a>(&self, bytes: &'a [u8]) -> Value<'a> {
        let own = &bytes[self.span()];
        let number = match self.order {
            Order::Bytes => return Value::Bytes(own),
            Order::BigEndian => u64::read(bytes, self.offset, self.width),
            Order::LittleEndian => own.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)),
        };
        Value::Number(number, self.width.div_ceil(8))
    }

    /// What does not fit is cut off, and what is missing is zero.
    pub fn write(&self, bytes: &mut [u8], value: Value<'_>) {
        match (value, self.order) {
            (Value::Number(number, _), Order::BigEndian) => {
                number.write(bytes, self.offset, self.width)
            }
            (Value::Number(number, _), _) => self.write(bytes, Value::Bytes(&number.to_le_bytes())),
            (Value::Bytes(new), _) => {
                let new = new.iter().copied().chain(std::iter::repeat(0));
                for (byte, new) in bytes[self.span()].iter_mut().zip(new) {
                    *byte = new;
                }
            }
        }
    }
}
