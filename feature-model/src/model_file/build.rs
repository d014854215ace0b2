//! From the entries of the file to a model that is consistent.

use std::collections::BTreeSet;

use super::{AnyOf, DimensionEntry, Expected, FeatureEntry, Group, ModelFile, One};
use crate::model::{Constraint, Dimension, Expectation, Feature, FeatureId, Model, Part, Wiring};
use crate::parsers::Parsers;
use crate::setting::{Setting, SettingEntry};
use crate::wording::canonical;

pub(super) fn build(
    file: &ModelFile,
    text: &str,
    parsers: &'static dyn Parsers,
) -> Result<Model, String> {
    let settings = |entries: &[SettingEntry]| -> Result<Vec<Setting>, String> {
        entries.iter().map(|entry| Setting::new(entry, parsers)).collect()
    };
    let mut model = Model {
        dimensions: Vec::new(),
        features: Vec::new(),
        parts: Vec::from_iter(file.part.iter().map(|entry| Part {
            name: entry.name.clone(),
            wiring: Wiring { roles: entry.roles.clone(), takes: entry.takes, ..Wiring::default() },
            needed_by: entry.r#for.clone(),
        })),
        common_settings: settings(&file.setting)?,
        constraints: Vec::new(),
        expectations: Vec::new(),
        preferences: Vec::new(),
        parsers,
        text: text.to_owned(),
        loaded: None,
    };
    // Constraints may name features that come later, so all features are entered first.
    for dimension in &file.dimension {
        for entry in &dimension.feature {
            model.features.push(Feature {
                name: entry.name.clone(),
                dimension: dimension.name.clone(),
                description: entry.description.clone(),
                wiring: Wiring {
                    roles: entry.roles.clone(),
                    extends: entry.extends.clone(),
                    reloaded: entry.reloaded.clone(),
                    takes: entry.takes,
                },
                client: entry.client.clone(),
                provides: entry.provides.clone(),
                settings: settings(&entry.setting)?,
                origin: entry.origin.clone(),
                id: FeatureId(model.features.len()),
            });
        }
    }
    for dimension in &file.dimension {
        add_dimension(&mut model, dimension)?;
        for feature in &dimension.feature {
            add_constraints(&mut model, feature)?;
        }
    }
    validate(&model)?;
    Ok(model)
}

fn add_dimension(model: &mut Model, entry: &DimensionEntry) -> Result<(), String> {
    let DimensionEntry { name, reason, .. } = entry;
    let members = expand(model, name)?;
    let member = |feature: &String| match id_of(model, feature)? {
        id if members.contains(&id) => Ok(id),
        _ => Err(format!("`{feature}` is not in `{name}`")),
    };
    let default = entry.default.iter().map(member).collect::<Result<Vec<_>, _>>()?;
    let fallback = entry.fallback.as_ref().map(member).transpose()?;

    let (mut usage, earlier) = (Vec::new(), model.constraints.len());
    let constraint =
        |when, any_of, statement| Constraint { when, any_of, statement, reason: reason.clone() };
    match entry.group {
        Group::Any => {}
        Group::AtLeastOne => {
            usage.push(format!("Select at least one: {reason}."));
            let statement = format!("`{name}` needs at least one feature");
            model.constraints.push(constraint(Vec::new(), members, statement));
        }
        Group::AtMostOne => {
            usage.push(format!("Select at most one: {reason}."));
            for (index, &first) in members.iter().enumerate() {
                for &second in &members[index + 1..] {
                    let pair = model.listed(&[first, second], "and");
                    let statement = format!("`{name}` takes only one of {pair}");
                    model.constraints.push(constraint(vec![first, second], Vec::new(), statement));
                }
            }
        }
    }
    if !default.is_empty() {
        usage.push(format!("Left out, it is {}.", model.listed(&default, "and")));
    }
    if let Some(fallback) = &entry.fallback {
        usage.push(format!("`{fallback}` is added when one is needed and none is named."));
    }
    let (name, description, group) = (name.clone(), entry.description.clone(), entry.group);
    let constraints = earlier..model.constraints.len();
    model.dimensions.push(Dimension {
        name,
        description,
        usage,
        group,
        constraints,
        default,
        fallback,
    });
    Ok(())
}

