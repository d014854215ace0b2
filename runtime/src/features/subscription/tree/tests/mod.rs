mod random;
mod validator;

use std::time::Duration;

use regex_lite::Regex;

use self::validator::accepts;
use super::names::Named;
use super::read::read;
use super::to_json;
use crate::query::filter::{Argument, Arithmetic, Builtin, Comparison, Constant, Expr, Field};
use crate::query::filter::{MAX_DEPTH, Numbers, Pattern, Source, Type, Typing};

fn document(node: &str) -> String {
    format!(r#"{{"version": 1, "where": {node}}}"#)
}

fn schema(operators: &[&str]) -> serde_json::Value {
    serde_json::from_str(&super::schema::schema(operators.to_vec())).unwrap()
}

/// Shows trees without the offsets that their calls hold.
fn without_offsets() -> impl Fn(&Expr) -> String {
    let offset = Regex::new(r" at: \d+").unwrap();
    move |expr| offset.replace_all(&format!("{expr:?}"), "").into_owned()
}

/// Clients rely on these for ever: add to them, and change none.
#[test]
fn version_1_documents_keep_their_meaning() {
    let a = || Expr::Field(Field::named("a"));
    let part = |source, path: &[_]| Expr::Field(Field::new(source, path.to_vec()));
    let argument = |key: Option<&str>, value| Argument { key: key.map(Box::from), value, at: 0 };
    let arguments =
        vec![argument(None, a()), argument(Some("for"), Expr::constant(Duration::from_secs(120)))];
    let (shown, schema) = (without_offsets(), schema(&["silence"]));
    for (node, expected) in [
        ("true", Expr::TRUE),
        ("18446744073709551615", Expr::constant(i128::from(u64::MAX))),
        ("1.0", Expr::constant(1.0)),
        (r#"{"real": "-infinity"}"#, Expr::constant(f64::NEG_INFINITY)),
        (r#"{"untyped": "5"}"#, Expr::constant(Constant::Untyped("5".into()))),
        (r#"{"field": "a.b"}"#, Expr::Field(Field::named("a.b"))),
        (r#"{"data": ["a", 0]}"#, part(Source::Data, &["a".into(), 0.into()])),
        (r#"{"property": "a"}"#, part(Source::Property, &["a".into()])),
        (r#"{"topic": 1}"#, part(Source::Topic, &[1.into()])),
        (r#"{"publisher": []}"#, part(Source::Publisher, &[])),
        (
            r#"{"step": 1, "field": ["a"], "required": true}"#,
            Expr::Required(Field::named("a").of_step(1)),
        ),
        (
            r#"{"lt": [{"field": "a"}, 100]}"#,
            a().compare(Comparison::Less, Typing::Ordered, Expr::constant(100)),
        ),
        (
            r#"{"in": [{"field": "a"}, ["x", null]], "typing": "strict"}"#,
            Expr::In(a().into(), Typing::Strict, vec!["x".into(), Constant::Null]),
        ),
        (
            r#"{"like": [{"field": "a"}, "5\\%%"]}"#,
            Expr::Like(a().into(), Pattern::joining("5%", &[""]).into()),
        ),
        (r#"{"and": [{"or": []}, {"not": true}]}"#, Expr::And(vec![Expr::Or(vec![]), !Expr::TRUE])),
        (
            r#"{"is_true": {"is_null": {"field": "a"}}}"#,
            Expr::IsTrue(Expr::IsNull(a().into()).into()),
        ),
        (
            r#"{"divide": [{"field": "a"}, 2]}"#,
            a().calculate(Arithmetic::Divide, Numbers::Exact, Expr::constant(2)),
        ),
        (
            r#"{"negate": {"field": "a"}, "numbers": "wrapping"}"#,
            Expr::Negate(Numbers::Wrapping, a().into()),
        ),
        (r#"{"cast": {"field": "a"}, "to": "text"}"#, Expr::Cast(Type::Text, a().into())),
        (r#"{"function": "now"}"#, Expr::Builtin(Builtin::Now, vec![])),
        (
            r#"{"call": "silence", "args": [{"field": "a"}], "with": {"for": {"duration": "2m"}}}"#,
            Expr::call("silence", arguments, 0),
        ),
    ] {
        assert_eq!(shown(&read(&document(node)).unwrap()), shown(&expected));
        assert!(accepts(&schema, &document(node)), "{node}");
    }
}

#[test]
fn version_1_keeps_its_names() {
    fn check<T: Named + std::fmt::Debug>(pairs: &str) {
        for (name, variant) in pairs.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            assert_eq!(format!("{:?}", T::named(name).unwrap()), variant);
        }
    }
    check::<Comparison>("eq=Equal ne=NotEqual lt=Less le=LessOrEqual gt=Greater ge=GreaterOrEqual");
    check::<Typing>("ordered=Ordered selector=Selector strict=Strict");
    check::<Arithmetic>("add=Add subtract=Subtract multiply=Multiply remainder=Remainder");
    check::<Numbers>("exact=Exact wrapping=Wrapping checked32=Checked32");
    check::<Type>("boolean=Boolean integer=Integer text=Text");
    check::<Builtin>(
        "abs=Abs concat=Concat concat_with=ConcatWith contains=Contains has_element=HasElement
         left=Left length=Length lower=Lower right=Right substring=Substring trim=Trim upper=Upper",
    );
}

#[test]
fn every_tree_reads_back_and_fits_the_schema() {
    let (shown, schema) = (without_offsets(), schema(&["sequence"]));
    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..1000 {
        let expr = random::expr(&mut rng, 4);
        let json = to_json(&expr);
        assert_eq!(read(&json).map(|back| shown(&back)), Ok(shown(&expr)), "{json}");
        assert!(accepts(&schema, &json), "{json}");
    }
}

#[test]
fn the_schema_has_just_the_products_operators() {
    let call = |name| document(&format!(r#"{{"call": "{name}"}}"#));
    assert!(accepts(&schema(&["sequence"]), &call("absent")));
    assert!(!accepts(&schema(&["sequence"]), &call("window")));
    assert!(!accepts(&schema(&["window"]), &call("absent")));
    assert!(!accepts(&schema(&[]), &call("window")));
}

/// `marked` has a `^` before its mistake.
fn check_mistake(marked: &str, message: &str) {
    let mistake = read(&marked.replace('^', "")).unwrap_err();
    assert_eq!(Some(mistake.at), marked.find('^'), "{marked:.80}: {mistake:?}");
    assert!(mistake.message.contains(message), "{marked:.80}: {mistake:?}");
}

#[test]
fn mistakes_have_places_and_do_not_fit_the_schema() {
    let nodes = [
        (r#"{^"equals": [1, 2]}"#, "unknown key `equals`"),
        (r#"{"eq": [1, 2], ^"lt": [1, 2]}"#, "`lt` cannot stand beside `eq`"),
        (r#"{"not": true, ^"typing": "strict"}"#, "cannot stand beside `not`"),
        (r#"{"eq": ^[1]}"#, "array of two"),
        (r#"{"eq": [1, 2], "typing": ^"loose"}"#, r#""ordered""#),
        (r#"{"in": [1, [^{"field": "a"}]]}"#, "a constant"),
        (r#"{"field": ["a", ^-1]}"#, "an index"),
        (r#"{"field": "a", "step": ^0}"#, "1 to 255"),
        (r#"{"topic": ^"a"}"#, "a level"),
        (r#"{"property": ^["a", "b"]}"#, "one name"),
        (r#"^{"cast": 1}"#, "`to` is missing"),
        (r#"{"function": ^"lower"}"#, "takes 1"),
        (r#"{"duration": ^"5 s"}"#, "a duration"),
        ("^{}", "a key"),
        ("^[]", "an array"),
        ("^1e999", "too large"),
        ("[1,^]", "not JSON"),
    ];
    let documents = [
        (r#"^{"where": true}"#, "`version` is missing"),
        (r#"{"new": 1, "version": ^2}"#, "version 1"),
        (r#"{"version": 1, ^"filter": true}"#, "`filter`"),
        (r#"{"version": 1^"#, "ends too soon"),
    ];
    let schema = schema(&[]);
    let nodes = nodes.map(|(node, message)| (document(node), message));
    for (marked, message) in
        documents.map(|(all, message)| (all.into(), message)).iter().chain(&nodes)
    {
        check_mistake(marked, message);
        assert!(!accepts(&schema, &marked.replace('^', "")), "{marked}");
    }
    check_mistake(&document(r#"{"not": true, ^"not": false}"#), "twice");
}

#[test]
fn depth_is_counted_in_levels_of_the_tree() {
    let nested = |open: &str, leaf: &str, close: &str, count| {
        document(&[&open.repeat(count), leaf, &close.repeat(count)].concat())
    };
    for (open, close) in [(r#"{"not":"#, "}"), (r#"{"call":"a","with":{"b":"#, "}}")] {
        assert!(read(&nested(open, r#"{"data":[]}"#, close, MAX_DEPTH - 1)).is_ok());
        check_mistake(&nested(open, "^1", close, MAX_DEPTH), "128 levels");
        assert!(read(&nested(open, "1", close, 10_000)).unwrap_err().message.contains("levels"));
    }
}
