//! The x87 80-bit float, in which Redis does the sums of `INCRBYFLOAT` and `HINCRBYFLOAT`.
//!
//! Its 64-bit significand is why 0.1 + 0.2 prints as `0.3` there. It is emulated, so every
//! processor gives the same answer.

use std::io::Write;
use std::ops::{Add, Neg};

use rustc_apfloat::ieee::{Double, X87DoubleExtended as X87};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::number::{FloatText, split_scientific};
use super::numeral::{Notation, Numeral};
use crate::collections::Digits;

/// The longest text that Redis reads as a `long double`.
const TEXT_BYTES_MAX: usize = 5119;

/// Printing rounds to 17 decimal places.
const FRACTION_UNIT: u64 = 10u64.pow(17);

/// The highest power of five that leaves a quotient of a 128-bit number more than 64 bits.
const FIFTHS_MAX: u32 = 27;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(X87);

impl LongDouble {
    pub const ZERO: Self = Self(X87::ZERO);

    /// Accepts the same forms as [`parse_float`](super::parse_float), over the wider range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > TEXT_BYTES_MAX {
            return None;
        }
        let numeral = Numeral::scan(text)?;
        let value = round_short_decimal(numeral).or_else(|| numeral.round())?;
        (!numeral.is_lost_in(value)).then_some(Self(value))
    }

    pub fn largest() -> Self {
        Self(X87::largest())
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The number times `factor`, rounded up. It saturates.
    pub fn scaled_up(self, factor: i64) -> i128 {
        (self.0 * Self::from(factor).0).value.to_i128_r(128, Round::TowardPositive, &mut false).value
    }

    /// Rounded towards zero, if the number is within the range of an `i64`.
    pub fn truncated(self) -> Option<i64> {
        (Self::from(i64::MIN)..=Self::from(i64::MAX)).contains(&self).then(|| self.0.to_i128(64).value as i64)
    }

    /// As C's `%.17Lg` prints it.
    pub fn with_17_digits(self) -> FloatText {
        if !self.0.is_finite_non_zero() {
            let nearest: Double = self.0.convert(&mut false).value;
            return FloatText::new(f64::from_bits(nearest.to_bits() as u64));
        }
        // The library rounds carelessly, so it is asked for more digits than any number has.
        let (digits, exponent) = split_scientific(&format!("{:width$.12000}", self.0.abs(), width = 0));
        let digits = format!("{digits:0<17}");
        let (kept, dropped) = digits.split_at(17);
        let kept: u64 = kept.parse().expect("they are digits");
        let rounds_up = (dropped.trim_end_matches('0'), kept % 2) > ("5", 0);
        let rounded = (kept + u64::from(rounds_up)).to_string();
        FloatText::general(self.0.is_negative(), &rounded, exponent + rounded.len() as i32 - 17)
    }

    /// The number in full, rounded to 17 decimal places, with no exponent and no trailing zeros.
    pub fn to_text(self) -> Vec<u8> {
        if self.0.is_nan() {
            return b"nan".to_vec();
        }
        let mut text = Vec::with_capacity(40);
        if self.0.is_negative() {
            text.push(b'-');
        }
        // The number is `significand * 2^exponent`.
        let bits = self.0.to_bits();
        let (significand, exponent) = (bits as u64, ((bits >> 64) as i32 & 0x7fff) - 16_383 - 63);
        match u32::try_from(exponent) {
            _ if self.0.is_infinite() => text.extend(b"inf"),
            Ok(doublings) => push_large(&mut text, significand, doublings),
            Err(_) => push_fractional(&mut text, significand, exponent.unsigned_abs()),
        }
        if text == b"-0" {
            text.remove(0);
        }
        text
    }
}

