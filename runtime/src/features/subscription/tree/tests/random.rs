//! Random trees of every kind of node.

use std::time::Duration;

use fastrand::Rng;

use crate::features::tree::names::{Named, arity};
use crate::query::filter::{Argument, Constant, Expr, Field, Pattern, Source, Step};

fn variant<T: Named>(rng: &mut Rng) -> T {
    T::ALL[rng.usize(..T::ALL.len())]
}

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..6))
        .filter_map(|_| rng.choice(['a', '%', '_', '\\', '"', '\n', '\0', '😀']))
        .collect()
}

fn constant(rng: &mut Rng) -> Constant {
    match rng.u8(..8) {
        0 => Constant::Null,
        1 => rng.bool().into(),
        2 => (rng.i128(..) >> rng.u8(..128)).into(),
        3 => f64::from_bits(rng.u64(..f64::INFINITY.to_bits())).into(),
        4 => [-0.0, 1.0, 1e16, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][rng.usize(..6)].into(),
        5 => Constant::Text(text(rng).into()),
        6 => Constant::Untyped(text(rng).into()),
        _ => Duration::from_millis(rng.u64(..)).into(),
    }
}

fn field(rng: &mut Rng) -> Field {
    let source = variant(rng);
    let (name, index) = (Step::Name(text(rng).into()), Step::Index(rng.u32(..)));
    let path = match source {
        Source::Any | Source::Data => {
            (0..rng.u8(..4)).filter_map(|_| rng.choice([&name, &index]).cloned()).collect()
        }
        Source::Property => vec![name],
        Source::Topic => Vec::from_iter(rng.bool().then_some(index)),
        Source::Publisher => vec![],
    };
    Field::new(source, path).of_step([0, 0, 1, 255][rng.usize(..4)])
}

pub fn expr(rng: &mut Rng, levels: usize) -> Expr {
    let one = |rng: &mut Rng| Box::new(expr(rng, levels - 1));
    let many = |rng: &mut Rng, count| (0..count).map(|_| *one(rng)).collect();
    let count = rng.usize(..4);
    match rng.u8(..if levels == 1 { 3 } else { 16 }) {
        0 => Expr::Constant(constant(rng)),
        1 => Expr::Field(field(rng)),
        2 => Expr::Required(field(rng)),
        3 => Expr::IsNull(one(rng)),
        4 => Expr::IsTrue(one(rng)),
        5 => Expr::Cast(variant(rng), one(rng)),
        6 => Expr::Not(one(rng)),
        7 => Expr::And(many(rng, count)),
        8 => Expr::Or(many(rng, count)),
        9 => one(rng).compare(variant(rng), variant(rng), *one(rng)),
        10 => Expr::In(one(rng), variant(rng), (0..count).map(|_| constant(rng)).collect()),
        11 => Expr::Like(one(rng), Box::new(Pattern::new(&text(rng), Some('a')).unwrap())),
        12 => one(rng).calculate(variant(rng), variant(rng), *one(rng)),
        13 => Expr::Negate(variant(rng), one(rng)),
        14 => {
            let function = variant(rng);
            let (least, most) = arity(function).into_inner();
            Expr::Builtin(function, many(rng, count.clamp(least, most)))
        }
        _ => {
            let keys = [None, None, Some("within"), Some("by")].into_iter().skip(count);
            let arguments =
                keys.map(|key| Argument { key: key.map(Box::from), value: *one(rng), at: 0 });
            Expr::call("sequence", arguments.collect(), 0)
        }
    }
}
