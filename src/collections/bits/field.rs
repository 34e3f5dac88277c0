//! An integer of up to 64 bits, at any offset in a row of bits.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: usize,
    /// From 1 to 64 if signed, and to 63 if not, so that every value fits an `i64`.
    pub width: u32,
    pub is_signed: bool,
}

/// What becomes of a number that a field cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

impl Field {
    /// The bytes that the field touches: nine at most.
    pub fn bytes(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.width as usize).div_ceil(8)
    }

    pub fn read(self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.bits_after()) as i128)
    }

    /// The field's bytes must exist.
    pub fn write(self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.width) - 1) << self.bits_after();
        let window = self.window(bytes) & !mask | (value as u128) << self.bits_after() & mask;
        bytes[self.bytes()].copy_from_slice(&window.to_be_bytes()[size_of::<u128>() - self.bytes().len()..]);
    }

    pub fn fit(self, number: i128, overflow: Overflow) -> Option<i64> {
        let max = (1 << (self.width - u32::from(self.is_signed))) - 1;
        let nearest = number.clamp(if self.is_signed { -max - 1 } else { 0 }, max);
        match overflow {
            Overflow::Wrap => Some(self.wrap(number)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == number).then_some(nearest as i64),
        }
    }

    fn wrap(self, number: i128) -> i64 {
        let spare_bits = u64::BITS - self.width;
        let high = (number as u64) << spare_bits;
        if self.is_signed { high as i64 >> spare_bits } else { (high >> spare_bits) as i64 }
    }

    /// The field's bytes as one number.
    fn window(self, bytes: &[u8]) -> u128 {
        self.bytes().fold(0, |window, index| window << 8 | u128::from(bytes.get(index).copied().unwrap_or(0)))
    }

    fn bits_after(self) -> usize {
        8 * self.bytes().end - self.offset - self.width as usize
    }
}