impl From<i64> for LongDouble {
    fn from(integer: i64) -> Self {
        Self(X87::from_i128(integer.into()).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl From<f64> for LongDouble {
    fn from(number: f64) -> Self {
        Self(Double::from_bits(number.to_bits().into()).convert(&mut false).value)
    }
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

/// Rounds a decimal exactly in 128-bit integers, if it has up to 38 digits and a small exponent.
fn round_short_decimal(numeral: Numeral) -> Option<X87> {
    if numeral.notation != Notation::Decimal {
        return None;
    }
    let digits = numeral
        .digits()
        .try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let places = u32::try_from(numeral.scale().unsigned_abs()).ok().filter(|&places| places <= FIFTHS_MAX)?;
    let magnitude = if numeral.scale() >= 0 || digits == 0 {
        X87::from_u128(digits.checked_mul(10u128.pow(places))?).value
    } else {
        let shift = digits.leading_zeros();
        let (dividend, divisor) = (digits << shift, u128::from(5u64.pow(places)));
        let quotient = dividend / divisor;
        // An extra low bit stands for the remainder, so that a near tie is not taken for a tie.
        let inexact = u128::from(quotient * divisor != dividend);
        X87::from_u128(quotient << 1 | inexact).value.scalbn(-((shift + places + 1) as i32))
    };
    Some(if numeral.negative { -magnitude } else { magnitude })
}

/// Prints `significand / 2^halvings`.
fn push_fractional(text: &mut Vec<u8>, significand: u64, halvings: u32) {
    // The product is below 2^121, so any more halvings than this leave zero too.
    let halvings = halvings.min(127);
    let scaled = u128::from(significand) * u128::from(FRACTION_UNIT);
    let tie_to_even = (1 << (halvings - 1)) - 1 + (scaled >> halvings & 1);
    let units = (scaled + tie_to_even) >> halvings;
    let whole = (units / u128::from(FRACTION_UNIT)) as u64;
    let fraction = (units - u128::from(whole) * u128::from(FRACTION_UNIT)) as u64;
    text.extend(Digits::new().format(whole).as_bytes());
    if fraction != 0 {
        text.push(b'.');
        // Adding the unit, then dropping its digit, keeps the leading zeros.
        text.extend(Digits::new().format(FRACTION_UNIT + fraction)[1..].trim_end_matches('0').as_bytes());
    }
}

/// Prints `significand * 2^doublings`, which may have nearly 5,000 digits.
fn push_large(text: &mut Vec<u8>, significand: u64, mut doublings: u32) {
    const BASE: u64 = 1_000_000_000;
    let mut groups = Vec::new();
    let mut carry = significand;
    while carry > 0 || doublings > 0 {
        if carry > 0 {
            groups.push(carry % BASE);
            carry /= BASE;
            continue;
        }
        let step = doublings.min(32);
        doublings -= step;
        for group in &mut groups {
            let product = (*group << step) + carry;
            (*group, carry) = (product % BASE, product / BASE);
        }
    }
    for (index, group) in groups.iter().rev().enumerate() {
        let width = if index == 0 { 0 } else { 9 };
        write!(text, "{group:0width$}").expect("a vector takes any write");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(left: &str, right: &str) -> String {
        let [left, right] = [left, right].map(|text| LongDouble::parse(text.as_bytes()).expect(text));
        String::from_utf8((left + right).to_text()).unwrap()
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, printed) in [
            ("0.1", "0.2", "0.3"),
            ("10.5", "0.1", "10.6"),
            ("1000", "0.1", "1000.09999999999999998"),
            ("5.0e3", "2.0e2", "5200"),
            ("17179869184", "1.5", "17179869185.5"),
            ("1", "-1", "0"),
            ("0", "-1e-18", "0"),
            ("0", "1e-17", "0.00000000000000001"),
            ("0", "0.999999999999999999", "1"),
            ("0", "0x1p-18", "0.00000381469726562"),
            ("0", "0x3p-18", "0.00001144409179688"),
            ("9223372036854775807", "1", "9223372036854775808"),
            ("0", "-1e30", "-1000000000000000000024696061952"),
            ("0", "1e-4940", "0"),
            ("1e4932", "1e4932", "inf"),
            ("inf", "-inf", "nan"),
        ] {
            assert_eq!(sum(left, right), printed, "{left} + {right}");
        }
        assert_eq!(sum("0", "1.1e4932").len(), 4933);
        assert_eq!(LongDouble::from(i64::MIN).to_text(), b"-9223372036854775808");
    }

    #[test]
    fn malformed_overlong_and_out_of_range_numbers_are_refused() {
        let overlong = "0".repeat(TEXT_BYTES_MAX + 1);
        for text in ["", " 1", "1 ", "nan", "1e", "1.2e4932", "1e-4952", "1e99999999999999999999", &overlong]
        {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(LongDouble::parse(&overlong.as_bytes()[1..]), Some(LongDouble::ZERO));
    }

    #[test]
    fn short_decimals_round_as_the_general_conversion_does() {
        for step in 1..5_000u128 {
            let digits = step.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) >> (step % 127);
            let text = format!("{digits}e-{}", step % 28);
            let numeral = Numeral::scan(text.as_bytes()).unwrap();
            assert_eq!(round_short_decimal(numeral), numeral.round(), "{text}");
        }
    }
}
