//! Filters and events at random, over so few names and values that they often meet.

use std::rc::Rc;

use fastrand::Rng;

use super::*;
use crate::types::event::{Envelope, Event, PropertiesBuf, Property, SharedEvent};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const TEXTS: [&str; 12] = [
    "",
    "x",
    "xy",
    "xé",
    "1",
    "01",
    "-0",
    "2.5",
    " 3",
    "9007199254740993",
    "true",
    "xyxyxyxyxyxyxyxyxyxyxyxyxyxy",
];
const INTS: [i128; 9] = [-2, 0, 1, 2, 3, 40, 1 << 53, (1 << 53) + 1, u64::MAX as i128];
const REALS: [f64; 8] =
    [-0.0, 0.5, 1.0, 2.5, 2.500_000_000_000_000_4, 1e-300, -1e300, 9_007_199_254_740_992.0];

pub fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

fn constant(rng: &mut Rng) -> Constant {
    match rng.u8(..13) {
        0..4 => pick(rng, &TEXTS).into(),
        4..8 => pick(rng, &INTS).into(),
        8..11 => pick(rng, &REALS).into(),
        11 => rng.bool().into(),
        _ => Constant::Untyped(pick(rng, &TEXTS).into()),
    }
}

fn operand(rng: &mut Rng) -> Expr {
    let source = pick(rng, &[Source::Any, Source::Any, Source::Data, Source::Property]);
    let field = Field::new(source, [pick(rng, &NAMES).into()]);
    match rng.u8(..12) {
        0 => Expr::Required(field),
        1 => Expr::Cast(
            pick(rng, &[Type::Boolean, Type::Integer, Type::Text]),
            Expr::Required(field).into(),
        ),
        2 => Expr::Field(Field::new(Source::Topic, [1.into()])),
        _ => Expr::Field(field),
    }
}

pub fn condition(rng: &mut Rng, depth: u8) -> Expr {
    use Comparison::*;
    let typing = pick(rng, &[Typing::Selector, Typing::Selector, Typing::Ordered, Typing::Strict]);
    let comparison =
        pick(rng, &[Equal, Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]);
    let parts = |rng: &mut Rng| (0..rng.usize(1..4)).map(|_| condition(rng, depth - 1)).collect();
    match rng.u8(..if depth == 0 { 11 } else { 22 }) {
        0..4 => operand(rng).compare(comparison, typing, Expr::Constant(constant(rng))),
        4 => Expr::Constant(constant(rng)).compare(comparison, typing, operand(rng)),
        5 | 6 => Expr::In(
            operand(rng).into(),
            typing,
            (0..rng.usize(..4)).map(|_| constant(rng)).collect(),
        ),
        7 => {
            let pattern = [pick(rng, &TEXTS), pick(rng, &["%", "%", "", "_%", "%y"])].concat();
            Expr::Like(operand(rng).into(), Pattern::new(&pattern, None).unwrap().into())
        }
        8 | 9 => {
            let value = operand(rng);
            let mut bound =
                |side| value.clone().compare(side, typing, Expr::constant(rng.f64() * 8.0 - 3.0));
            Expr::And(vec![bound(GreaterOrEqual), bound(Less)])
        }
        10 if rng.u8(..4) == 0 => Expr::Constant(constant(rng)),
        10 => operand(rng),
        11..17 => Expr::And(parts(rng)),
        17..20 => Expr::Or(parts(rng)),
        20 => Expr::IsTrue(condition(rng, depth - 1).into()),
        _ => !condition(rng, depth - 1),
    }
}

fn payload(rng: &mut Rng) -> String {
    let members = NAMES.iter().filter_map(|name| {
        let value = match rng.u8(..9) {
            0 => return None,
            1 | 2 => format!("{:?}", pick(rng, &TEXTS)),
            3 | 4 => pick(rng, &INTS).to_string(),
            5 => format!("{:?}", pick(rng, &REALS)),
            6 => (rng.f64() * 8.0 - 3.0).to_string(),
            _ => pick(rng, &["true", "false", "null", "[1]", "{}", "nan"]).to_owned(),
        };
        Some(format!("{name:?}:{value}"))
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

pub fn event(rng: &mut Rng) -> SharedEvent {
    let mut properties = PropertiesBuf::default();
    for _ in 0..rng.usize(..4) {
        properties.push(Property::Named(pick(rng, &NAMES), pick(rng, &TEXTS)));
    }
    let (topic, payload) = (pick(rng, &["t/1", "t/x", "u"]), payload(rng));
    Event::new(topic, properties.view(), payload.as_bytes(), &Rc::default(), Envelope::default())
        .share()
}
