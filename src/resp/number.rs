//! Doubles as text, in both directions.

use std::ops::Deref;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::numeral::{Notation, Numeral};
use super::words::is_space;
use crate::collections::{Digits, parse_integer};

/// Reads a score or another double argument: a decimal, a hexadecimal float or an infinity.
///
/// Refuses NaN, spaces, and a number so large or small that it would round to infinity or zero.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_integer(text) {
        return Some(integer as f64);
    }
    let value = parse_saturating(text)?;
    let is_lost =
        || Numeral::scan(text).is_none_or(|it| it.is_lost_in(Double::from_bits(value.to_bits().into())));
    (value.is_normal() || !is_lost()).then_some(value)
}

/// Reads one end of a score range, where Redis is laxer than in [`parse_float`]: the text stops at a
/// NUL, may start with spaces, means zero if empty, and may round to infinity or zero.
pub fn parse_float_laxly(text: &[u8]) -> Option<f64> {
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    if text.is_empty() {
        return Some(0.0);
    }
    parse_saturating(&text[text.iter().take_while(|&&byte| is_space(byte)).count()..])
}

fn parse_saturating(text: &[u8]) -> Option<f64> {
    match str::from_utf8(text).ok()?.parse::<f64>() {
        Ok(value) => (!value.is_nan()).then_some(value),
        Err(_) => {
            let numeral = Numeral::scan(text).filter(|it| it.notation == Notation::Hexadecimal)?;
            Some(f64::from_bits(numeral.round::<Double>()?.to_bits() as u64))
        }
    }
}

/// Takes a magnitude such as `1.25e-3` apart, into its digits and its exponent.
pub(super) fn split_scientific(text: &str) -> (String, i32) {
    let (digits, exponent) = text.split_once(['e', 'E']).expect("the format has an exponent");
    (digits.replace('.', ""), exponent.parse().expect("an exponent is an integer"))
}

/// Writes `digits` with a point before the last `places` of them at the end of `room`, and returns
/// where the text starts.
pub fn print_fixed_point(mut digits: u64, places: usize, room: &mut [u8]) -> usize {
    let (point, mut start) = (room.len() - places - 1, room.len());
    while digits > 0 || start >= point {
        start -= 1;
        (room[start], digits) =
            if start == point { (b'.', digits) } else { (b'0' + (digits % 10) as u8, digits / 10) };
    }
    start
}

/// A double as Redis prints a score: `3`, `0.1`, `5e+18`, `1e-7`, `-0`, `inf`.
#[derive(Clone, Copy)]
pub struct FloatText {
    bytes: [u8; 31],
    length: u8,
}

impl FloatText {
    /// Whole numbers up to this size are printed with all their digits, not the fewest that identify them.
    pub const EXACT_INTEGER_MAX: u64 = 1 << 62;

    #[inline]
    pub fn new(value: f64) -> Self {
        let mut text = Self { bytes: [0; _], length: 0 };
        if value.is_sign_negative() && !value.is_nan() {
            text.push(b"-");
        }
        let magnitude = value.abs();
        let integer = magnitude as u64;
        if integer as f64 == magnitude && integer <= Self::EXACT_INTEGER_MAX {
            text.push(Digits::new().format(integer).as_bytes());
        } else if magnitude.is_finite() {
            text.push_shortest(magnitude);
        } else {
            text.push(if value.is_nan() { b"nan" } else { b"inf" });
        }
        text
    }

    /// With the fewest digits even for a whole number, as in `1e+9`.
    pub fn shortest(value: f64) -> Self {
        if value == 0.0 || !value.is_finite() {
            return Self::new(value);
        }
        let mut text = Self { bytes: [0; _], length: 0 };
        text.push(if value < 0.0 { b"-" } else { b"" });
        text.push_shortest(value.abs());
        text
    }

    /// As C's `%.17g` prints it, which is how `ZSCAN` gives the scores of a large set: `0.10000000000000001`.
    pub fn with_17_digits(value: f64) -> Self {
        if !value.is_finite() || value.abs() < 1e17 && value.fract() == 0.0 {
            return Self::new(value);
        }
        Self::with_point(value).unwrap_or_else(|| Self::by_formatting(value))
    }

