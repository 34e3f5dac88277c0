//! The spellings of a real number that C's `strtod` reads, and that Redis therefore accepts.

use rustc_apfloat::Float;

/// Exponents saturate here: far outside any float's range, yet safe to add to a length.
const EXPONENT_MAX: i64 = 1 << 48;

/// Hexadecimal digits beyond these can only break a tie, even for a 64-bit significand.
const HEX_DIGITS_MAX: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Notation {
    Decimal,
    /// `0x1.8p3`: the exponent is a power of two.
    Hexadecimal,
    Infinity,
}

/// A well-formed number, taken apart but not yet rounded.
#[derive(Clone, Copy)]
pub(super) struct Numeral<'a> {
    pub negative: bool,
    pub notation: Notation,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Numeral<'a> {
    /// Takes all of `text` as one number. NaN is not one.
    pub fn scan(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") {
            return Some(Self {
                negative,
                notation: Notation::Infinity,
                whole: b"",
                fraction: b"",
                exponent: 0,
            });
        }
        let (notation, radix, exponent_mark, text) = match text {
            [b'0', b'x' | b'X', rest @ ..] => (Notation::Hexadecimal, 16, b'p', rest),
            _ => (Notation::Decimal, 10, b'e', text),
        };
        let (whole, rest) = split_digits(text, radix);
        let (fraction, rest) =
            rest.strip_prefix(b".").map_or((&[][..], rest), |rest| split_digits(rest, radix));
        let exponent = match rest {
            [] => 0,
            [mark, exponent @ ..] if mark.to_ascii_lowercase() == exponent_mark => parse_exponent(exponent)?,
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { negative, notation, whole, fraction, exponent })
    }

    /// The digits as text, without the point or leading zeros.
    pub fn digits(self) -> impl Iterator<Item = u8> + 'a {
        self.whole.iter().chain(self.fraction).copied().skip_while(|&digit| digit == b'0')
    }

    /// The power of ten (of two, in hexadecimal) that scales `digits`, read as an integer.
    pub fn scale(self) -> i64 {
        let digit_weight = if self.notation == Notation::Hexadecimal { 4 } else { 1 };
        self.exponent - digit_weight * self.fraction.len() as i64
    }

    /// Whether rounding made a finite number infinite, or a non-zero one zero.
    pub fn is_lost_in(self, rounded: impl Float) -> bool {
        self.notation != Notation::Infinity && !rounded.is_finite_non_zero() && self.digits().next().is_some()
    }

    /// The nearest float, by the general and slow conversion. The caller bounds a decimal's length.
    pub fn round<F: Float>(self) -> Option<F> {
        let mut digits = self.digits().map(char::from).peekable();
        // The library is only given text in one plain form, with an exponent that it cannot overflow.
        let bounded = |scale: i64| scale.clamp(-20_000, 20_000);
        let magnitude = match self.notation {
            Notation::Infinity => F::INFINITY,
            _ if digits.peek().is_none() => F::ZERO,
            Notation::Decimal => {
                format!("{}e{}", String::from_iter(digits), bounded(self.scale())).parse().ok()?
            }
            Notation::Hexadecimal => {
                let leading = String::from_iter(digits.by_ref().take(HEX_DIGITS_MAX));
                let (dropped, inexact) =
                    digits.fold((0, false), |(count, inexact), digit| (count + 1, inexact || digit != '0'));
                format!("0x{leading}.{}p{}", u8::from(inexact), bounded(self.scale() + 4 * dropped))
                    .parse()
                    .ok()?
            }
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

#[inline]
fn split_digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count())
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text, 10) else { return None };
    let magnitude = digits.iter().fold(0, |sum, digit| EXPONENT_MAX.min(sum * 10 + i64::from(digit - b'0')));
    Some(if negative { -magnitude } else { magnitude })
}
