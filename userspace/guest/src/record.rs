// SPDX-License-Identifier: GPL-2.0-only

//! The structs of the kernel's ABIs, frozen as an old binary has them: in the CPU's byte order, and
//! with every gap as a field. A small struct is a tuple.

pub trait Record: Sized {
    const LEN: usize;
    const ZERO: Self;

    fn put(&self, bytes: &mut Vec<u8>);

    /// Reads it from the start of `bytes`, which must be long enough, and moves past it.
    fn take(bytes: &mut &[u8]) -> Self;

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::LEN);
        self.put(&mut bytes);
        bytes
    }

    fn parse(mut bytes: &[u8]) -> Self {
        Self::take(&mut bytes)
    }
}

impl<const N: usize> Record for [u8; N] {
    const LEN: usize = N;
    const ZERO: Self = [0; N];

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

            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Self {
                Self::from_ne_bytes(Record::take(bytes))
            }
        }
    )*};
}
integers!(u8 u16 u32 i32 u64);

macro_rules! tuples {
    ($(($($part:ident $index:tt)*))*) => {$(
        #[allow(unused_variables, clippy::unused_unit)] // For the empty one.
        impl<$($part: Record),*> Record for ($($part,)*) {
            const LEN: usize = 0 $(+ $part::LEN)*;
            const ZERO: Self = ($($part::ZERO,)*);

            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$index.put(bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Self {
                ($($part::take(bytes),)*)
            }
        }
    )*};
}
tuples!(() (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4));

/// Declares structs, each with its size in bytes.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident: $len:literal { $($field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name {
            $(pub $field: $type,)*
        }

        const _: () = assert!(0 $(+ <$type>::LEN)* == $len);

        impl Record for $name {
            const LEN: usize = $len;
            const ZERO: Self = Self { $($field: <$type>::ZERO,)* };

            fn put(&self, bytes: &mut Vec<u8>) {
                $(self.$field.put(bytes);)*
            }

            fn take(bytes: &mut &[u8]) -> Self {
                Self { $($field: Record::take(bytes),)* }
            }
        }
    )*};
}
pub(crate) use records;
