//! The rules that a declaration must keep. All that it breaks are reported together.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Error, Result};

use super::ast::{Field, Plugin};
use super::attr::{Kind, Role};

type Report<'a> = &'a mut dyn FnMut(Span, String);

pub(super) fn check(plugin: &Plugin<'_>) -> Result<()> {
    let mut errors = Vec::new();
    let report = &mut |span, message| errors.push(Error::new(span, message));
    check_struct(plugin, report);
    plugin.fields.iter().for_each(|field| check_field(plugin, field, report));
    let all = errors.into_iter().reduce(|mut all, next| {
        all.combine(next);
        all
    });
    all.map_or(Ok(()), Err)
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

fn check_struct(plugin: &Plugin<'_>, report: Report<'_>) {
    let Plugin { input, kind, name, attributes, .. } = plugin;
    if let Some(parameter) = input.generics.params.first() {
        report(
            parameter.span(),
            "a plug-in cannot be generic, since a product names it as it is".into(),
        );
    }
    if plugin.description.is_empty() {
        report(
            input.ident.span(),
            "a plug-in needs a doc comment, which describes it to users".into(),
        );
    }
    let is_valid =
        if *kind == Kind::Command { name.split('.').all(is_word) } else { is_word(name) };
    if !is_valid {
        let span = attributes.name.as_ref().map_or(input.ident.span(), |name| name.span());
        report(
            span,
            "a name has lower-case ASCII letters, digits and `_`; a command's may also have `.`"
                .into(),
        );
    }
    for constraint in attributes.requires.iter().chain(&attributes.excludes) {
        if constraint.reason.value().trim().is_empty() {
            report(constraint.reason.span(), "a reason cannot be empty".into());
        }
    }
    for excluded in attributes.excludes.iter().map(|constraint| &constraint.feature) {
        if attributes.requires.iter().any(|required| required.feature.value() == excluded.value()) {
            report(excluded.span(), "this feature is also required".into());
        }
    }
    use Kind::{Authenticator, Core, Format, InputFilter, OutputFilter, Service};
    let chains = [InputFilter, OutputFilter, Service, Format, Core, Authenticator];
    let is_chained = chains.into_iter().any(|kind| plugin.is(kind));
    if let Some(neighbour) =
        attributes.before.iter().chain(&attributes.after).next().filter(|_| !is_chained)
    {
        report(
            neighbour.span(),
            format!("a plug-in of the kind `{}` has no place among others to choose", kind.word()),
        );
    }
    if let Some(check) = attributes
        .check
        .as_ref()
        .filter(|_| !matches!(kind, Kind::Operator | Kind::Policy) && !kind.is_for_scopes())
    {
        report(
            check.span(),
            "only an operator, a policy or a mapping has arguments that are checked before it is used".into(),
        );
    }
    let start = attributes.start.iter().filter(|_| kind.is_called());
    let others = attributes.reload.iter().chain(&attributes.stop).filter(|_| !kind.combines());
    for hook in start.chain(others) {
        let message = format!(
            "the broker does not keep a plug-in of the kind `{}`; give this to a service that it uses",
            kind.word()
        );
        report(hook.span(), message);
    }
    if let Some(build) = attributes.build.as_ref().filter(|_| *kind != Kind::Operator) {
        report(build.span(), "only an operator is built from its arguments".into());
    }
}

fn check_field(plugin: &Plugin<'_>, field: &Field<'_>, report: Report<'_>) {
    if field.is_parameter() && !plugin.kind.is_called() {
        let kind = plugin.kind.word();
        report(
            field.span,
            format!(
                "a plug-in of the kind `{kind}` is never called with arguments; is this a `setting`?"
            ),
        );
    }
    if matches!(field.role, Role::Setting(_)) && field.description.is_empty() {
        report(field.ident.span(), "a setting needs a doc comment, which becomes its help".into());
    }
    if matches!(field.role, Role::Setting(_))
        && super::for_brokers::implied_settings(plugin).any(|it| it.name == field.name)
    {
        report(field.ident.span(), "every sink has a setting of this name already".into());
    }
    if !matches!(field.role, Role::State | Role::Service) && !is_word(&field.name.replace('-', "_"))
    {
        let span =
            if let Role::Key(Some(key)) = &field.role { key.span() } else { field.ident.span() };
        report(
            span,
            "users write this name, so it has lower-case ASCII letters, digits and `_`".into(),
        );
    }
    let mut earlier = plugin.parameters().take_while(|other| other.ident != field.ident);
    if field.is_parameter() && earlier.any(|other| other.name == field.name) {
        report(field.span, format!("two arguments are called `{}`", field.name));
    }
    if plugin.kind == Kind::Command && field.is_parameter() && field.name == "id" {
        report(
            field.ident.span(),
            "a request's `id` belongs to its caller, who gets it back; choose another name".into(),
        );
    }
}