    fn by_formatting(value: f64) -> Self {
        let (digits, exponent) = split_scientific(&format!("{:.16e}", value.abs()));
        Self::general(value < 0.0, &digits, exponent)
    }

    /// 17 digits of a fraction that needs no exponent. In that range they can be worked out exactly in
    /// 128 bits, which spares the allocations and the big numbers of `format!`.
    fn with_point(value: f64) -> Option<Self> {
        const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
        let bits = (1e-4..1e15).contains(&value.abs()).then(|| value.abs().to_bits())?;
        let mantissa = u128::from(bits & ((1 << FRACTION_BITS) - 1) | 1 << FRACTION_BITS);
        let shift = 1023 + FRACTION_BITS - (bits >> FRACTION_BITS) as u32;
        let (mut scaled, mut places) = (mantissa, 0);
        while scaled < 10u128.pow(16) << shift {
            (scaled, places) = (scaled * 10, places + 1);
        }
        let to_even = (1 << (shift - 1)) - 1 + (scaled >> shift & 1);
        let (mut room, mut text) = ([0; 24], Self { bytes: [0; _], length: 0 });
        let start = print_fixed_point(((scaled + to_even) >> shift) as u64, places, &mut room);
        let end = room.iter().rposition(|&byte| byte != b'0')?;
        text.push(if value < 0.0 { b"-" } else { b"" });
        text.push(&room[start..end + usize::from(room[end] != b'.')]);
        Some(text)
    }

    /// Lays out up to 17 `digits`, of which the first stands for 10^`exponent`, as `%.17g` does.
    pub(super) fn general(is_negative: bool, digits: &str, exponent: i32) -> Self {
        let mut text = Self { bytes: [0; _], length: 0 };
        text.push(if is_negative { b"-" } else { b"" });
        let digits = digits.trim_end_matches('0');
        match exponent {
            -4..0 => {
                text.push(b"0.");
                text.push_zeros(-exponent - 1);
                text.push(digits.as_bytes());
            }
            0..17 => {
                let whole_digits = exponent as usize + 1;
                text.push_with_point(format!("{digits:0<whole_digits$}").as_bytes(), whole_digits);
            }
            _ => {
                text.push_with_point(digits.as_bytes(), 1);
                text.push(format!("e{exponent:+03}").as_bytes());
            }
        }
        text
    }

    fn push_shortest(&mut self, magnitude: f64) {
        // Grisu2, not a newer algorithm: where it misses the shortest digits, so does Redis.
        let mut digits = [0; 32];
        let (count, scale) = lexical_write_float::compact::grisu(magnitude, &mut digits);
        let digits = &digits[..count];
        let exponent = scale + count as i32 - 1;
        if (0..=7).contains(&scale) {
            self.push(digits);
            self.push_zeros(scale);
        } else if scale > 0 || (scale < -6 && exponent.abs() > 3) {
            self.push_with_point(digits, 1);
            self.push(if exponent < 0 { b"e-" } else { b"e+" });
            self.push(Digits::new().format(exponent.abs()).as_bytes());
        } else if exponent < 0 {
            self.push(b"0.");
            self.push_zeros(-exponent - 1);
            self.push(digits);
        } else {
            self.push_with_point(digits, exponent as usize + 1);
        }
    }

    fn push_with_point(&mut self, digits: &[u8], whole_digits: usize) {
        let (whole, fraction) = digits.split_at(whole_digits);
        self.push(whole);
        if !fraction.is_empty() {
            self.push(b".");
            self.push(fraction);
        }
    }

    fn push_zeros(&mut self, count: i32) {
        self.push(&b"0000000"[..count as usize]);
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.length.into()..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len() as u8;
    }
}

