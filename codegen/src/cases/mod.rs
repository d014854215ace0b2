//! `brokersmith test`: the `[[test]]` cases of a product file, run against its rules on a simulated clock.

mod file;

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use brokersmith_model::Product;
use brokersmith_runtime::wiring::filter::Expr;
use brokersmith_runtime::wiring::rules::{Body, Rule, Trial};
use brokersmith_runtime::wiring::{Env, SharedEvent, Time, json};
use serde_json::Value as Json;

use self::file::{Case, Expected, Payload};
use crate::rules::{self, EVERY_OPERATOR};
use crate::terminal;

/// Each case begins at midnight of 2025-01-01 in UTC, as each window of up to a day then does.
const START: Time = Time::from_millis(1_735_689_600_000);

/// Runs the cases of the product file `text`, and fails if any does.
pub(crate) fn run(product: &Product, file: &str, text: &str) -> Result<()> {
    let cases = file::read(text).map_err(|why| anyhow!("{file}, {why}"))?;
    ensure!(!cases.is_empty(), "{file} has no `[[test]]`");
    let rules =
        product.rules().iter().map(|rule| rules::written(rule).read().map_err(anyhow::Error::msg));
    let rules = rules.collect::<Result<Vec<_>>>()?;
    if let Some(number) = rules.iter().position(|rule| calls_extension(product, rule)) {
        bail!(
            "rule {} calls a plug-in, whose code only the built broker has; test that with a `Simulation`",
            number + 1
        );
    }
    let mut failed = 0;
    for case in &cases {
        match first_difference(case, &play(case, rules.clone())?) {
            None => terminal::print(&format!("ok      {}", case.name))?,
            Some(difference) => {
                failed += 1;
                terminal::print(&format!(
                    "FAILED  {} ({file}, line {})\n{difference}",
                    case.name, case.line
                ))?;
            }
        }
    }
    ensure!(failed == 0, "{failed} of {} tests failed", cases.len());
    Ok(())
}

fn calls_extension(product: &Product, rule: &Rule) -> bool {
    let selected = if let Body::Select(members) = &rule.body { &members[..] } else { &[] };
    let mut nodes = selected.iter().map(|it| &it.1).chain([&rule.condition]).flat_map(Expr::nodes);
    let is_exported =
        |name: &str| product.features().any(|it| it.origin.is_some() && it.name == name);
    nodes.any(|node| matches!(node, Expr::Call(call) if is_exported(&call.name)))
}

/// What the rules publish, each with its time from the start.
fn play(case: &Case, rules: Vec<Rule>) -> Result<Vec<(Duration, SharedEvent)>> {
    let mut env = Env::new(&EVERY_OPERATOR);
    env.add_format("json", json::Json::default());
    env.add_operator("built in", rules::built_in_operators());
    env.dialects.operator_memory = u64::MAX;
    let mut trial = Trial::new(&mut env).map_err(|error| anyhow!(error.0))?;
    let labelled =
        rules.into_iter().zip(1..).map(|(rule, number)| (format!("rule {number}").into(), rule));
    trial.load(labelled.collect()).map_err(anyhow::Error::msg)?;
    case.events.iter().for_each(|(at, event)| trial.publish(START + *at, event));
    let published = trial.finish(START + case.until).into_iter();
    Ok(published.map(|(time, event)| (START.until(time), event)).collect())
}

fn first_difference(case: &Case, published: &[(Duration, SharedEvent)]) -> Option<String> {
    let pairs = (0..case.expect.len().max(published.len()))
        .map(|at| (case.expect.get(at), published.get(at)));
    let differs = |(expected, found): &(Option<&Expected>, Option<&(Duration, SharedEvent)>)| {
        expected.zip(*found).is_none_or(|(expected, (at, event))| !is_met(expected, *at, event))
    };
    let (number, (expected, found)) = (1..).zip(pairs).find(|(_, pair)| differs(pair))?;
    let found = found.map_or(
        format!("nothing, when the case ends at {}s", case.until.as_secs_f64()),
        |(at, event)| {
            let (payload, retain) =
                (String::from_utf8_lossy(event.view().payload()), event.envelope().retain);
            format!(
                "at {}s on {:?}{}: {payload}",
                at.as_secs_f64(),
                event.topic(),
                if retain { ", retained" } else { "" }
            )
        },
    );
    let expected = expected.map_or("nothing".to_owned(), Expected::to_string);
    Some(format!("  event {number}\n    expected {expected}\n    found    {found}"))
}

fn is_met(expected: &Expected, at: Duration, event: &SharedEvent) -> bool {
    let payload = event.view().payload();
    let as_json = || serde_json::from_slice::<Json>(payload).ok();
    let has_payload = match &expected.payload {
        None => true,
        Some(Payload::Text(text)) => {
            text.as_bytes() == payload || as_json().is_some_and(|it| text.parse().ok() == Some(it))
        }
        Some(Payload::Json(wanted)) => as_json().is_some_and(|found| contains(&found, wanted)),
    };
    has_payload
        && expected.topic == event.topic()
        && expected.at.is_none_or(|it| it == at)
        && expected.retain.is_none_or(|it| it == event.envelope().retain)
}

/// An object may have more members than are wanted, and reals may differ by their rounding.
fn contains(found: &Json, wanted: &Json) -> bool {
    match (found, wanted) {
        (Json::Object(found), Json::Object(wanted)) => {
            wanted.iter().all(|(name, it)| found.get(name).is_some_and(|found| contains(found, it)))
        }
        (Json::Array(found), Json::Array(wanted)) => {
            found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| contains(a, b))
        }
        _ if found.is_f64() || wanted.is_f64() => found
            .as_f64()
            .zip(wanted.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() <= 1e-12 * b.abs()),
        _ => found == wanted,
    }
}
