//! Writes what is needed as a product file, with each reason as a comment.

use anyhow::{Context, Result, ensure};
use brokersmith_model::{Level, Source, Standing};
use toml_edit::{Array, Item};

use super::needs::{Needs, Place};
use crate::draft::Draft;
use crate::terminal;

const NO_LISTENER: &str = "`mqtt.listen`: no listener is left for it, so the product is not valid \
    until you give it an address";

/// A product file, and what it lacks of the job.
pub(super) struct Inferred {
    pub text: String,
    pub left_out: Vec<String>,
}

/// `base` gives all but the features.
pub(super) fn product_file(mut needs: Needs, mut base: Draft) -> Result<Inferred> {
    let model = needs.model;
    needs.complete();
    base.replace_features(features(&needs)?);
    add_forced(&mut needs, &base);
    base.replace_features(features(&needs)?);
    // Exports of extensions come by themselves, and keep their settings.
    let names = |draft: &Draft| Vec::from_iter(draft.settings().into_iter().map(|it| it.0));
    let mut gone = names(&base);
    for feature in model.features().iter().filter(|it| it.origin.is_none() && !needs.has(&it.name))
    {
        base.forget_settings_of(feature)?;
    }
    let kept = names(&base);
    gone.retain(|name| !kept.contains(name));
    if !gone.is_empty() {
        needs.note(format!("These settings went with their features: {}.", gone.join(", ")));
    }
    if needs.forbids_anonymous && kept.iter().any(|it| it == "allow-anonymous") {
        base.set("allow-anonymous", None)?;
    }
    for (name, value) in needs.defaults.drain(..).filter(|it| !kept.iter().any(|own| own == it.0)) {
        base.set(name, Some(value))?;
    }
    for (name, value) in needs.settings.drain(..) {
        base.set(&name, Some(value))?;
    }
    let all = names(&base);
    needs.differences.retain(|(setting, _)| !all.iter().any(|it| Some(it.as_str()) == *setting));
    check(&needs, &base)?;
    // No product is valid so, and therefore none can start on the default address instead.
    if needs.lacks_listener {
        base.set("mqtt.listen", Some(Array::new().into()))?;
        needs.left_out.push(NO_LISTENER.to_owned());
    }

    needs.not_carried.sort();
    needs.not_carried.dedup();
    if !needs.not_carried.is_empty() {
        let all = Vec::from_iter(needs.not_carried.iter().map(not_carried)).join("\n  ");
        terminal::warning(format_args!("not carried over:\n  {all}"));
    }
    for step in &needs.to_do {
        terminal::say(format_args!("to do: {}", one_line(step)));
    }
    let text = heading(&needs) + base.without_heading().trim_start();
    Ok(Inferred { text, left_out: needs.left_out.iter().map(|it| one_line(it)).collect() })
}

fn check(needs: &Needs, draft: &Draft) -> Result<()> {
    let source = Source::new("the inferred product", draft.without_heading().as_bytes());
    let checked = needs.model.check(&source);
    for diagnostic in checked.diagnostics.iter().filter(|it| it.level() <= Level::Warning) {
        terminal::say(format_args!("{}\n", diagnostic.render(&source, true)));
    }
    ensure!(checked.product.is_some(), "no one product can do all of this");
    Ok(())
}

/// So that the file gives the reason for each feature, it names those that others bring too.
fn add_forced(needs: &mut Needs, draft: &Draft) {
    for (feature, standing) in needs.model.outlook(&draft.source()) {
        if let (Standing::Forced(reasons), None) = (standing, &feature.origin) {
            needs.feature(&feature.name, reasons.join("; "));
        }
    }
}

fn features(needs: &Needs) -> Result<Item> {
    let mut text = "[features]\n".to_owned();
    for dimension in needs.model.dimensions() {
        let own = needs.model.features_of(dimension).filter(|it| it.origin.is_none());
        let lines: String = (own.filter_map(|it| needs.features.get_key_value(&it.name)))
            .map(|(name, why)| format!("    {:17} # {}\n", format!("\"{name}\","), one_line(why)))
            .collect();
        if !lines.is_empty() {
            text += &format!("{} = [\n{lines}]\n", dimension.name);
        }
    }
    Draft::parse(&text)?.0.remove("features").context("no features")
}

fn heading(needs: &Needs) -> String {
    let mut lines = vec!["Written by `brokersmith infer`.".to_owned()];
    lines.extend(needs.notes.iter().map(|note| format!("- {}", one_line(note))));
    for (title, items) in [
        ("Left out:", needs.left_out.clone()),
        ("Not carried over:", needs.not_carried.iter().map(not_carried).collect()),
        ("To do:", needs.to_do.clone()),
        ("Unlike in Mosquitto:", needs.differences.iter().map(|it| it.1.clone()).collect()),
    ] {
        if !items.is_empty() {
            lines.push(title.to_owned());
            lines.extend(items.iter().map(|it| format!("- {}", one_line(it))));
        }
    }
    lines.iter().map(|line| format!("# {line}\n")).collect::<String>() + "\n"
}

fn not_carried((Place { file, line, directive }, why): &(Place, String)) -> String {
    one_line(&format!("{file}:{line}: `{directive:.60}`: {why}"))
}

/// Users' text must not end the comment that it stands in.
fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}
