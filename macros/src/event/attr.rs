//! The attributes `serde` and `event`.

use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, ExprLit, Lit, LitStr, Meta, Result, Token};

/// What `#[serde(...)]` says of an item. Mistakes in it are for serde to report.
pub(super) struct Serde(Vec<Meta>);

impl Serde {
    pub fn read(attributes: &[Attribute]) -> Self {
        let own = attributes.iter().filter(|it| it.path().is_ident("serde"));
        Self(own.flat_map(|attribute| nested(&attribute.meta)).collect())
    }

    pub fn find(&self, key: &str) -> Option<&Meta> {
        self.0.iter().find(|meta| meta.path().is_ident(key))
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// The first key that is not among `keys`. Whatever serde adds later is such a key.
    pub fn other_than(&self, keys: &[&str]) -> Option<&Meta> {
        self.0.iter().find(|meta| !keys.iter().any(|key| meta.path().is_ident(key)))
    }

    /// The text of `key = "…"` or `key(deserialize = "…")`. A filter judges what is read, so how a
    /// value is written does not count.
    pub fn text(&self, key: &str) -> Option<LitStr> {
        self.texts(key).next()
    }

    pub fn texts(&self, key: &str) -> impl Iterator<Item = LitStr> {
        self.0
            .iter()
            .filter(move |meta| meta.path().is_ident(key))
            .filter_map(|meta| text_of(meta).or_else(|| Self(nested(meta)).text("deserialize")))
    }
}

fn nested(meta: &Meta) -> Vec<Meta> {
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let list = meta.require_list().and_then(|list| list.parse_args_with(parser));
    list.into_iter().flatten().collect()
}

fn text_of(meta: &Meta) -> Option<LitStr> {
    let mut value = &meta.require_name_value().ok()?.value;
    while let Expr::Group(group) = value {
        value = &group.expr;
    }
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.clone()),
        _ => None,
    }
}

/// What `#[event(...)]` says of an item.
#[derive(Default)]
struct Own<'a> {
    parent: Option<&'a Attribute>,
    topic: Option<LitStr>,
}

impl<'a> Own<'a> {
    fn read(attributes: &'a [Attribute]) -> Result<Self> {
        let mut own = Self::default();
        for attribute in attributes.iter().filter(|it| it.path().is_ident("event")) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("parent") {
                    own.parent = Some(attribute);
                } else if !meta.path.is_ident("topic") {
                    let message =
                        "expected `parent` or `topic`; names are set with `#[serde(rename)]`";
                    return Err(meta.error(message));
                } else if own.topic.replace(meta.value()?.parse()?).is_some() {
                    return Err(meta.error("an event type has only one topic"));
                }
                Ok(())
            })?;
        }
        Ok(own)
    }
}

/// The `#[event(topic = "…")]` of a type, if it is there.
pub(super) fn topic(attributes: &[Attribute]) -> Result<Option<LitStr>> {
    let own = Own::read(attributes)?;
    own.parent.map_or(Ok(own.topic), |attribute| Err(misplaced_parent(attribute)))
}

/// The `#[event(parent)]` of a named field, if it is there.
pub(super) fn parent(attributes: &[Attribute]) -> Result<Option<&Attribute>> {
    let own = Own::read(attributes)?;
    let misplaced = |topic| Error::new_spanned(topic, "`#[event(topic)]` belongs on the type");
    own.topic.map_or(Ok(own.parent), |topic| Err(misplaced(topic)))
}

/// For an item that takes no `#[event(...)]`.
pub(super) fn forbid(attributes: &[Attribute]) -> Result<()> {
    parent(attributes)?.map_or(Ok(()), |attribute| Err(misplaced_parent(attribute)))
}

fn misplaced_parent(attribute: &Attribute) -> Error {
    Error::new_spanned(attribute, "`#[event(parent)]` belongs on a named field of a struct")
}
