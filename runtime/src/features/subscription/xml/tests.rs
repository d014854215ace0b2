use std::time::Duration;

use super::*;
use crate::query::filter::{
    Comparison, Constant, Expr, Field, MAX_DEPTH, Source, Step, Typing, Value, Values,
};
use crate::types::time::Time;

fn constraint(tag: &str, name: &str, value: &str) -> String {
    format!("<{tag}><name> {name} </name><value> {value} </value></{tag}>")
}

fn compare(name: &str, comparison: Comparison, value: impl Into<Constant>) -> Expr {
    Expr::Field(Field::named(name)).compare(comparison, Typing::Ordered, Expr::constant(value))
}

fn arguments(expr: &Expr) -> Vec<(Option<&str>, Expr)> {
    let Expr::Call(call) = expr else { panic!("{expr:?}") };
    assert_eq!(&*call.name, "sequence");
    call.arguments
        .iter()
        .map(|argument| (argument.key.as_deref(), argument.value.clone()))
        .collect()
}

#[test]
fn a_padded_and_typed_filter() {
    let parsed = parse(
        r#" <subscription> <filter> <EQ> <name> name </name>
            <value type="yanceesString"> Roberto </value> </EQ> </filter> </subscription>"#,
    );
    assert_eq!(parsed, Ok(compare("name", Comparison::Equal, "Roberto").into()));
}

#[test]
fn a_sequence_with_its_notification_beside_it() {
    let text = format!(
        r#"<subscription><sequence xsi:type="FilterSequenceType">
             <filter xsi:type="FilterType">{}</filter> <filter xsi:type="FilterType">{}</filter>
           </sequence></subscription> <notification> <push> </notification>"#,
        constraint("EQ", "status", "Fail"),
        constraint("LT", "cooler Temp", "90"),
    );
    let parsed = parse(&text).unwrap();
    let expected = [
        (None, compare("status", Comparison::Equal, "Fail")),
        (None, compare("cooler Temp", Comparison::Less, 90)),
        (Some("within"), Expr::constant(Duration::from_secs(60))),
    ];
    assert_eq!(arguments(&parsed.expr), expected);
    assert_eq!(parsed.notify.as_deref(), Some("push"));
}

#[test]
fn lower_case_tags_with_the_policy_inside() {
    let (a, b) = (constraint("eq", "a", "x"), constraint("ge", "b", "1.5"));
    let text = format!(
        r#"<?xml version="1.0"?><subscribe xmlns="urn:y"><!-- why --><sequence within="5s" by="$topic[1]">
           <or><filter>{a}</filter><filter>{a}{b}</filter></or><filter/></sequence><push></subscribe>"#
    );
    let (a, b) =
        (compare("a", Comparison::Equal, "x"), compare("b", Comparison::GreaterOrEqual, 1.5));
    let parsed = parse(&text).unwrap();
    let expected = [
        (None, Expr::Or(vec![a.clone(), Expr::And(vec![a, b])])),
        (None, Expr::TRUE),
        (Some("within"), Expr::constant(Duration::from_secs(5))),
        (Some("by"), Expr::Field(Field::new(Source::Topic, [Step::Index(1)]))),
    ];
    assert_eq!(arguments(&parsed.expr), expected);
    assert_eq!(parsed.notify.as_deref(), Some("push"));
}

#[test]
fn references_and_cdata_are_never_padding() {
    let parsed = parse(&constraint("EQ", "a", "&#32;&lt;é <!-- no -->&amp;<![CDATA[<b> ]]>"));
    assert_eq!(parsed.unwrap().expr, compare("a", Comparison::Equal, " <é &<b> "));
}

#[test]
fn untyped_values_meet_numbers_text_and_properties() {
    struct Only(Value<'static>);

    impl Values for Only {
        fn get(&self, _: &Field) -> Value<'_> {
            self.0.clone()
        }

        fn now(&self) -> Time {
            Time::from_millis(0)
        }
    }

    let text = |text: &'static str| Value::Text(text.into());
    for (written, value, holding) in [
        ("90", Value::Int(90), "EQ LE GE"),
        ("90", Value::Float(89.5), "NE LT LE"),
        ("90", Value::Untyped("100"), "NE GT GE"),
        ("90", text("90"), "EQ LE GE"),
        ("90", text("100"), "NE GT GE"),
        ("90", Value::Null, ""),
        ("true", Value::Bool(true), "EQ LE GE"),
        ("true", text("true"), "EQ"),
        ("Fail", Value::Untyped("Fail"), "EQ LE GE"),
        ("Fail", text("Ok"), "NE GT GE"),
        ("Fail", Value::Int(1), "NE"),
    ] {
        let holds = |tag: &&str| {
            parse(&constraint(tag, "a", written)).unwrap().expr.matches(&Only(value.clone()))
        };
        let found: Vec<_> =
            ["EQ", "NE", "LT", "LE", "GT", "GE"].into_iter().filter(holds).collect();
        assert_eq!(found.join(" "), holding, "{value:?} against {written}");
    }
}

