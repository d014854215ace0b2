//! Reads `#[plugin(…)]`. What is read keeps its span, so that an error underlines it.

use proc_macro2::Span;
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Meta, Path, Result, Token, parenthesized};

/// The extension points that a plug-in can fill.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    Function,
    Operator,
    Policy,
    Command,
    InputFilter,
    OutputFilter,
    Service,
    Core,
    Language,
    Format,
    Authenticator,
    Authorizer,
    Limiter,
    Sink,
    Transport,
    Mapping,
    DeliveryPolicy,
    PublishingPolicy,
}

impl Kind {
    const ALL: [(Self, &str); 18] = [
        (Self::Function, "function"),
        (Self::Operator, "operator"),
        (Self::Policy, "policy"),
        (Self::Command, "command"),
        (Self::InputFilter, "input_filter"),
        (Self::OutputFilter, "output_filter"),
        (Self::Service, "service"),
        (Self::Core, "core"),
        (Self::Language, "language"),
        (Self::Format, "format"),
        (Self::Authenticator, "authenticator"),
        (Self::Authorizer, "authorizer"),
        (Self::Limiter, "limiter"),
        (Self::Sink, "sink"),
        (Self::Transport, "transport"),
        (Self::Mapping, "mapping"),
        (Self::DeliveryPolicy, "delivery_policy"),
        (Self::PublishingPolicy, "publishing_policy"),
    ];

    pub fn word(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn all_words() -> String {
        Self::ALL.map(|(_, word)| format!("`{word}`")).join(", ")
    }

    /// Whether one is made for each call, from that call's arguments.
    pub fn is_called(self) -> bool {
        matches!(self, Self::Function | Self::Operator | Self::Policy | Self::Command)
            || self.is_for_scopes()
    }

    /// Whether a broker has one for as long as it runs, which may be of other such kinds too.
    pub fn combines(self) -> bool {
        !self.is_called() && self != Self::Transport
    }

    /// Whether a scope calls it.
    pub fn is_for_scopes(self) -> bool {
        matches!(self, Self::Mapping | Self::DeliveryPolicy | Self::PublishingPolicy)
    }

    /// Whether it lives for one call only, and so has no state.
    pub fn is_per_call(self) -> bool {
        matches!(self, Self::Function | Self::Command)
    }
}

/// `requires("json", reason = "…")`, or the same with `excludes`.
pub(super) struct Constraint {
    pub feature: LitStr,
    pub reason: LitStr,
}

/// The attributes of the struct.
#[derive(Default)]
pub(super) struct OnStruct {
    pub kinds: Vec<Kind>,
    pub name: Option<LitStr>,
    pub requires: Vec<Constraint>,
    pub excludes: Vec<Constraint>,
    pub before: Vec<LitStr>,
    pub after: Vec<LitStr>,
    pub check: Option<Path>,
    pub build: Option<Path>,
    pub start: Option<Path>,
    pub reload: Option<Path>,
    pub stop: Option<Path>,
}

/// What a field is for.
pub(super) enum Role {
    Argument,
    /// With its key, if that is not the field's name.
    Key(Option<LitStr>),
    /// With its default, if it has one.
    Setting(Option<LitStr>),
    Service,
    State,
}

fn for_each_item(
    attributes: &[Attribute],
    mut each: impl FnMut(ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    let mut ours = attributes.iter().filter(|attribute| attribute.path().is_ident("plugin"));
    ours.try_for_each(|attribute| attribute.parse_nested_meta(&mut each))
}

fn set_once<T>(
    slot: &mut Option<T>,
    value: T,
    item: &ParseNestedMeta<'_>,
    twice: &str,
) -> Result<()> {
    if slot.replace(value).is_some() {
        Err(syn::Error::new_spanned(&item.path, twice))
    } else {
        Ok(())
    }
}

fn word_of(item: &ParseNestedMeta<'_>) -> String {
    item.path.get_ident().map(Ident::to_string).unwrap_or_default()
}

pub(super) fn on_struct(attributes: &[Attribute]) -> Result<OnStruct> {
    const TWICE: &str = "this is given twice";
    let mut read = OnStruct::default();
    for_each_item(attributes, |item| {
        match word_of(&item).as_str() {
            "name" => set_once(&mut read.name, item.value()?.parse()?, &item, TWICE)?,
            "check" => set_once(&mut read.check, item.value()?.parse()?, &item, TWICE)?,
            "build" => set_once(&mut read.build, item.value()?.parse()?, &item, TWICE)?,
            "start" => set_once(&mut read.start, item.value()?.parse()?, &item, TWICE)?,
            "reload" => set_once(&mut read.reload, item.value()?.parse()?, &item, TWICE)?,
            "stop" => set_once(&mut read.stop, item.value()?.parse()?, &item, TWICE)?,
            "requires" => read.requires.push(constraint(&item)?),
            "excludes" => read.excludes.push(constraint(&item)?),
            "before" => read.before.push(item.value()?.parse()?),
            "after" => read.after.push(item.value()?.parse()?),
            word => {
                let kind = Kind::ALL.iter().find(|(_, known)| *known == word).ok_or_else(|| {
                    item.error(format!(
                        "expected `name`, `requires`, `excludes`, `before`, `after`, `build`, `check`, `start`, `reload`, `stop`, or a kind: {}",
                        Kind::all_words()
                    ))
                })?;
                let kind = kind.0;
                if read.kinds.contains(&kind) {
                    return Err(syn::Error::new_spanned(&item.path, TWICE));
                }
                read.kinds.push(kind);
                if let [_, _, ..] = read.kinds[..]
                    && let Some(alone) = read.kinds.iter().find(|it| !it.combines())
                {
                    let message = format!("a plug-in of the kind `{}` has no other", alone.word());
                    return Err(syn::Error::new_spanned(&item.path, message));
                }
            }
        }
        Ok(())
    })?;
    Ok(read)
}

fn constraint(item: &ParseNestedMeta<'_>) -> Result<Constraint> {
    let inside;
    parenthesized!(inside in item.input);
    let feature: LitStr = inside.parse()?;
    let has_reason = inside.parse::<Option<Token![,]>>()?.is_some()
        && inside.parse::<Ident>().is_ok_and(|word| word == "reason")
        && inside.parse::<Token![=]>().is_ok();
    if !has_reason {
        let message = "say why, for `brokersmith check` to tell users: add `, reason = \"…\"`";
        return Err(syn::Error::new_spanned(feature, message));
    }
    let reason = inside.parse()?;
    inside.parse::<Option<Token![,]>>()?;
    Ok(Constraint { feature, reason })
}

pub(super) fn on_field(attributes: &[Attribute]) -> Result<Option<(Role, Span)>> {
    let mut read = None;
    for_each_item(attributes, |item| {
        let has_value = item.input.peek(Token![=]);
        let role = match word_of(&item).as_str() {
            "argument" => Role::Argument,
            "key" if has_value => Role::Key(Some(item.value()?.parse()?)),
            "key" => Role::Key(None),
            "setting" if has_value => Role::Setting(Some(item.value()?.parse()?)),
            "setting" => Role::Setting(None),
            "service" => Role::Service,
            _ => return Err(item.error("expected `argument`, `key`, `setting` or `service`")),
        };
        set_once(&mut read, (role, item.path.span()), &item, "a field has one role")
    })?;
    Ok(read)
}

/// The first paragraph of a doc comment, as one line.
pub(super) fn summary(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    let paragraph = text.trim().lines().map(str::trim).take_while(|line| !line.is_empty());
    paragraph.collect::<Vec<_>>().join(" ")
}
