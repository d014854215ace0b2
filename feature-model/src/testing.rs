//! Small models for tests, with every kind of constraint.

use std::time::Duration;

use crate::{Finding, Kind, Model, Parsers, Rule, model_file};

/// Parsers that know no units.
pub(crate) struct Numbers;

impl Parsers for Numbers {
    fn switch(&self, text: &str) -> Result<bool, String> {
        text.to_lowercase().parse().map_err(|_| "expected `true` or `false`".to_owned())
    }

    fn count(&self, text: &str) -> Result<u64, String> {
        text.parse().map_err(|_| "expected a number".to_owned())
    }

    fn size(&self, text: &str) -> Result<u64, String> {
        self.count(text)
    }

    fn duration(&self, text: &str) -> Result<Duration, String> {
        self.count(text).map(Duration::from_secs)
    }

    fn address(&self, text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }

    fn reserved(&self, _: Kind, _: &str) -> Option<&'static str> {
        None
    }

    fn rule(&self, _: &Model, _: &Rule) -> Vec<Finding> {
        Vec::new()
    }

    fn feeds(&self, rules: &[Rule]) -> Vec<Vec<usize>> {
        vec![Vec::new(); rules.len()]
    }
}

/// A model with chains, exclusions, real choices and a fallback.
pub(crate) fn sample_model() -> Model {
    model_file::read(include_str!("../tests/sample-model.toml"), &Numbers).unwrap()
}

pub(crate) fn random_model(rng: &mut fastrand::Rng, features: usize, constraints: usize) -> Model {
    let mut entries: Vec<_> = (0..features)
        .map(|index| format!("[[dimension.feature]]\nname = 'f{index}'\ndescription = ''\n"))
        .collect();
    for _ in 0..constraints {
        let mut picked: Vec<_> = (0..features).collect();
        rng.shuffle(&mut picked);
        let (kind, target) = match rng.u8(0..4) {
            0 => ("excludes", format!("feature = 'f{}'", picked[1])),
            1 => ("requires-any", format!("of = ['f{}', 'f{}']", picked[1], picked[2])),
            _ => ("requires", format!("feature = 'f{}'", picked[1])),
        };
        entries[picked[0]] += &format!("[[dimension.feature.{kind}]]\n{target}\nreason = 'r'\n");
    }
    let text = format!("[[dimension]]\nname = 'd'\ndescription = ''\n{}", entries.concat());
    model_file::read(&text, &Numbers).unwrap()
}
