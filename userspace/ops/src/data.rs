// SPDX-License-Identifier: GPL-2.0-only

//! Bytes for the kernel or from it, which remember the fields that they are made of.

use crate::{Field, Fields, Kind, Record, Shape, Value};
use std::ops::Range;

/// Fills the room for a reply, so that what the kernel forgets to write does not look like a value.
pub const UNWRITTEN: u8 = 0xa5;

#[derive(Clone, Debug, Default)]
pub struct Data {
    /// They may be changed or cut short, to make a malformed request.
    pub bytes: Vec<u8>,
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub field: Field,
    pub offset: usize,
    pub is_input: bool,
    pub is_output: bool,
}

impl Data {
    pub fn of<R: Record>(record: R) -> Self {
        Self::field("", R::KIND, record)
    }

    /// A value that is no member of a struct, and so needs a name and a kind of its own.
    pub fn field<R: Record>(name: &'static str, kind: Kind, value: R) -> Self {
        Self::new(name, R::SHAPE, kind, value.bytes())
    }

    pub fn from_bytes(name: &'static str, kind: Kind, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(name, Shape::Bytes, kind, bytes.into())
    }

    /// Room for the kernel to write an `R` into.
    pub fn room<R: Record>() -> Self {
        Self::new("", R::SHAPE, R::KIND, vec![UNWRITTEN; R::LEN]).output()
    }

    pub(crate) fn new(name: &'static str, shape: Shape, kind: Kind, bytes: Vec<u8>) -> Self {
        let size = bytes.len();
        let part = Part {
            field: Field {
                name,
                size,
                shape,
                kind,
            },
            offset: 0,
            is_input: true,
            is_output: false,
        };
        Self {
            bytes,
            parts: vec![part],
        }
    }

    pub fn and<R: Record>(self, record: R) -> Self {
        self.chain(Self::of(record))
    }

    pub fn chain(mut self, more: Self) -> Self {
        for part in more.parts {
            let offset = self.bytes.len() + part.offset;
            self.parts.push(Part { offset, ..part });
        }
        self.bytes.extend(more.bytes);
        self
    }

    /// Cuts it short, or adds zeros.
    pub fn resized(mut self, len: usize) -> Self {
        self.bytes.resize(len, 0);
        self.parts.retain_mut(|part| {
            part.field.size = part.field.size.min(len.saturating_sub(part.offset));
            part.field.size > 0
        });
        self
    }

    /// Gives its parts a `name`, and a `kind` to those that have none yet.
    pub fn named(mut self, name: &'static str, kind: Kind) -> Self {
        for part in &mut self.parts {
            part.field.name = name;
            if let Kind::Plain = part.field.kind {
                part.field.kind = kind;
            }
        }
        self
    }

    /// The kernel writes it, and does not read it.
    pub fn output(mut self) -> Self {
        for part in &mut self.parts {
            (part.is_input, part.is_output) = (false, true);
        }
        self
    }

    /// The kernel reads it, and may write it back.
    pub fn input_and_output(mut self) -> Self {
        for part in &mut self.parts {
            (part.is_input, part.is_output) = (true, true);
        }
        self
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn parse<R: Record>(&self) -> R {
        R::parse(&self.bytes)
    }

    /// The `R` that the part of this `name` starts with.
    pub fn get<R: Record>(&self, name: &str) -> Option<R> {
        let part = self.parts.iter().find(|part| part.field.name == name)?;
        Some(R::parse(self.bytes_of(part)))
    }

    pub(crate) fn bytes_of(&self, part: &Part) -> &[u8] {
        let rest = self.bytes.get(part.offset..).unwrap_or_default();
        &rest[..part.field.size.min(rest.len())]
    }

    pub fn visit_input(&self, visit: &mut dyn FnMut(&str, Kind, Value<'_>)) {
        self.visit(|part| part.is_input, visit);
    }

    pub fn visit_output(&self, visit: &mut dyn FnMut(&str, Kind, Value<'_>)) {
        self.visit(|part| part.is_output, visit);
    }

    fn visit(&self, is_wanted: fn(&Part) -> bool, visit: &mut dyn FnMut(&str, Kind, Value<'_>)) {
        let mut visit = |name: &str, kind, value: Value<'_>, _| visit(name, kind, value);
        let mut fields = Fields::new(&mut visit);
        for part in self.parts.iter().filter(|part| is_wanted(part)) {
            let Field {
                name, shape, kind, ..
            } = part.field;
            fields.add(name, shape, kind, self.bytes_of(part));
        }
    }

    /// The bytes of each field whose kind is wanted, among its parts and their own members.
    pub fn find(&self, is_wanted: fn(Kind) -> bool) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for part in &self.parts {
            let members = match part.field.shape {
                Shape::Struct(own) => own.fields,
                _ => std::slice::from_ref(&part.field),
            };
            let limit = part.offset + self.bytes_of(part).len();
            let mut end = part.offset;
            for member in members {
                end += member.size;
                if is_wanted(member.kind) && end <= limit {
                    found.push(end - member.size..end);
                }
            }
        }
        found
    }

    /// The bytes of each [`Pointer`](crate::Pointer).
    pub fn pointers(&self) -> Vec<Range<usize>> {
        self.find(|kind| matches!(kind, Kind::Pointer))
    }
}
