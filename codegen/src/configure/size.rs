//! Estimates the size of a product's binary from sizes that were measured.
//!
//! Features share code, so their costs do not add up. But the runtime's Cargo features name what is
//! shared: each is given a weight such that the measured binaries come out right, and a product's
//! size is the sum of the weights that it turns on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use brokersmith_model::{Feature, Model, Optimize, Product};
use brokersmith_runtime::wiring::RUNTIME;
use toml::Table;

use crate::emit::manifest::runtime_features;
use crate::tailor::Features;

/// As `brokersmith model costs` prints them.
const COSTS: &str = include_str!("costs.tsv");
/// As `brokersmith model sizes` prints them.
const SIZES: &str = include_str!("sizes.tsv");

/// About how much larger code is when it is built for speed. The fit begins there.
const SPEED_FACTOR: f64 = 1.5;
/// Passes of the fit over the measured products. More would overfit them.
const ROUNDS: usize = 30;
/// What every product has.
const KERNEL: &str = "*";

/// The bytes that a feature adds to the smallest product, or for `*`, those of that product.
pub(super) fn cost(name: &str) -> Option<u64> {
    COSTS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')?.parse().ok())
}

/// A line of `sizes.tsv`.
pub(crate) fn measurement(product: &Product, bytes: u64) -> String {
    let goal = if product.optimize() == Optimize::Size { "size" } else { "speed" };
    format!("{}\t{bytes}\t{goal}\t{}", product.name(), runtime_features(product).join(" "))
}

struct Measured {
    bytes: f64,
    optimize: Optimize,
    features: Vec<&'static str>,
}

impl Measured {
    fn read(line: &'static str) -> Option<Self> {
        let [_name, bytes, goal, features] = Vec::from_iter(line.split('\t'))[..] else {
            return None;
        };
        let optimize = if goal == "size" { Optimize::Size } else { Optimize::Speed };
        Some(Self { bytes: bytes.parse().ok()?, optimize, features: features.split(' ').collect() })
    }
}

/// Names of code that a binary has or lacks as a whole.
type Pieces = BTreeSet<String>;

#[derive(Clone, Default)]
struct Weights(BTreeMap<String, f64>);

impl Weights {
    fn of(&self, piece: &str) -> f64 {
        self.0.get(piece).copied().unwrap_or_default()
    }

    fn sum(&self, pieces: &Pieces) -> f64 {
        pieces.iter().map(|it| self.of(it)).sum()
    }

    /// Gives what is not yet accounted for of `bytes` to those of `pieces` that have no weight.
    fn spread(&mut self, pieces: &Pieces, bytes: f64) {
        let rest = (bytes - self.sum(pieces)).max(0.0);
        let new = Vec::from_iter(pieces.iter().filter(|it| !self.0.contains_key(*it)));
        self.0.extend(new.iter().map(|it| (it.to_string(), rest / new.len() as f64)));
    }

    /// Moves the weights of `pieces` half of the way to a sum of `bytes`.
    fn approach(&mut self, pieces: &Pieces, bytes: f64) {
        let factor = (bytes / self.sum(pieces)).sqrt();
        self.0
            .iter_mut()
            .filter(|(it, _)| pieces.contains(*it))
            .for_each(|(_, weight)| *weight *= factor);
    }
}

pub(super) struct Estimator {
    manifest: Table,
    for_size: Weights,
    for_speed: Weights,
}

impl Estimator {
    pub fn new(model: &Model) -> Result<Self> {
        Self::fitted_to(model, SIZES.lines().filter_map(Measured::read).collect())
    }

