//! Holds the analyses to trying every configuration.

use std::time::Duration;

use fastrand::Rng;

use super::{Analysis, Document, Mistake};

fn analyze(text: &str) -> Result<Analysis, Mistake> {
    let imports = |trail: &[&str]| match trail {
        ["parts.Engine"] => {
            Ok("features\n Engine\n  or\n   Oil\n   Gas\nconstraints\n Oil".to_owned())
        }
        [.., "Me"] => Ok("imports\n Me\nfeatures\n R\n  optional\n   Me.R".to_owned()),
        _ => Err("there is no such file".to_owned()),
    };
    Ok(Document::read(text, &imports)?.analyze(Duration::from_secs(60)))
}

const FEATURES: usize = 9;
type Test = Box<dyn Fn(u32) -> bool>;

/// Its text, how tightly that binds, and its meaning over the bits of a configuration.
fn formula(rng: &mut Rng, depth: u8) -> (String, usize, Test) {
    if depth == 0 || rng.u8(..8) == 0 {
        let feature = rng.usize(..FEATURES);
        return (format!("F{feature}"), 5, Box::new(move |bits| bits >> feature & 1 == 1));
    }
    let level = rng.usize(..5);
    let mut operand = |least| match formula(rng, depth - 1) {
        (text, own, test) if own < least => (format!("({text})"), test),
        (text, _, test) => (text, test),
    };
    let ((left, a), (right, b)) = (operand(level), operand(level + 1));
    let Some(sign) = ["<=>", "=>", "|", "&"].get(level) else {
        return (format!("!{left}"), level, Box::new(move |bits| !a(bits)));
    };
    let test = move |bits| {
        [a(bits) == b(bits), !a(bits) || b(bits), a(bits) || b(bits), a(bits) && b(bits)][level]
    };
    (format!("{left} {sign} {right}"), level, Box::new(test))
}

/// Writes a feature and some below it. `parents` gets each one's, unless it is mandatory.
fn grow(
    rng: &mut Rng,
    depth: usize,
    text: &mut String,
    parents: &mut Vec<Option<usize>>,
    tests: &mut Vec<Test>,
) {
    let own = parents.len() - 1;
    *text += &format!("{:depth$}F{own}\n", "");
    while parents.len() < FEATURES && (own == 0 || rng.u8(..3) == 0) {
        let (least, most) = (rng.usize(..3), rng.usize(1..4));
        let groups = [
            ("mandatory", 9, 9),
            ("optional", 0, 9),
            ("or", 1, 9),
            ("alternative", 1, 1),
            (&format!("[{least}..{most}]"), least, most),
        ];
        let ((word, least, most), mut members) = (groups[rng.usize(..5)], 0u32);
        *text += &format!("{:depth$} {word}\n", "");
        while parents.len() < FEATURES && (members == 0 || rng.u8(..4) > 0) {
            members |= 1 << parents.len();
            parents.push((word != "mandatory").then_some(own));
            grow(rng, depth + 2, text, parents, tests);
        }
        let range = if least == 9 { members.count_ones() as usize } else { least }..=most;
        tests.push(Box::new(move |bits| match (bits & members).count_ones() as usize {
            count if bits >> own & 1 == 1 => range.contains(&count),
            count => count == 0,
        }));
    }
}

