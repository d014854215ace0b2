//! A plug-in's declaration, with its defaults filled in.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, Ident, LitStr, Result, Type};

use super::attr::{self, Kind, OnStruct, Role};

pub(super) struct Plugin<'a> {
    pub input: &'a DeriveInput,
    /// The first of its kinds. Any others [combine](Kind::combines), as it does then.
    pub kind: Kind,
    pub name: String,
    pub description: String,
    pub attributes: OnStruct,
    pub fields: Vec<Field<'a>>,
}

pub(super) struct Field<'a> {
    pub ident: &'a Ident,
    pub ty: &'a Type,
    /// As users write it.
    pub name: String,
    pub description: String,
    pub role: Role,
    /// Of the attribute that gave the role, or else of the field's name.
    pub span: Span,
}

impl<'a> Plugin<'a> {
    pub fn read(input: &'a DeriveInput) -> Result<Self> {
        let fields = match &input.data {
            Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => &data.fields,
            _ => {
                return Err(Error::new_spanned(
                    &input.ident,
                    "a plug-in is a struct with named fields, or none",
                ));
            }
        };
        let attributes = attr::on_struct(&input.attrs)?;
        let kind = *attributes.kinds.first().ok_or_else(|| {
            let message = format!(
                "say what kind of plug-in this is: `#[plugin(KIND)]`, with one of {}",
                Kind::all_words()
            );
            Error::new_spanned(&input.ident, message)
        })?;
        let named = fields.iter().filter_map(|field| Some((field.ident.as_ref()?, field)));
        Ok(Self {
            input,
            kind,
            name: attributes.name.as_ref().map_or_else(|| snake_case(&input.ident), LitStr::value),
            description: attr::summary(&input.attrs),
            fields: named
                .map(|(ident, field)| Field::read(ident, field, kind))
                .collect::<Result<_>>()?,
            attributes,
        })
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.attributes.kinds.contains(&kind)
    }

    /// The fields that a call fills.
    pub fn parameters(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| field.is_parameter())
    }
}

impl<'a> Field<'a> {
    fn read(ident: &'a Ident, field: &'a syn::Field, kind: Kind) -> Result<Self> {
        let unmarked = if kind.is_per_call() { Role::Argument } else { Role::State };
        let (role, span) = attr::on_field(&field.attrs)?.unwrap_or((unmarked, ident.span()));
        let name = match &role {
            Role::Key(Some(key)) => key.value(),
            Role::Setting(_) => ident.unraw().to_string().replace('_', "-"),
            _ => ident.unraw().to_string(),
        };
        Ok(Self {
            ident,
            ty: &field.ty,
            name,
            description: attr::summary(&field.attrs),
            role,
            span,
        })
    }

    pub fn is_parameter(&self) -> bool {
        matches!(self.role, Role::Argument | Role::Key(_))
    }
}

/// `RateOfChange` as `rate_of_change`, and `HTTPGate` as `http_gate`.
fn snake_case(ident: &Ident) -> String {
    let letters: Vec<char> = ident.unraw().to_string().chars().collect();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let follows_word = at > 0 && !letters[at - 1].is_uppercase() && letters[at - 1] != '_';
        let ends_acronym = at > 0
            && letters[at - 1].is_uppercase()
            && letters.get(at + 1).is_some_and(|c| c.is_lowercase());
        if letter.is_uppercase() && (follows_word || ends_acronym) {
            name.push('_');
        }
        name.extend(letter.to_lowercase());
    }
    name
}
