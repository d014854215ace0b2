//! From JSON to the tree.

use std::num::NonZeroU8;

use super::document::{Json, Member, Members, Shape, too_deep};
use super::names::{self, DEFAULT_NUMBERS, DEFAULT_TYPING, Named, ODD_REALS, TIME_UNITS};
use crate::query::filter::{Argument, Arithmetic, Comparison, Constant, Expr, Field, MAX_DEPTH};
use crate::query::filter::{Mistake, Pattern, Source, Step};
use crate::types::json_text::scanner::Scalar;
use crate::types::units::parse_duration;

/// The keys that qualify a node. Any other says what kind of node it is.
const OPTIONS: [&str; 7] = ["typing", "numbers", "to", "args", "with", "step", "required"];

pub fn read(text: &str) -> Result<Expr, Mistake> {
    let mut document = Json::parse(text)?.members()?;
    let version = document.require("version")?;
    if version.integer() != Some(1) {
        return Err(version.expected("version 1, the only one that this broker reads"));
    }
    let root = document.require("where");
    document.finish("version")?;
    node(root?, 1)
}

fn node(json: Json<'_>, level: usize) -> Result<Expr, Mistake> {
    let at = json.at;
    match json.shape {
        _ if level > MAX_DEPTH => return Err(too_deep(at)),
        Shape::Scalar(ref scalar) => return literal(scalar, at).map(Expr::Constant),
        Shape::Array(_) => return Err(json.expected("a value or a node, and found an array")),
        Shape::Object(_) => {}
    }
    let mut options = json.members()?;
    let main = options.left.iter().position(|member| !OPTIONS.contains(&&*member.key));
    let main = main.ok_or_else(|| Mistake::new(at, "expected a key such as `eq` or `field`"))?;
    let Member { key, at, value } = options.left.remove(main);
    let mut reader = NodeReader { options, level };
    let expr = reader.node(&key, at, value)?;
    reader.options.finish(&key).map(|()| expr)
}

/// Reads the parts of one node.
struct NodeReader<'a> {
    options: Members<'a>,
    level: usize,
}

