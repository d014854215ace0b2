//! An event type, as serde will read it.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, FieldsNamed, Ident, Member, Result, Type};

use super::attr::{self, Serde};
use super::case;
use super::topic::Topic;

/// Keys that leave it plain where a value stands in the JSON, and what it is.
const PLAIN_CONTAINER: &[&str] = &[
    "rename",
    "rename_all",
    "rename_all_fields",
    "deny_unknown_fields",
    "default",
    "tag",
    "content",
    "bound",
    "crate",
    "expecting",
];
const PLAIN_FIELD: &[&str] =
    &["rename", "alias", "default", "flatten", "skip_serializing", "skip_serializing_if", "bound"];
const PLAIN_VARIANT: &[&str] = &["rename", "rename_all", "alias", "skip_serializing", "bound"];

pub(super) struct Event<'a> {
    pub ident: &'a Ident,
    pub name: String,
    /// Without one, its topic is its parent's and then its name.
    pub topic: Option<Topic>,
    pub fields: Vec<Field<'a>>,
    /// Whether it has `#[serde(transparent)]`.
    pub is_transparent: bool,
    /// For an enum whose variant can be told from one string.
    pub variants: Option<Variants<'a>>,
    /// Why no type may extend it.
    pub is_final: Option<&'static str>,
}

pub(super) struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
    /// Its name in the JSON and then its aliases, if it has a member of its own there.
    pub keys: Vec<String>,
    pub form: Form,
    pub is_parent: bool,
    /// Whether it may be missing in the JSON, and then be anything.
    pub has_default: bool,
    pub unfit_for_topic: Option<&'static str>,
}

/// How a field stands in the JSON. The runtime's enum of this name explains each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Keyed,
    Flattened,
    Whole,
    Opaque,
}

pub(super) struct Variants<'a> {
    pub tag: Option<String>,
    /// Each with all its names in the JSON.
    pub all: Vec<(&'a Ident, Vec<String>)>,
    pub are_units: bool,
}

impl<'a> Event<'a> {
    pub fn read(input: &'a DeriveInput) -> Result<Self> {
        if !input.generics.params.is_empty() {
            let message = "an event type cannot be generic: it has one topic and one schema";
            return Err(Error::new_spanned(&input.generics, message));
        }
        let topic = attr::topic(&input.attrs)?;
        let serde = Serde::read(&input.attrs);
        let mut event = Self {
            ident: &input.ident,
            name: name_of(&input.ident, &serde)?,
            topic: None,
            fields: Vec::new(),
            is_transparent: serde.has("transparent"),
            variants: None,
            is_final: None,
        };
        match &input.data {
            Data::Struct(data) => match &data.fields {
                Fields::Named(fields) => event.read_fields(fields, &serde)?,
                fields => {
                    fields.iter().try_for_each(|field| attr::forbid(&field.attrs))?;
                    event.fields.extend(Field::of_newtype(fields, &serde));
                    event.is_final = Some("only a struct with braces is a JSON object");
                }
            },
            Data::Enum(data) => {
                for variant in &data.variants {
                    attr::forbid(&variant.attrs)?;
                    variant.fields.iter().try_for_each(|it| attr::forbid(&it.attrs))?;
                }
                event.variants = Variants::read(data, &serde);
                event.is_final = Some("it is an enum, whose variants are its only subtypes");
            }
            Data::Union(data) => {
                return Err(Error::new_spanned(data.union_token, "a union cannot be an event"));
            }
        }
        if let Data::Struct(data) = &input.data
            && event.is_transparent
            && let Some(field) = Field::of_newtype(&data.fields, &serde)
        {
            event.fields = vec![field];
        }
        event.topic = topic.map(|template| Topic::read(template, &event.fields)).transpose()?;
        Ok(event)
    }

    pub fn parent(&self) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.is_parent)
    }

    fn read_fields(&mut self, fields: &'a FieldsNamed, serde: &Serde) -> Result<()> {
        for field in &fields.named {
            let Some(ident) = &field.ident else { continue };
            let own = Serde::read(&field.attrs);
            let parent = attr::parent(&field.attrs)?;
            if let Some(attribute) = parent {
                self.check_parent(attribute, &own, serde)?;
            }
            self.fields.push(Field::named(ident, &field.ty, parent.is_some(), &own, serde));
        }
        let is_wide =
            |it: &Field<'_>| it.form != Form::Opaque && has_128_bits(it.ty.to_token_stream());
        self.is_final = if serde.has("deny_unknown_fields") {
            Some("with `deny_unknown_fields`, its subscribers could not read a subtype")
        } else if serde.other_than(PLAIN_CONTAINER).is_some() {
            Some("serde reads or writes it as another type")
        } else if self.fields.iter().any(is_wide) {
            Some("serde cannot read an integer of 128 bits in a flattened field")
        } else {
            None
        };
        Ok(())
    }

    fn check_parent(&self, attribute: &syn::Attribute, own: &Serde, serde: &Serde) -> Result<()> {
        if self.parent().is_some() {
            return Err(Error::new_spanned(attribute, "an event type has only one parent"));
        }
        if !own.has("flatten") {
            let message = "a parent's fields stand at the top level: add `#[serde(flatten)]`";
            return Err(Error::new_spanned(attribute, message));
        }
        let harmful = own.other_than(&["flatten", "bound"]).or(serde.other_than(PLAIN_CONTAINER));
        if let Some(meta) = harmful {
            let message = "with this, subscribers to the parent might not be able to read the type";
            return Err(Error::new_spanned(meta, message));
        }
        serde.find("deny_unknown_fields").map_or(Ok(()), |meta| {
            Err(Error::new_spanned(meta, "serde does not support this beside a flattened parent"))
        })
    }
}

