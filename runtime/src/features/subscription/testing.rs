//! What the tests of languages share.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use crate::features::json::Json;
use crate::query::filter::{Expr, Field, Language, MAX_DEPTH, MAX_LENGTH, Mistake, Reader, Values};
use crate::types::event::{Envelope, Event, Identity, PropertiesBuf, Property};
use crate::types::time::Time;

/// 14 November 2023.
pub const NOW: Time = Time::from_millis(1_700_000_000_000);

/// A public test file, which is kept beside the repository.
pub fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(name);
    if !path.exists() {
        eprintln!("skipped: ../shared/{name} is missing");
        return None;
    }
    Some(path)
}

/// Shows `look` the fields that `expr` names, of an event from `ada` on `dock/7`.
pub fn with_event<T>(
    expr: &Expr,
    properties: &[(&str, &str)],
    payload: &str,
    look: impl FnOnce(&dyn Values) -> T,
) -> T {
    let mut buffer = PropertiesBuf::default();
    properties.iter().for_each(|(name, text)| assert!(buffer.push(Property::Named(name, text))));
    let ada = Rc::new(Identity { client: "ada".into(), ..Identity::default() });
    let event = Event::new("dock/7", buffer.view(), payload.as_bytes(), &ada, Envelope::default());
    look(&Reader::of(expr).read(&event, &Json::default(), NOW))
}

/// A language and its name.
pub struct Dialect(pub &'static dyn Language, pub &'static str);

impl Dialect {
    pub fn parse(&self, text: &str) -> Result<Expr, Mistake> {
        Ok(self.0.parse(self.1, text).expect("it knows its name")?.expr)
    }

    #[track_caller]
    pub fn tree(&self, text: &str) -> Expr {
        self.parse(text).unwrap_or_else(|mistake| panic!("{text}: {}", mistake.in_text(text)))
    }

    /// Asserts of each filter whether it matches one event.
    #[track_caller]
    pub fn check(&self, properties: &[(&str, &str)], payload: &str, filters: &[(&str, bool)]) {
        for &(text, expected) in filters {
            let expr = self.tree(text);
            let matches = with_event(&expr, properties, payload, |event| expr.matches(event));
            assert_eq!(matches, expected, "{text} on {payload}");
        }
    }

    /// Asserts that each text is refused at its `‸`, in a message with the given words.
    #[track_caller]
    pub fn refuses(&self, cases: &[(&str, &str)]) {
        for (marked, words) in cases {
            let Mistake { at, message } = self.parse(&marked.replace('‸', "")).expect_err(marked);
            assert!(message.contains(words), "{marked}: {message}");
            assert_eq!(Some(at), marked.find('‸'), "{marked}: {message}");
        }
    }

    /// Asserts that each text is taken with a warning at its `‸`, which has the given words.
    #[track_caller]
    pub fn warns(&self, cases: &[(&str, &str)]) {
        for (marked, words) in cases {
            let parsed = self.0.parse(self.1, &marked.replace('‸', "")).expect("it knows its name");
            let Mistake { at, message } = parsed.expect(marked).warning.expect(marked);
            assert!(message.contains(words), "{marked}: {message}");
            assert_eq!(Some(at), marked.find('‸'), "{marked}: {message}");
        }
    }

    /// Asserts that the call syntax works. `temp` is how the language spells `field`.
    pub fn reads_calls(&self, temp: &str, field: Field) {
        let text = format!(
            "Sequence(absent({temp} > $1.temp), FOR: 30d, in : 500ms, count: 3, by: $topic[1])"
        );
        let Expr::Call(call) = self.tree(&text) else { panic!("{text} is no call") };
        assert_eq!(&*call.name, "sequence");
        let keys: Vec<_> = call.arguments.iter().map(|argument| argument.key.as_deref()).collect();
        assert_eq!(keys, [None, Some("for"), Some("in"), Some("count"), Some("by")]);
        let [step, days, millis, count, _] = &call.arguments[..] else { unreachable!() };
        assert!(matches!(&step.value, Expr::Call(absent) if &*absent.name == "absent"));
        assert!(step.value.fields().eq([&field, &field.clone().of_step(1)]));
        assert_eq!(days.value, Expr::constant(Duration::from_secs(30 * 86_400)));
        assert_eq!(Some(days.at), text.find("FOR"));
        assert_eq!(millis.value, Expr::constant(Duration::from_millis(500)));
        assert_eq!(count.value, Expr::constant(3));
    }

    /// Asserts that each `(before, core, after)` is refused when its ends are repeated up to the
    /// greatest length, and that a long chain of `core`s is one level.
    pub fn bounds_depth(&self, shapes: &[(&str, &str, &str)]) {
        for (before, core, after) in shapes {
            let repeated = |times| [&before.repeat(times), *core, &after.repeat(times)].concat();
            self.tree(&repeated(20));
            let most = (MAX_LENGTH - core.len()) / (before.len() + after.len());
            let mistake = self.parse(&repeated(most)).expect_err(core);
            assert!(mistake.message.contains("levels deep"), "{before}{core}{after}: {mistake:?}");
        }
        let chain = self.tree(&["(TRUE or FALSE)"; 3000].join(" or "));
        assert!(matches!(&chain, Expr::Or(operands) if operands.len() == 6000));
    }

    /// Splices `samples` into each other and into noise. Whatever parses is evaluated.
    pub fn survives_mangling(&self, samples: &[&str]) {
        const NOISE: &str = "'\"\\$.,:()[]-+*/%_~=<>! \n\0é😀İ0 9223372036854775808 2147483647 1e";
        let payload = r#"{"a": -9223372036854775808, "b": "é😀", "c": [1, "x", {}], "d": 1e308}"#;
        let properties = [("a", "-2147483648"), ("b", "İ😀 "), ("e", "true")];
        samples.iter().for_each(|sample| _ = self.tree(sample));
        let (mut rng, mut parsed) = (Rng::with_seed(3), 0);
        for _ in 0..10_000 {
            let mut text: Vec<_> = rng.choice(samples).unwrap().chars().collect();
            for _ in 0..rng.choice([1, 1, 2, 30]).unwrap() {
                let donor = if rng.bool() { NOISE } else { rng.choice(samples).unwrap() };
                let piece = donor.chars().skip(rng.usize(..donor.len())).take(rng.usize(..12));
                let start = rng.usize(..=text.len());
                text.splice(start..text.len().min(start + rng.usize(..4)), piece);
            }
            let text = String::from_iter(text);
            match self.parse(&text) {
                Ok(expr) => {
                    assert!(!expr.is_deeper_than(MAX_DEPTH), "{text}");
                    with_event(&expr, &properties, payload, |event| expr.matches(event));
                    parsed += 1;
                }
                Err(mistake) => assert!(text.is_char_boundary(mistake.at), "{text}"),
            }
        }
        assert!(parsed > 500, "only {parsed} texts reached the evaluator");
    }
}
