// SPDX-License-Identifier: GPL-2.0-only

//! Big-endian records, declared as the specification's tables are: field by field, in bits.

use core::fmt;

/// Where a field lies in its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The field's name in the Rust struct.
    pub name: &'static str,
    /// Bits from the start of the record.
    pub offset: usize,
    /// The field's size in bits.
    pub width: usize,
}

/// A record of a fixed size.
pub trait Layout: Sized {
    /// The size on the wire, in bytes.
    const LEN: usize;
    /// The name and width in bits of each field, reserved ones included.
    const WIDTHS: &'static [(&'static str, usize)];

    /// Reads the record from the start of `bytes`, which must hold [`Self::LEN`] of them.
    fn decode(bytes: &[u8]) -> Self;

    /// Writes the record to the start of `bytes`, which must hold [`Self::LEN`] of them.
    fn encode(&self, bytes: &mut [u8]);

    /// The fields in order.
    fn fields() -> impl Iterator<Item = Field> {
        Self::WIDTHS.iter().scan(0, |next, &(name, width)| {
            let offset = *next;
            *next += width;
            Some(Field {
                name,
                offset,
                width,
            })
        })
    }
}

/// A type that a field can have.
pub trait Bits: Copy {
    /// The value with every bit clear.
    const ZERO: Self;
    /// Reads `width` bits at bit `offset`.
    fn read(bytes: &[u8], offset: usize, width: usize) -> Self;
    /// Writes the low `width` bits at bit `offset`.
    fn write(self, bytes: &mut [u8], offset: usize, width: usize);
}

/// The bytes that a field touches, and the bits that follow it in the last of them.
fn span(offset: usize, width: usize) -> (core::ops::Range<usize>, usize) {
    let end = (offset + width).div_ceil(8);
    (offset / 8..end, end * 8 - offset - width)
}

impl Bits for u64 {
    const ZERO: Self = 0;

    fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
        let (range, shift) = span(offset, width);
        let all = bytes[range]
            .iter()
            .fold(0, |all, &byte| all << 8 | u64::from(byte));
        all >> shift & u64::MAX >> (64 - width)
    }

    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        let (range, shift) = span(offset, width);
        let mut mask = u64::MAX >> (64 - width) << shift;
        let mut value = self << shift & mask;
        for byte in bytes[range].iter_mut().rev() {
            *byte = *byte & !(mask as u8) | value as u8;
            mask >>= 8;
            value >>= 8;
        }
    }
}

macro_rules! narrow_bits {
    ($($type:ty),*) => {$(
        impl Bits for $type {
            const ZERO: Self = 0;

            fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
                u64::read(bytes, offset, width) as Self
            }

            fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
                u64::from(self).write(bytes, offset, width);
            }
        }
    )*};
}
narrow_bits!(u8, u16, u32);

impl Bits for bool {
    const ZERO: Self = false;

    fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
        u64::read(bytes, offset, width) != 0
    }

    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        u64::from(self).write(bytes, offset, width);
    }
}

impl<const N: usize> Bits for [u8; N] {
    const ZERO: Self = [0; N];

    fn read(bytes: &[u8], offset: usize, _width: usize) -> Self {
        let mut value = [0; N];
        value.copy_from_slice(&bytes[offset / 8..][..N]);
        value
    }

    fn write(self, bytes: &mut [u8], offset: usize, _width: usize) {
        bytes[offset / 8..][..N].copy_from_slice(&self);
    }
}

/// A global identifier: a subnet prefix and a GUID, or a multicast address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Gid(pub [u8; 16]);

impl fmt::Debug for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&core::net::Ipv6Addr::from(self.0), f)
    }
}

impl Bits for Gid {
    const ZERO: Self = Self([0; 16]);

    fn read(bytes: &[u8], offset: usize, width: usize) -> Self {
        Self(Bits::read(bytes, offset, width))
    }

    fn write(self, bytes: &mut [u8], offset: usize, width: usize) {
        self.0.write(bytes, offset, width);
    }
}

/// Declares a struct and its [`Layout`]. The widths must add up to the size in bytes.
macro_rules! layout {
    ($(#[$doc:meta])* pub struct $name:ident: $len:literal {
        $($field:ident: $type:ty = $width:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)] // The fields have the specification's names.
        pub struct $name {
            $(pub $field: $type,)*
        }

        const _: () = assert!(0 $(+ $width)* == $len * 8);

        impl $name {
            /// The record with every bit clear.
            pub const ZERO: Self = Self { $($field: <$type as super::layout::Bits>::ZERO,)* };
        }

        impl super::layout::Layout for $name {
            const LEN: usize = $len;
            const WIDTHS: &'static [(&'static str, usize)] = &[$((stringify!($field), $width),)*];

            fn decode(bytes: &[u8]) -> Self {
                let mut end = 0;
                Self {$($field: {
                    end += $width;
                    super::layout::Bits::read(bytes, end - $width, $width)
                },)*}
            }

            fn encode(&self, bytes: &mut [u8]) {
                let mut end = 0;
                $(
                    end += $width;
                    super::layout::Bits::write(self.$field, bytes, end - $width, $width);
                )*
            }
        }
    };
}
pub(super) use layout;