impl Deref for FloatText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_read_and_print_as_in_redis() {
        for (given, printed) in [
            ("0", "0"),
            ("-0", "-0"),
            ("+007", "7"),
            ("1.", "1"),
            ("-.5", "-0.5"),
            ("1E15", "1000000000000000"),
            ("4611686018427387904", "4611686018427387904"),
            ("4611686018427388928", "4611686018427389000"),
            ("5e18", "5e+18"),
            ("1.234567e19", "1.234567e+19"),
            ("-1.2345678901234567e23", "-123456789012345670000000"),
            ("1.2345678901234567e24", "1.2345678901234568e+24"),
            ("1e-6", "0.000001"),
            ("1e-7", "1e-7"),
            ("1.5e-6", "1.5e-6"),
            ("0.00123456789012", "0.00123456789012"),
            ("0.0001234567", "1.234567e-4"),
            ("1234.56789012345", "1234.56789012345"),
            ("12345.678901", "12345.678901"),
            ("12345.6789012", "1.23456789012e+4"),
            ("4.9e-324", "5e-324"),
            ("0e999999999999999999999", "0"),
            ("0x.8", "0.5"),
            ("-0X1.8P1", "-3"),
            ("0x1.0000000000000800000000000000000001", "1.0000000000000002"),
            ("+Infinity", "inf"),
            ("-iNF", "-inf"),
        ] {
            let value = parse_float(given.as_bytes()).expect(given);
            assert_eq!(str::from_utf8(&FloatText::new(value)), Ok(printed));
        }
        assert_eq!(&*FloatText::new(-f64::NAN), b"nan");
    }

    #[test]
    fn seventeen_digits_print_as_in_c() {
        for (value, printed) in [
            (0.1, "0.10000000000000001"),
            (-2.5, "-2.5"),
            (-0.0, "-0"),
            (1e16, "10000000000000000"),
            (1e17, "1e+17"),
            (0.0001, "0.0001"),
            (0.00001, "1.0000000000000001e-05"),
            (f64::MIN, "-1.7976931348623157e+308"),
            (f64::INFINITY, "inf"),
        ] {
            assert_eq!(str::from_utf8(&FloatText::with_17_digits(value)), Ok(printed));
        }
    }

    #[test]
    fn both_ways_to_seventeen_digits_agree() {
        let (least, most) = (1e-4f64.to_bits(), 1e15f64.to_bits());
        let spread =
            (0..50_000u64).map(|step| least + step.wrapping_mul(0x9e37_79b9_7f4a_7c15) % (most - least));
        let near_powers = (-3..15).flat_map(|power| (0..5).map(move |n| 10f64.powi(power).to_bits() + n - 2));
        let ties = (0..100).map(|n| (1e14 + f64::from(n) / 8.0).to_bits());
        for value in spread.chain(near_powers).chain(ties).map(f64::from_bits).flat_map(|it| [it, -it]) {
            assert_eq!(*FloatText::with_point(value).unwrap(), *FloatText::by_formatting(value), "{value}");
        }
    }

    #[test]
    fn malformed_and_out_of_range_numbers_are_refused() {
        let malformed =
            ["", ".", " 1", "1 ", "1\0", "1e", "+-1", "1_0", "nan", "infin", "0x", "0x1p", "0x.p1"];
        let out_of_range = ["1e400", "-1e400", "1e-400", "0x1p-1080", "0x1p99999999999999999999"];
        for text in malformed.into_iter().chain(out_of_range) {
            assert_eq!(parse_float(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn range_ends_are_read_laxly() {
        for (text, value) in
            [("", 0.0), (" 1", 1.0), ("2\0x", 2.0), ("1e400", f64::INFINITY), ("1e-400", 0.0)]
        {
            assert_eq!(parse_float_laxly(text.as_bytes()), Some(value), "{text:?}");
        }
        for text in [" ", "1 ", "nan", "x"] {
            assert_eq!(parse_float_laxly(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn every_magnitude_survives_printing() {
        for step in 0..50_000u64 {
            let value = f64::from_bits(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            assert_eq!(parse_float(&FloatText::new(value)), (!value.is_nan()).then_some(value));
        }
    }
}