impl NodeReader<'_> {
    fn node(&mut self, kind: &str, at: usize, json: Json<'_>) -> Result<Expr, Mistake> {
        match kind {
            "and" => self.many(json).map(Expr::And),
            "or" => self.many(json).map(Expr::Or),
            "not" => self.one(json).map(Expr::Not),
            "is_null" => self.one(json).map(Expr::IsNull),
            "is_true" => self.one(json).map(Expr::IsTrue),
            "in" => self.among(json),
            "like" => self.like(json),
            "cast" => self.cast(json),
            "negate" => self.negate(json),
            "function" => self.function(&json),
            "call" => self.call(&json),
            "duration" => duration(&json).map(Expr::Constant),
            "real" => odd_real(&json).map(Expr::Constant),
            "untyped" => json.text().map(|text| Expr::Constant(Constant::Untyped(text.into()))),
            _ => match (Source::named(kind), Comparison::named(kind), Arithmetic::named(kind)) {
                (Some(source), ..) => self.field(source, json),
                (_, Some(comparison), _) => self.compare(comparison, json),
                (.., Some(operation)) => self.calculate(operation, json),
                _ => Err(Mistake::new(at, format!("unknown key `{kind:.100}`"))),
            },
        }
    }

    fn one(&self, json: Json<'_>) -> Result<Box<Expr>, Mistake> {
        node(json, self.level + 1).map(Box::new)
    }

    fn two(&self, json: Json<'_>) -> Result<Box<[Expr; 2]>, Mistake> {
        let [left, right] = json.pair()?;
        Ok(Box::new([node(left, self.level + 1)?, node(right, self.level + 1)?]))
    }

    fn many(&self, json: Json<'_>) -> Result<Vec<Expr>, Mistake> {
        json.elements()?.into_iter().map(|json| node(json, self.level + 1)).collect()
    }

    fn compare(&mut self, comparison: Comparison, json: Json<'_>) -> Result<Expr, Mistake> {
        let typing = self.options.variant_or("typing", DEFAULT_TYPING)?;
        Ok(Expr::Compare(comparison, typing, self.two(json)?))
    }

    fn calculate(&mut self, operation: Arithmetic, json: Json<'_>) -> Result<Expr, Mistake> {
        let numbers = self.options.variant_or("numbers", DEFAULT_NUMBERS)?;
        Ok(Expr::Arithmetic(operation, numbers, self.two(json)?))
    }

    fn negate(&mut self, json: Json<'_>) -> Result<Expr, Mistake> {
        Ok(Expr::Negate(self.options.variant_or("numbers", DEFAULT_NUMBERS)?, self.one(json)?))
    }

    fn cast(&mut self, json: Json<'_>) -> Result<Expr, Mistake> {
        Ok(Expr::Cast(self.options.require("to")?.variant()?, self.one(json)?))
    }

    fn among(&mut self, json: Json<'_>) -> Result<Expr, Mistake> {
        let [operand, list] = json.pair()?;
        let constants = list.elements()?.into_iter().map(|json| {
            let at = json.at;
            match node(json, self.level + 1)? {
                Expr::Constant(constant) => Ok(constant),
                _ => Err(Mistake::new(at, "expected a constant")),
            }
        });
        let constants = constants.collect::<Result<_, _>>()?;
        let typing = self.options.variant_or("typing", DEFAULT_TYPING)?;
        Ok(Expr::In(self.one(operand)?, typing, constants))
    }

    fn like(&self, json: Json<'_>) -> Result<Expr, Mistake> {
        let [operand, written] = json.pair()?;
        let pattern = Pattern::new(&written.text()?, Some('\\'));
        let pattern = Box::new(pattern.map_err(|why| Mistake::new(written.at, why))?);
        Ok(Expr::Like(self.one(operand)?, pattern))
    }

    fn function(&mut self, name: &Json<'_>) -> Result<Expr, Mistake> {
        let function = name.variant()?;
        let arguments = self.options.take("args").map_or(Ok(vec![]), |json| self.many(json))?;
        let arity = names::arity(function);
        if arity.contains(&arguments.len()) {
            return Ok(Expr::Builtin(function, arguments));
        }
        let wanted = match arity.into_inner() {
            (least, usize::MAX) => format!("at least {least}"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        Err(Mistake::new(name.at, format!("`{}` takes {wanted} in `args`", function.name())))
    }

    fn call(&mut self, name: &Json<'_>) -> Result<Expr, Mistake> {
        let positional = self.options.take("args").map(Json::elements).transpose()?;
        let keyed = self.options.take("with").map(Json::members).transpose()?;
        let positional = positional.into_iter().flatten().map(|json| (None, json.at, json));
        let keyed = keyed.into_iter().flat_map(|members| members.left);
        let keyed = keyed.map(|Member { key, at, value }| (Some(key.into()), at, value));
        let arguments = positional.chain(keyed).map(|(key, at, json)| {
            node(json, self.level + 1).map(|value| Argument { key, value, at })
        });
        let arguments = arguments.collect::<Result<_, _>>()?;
        Ok(Expr::call(name.text()?, arguments, name.at))
    }

    fn field(&mut self, source: Source, json: Json<'_>) -> Result<Expr, Mistake> {
        let mut field = Field::new(source, path(source, json)?);
        if let Some(step) = self.options.take("step") {
            let number = step.integer().ok_or_else(|| step.expected("a step from 1 to 255"));
            field.of_step = NonZeroU8::get(number?);
        }
        match self.options.take("required") {
            None | Some(Json { shape: Shape::Scalar(Scalar::Bool(false)), .. }) => {
                Ok(Expr::Field(field))
            }
            Some(Json { shape: Shape::Scalar(Scalar::Bool(true)), .. }) => {
                Ok(Expr::Required(field))
            }
            Some(other) => Err(other.expected("`true` or `false`")),
        }
    }
}

/// One step, or an array of them.
fn path(source: Source, json: Json<'_>) -> Result<Vec<Step>, Mistake> {
    let step = |json: &Json<'_>| match json.integer() {
        Some(index) => Ok(Step::Index(index)),
        None => json
            .text()
            .map(|name| Step::Name(name.into()))
            .map_err(|_| json.expected("a name, or an index from 0")),
    };
    let path = match &json.shape {
        Shape::Array(steps) => steps.iter().map(step).collect::<Result<_, _>>()?,
        _ => vec![step(&json)?],
    };
    match (source, &path[..]) {
        (Source::Any | Source::Data, _)
        | (Source::Property, [Step::Name(_)])
        | (Source::Topic, [] | [Step::Index(_)])
        | (Source::Publisher, []) => Ok(path),
        (Source::Property, _) => Err(json.expected("one name")),
        (Source::Topic, _) => Err(json.expected("`[]`, or the index of a level")),
        (Source::Publisher, _) => Err(json.expected("`[]`")),
    }
}

fn literal(scalar: &Scalar<'_>, at: usize) -> Result<Constant, Mistake> {
    let constant = match *scalar {
        Scalar::Null => Some(Constant::Null),
        Scalar::Bool(truth) => Some(truth.into()),
        Scalar::Integer(written) => written.parse().ok().map(Constant::Int),
        Scalar::Real(written) => {
            written.parse::<f64>().ok().filter(|real| real.is_finite()).map(Constant::from)
        }
        Scalar::String(quoted) => Some(Constant::Text(quoted.content().into())),
    };
    constant.ok_or_else(|| Mistake::new(at, "the number is too large"))
}

fn duration(json: &Json<'_>) -> Result<Constant, Mistake> {
    let text = json.text()?;
    // Stricter than product files are, so that their grammar is free to change.
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let span = parse_duration(&text).ok().filter(|_| TIME_UNITS.contains(&unit));
    span.map(Constant::Duration)
        .ok_or_else(|| json.expected("a duration such as `500ms`, `5s`, `10m`, `2h` or `30d`"))
}

fn odd_real(json: &Json<'_>) -> Result<Constant, Mistake> {
    let text = json.text()?;
    let real = ODD_REALS.iter().find(|(name, _)| *name == text).map(|&(_, real)| real.into());
    real.ok_or_else(|| {
        json.expected(&format!("one of {}", names::listed(ODD_REALS.map(|odd| odd.0))))
    })
}