#[test]
fn the_analyses_agree_with_trying_every_configuration() {
    let mut void = 0;
    for seed in 0..1500 {
        let (mut rng, mut text) = (Rng::with_seed(seed), "features\n".to_owned());
        let (mut parents, mut tests) = (vec![None], Vec::new());
        grow(&mut rng, 1, &mut text, &mut parents, &mut tests);
        text += "constraints\n";
        for _ in 0..rng.usize(..3) {
            let (formula, _, test) = formula(&mut rng, (seed % 7) as u8);
            text += &format!(" {formula}\n");
            tests.push(test);
        }
        let valid = Vec::from_iter(
            (0..1 << FEATURES).filter(|&bits| bits & 1 == 1 && tests.iter().all(|it| it(bits))),
        );
        let count = |feature: usize| valid.iter().filter(|bits| *bits >> feature & 1 == 1).count();
        let named = |test: &dyn Fn(usize) -> bool| {
            (0..FEATURES).filter(|it| test(*it)).map(|it| format!("F{it}")).collect()
        };
        let found = analyze(&text).unwrap();
        let expected = Analysis {
            features: FEATURES,
            core: named(&|it| count(it) == valid.len() && !valid.is_empty()),
            dead: named(&|it| count(it) == 0),
            false_optional: named(&|it| {
                count(it) > 0 && parents[it].is_some_and(|up| count(up) == count(it))
            }),
            configurations: Some(valid.len().to_string()),
            ..found
        };
        assert_eq!(found, expected, "{text}");
        void += usize::from(valid.is_empty());
    }
    assert!((100..1000).contains(&void), "{void} models have no configuration");
}

#[test]
fn a_constraint_of_any_length_or_depth_needs_no_stack() {
    const TIMES: usize = 60_000;
    for (constraint, count) in [
        (["(".repeat(TIMES), "A".into(), ")".repeat(TIMES)].concat(), "2"),
        ("!".repeat(2 * TIMES) + "(A | B)", "3"),
        ("A | B & A | ".repeat(TIMES) + "A", "2"),
        (["A & (B | (".repeat(TIMES), "B".into(), "))".repeat(TIMES)].concat(), "1"),
        ("A <=> B <=> ".repeat(TIMES) + "A", "2"),
    ] {
        let text = format!("features\n R\n  optional\n   A\n   B\nconstraints\n {constraint}");
        let small = std::thread::Builder::new().stack_size(128 << 10);
        let found = small.spawn(move || analyze(&text)).unwrap().join().unwrap().unwrap();
        assert_eq!(found.configurations.as_deref(), Some(count), "{constraint:.20}");
    }
}

#[test]
fn attributes_comments_and_imports_are_read() {
    let text = "namespace Cars\r\ninclude\n\tBoolean.*\nimports\n\tparts.Engine as e\nfeatures // all\n\
        \tBoolean \"My car\" {abstract, note 'a, {b', price -1.5,\n constraints [or => e.Engine, !e.Gas]}\n\
        \t\t[0..*] /* any\n*/\n\t\t\te.Engine\n\t\t\t\"or\"\n";
    let found = analyze(text).unwrap();
    assert_eq!((found.features, found.configurations.as_deref()), (5, Some("3")));
    assert_eq!([found.core, found.dead, found.false_optional], [["My car"], ["e.Gas"], ["e.Oil"]]);
}

#[test]
fn a_mistake_has_its_line_and_its_cause() {
    for (text, line, hint) in [
        ("", 1, "no features"),
        ("features\n A\n B", 3, "one root"),
        ("features\n A\n  B", 3, "`mandatory`"),
        ("features\n A\n  or\n   A", 4, "two features"),
        ("features\n A\n  or\n   Integer B", 4, "Boolean level"),
        ("features\n A\nconstraints\n A.price > 1", 4, "Boolean level"),
        ("features\n A\nconstraints\n A => B", 4, "no feature \"B\""),
        ("features\n A\nconstraints\n A &", 4, "too soon"),
        ("features\n A\nconstraints\n A)", 4, "has no `(`"),
        ("features\n A\nconstraints\n (A\n", 4, "never closed"),
        ("imports\n Me\nfeatures\n Me.R", 4, "cycle"),
        ("imports\n Gone\nfeatures\n Gone.R", 4, "no such file"),
    ] {
        let mistake = analyze(text).unwrap_err();
        assert!(mistake.line == line && mistake.why.contains(hint), "{text:?}: {mistake}");
    }
}

#[test]
fn a_count_that_runs_out_of_time_leaves_the_rest() {
    let document =
        Document::read("features\n R\n  or\n   A\n   B", &|_| Err(String::new())).unwrap();
    let found = document.analyze(Duration::ZERO);
    assert_eq!((found.configurations, found.core), (None, vec!["R".to_owned()]));
}
