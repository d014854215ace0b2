//! The values of numbers that the scanner has checked.

use crate::query::filter::Value;

/// So many digits always fit an `i64`.
const SHORT_INTEGER: usize = 18;

/// A real holds each of these exactly, and each integer with no more digits than there are of them.
const POWERS_OF_TEN: [f64; 15] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// An integer if it fits 64 bits, with or without a sign, and otherwise the nearest real.
#[inline]
pub fn integer(written: &str) -> Option<Value<'static>> {
    let (is_negative, digits) = split_sign(written);
    if digits.len() > SHORT_INTEGER {
        return long_integer(written);
    }
    let size = digits.iter().fold(0, |size, &digit| append(size, digit));
    Some(Value::Int(if is_negative { -size } else { size }.into()))
}

fn long_integer(written: &str) -> Option<Value<'static>> {
    match written.parse() {
        Ok(int) if (i64::MIN.into()..=u64::MAX.into()).contains(&int) => Some(Value::Int(int)),
        _ => written.parse().ok().map(Value::Float),
    }
}

/// The nearest real.
#[inline]
pub fn real(written: &str) -> Option<f64> {
    short_decimal(written).or_else(|| written.parse().ok())
}

/// The quotient of two exact reals is correctly rounded, so `98.25` can be read as `9825 / 100`.
#[inline]
fn short_decimal(written: &str) -> Option<f64> {
    let (is_negative, digits) = split_sign(written);
    if digits.len() > POWERS_OF_TEN.len() {
        return None;
    }
    let (mut whole, mut decimals) = (0, 0);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = append(whole, byte),
            b'.' => decimals = digits.len() - at - 1,
            _ => return None,
        }
    }
    let size = whole as f64 / POWERS_OF_TEN[decimals];
    Some(if is_negative { -size } else { size })
}

#[inline]
fn split_sign(written: &str) -> (bool, &[u8]) {
    match written.as_bytes() {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    }
}

#[inline]
fn append(number: i64, digit: u8) -> i64 {
    number * 10 + i64::from(digit - b'0')
}