    fn fitted_to(model: &Model, products: Vec<Measured>) -> Result<Self> {
        let manifest = RUNTIME.manifest.parse()?;
        let of = |features: &[&Feature]| pieces(&manifest, features.iter().map(|it| &*it.name));
        let (least, base) = (model.least_product_with(&[]), cost(KERNEL).unwrap_or_default());
        let mut for_size = Weights::default();
        for_size.spread(&of(&least), base as f64);
        // The cheapest first, so that shared code is weighed where it has the least around it.
        let mut costs =
            Vec::from_iter(model.features().iter().filter_map(|it| Some((cost(&it.name)?, it))));
        costs.sort_by_key(|(cost, _)| *cost);
        for (cost, feature) in costs {
            let with = model.least_product_with(&[&least[..], &[feature]].concat());
            for_size.spread(&of(&with), (base + cost) as f64);
        }

        let mut for_speed = for_size.clone();
        for_speed.0.values_mut().for_each(|weight| *weight *= SPEED_FACTOR);
        let products = Vec::from_iter(
            products.iter().map(|it| (it, pieces(&manifest, it.features.iter().copied()))),
        );
        for (product, pieces) in products.iter().cycle().take(ROUNDS * products.len()) {
            let weights =
                if product.optimize == Optimize::Size { &mut for_size } else { &mut for_speed };
            weights.approach(pieces, product.bytes);
        }
        Ok(Self { manifest, for_size, for_speed })
    }

    fn weights(&self, optimize: Optimize) -> &Weights {
        if optimize == Optimize::Size { &self.for_size } else { &self.for_speed }
    }

    /// The bytes of its binary, without the code of its extensions.
    pub fn size_of(&self, product: &Product) -> u64 {
        self.weights(product.optimize()).sum(&pieces(&self.manifest, runtime_features(product)))
            as u64
    }

    /// Each feature's share of that, the dearest first. Those that share code pay equal parts of it.
    pub fn shares<'p>(&self, product: &'p Product) -> Vec<(&'p str, u64)> {
        let all = Vec::from_iter(
            product.features().map(|it| (&*it.name, pieces(&self.manifest, [&*it.name]))),
        );
        let users =
            |piece: &String| all.iter().filter(|(_, own)| own.contains(piece)).count() as f64;
        let share = |piece: &String| self.weights(product.optimize()).of(piece) / users(piece);
        let mut shares = Vec::from_iter(
            all.iter().map(|(name, own)| (*name, own.iter().map(share).sum::<f64>() as u64)),
        );
        shares.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
        shares
    }
}

/// A feature that another only borrows from is mostly dropped by the linker, so being chosen is a
/// piece of its own.
fn pieces<'a>(manifest: &'a Table, chosen: impl IntoIterator<Item = &'a str> + Clone) -> Pieces {
    let own = chosen.clone().into_iter().map(|name| format!("chosen:{name}"));
    Features::of(manifest, chosen).into_iter().chain(own).chain([KERNEL.to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(estimator: &Estimator, product: &Measured) -> f64 {
        let pieces = pieces(&estimator.manifest, product.features.iter().copied());
        estimator.weights(product.optimize).sum(&pieces) / product.bytes - 1.0
    }

    #[test]
    fn every_feature_has_been_measured() {
        let model = crate::parsers::model().unwrap();
        let names = model.features().iter().map(|it| &*it.name).chain([KERNEL]);
        let lacking = Vec::from_iter(names.filter(|name| cost(name).is_none()));
        assert!(
            lacking.is_empty(),
            "add the lines of `brokersmith model costs {}`",
            lacking.join(" ")
        );
    }

    #[test]
    fn each_measured_product_is_estimated_within_15_percent() {
        let estimator = Estimator::new(&crate::parsers::model().unwrap()).unwrap();
        for line in SIZES.lines() {
            let error = error(&estimator, &Measured::read(line).unwrap());
            assert!(error.abs() < 0.15, "off by {error:.2}: {line}");
        }
    }

    #[test]
    #[ignore = "prints how far off a product is that the fit has not seen"]
    fn unseen_products() {
        let model = crate::parsers::model().unwrap();
        for line in SIZES.lines() {
            let others = SIZES.lines().filter(|it| *it != line).filter_map(Measured::read);
            let estimator = Estimator::fitted_to(&model, others.collect()).unwrap();
            println!("{:+.2} {line:.20}", error(&estimator, &Measured::read(line).unwrap()));
        }
    }
}
