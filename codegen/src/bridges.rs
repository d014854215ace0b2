//! Judges the `address` and the `where` of a bridge in a product file.

use brokersmith_model::{Feature, Model, NamedFinding, Value, Verdict};
use brokersmith_runtime::wiring::Keys;
use brokersmith_runtime::wiring::filter::{Language, MAX_LENGTH, Mistake};

use crate::rules::{self, Languages};

/// What is missing or wrong in the `values` of one bridge, in a product with these `features`.
pub(crate) fn review(
    model: &Model,
    features: &[&Feature],
    values: &[(&str, &Value)],
) -> Vec<NamedFinding> {
    let text_of = |key: &str| {
        let given = values.iter().find(|(own, _)| *own == key);
        given.map(|(_, value)| value.to_string()).filter(|text| !text.is_empty())
    };
    let mut findings = Vec::new();
    if text_of("address").is_none() {
        let help = "set it here, or give it to the broker, which does not start without one";
        findings.push(NamedFinding::Missing { key: "address", help: help.to_owned() });
    }
    if let Some(Err(mistake)) = text_of("where").map(|it| check_where(model, features, &it)) {
        findings.push(NamedFinding::Mistake { key: "where", at: mistake.at, why: mistake.message });
    }
    findings
}

fn check_where(model: &Model, features: &[&Feature], text: &str) -> Result<(), Mistake> {
    if text.len() > MAX_LENGTH {
        return Err(Mistake::new(0, format!("an expression has at most {MAX_LENGTH} bytes")));
    }
    let languages = features.iter().filter_map(|it| it.provides.get("language")).flatten();
    let dialect = match Vec::from_iter(languages).as_slice() {
        [only] => only.as_str(),
        all if all.iter().any(|it| *it == Keys::DEFAULT_DIALECT) => Keys::DEFAULT_DIALECT,
        _ => {
            let why = "among several languages it is read as `sql`; add that to `subscription`";
            return Err(Mistake::new(0, why));
        }
    };
    // Only the broker can read the language of a plug-in.
    let Some(parsed) = Languages::default().parse(dialect, text) else { return Ok(()) };
    let expr = parsed?.expr;
    rules::try_out(model, &expr)?;
    for need in rules::needs_of(model, &expr, "") {
        match need {
            (Some(at), Verdict::Needs { of, reason })
                if features.iter().all(|it| it.name != of) =>
            {
                return Err(Mistake::new(at, format!("{reason}, which needs the feature `{of}`")));
            }
            (Some(at), Verdict::Mistake(why)) => return Err(Mistake::new(at, why)),
            _ => {}
        }
    }
    Ok(())
}
