//! Writes what is needed as a product file, with each reason as a comment.

use anyhow::{Context, Result, bail};
use brokersmith_model::{Level, Model, Source, Standing};
use toml_edit::Item;

use super::needs::{Needs, Place};
use crate::draft::Draft;
use crate::terminal;

/// `base` gives all but the features.
pub(super) fn product_file(mut needs: Needs, mut base: Draft) -> Result<String> {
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
        base.forget_settings_of(&feature.name)?;
    }
    let kept = names(&base);
    gone.retain(|name| !kept.contains(name));
    if !gone.is_empty() {
        needs.note(format!("These settings went with their features: {}.", gone.join(", ")));
    }
    if needs.forbids_anonymous && kept.iter().any(|it| it == "allow-anonymous") {
        base.set("allow-anonymous", None)?;
    }
    for (name, value, place) in std::mem::take(&mut needs.settings) {
        let mut trial = Draft(base.0.clone());
        trial.set(&name, Some(value))?;
        match first_error(model, &trial) {
            Some(why) if first_error(model, &base).is_none() => needs.left_out.push((place, why)),
            _ => base = trial,
        }
    }

    let text = heading(&mut needs) + base.without_heading().trim_start();
    let source = Source::new("the inferred product", text.as_bytes());
    let checked = model.check(&source);
    for diagnostic in checked.diagnostics.iter().filter(|it| it.level() <= Level::Warning) {
        terminal::say(format_args!("{}\n", diagnostic.render(&source, true)));
    }
    if checked.product.is_none() {
        bail!("no one product can do all of this");
    }
    if !needs.left_out.is_empty() {
        let all = Vec::from_iter(needs.left_out.iter().map(left_out)).join("\n  ");
        terminal::warning(format_args!("not carried over:\n  {all}"));
    }
    Ok(text)
}

fn first_error(model: &Model, draft: &Draft) -> Option<String> {
    let source = draft.source();
    let diagnostics = model.check(&source).diagnostics;
    let message = diagnostics.iter().find(|it| it.level() == Level::Error)?.message(&source);
    // The lines of a draft mean nothing to the user.
    let unnumbered = |part: &str| match part.split_once(": ") {
        Some((place, remark)) if place.starts_with("line ") => remark.to_owned(),
        _ => part.to_owned(),
    };
    Some(Vec::from_iter(message.lines().map(unnumbered)).join(": "))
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
            .map(|(name, why)| format!("    {:18}# {}\n", format!("\"{name}\","), one_line(why)))
            .collect();
        if !lines.is_empty() {
            text += &format!("{} = [\n{lines}]\n", dimension.name);
        }
    }
    Draft::parse(&text)?.0.remove("features").context("no features")
}

fn heading(needs: &mut Needs) -> String {
    let mut lines = vec!["Written by `brokersmith infer`.".to_owned()];
    lines.extend(needs.notes.iter().map(|note| format!("- {}", one_line(note))));
    if !needs.left_out.is_empty() {
        needs.left_out.sort();
        lines.push("Not carried over:".to_owned());
        lines.extend(needs.left_out.iter().map(|it| format!("- {}", left_out(it))));
    }
    lines.iter().map(|line| format!("# {line}\n")).collect::<String>() + "\n"
}

fn left_out((Place { file, line, directive }, why): &(Place, String)) -> String {
    one_line(&format!("{file}:{line}: `{directive:.60}`: {why}"))
}

/// Users' text must not end the comment that it stands in.
fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
}
