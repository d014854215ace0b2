//! Trying a newtype's comparison on samples.
//!
//! No macro or bound can tell whether `PartialEq` was derived. So before a broker is told to compare
//! the value in a newtype, the test is run on values for which a comparison that ignores case,
//! spaces or small differences, wraps around, or has another order, would give another answer.

use serde_json::{Value, json};

use super::{Constant, Scalar};

/// The most constants of one test around which samples are taken.
const MOST_CONSTANTS: usize = 8;

pub(super) const BY_HAND: &str = "a newtype is not read or compared as the value in it is";

/// Whether `test` gives what `expected` does, on values of `T` near `constants`.
pub(super) fn agrees<'a, T: Scalar + ?Sized>(
    constants: impl IntoIterator<Item = &'a Constant>,
    test: impl Fn(Box<T>) -> bool,
    expected: impl Fn(&Constant) -> bool,
) -> bool {
    let samples = constants.into_iter().take(MOST_CONSTANTS).flat_map(near).chain([Value::Null]);
    let mut values = samples.filter_map(|json| T::read(&json));
    values.all(|value| value.constant().is_none_or(|inner| test(value) == expected(&inner)))
}

fn near(constant: &Constant) -> Vec<Value> {
    match constant {
        Constant::Absent => vec![json!(0), json!(""), json!(false)],
        Constant::Truth(_) => vec![json!(false), json!(true)],
        Constant::Integer(integer) => {
            let steps = [0, 1, 2, 7, 10, 12, 24, 60, 100, 360, 1000].into_iter();
            let steps = steps.chain((4..64).map(|bit| 1 << bit));
            let around = steps.flat_map(|step: i128| [integer - step, integer + step]);
            let all = around.chain([0, -integer]);
            all.filter_map(|it| Constant::Integer(it).verbatim()).collect()
        }
        Constant::Real(real) => near_real(*real, [real.next_down(), real.next_up()]),
        Constant::Rounded(real) => {
            near_real(f64::from(*real), [real.next_down(), real.next_up()].map(f64::from))
        }
        Constant::Text(text) => near_text(text),
        Constant::Uuid(id) => {
            let flipped = (0..128).map(|bit| id.as_u128() ^ (1 << bit)).chain([id.as_u128()]);
            flipped.map(|bits| uuid::Uuid::from_u128(bits).to_string().into()).collect()
        }
    }
}

fn near_real(real: f64, neighbours: [f64; 2]) -> Vec<Value> {
    let around = [0.0, 0.001, 1.0, 360.0].into_iter().flat_map(|step| [real - step, real + step]);
    around.chain(neighbours).chain([0.0, -real]).map(Value::from).collect()
}

fn near_text(text: &str) -> Vec<Value> {
    let mut samples = vec![
        String::new(),
        text.to_uppercase(),
        text.to_lowercase(),
        text.trim().to_owned(),
        text.replace(|c: char| !c.is_alphanumeric(), ""),
    ];
    // `9` and `10` show an order by number, `~` and `!!…` one by length.
    for extra in ["", " ", "-", "/", ".", "0", "9", "10", "A", "z", "~"] {
        samples.extend([extra.to_owned(), format!("{extra}{text}"), format!("{text}{extra}")]);
    }
    samples.push("!".repeat(text.len() + 1));
    if let Some((last, _)) = text.char_indices().last() {
        samples.extend(["", "9", "10"].map(|ending| format!("{}{ending}", &text[..last])));
    }
    samples.into_iter().map(Value::from).collect()
}
