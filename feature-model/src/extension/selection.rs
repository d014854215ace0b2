//! Which built-in features a product selects, before its plug-ins have joined the model.

use std::collections::BTreeSet;

use super::{Export, spelling};
use crate::model::{FeatureId, Model};
use crate::product_file;
use crate::resolve::resolve;
use crate::source::Source;

/// The features of `model` that `source` selects, or that `exports` require. They keep their names,
/// and any other gives its name up to a plug-in.
pub(super) fn selected(model: &Model, source: &Source, exports: &[&Export]) -> BTreeSet<String> {
    let plug_in = |name: &str| {
        exports.iter().find(|it| !it.is_event_type() && spelling(&it.name) == spelling(name))
    };
    // A rule that calls `window(…)` means the extension's operator, if it has one of that name.
    let is_replaced = |id: FeatureId| {
        let feature = model.get(id);
        let mut names = feature.provides.values().flatten().chain([&feature.name]);
        let has_role =
            |it: &&Export| it.kinds.iter().any(|kind| feature.wiring.fills(kind.roles()[0]));
        names.any(|name| plug_in(name).is_some_and(has_role))
    };
    // Mistakes in the file are reported when it is read against the whole model.
    let (mut file, _) = product_file::read(model, source);
    file.needs.retain(|need| !is_replaced(need.feature));

    let declared = exports.iter().flat_map(|it| &it.requires).map(|it| it.feature.as_str());
    let implied = exports.iter().flat_map(|it| &it.kinds).flat_map(|kind| kind.requires());
    let required = declared.filter(|name| plug_in(name).is_none()).chain(implied.map(|it| it.0));
    let mut wanted = file.wanted();
    wanted.extend(required.filter_map(|name| Some(model.find(name)?.id)));

    let all = resolve(model, &wanted).selected.into_iter().chain(wanted);
    all.map(|id| model.get(id).name.clone()).collect()
}