impl<'a> Field<'a> {
    /// As `filter!` and a topic write it.
    pub fn name(&self) -> String {
        match &self.member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        }
    }

    fn named(ident: &Ident, ty: &'a Type, is_parent: bool, own: &Serde, serde: &Serde) -> Self {
        let key = renamed(ident, own, serde, case::of_field);
        let is_plain = key.is_some()
            && own.other_than(PLAIN_FIELD).is_none()
            && serde.other_than(PLAIN_CONTAINER).is_none();
        let form = match (is_plain, own.has("flatten")) {
            (true, false) => Form::Keyed,
            (true, true) => Form::Flattened,
            (false, _) => Form::Opaque,
        };
        let has_key = !["flatten", "skip", "skip_deserializing"].iter().any(|it| own.has(it));
        let aliases = own.texts("alias").map(|alias| alias.value());
        // Serde's `Default` for an `Option` is what a missing one is anyway.
        let is_none_by_default = is_option(ty) && own.text("default").is_none();
        Self {
            member: Member::Named(ident.clone()),
            ty,
            keys: key.into_iter().chain(aliases).filter(|_| has_key).collect(),
            form,
            is_parent,
            has_default: if own.has("default") {
                !is_none_by_default
            } else {
                serde.has("default")
            },
            unfit_for_topic: if form != Form::Keyed || own.has("skip_serializing") {
                Some("serde does not write it as it is, under a name of its own")
            } else {
                is_never_a_level(ty).then_some("only text, an integer or a `bool` can")
            },
        }
    }

    /// The only field of a struct whose JSON is that field's.
    fn of_newtype(fields: &'a Fields, serde: &Serde) -> Option<Self> {
        let field = fields.iter().next().filter(|_| fields.len() == 1)?;
        let is_plain = Serde::read(&field.attrs).other_than(&["bound"]).is_none()
            && serde
                .other_than(&["rename", "transparent", "bound", "crate", "expecting"])
                .is_none();
        is_plain.then(|| Self {
            member: field.ident.clone().map_or_else(|| Member::from(0), Member::Named),
            ty: &field.ty,
            keys: Vec::new(),
            form: Form::Whole,
            is_parent: false,
            has_default: false,
            unfit_for_topic: Some("it is the whole payload"),
        })
    }
}

impl<'a> Variants<'a> {
    fn read(data: &'a DataEnum, serde: &Serde) -> Option<Self> {
        let tag = serde.text("tag").map(|tag| tag.value());
        let are_units = data.variants.iter().all(|it| matches!(it.fields, Fields::Unit));
        if serde.other_than(PLAIN_CONTAINER).is_some() || (tag.is_none() && !are_units) {
            return None;
        }
        let all = data.variants.iter().map(|variant| {
            let own = Serde::read(&variant.attrs);
            let name = renamed(&variant.ident, &own, serde, case::of_variant)?;
            let names = [name].into_iter().chain(own.texts("alias").map(|alias| alias.value()));
            own.other_than(PLAIN_VARIANT).is_none().then(|| (&variant.ident, names.collect()))
        });
        Some(Self { tag, all: all.collect::<Option<_>>()?, are_units })
    }
}

fn name_of(ident: &Ident, serde: &Serde) -> Result<String> {
    let Some(renamed) = serde.text("rename") else { return Ok(ident.unraw().to_string()) };
    let name = renamed.value();
    let is_unfit = |c: char| matches!(c, '/' | '+' | '#') || c.is_control();
    if name.is_empty() || name.starts_with('$') || name.contains(is_unfit) {
        let message = "an event type's name is a level of a topic: it cannot be empty, begin with \
                       `$`, or hold `/`, `+`, `#` or a control character";
        return Err(Error::new_spanned(renamed, message));
    }
    Ok(name)
}

fn renamed(
    ident: &Ident,
    own: &Serde,
    container: &Serde,
    apply: fn(&str, &str) -> Option<String>,
) -> Option<String> {
    match (own.text("rename"), container.text("rename_all")) {
        (Some(name), _) => Some(name.value()),
        (None, Some(rule)) => apply(&rule.value(), &ident.unraw().to_string()),
        (None, None) => Some(ident.unraw().to_string()),
    }
}

fn is_option(ty: &Type) -> bool {
    matches!(ty, Type::Path(it) if it.path.segments.first().is_some_and(|it| it.ident == "Option"))
}

/// What syntax can tell. Any other value is judged when it is published.
fn is_never_a_level(ty: &Type) -> bool {
    const NAMES: [&str; 8] =
        ["f32", "f64", "Vec", "VecDeque", "HashMap", "HashSet", "BTreeMap", "BTreeSet"];
    match ty {
        Type::Array(_) | Type::Tuple(_) => true,
        Type::Path(it) => {
            it.path.segments.last().is_some_and(|last| NAMES.iter().any(|name| last.ident == name))
        }
        _ => false,
    }
}

fn has_128_bits(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == "i128" || ident == "u128",
        TokenTree::Group(group) => has_128_bits(group.stream()),
        _ => false,
    })
}
