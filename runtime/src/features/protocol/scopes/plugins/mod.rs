//! The built-in mappings and policies. They are declared as an extension's are.

mod delivery;
mod fields;
mod payload;
mod publishing;
mod topic;

use crate::plugin::derive::{MakeScopePlugin, ScopePlugin, ScopePlugins, Services};
use crate::query::filter::Mistake;
use crate::query::operator::Arguments;

pub(super) struct BuiltIn;

type Built = Option<Result<ScopePlugin, Mistake>>;

impl ScopePlugins for BuiltIn {
    fn build(&self, name: &str, call: &mut Arguments<'_, '_>) -> Built {
        let all = [
            build::<topic::Topic>,
            build::<fields::Rename>,
            build::<fields::Remove>,
            build::<fields::Add>,
            build::<fields::Convert>,
            build::<delivery::All>,
            build::<delivery::One>,
            build::<publishing::To>,
            build::<publishing::Delay>,
            build::<publishing::Hold>,
        ];
        all.iter().find_map(|build| build(name, call))
    }
}

/// None of them has settings, or uses a service.
fn build<P: MakeScopePlugin>(name: &str, call: &mut Arguments<'_, '_>) -> Built {
    name.eq_ignore_ascii_case(P::MANIFEST.name)
        .then(|| P::make(&Default::default(), &Services::default(), call))
}
