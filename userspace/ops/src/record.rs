// SPDX-License-Identifier: GPL-2.0-only

//! C structs and constants, frozen as an old binary has them.
//!
//! Tests that were built from the tree's headers would follow a change of layout instead of catching it.

use crate::Kind;

/// A C struct.
#[derive(Debug)]
pub struct Struct {
    /// Its tag. A struct without one has the path to it, as in `rxe_send_wr.wr.rdma`.
    pub name: &'static str,
    pub size: usize,
    /// In order, with every gap as a field.
    pub fields: &'static [Field],
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub size: usize,
    pub shape: Shape,
    pub kind: Kind,
}

/// How the bytes of a field are read.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// An integer in the CPU's byte order.
    Native,
    BigEndian,
    Bytes,
    Struct(&'static Struct),
    /// Elements of this shape and size.
    Array(&'static Shape, usize),
}

impl Shape {
    /// Where a struct has the field of this `name`.
    pub const fn offset_of(self, name: &str) -> usize {
        let Self::Struct(own) = self else {
            panic!("no struct")
        };
        let (mut index, mut offset) = (0, 0);
        while !is_same(own.fields[index].name.as_bytes(), name.as_bytes()) {
            offset += own.fields[index].size;
            index += 1;
        }
        offset
    }
}

/// `==`, which a constant cannot use.
const fn is_same(a: &[u8], b: &[u8]) -> bool {
    match (a, b) {
        ([first, a @ ..], [other, b @ ..]) => *first == *other && is_same(a, b),
        _ => a.is_empty() && b.is_empty(),
    }
}

/// Constants that belong together, each with its C name.
#[derive(Debug)]
pub struct Enum(pub &'static [(&'static str, u64)]);

impl Enum {
    pub fn name(&self, value: u64) -> Option<&'static str> {
        let (name, _) = self.0.iter().find(|(_, own)| *own == value)?;
        Some(name)
    }
}

/// A type with a fixed layout.
pub trait Record: Copy {
    const LEN: usize;
    /// Every field is zero, but for a [`Pointer`].
    const ZERO: Self;
    const SHAPE: Shape;
    /// That of a field of this type, unless the field names another.
    const KIND: Kind = Kind::Plain;

    /// Appends it to `bytes`.
    fn put(&self, bytes: &mut Vec<u8>);

    /// Reads it from the start of `bytes`, which must be long enough, and moves past it.
    fn take(bytes: &mut &[u8]) -> Self;

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::LEN);
        self.put(&mut bytes);
        bytes
    }

    /// Reads it from the start of `bytes`. What they lack is zero.
    fn parse(mut bytes: &[u8]) -> Self {
        if bytes.len() >= Self::LEN {
            return Self::take(&mut bytes);
        }
        let mut whole = bytes.to_vec();
        whole.resize(Self::LEN, 0);
        Self::take(&mut &whole[..])
    }
}

/// The reply of a command that has none.
impl Record for () {
    const LEN: usize = 0;
    const ZERO: Self = ();
    const SHAPE: Shape = Shape::Bytes;

    fn put(&self, _: &mut Vec<u8>) {}

    fn take(_: &mut &[u8]) -> Self {}
}

impl<const N: usize> Record for [u8; N] {
    const LEN: usize = N;
    const ZERO: Self = [0; N];
    const SHAPE: Shape = Shape::Bytes;

    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(self);
    }

    fn take(bytes: &mut &[u8]) -> Self {
        let (own, rest) = bytes.split_first_chunk().expect("a whole record");
        *bytes = rest;
        *own
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Record for $type {
            const LEN: usize = size_of::<Self>();
            const ZERO: Self = 0;
            const SHAPE: Shape = Shape::Native;

            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Self {
                Self::from_ne_bytes(Record::take(bytes))
            }
        }
    )*};
}
integers!(u8 u16 u32 i32 u64 usize);

