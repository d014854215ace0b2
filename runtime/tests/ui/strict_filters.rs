use brokersmith_runtime::{Event, strict_filter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
struct NoEvent(u8);

#[derive(Event, Serialize, Deserialize, JsonSchema)]
struct Quote {
    company: String,
    price: f64,
    limit: f64,
    code: NoEvent,
    #[serde(skip)]
    seen: u8,
}

fn main() {
    strict_filter!(|q: Quote| q.price < 1.0 && q.price * 2.0 > 1.0);
    strict_filter!(|q: Quote| q.price < q.limit);
    strict_filter!(|q: Quote| q.company.is_ascii());
    strict_filter!(|q: Quote| q.code == NoEvent(1));
    strict_filter!(|q: Quote| q.seen == 0);
}
