//! What must hold of every subscription language.

use std::rc::Rc;
use std::time::Duration;

use brokersmith_runtime::wiring::filter::{Expr, Filter, Format, Language, Mistake, Reader};
use brokersmith_runtime::wiring::operator::{Budget, BuildContext};
use brokersmith_runtime::wiring::*;

use crate::case::Case;
use crate::product::{self, Formats, Fuzzed, Languages, START};

const BETWEEN_EVENTS: Duration = Duration::from_millis(700);
const OPERATOR_MEMORY: u64 = 8 << 10;

/// Parses a [`Case`] in `dialect`, and shows its events to what comes of that.
pub fn check(dialect: &str, input: &[u8]) {
    let Some(Case { text, payloads }) = Case::parse(input) else { return };
    let expr = match Languages::default().parse(dialect, text).expect("the dialect exists") {
        Ok(parsed) => parsed.expr,
        Err(mistake) => return check_mistake(&mistake, text),
    };
    let budget = Budget::new(OPERATOR_MEMORY);
    let build_cx = BuildContext {
        operators: &product::operators(),
        format: &(Rc::new(Formats::default()) as Rc<dyn Format>),
        registry: &Fuzzed::REGISTRY,
        budget: &budget,
    };
    let Selection { filter, operator, .. } = match build_cx.compile(expr.clone()) {
        Ok(selection) => selection,
        Err(mistake) => return check_mistake(&mistake, text),
    };
    check_round_trip(&expr);
    let events: Vec<_> = payloads.into_iter().map(event).collect();
    if let Some(filter) = filter {
        check_index(&filter, &events);
    }
    if let Some(operator) = operator {
        check_operator(operator, &events);
    }
    assert_eq!(budget.used(), 0, "an operator that is gone holds no memory");
}

/// The payload is a property too, since those are compared by rules of their own.
fn event(payload: &str) -> SharedEvent {
    let mut properties = PropertiesBuf::default();
    properties.push(Property::Named("p", payload));
    Event::new("a/1", properties.view(), payload.as_bytes(), &Rc::default(), Envelope::default())
        .share()
}

fn check_mistake(mistake: &Mistake, text: &str) {
    assert!(text.is_char_boundary(mistake.at), "{mistake:?} has no place in the text");
    assert!(!mistake.message.is_empty());
}

/// Whatever a language can say, `tree` can.
fn check_round_trip(expr: &Expr) {
    let document = tree::to_json(expr);
    let read = tree::Tree::default().parse("tree", &document).expect("the dialect exists");
    let read = read.unwrap_or_else(|mistake| panic!("{mistake:?} in {document}")).expr;
    assert_eq!(tree::to_json(&read), document);
    // Calls know where they were written, and so differ.
    if !expr.nodes().any(|node| matches!(node, Expr::Call(_))) {
        assert_eq!(read, *expr);
    }
}

/// The index finds just the events that the evaluator matches.
fn check_index(filter: &Filter, events: &[SharedEvent]) {
    let (mut index, mut reader) = (content::Index::new(Formats::default()), Reader::of(filter));
    let route = Route::to(SubscriptionId::from_index(0));
    index.insert("#", filter, route);
    for event in events.iter().map(SharedEvent::view) {
        let mut found = Vec::new();
        index.route(&event, START, &mut found);
        let matches = filter.matches(&reader.read(&event, &Formats::default(), START));
        assert_eq!(found, Vec::from_iter(matches.then_some(route)), "{filter:?}");
    }
    index.remove("#", filter, route);
}

/// An operator keeps up with the clock, and its results are JSON.
fn check_operator(mut operator: Box<dyn Operator>, events: &[SharedEvent]) {
    let mut now = START;
    for event in events.iter().map(Some).chain([None]) {
        now = now + if event.is_some() { BETWEEN_EVENTS } else { Duration::from_secs(3600) };
        let mut out = catch_up(&mut *operator, now);
        assert!(operator.deadline().is_none_or(|due| due > now), "a deadline stays due");
        if let Some(event) = event {
            operator.push(&event.view(), &mut out);
        }
        for result in out.finish().0 {
            let payload = str::from_utf8(result.view().payload()).expect("a result is text");
            assert!(json_text::is_value(payload), "{payload}");
        }
    }
}
