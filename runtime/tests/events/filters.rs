//! The tree, and then the closure, give what the closure alone does.

use brokersmith_runtime::events::Filter;
use brokersmith_runtime::filter;
use fastrand::Rng;
use serde_json::json;

use crate::broker::Broker;
use crate::types::{Fee, Order, Quote, Side};

const TEXTS: [&str; 7] = ["", "Telco", "Tel", "T_l%", "T\\", "é", "co"];
const REALS: [f64; 7] = [-0.0, 0.0, 0.1, 0.100_000_001, 0.3, 100.0, 1e20];
const COUNTS: [u64; 5] = [0, 5, (1 << 53) + 1, u64::MAX - 1, u64::MAX];
const LOTS: [Option<i32>; 4] = [None, Some(-1), Some(0), Some(5)];

pub fn pick<T: Copy, const N: usize>(rng: &mut Rng, among: [T; N]) -> T {
    among[rng.usize(..N)]
}

/// As a publisher in any language might write it.
fn payload(rng: &mut Rng) -> String {
    let mut quote = json!({
        "company": pick(rng, TEXTS), "lastPrice": pick(rng, REALS), "ratio": pick(rng, REALS),
        "n": pick(rng, COUNTS), "lot": pick(rng, LOTS), "open": rng.bool(), "seen": 1,
        pick(rng, ["grade", "old"]): pick(rng, ['a', 'b']), "venue": {"id": pick(rng, COUNTS)},
        "side": pick(rng, [None, Some("buy"), Some("sell-short"), Some("short")]),
        "order": {"kind": pick(rng, ["limit", "market"]), "at": rng.u8(..3)},
    });
    quote.as_object_mut().unwrap().remove(pick(rng, ["lot", "open", "side", "seen"]));
    quote.to_string()
}

/// Each condition, and its opposite.
macro_rules! both_ways {
    ($q:ident: $($test:expr),* $(,)?) => {
        vec![$(filter!(|$q: Quote| $test), filter!(|$q: Quote| !$test)),*]
    };
}

fn check(filters: Vec<Filter<Quote>>, is_exact: bool, rng: &mut Rng) {
    for (index, filter) in filters.iter().enumerate() {
        let tree = filter.tree().unwrap_or(r#"{"version":1,"where":true}"#);
        let mut broker = Broker::new();
        broker.subscribe("Stock/Quote/#", "tree", tree).unwrap();
        for payload in (0..20).map(|_| payload(rng)) {
            broker.publish(Quote::TOPIC, &payload, false).unwrap();
            let matches = filter.matches(&serde_json::from_str(&payload).unwrap());
            let arrives = broker.has_delivered();
            assert!(arrives == matches || (arrives && !is_exact), "{index}: {tree} on {payload}");
        }
    }
}

#[test]
#[allow(clippy::neg_cmp_op_on_partial_ord, clippy::nonminimal_bool, reason = "they are the cases")]
fn the_broker_drops_nothing_that_the_closure_wants() {
    let rng = &mut Rng::with_seed(4);
    for _ in 0..6 {
        let (text, real) = (pick(rng, TEXTS), pick(rng, REALS));
        let (count, lot) = (pick(rng, COUNTS), pick(rng, LOTS));
        let exact = both_ways![q:
            q.last_price < real && q.company == text, real <= q.last_price || q.volume == count,
            q.volume > count, q.volume < 5_000_000_000, q.stock.company.as_str() >= text,
            q.lot < lot, q.lot <= lot, q.lot != lot, q.lot.is_some(), q.venue.id > 4,
            q.company.starts_with(text), q.company.ends_with(text), q.company.contains('_'),
            q.side == Some(Side::Buy), q.side < Some(Side::Buy),
            matches!(q.side, None | Some(Side::SellShort)), matches!(q.order, Order::Limit { .. }),
            matches!(q.volume, 0 | 3..=5), matches!(q.company.as_str(), "Tel" | "é"),
        ];
        check(exact, true, rng);

        let (narrow, wide, nan) = (real as f32, i128::from(count), f64::NAN);
        let wider = both_ways![q:
            q.ratio == narrow, q.ratio <= narrow, q.ratio >= 0.1, q.last_price < nan, q.open,
            q.venue.id >= wide, q.grade == 'a', q.seen == 0, q.last_price * 2.0 > real,
            q.lot.is_none() && q.company.is_empty(), q.volume > 0 || q.lot.is_some_and(|q| q > 0),
            matches!(q.order, Order::Limit { at: 1 }), matches!(q.volume, 0..=5 if q.open),
        ];
        check(wider, false, rng);
    }
}

#[test]
fn common_shapes_reach_the_broker_as_the_index_knows_them() {
    let (limit, name) = (100.0, String::from("Telco"));
    let filter = filter!(|q: Quote| q.last_price < limit && q.company == name && q.seen == 0);
    let parts = r#"{"lt":[{"data":["lastPrice"]},100.0]},{"eq":[{"data":["company"]},"Telco"]}"#;
    assert_eq!(filter.tree().unwrap(), format!(r#"{{"version":1,"where":{{"and":[{parts}]}}}}"#));
    assert!(filter!(|q: Quote| q.ratio < 0.5).tree().is_some());
    assert!(filter!(|o: Order| matches!(o, Order::Market)).tree().is_some());
}

#[test]
fn what_is_in_doubt_stays_with_the_subscriber() {
    assert_eq!(filter!(|fee: Fee| fee.euros < 5).tree(), None);
    let long = "x".repeat(70_000);
    assert_eq!(filter!(|q: Quote| q.company == long).tree(), None);
    let early =
        filter!(|q: Quote| (if q.open { return true } else { q.seen == 0 }) && q.volume > 5);
    assert_eq!(early.tree(), None);
}