fn add_constraints(model: &mut Model, entry: &FeatureEntry) -> Result<(), String> {
    let name = &entry.name;
    let id = id_of(model, name)?;
    for One { feature, reason } in &entry.requires {
        let constraint = needs(model, id, "requires", vec![id_of(model, feature)?], reason);
        model.constraints.push(constraint);
    }
    for One { feature, reason } in &entry.excludes {
        let when = vec![id, id_of(model, feature)?];
        let statement = format!("`{name}` excludes `{feature}`");
        let reason = reason.clone();
        model.constraints.push(Constraint { when, any_of: Vec::new(), statement, reason });
    }
    for One { feature, reason } in &entry.prefers {
        // It is gone if a plug-in has taken its name.
        let Some(preferred) = model.find(feature) else { continue };
        let preference = needs(model, id, "prefers", vec![preferred.id], reason);
        model.preferences.push(preference);
    }
    for AnyOf { of, reason } in &entry.requires_any {
        let constraint = needs(model, id, "requires", options(model, of)?, reason);
        model.constraints.push(constraint);
    }
    for &Expected { ref of, ref reason, unless_in_rule } in &entry.expects_any {
        let constraint = needs(model, id, "gets a warning without", options(model, of)?, reason);
        model.expectations.push(Expectation { constraint, unless_in_rule });
    }
    Ok(())
}

fn needs(
    model: &Model,
    feature: FeatureId,
    verb: &str,
    any_of: Vec<FeatureId>,
    reason: &str,
) -> Constraint {
    let statement = format!("`{}` {verb} {}", model.get(feature).name, model.listed(&any_of, "or"));
    Constraint { when: vec![feature], any_of, statement, reason: reason.to_owned() }
}

fn id_of(model: &Model, name: &str) -> Result<FeatureId, String> {
    model.feature(name).map(|feature| feature.id)
}

fn options(model: &Model, names: &[String]) -> Result<Vec<FeatureId>, String> {
    if names.is_empty() {
        return Err("an `of` lists nothing".to_owned());
    }
    let lists: Result<Vec<_>, _> = names.iter().map(|name| expand(model, name)).collect();
    Ok(lists?.concat())
}

fn expand(model: &Model, name: &str) -> Result<Vec<FeatureId>, String> {
    let members = model.options(name);
    if members.is_empty() { Ok(vec![id_of(model, name)?]) } else { Ok(members) }
}

fn validate(model: &Model) -> Result<(), String> {
    let dimensions = model.dimensions.iter().map(|dimension| dimension.name.as_str());
    // Extensions spell their names as Rust does, and were checked when they were admitted.
    let is_built_in = |feature: &Feature| feature.origin.is_none();
    let features = model.features.iter().filter(|it| is_built_in(it)).map(|it| it.name.as_str());
    let settings = model.settings().filter(|(_, owner)| owner.is_none_or(is_built_in));
    let settings = settings.map(|(setting, _)| setting.name.as_str());
    let mut seen = BTreeSet::new();
    for name in dimensions.chain(features).chain(settings) {
        if name.replace(".NAME.", ".name.") != canonical(name) {
            return Err(format!("`{name}` should be spelled `{}`", canonical(name)));
        }
        if !seen.insert(name) {
            return Err(format!("`{name}` is defined twice"));
        }
    }
    for (setting @ Setting { name, .. }, owner) in model.settings() {
        if let Some(Feature { name: owner, .. }) = owner
            && setting.around_name().is_none()
            && !name.starts_with(&format!("{owner}."))
        {
            return Err(format!("the setting `{name}` should begin with `{owner}.`"));
        }
    }
    match model.all_constraints().find(|constraint| constraint.reason.trim().is_empty()) {
        Some(constraint) => Err(format!("{}, but no reason is given", constraint.statement)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::Numbers;

    fn refusal(feature: &str) -> String {
        let text = format!(
            "[[dimension]]\nname = 'd'\ndescription = ''\n\
             [[dimension.feature]]\nname = 'first'\ndescription = ''\n\
             [[dimension.feature]]\ndescription = ''\n{feature}"
        );
        crate::model_file::read(&text, &Numbers).err().expect("the model is refused").0
    }

    #[test]
    fn refuses_a_model_that_is_inconsistent() {
        assert_eq!(refusal("name = 'first'"), "`first` is defined twice");
        assert_eq!(
            refusal("name = 'b'\nrequires = [{ feature = 'frist', reason = 'r' }]"),
            "unknown feature `frist`; did you mean `first`?"
        );
        assert_eq!(
            refusal("name = 'b'\nexcludes = [{ feature = 'first', reason = '' }]"),
            "`b` excludes `first`, but no reason is given"
        );
        let setting = |keys| {
            refusal(&format!(
                "name = 'b'\nsetting = [{{ description = '', type = 'count', {keys} }}]"
            ))
        };
        assert_eq!(
            setting("name = 'size', default = '1'"),
            "the setting `size` should begin with `b.`"
        );
        assert_eq!(
            setting("name = 'b.size', default = '1', min = '2'"),
            "the setting `b.size`: expected at least 2"
        );
    }
}