#[test]
fn a_policy_becomes_a_call_in_which_text_stays_text() {
    for (element, call) in [
        (r#"<pull mailbox="a', b: 'c">"#, "pull(mailbox: 'a'', b: ''c')"),
        (r#"<pull mailbox="7"></pull>"#, "pull(mailbox: '7')"),
        (r#"<batch size="100" every="1s"/>"#, "batch(size: 100, every: 1000ms)"),
        (r#"<priority by='a "b"'/>"#, r#"priority(by: "a ""b""")"#),
        (r#"<priority by="$data.a[2].b"/>"#, r#"priority(by: $data."a"[2]."b")"#),
    ] {
        let parsed = parse(&format!("<filter/><notification>{element}</notification>"));
        assert_eq!(parsed.unwrap().notify.as_deref(), Some(call));
    }
}

#[test]
fn mistakes_have_places() {
    let deep = format!("{}^{}", "<or>".repeat(MAX_DEPTH), "<or>".repeat(10_000));
    for (marked, message) in [
        ("^", "expected a `<subscription>`"),
        ("^price = 1", "found text"),
        ("^<!DOCTYPE a [<!ENTITY b 'c'>]><filter/>", "DTD"),
        ("<eq><name>a</name><value>b^</name></eq>", "expected `</value>`"),
        ("<eq><name>é^&b;</name></eq>", "`&amp;`"),
        ("<eq><name>a</name><value>1 ^< 2</value></eq>", "`&lt;`"),
        ("<filter>^<eq><name>a</name></eq></filter>", "one `<value>`"),
        ("<eq>^<name>$topic.a</name><value/></eq>", "`$topic[0]`"),
        ("<eq><name>a</name>^<value type='yanceesInt'>1.5</value></eq>", "an integer"),
        ("<eq><name>a</name><value ^type='date'/></eq>", "yanceesString"),
        ("<filter>^<like/></filter>", "no condition"),
        ("<filter>^<or/></filter>", "needs a condition"),
        ("<subscription><filter/>^<filter/></subscription>", "second condition"),
        ("<filter/><push>^<pull>", "second notification"),
        ("<filter/>^<push", "never closed"),
        ("<filter/>^</filter>", "closes nothing"),
        ("<sequence ^within='soon'/>", "a duration"),
        ("<sequence ^whithin='5s'/>", "no attribute `whithin`"),
        ("<sequence by='a' ^by='b'/>", "twice"),
        ("<sequence ^by=a/>", "an attribute"),
        (&deep, "128 deep"),
    ] {
        let mistake = parse(&marked.replace('^', "")).unwrap_err();
        assert_eq!(Some(mistake.at), marked.find('^'), "{marked:.80}: {mistake:?}");
        assert!(mistake.message.contains(message), "{marked:.80}: {mistake:?}");
    }
}

#[test]
fn a_mistake_in_mangled_text_lies_within_it() {
    let whole = format!(
        "\u{feff}<?xml version='1.0'?><sequence by='é'>{}<!--é--></sequence><pull a='&#65;'>",
        constraint("NE", "$data.é[0]", "<![CDATA[é]]>&lt;")
    );
    assert!(parse(&whole).is_ok());
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let mut characters: Vec<char> = whole.chars().collect();
        let (to, from) = (rng.usize(..characters.len()), rng.usize(..characters.len()));
        characters[to] = characters[from];
        characters.truncate(rng.usize(..characters.len() * 3));
        let text = String::from_iter(characters);
        assert!(
            parse(&text).err().is_none_or(|mistake| text.is_char_boundary(mistake.at)),
            "{text}"
        );
    }
}

#[cfg(feature = "sql")]
#[test]
fn the_field_in_a_policys_call_reads_back() {
    for name in
        ["a \"b\".c", "$data", "$data.a[2].b c", "$properties.a.b", "$topic[1]", "$publisher"]
    {
        let parsed = parse(&format!("<filter/><notification><p by='{name}'/></notification>"));
        let call = parsed.unwrap().notify.unwrap();
        let written = call.strip_prefix("p(by: ").unwrap().strip_suffix(')').unwrap();
        assert_eq!(crate::features::sql::parse_field(written), names::field(name, 0));
    }
}