macro_rules! big_endian {
    ($($name:ident $type:ty,)*) => {$(
        /// An integer that is stored in network byte order.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name(pub $type);

        impl Record for $name {
            const LEN: usize = size_of::<$type>();
            const ZERO: Self = Self(0);
            const SHAPE: Shape = Shape::BigEndian;

            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.0.to_be_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Self {
                Self(<$type>::from_be_bytes(Record::take(bytes)))
            }
        }
    )*};
}
big_endian!(Be16 u16, Be32 u32, Be64 u64,);

/// An address in the process, through which the kernel reads or writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pointer(pub u64);

impl Pointer {
    /// Stands for the address of the next of a [call](crate::Call)'s buffers.
    pub const BUFFER: Self = Self(u64::MAX);
    pub const NULL: Self = Self(0);
}

impl Record for Pointer {
    const LEN: usize = 8;
    const ZERO: Self = Self::BUFFER;
    const SHAPE: Shape = Shape::Native;
    const KIND: Kind = Kind::Pointer;

    fn put(&self, bytes: &mut Vec<u8>) {
        self.0.put(bytes);
    }

    fn take(bytes: &mut &[u8]) -> Self {
        Self(u64::take(bytes))
    }
}

/// Lets arrays of these types be fields.
macro_rules! arrays {
    ($($type:ty)*) => {$(
        impl<const N: usize> Record for [$type; N] {
            const LEN: usize = N * <$type>::LEN;
            const ZERO: Self = [<$type>::ZERO; N];
            const SHAPE: $crate::Shape = $crate::Shape::Array(&<$type>::SHAPE, <$type>::LEN);

            fn put(&self, bytes: &mut Vec<u8>) {
                for element in self {
                    element.put(bytes);
                }
            }

            fn take(bytes: &mut &[u8]) -> Self {
                std::array::from_fn(|_| Record::take(bytes))
            }
        }
    )*};
}
pub(crate) use arrays;
arrays!(u32 u64);

/// The first of its arguments, which lets a macro have a default.
macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}
pub(crate) use first;

/// Declares structs, each with its size in bytes, and lists them in `STRUCTS`. `= KIND` follows a
/// field that is more than plain data.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident $(as $path:literal)?: $len:literal {
        $($field:ident: $type:ty $(= $kind:expr)?,)*
    })*) => {
        pub const STRUCTS: &[$crate::Shape] = &[$(<$name>::SHAPE,)*];
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            const _: () = assert!(0 $(+ <$type>::LEN)* == $len);

            impl Record for $name {
                const LEN: usize = $len;
                const ZERO: Self = Self { $($field: <$type>::ZERO,)* };
                const SHAPE: $crate::Shape = $crate::Shape::Struct(&$crate::Struct {
                    name: $crate::record::first!($($path,)? stringify!($name)),
                    size: $len,
                    fields: &[$($crate::Field {
                        name: $crate::record::c_name(stringify!($field)),
                        size: <$type>::LEN,
                        shape: <$type>::SHAPE,
                        kind: $crate::record::first!($($kind,)? <$type>::KIND),
                    },)*],
                });

                fn put(&self, bytes: &mut Vec<u8>) {
                    $(self.$field.put(bytes);)*
                }

                fn take(bytes: &mut &[u8]) -> Self {
                    Self { $($field: Record::take(bytes),)* }
                }
            }
        )*
    };
}
pub(crate) use structs;

/// Without the `r#` that a keyword of Rust needs.
pub(crate) const fn c_name(name: &'static str) -> &'static str {
    match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    }
}

/// Declares groups of constants, each as an [`Enum`] too, and lists those in `ENUMS`.
macro_rules! constants {
    ($($(#[$doc:meta])* $group:ident: $type:ty { $($name:ident = $value:expr,)* })*) => {
        pub const ENUMS: &[&$crate::Enum] = &[$(&$group,)*];
        $(
            $(#[$doc])*
            pub const $group: $crate::Enum = $crate::Enum(&[$((stringify!($name), $name as u64),)*]);
            $(pub const $name: $type = $value;)*
        )*
    };
}
pub(crate) use constants;
