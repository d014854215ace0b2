//! Spells the model's names in Rust, and lays tokens out as a person would.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::quote;

pub(crate) fn snake_case(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

/// Whether Rust leaves this name to a crate.
pub(crate) fn can_name_crate(name: &str) -> bool {
    const CLAIMED: &[&str] = &["alloc", "core", "gen", "proc_macro", "std", "test"];
    syn::parse_str::<Ident>(name).is_ok() && !CLAIMED.contains(&name)
}

/// `queue-length` as `queue_length`, and `type` as `r#type`.
pub(super) fn snake_ident(name: &str) -> Ident {
    exact_ident(&snake_case(name))
}

/// A word as it is, unless it is a keyword.
pub(crate) fn exact_ident(name: &str) -> Ident {
    match name {
        // These cannot even be raw.
        "crate" | "self" | "super" => Ident::new(&format!("{name}_"), Span::call_site()),
        "gen" => Ident::new_raw(name, Span::call_site()),
        _ => syn::parse_str(name).unwrap_or_else(|_| Ident::new_raw(name, Span::call_site())),
    }
}

/// `drop-oldest` as `DropOldest`.
pub(super) fn camel_ident(name: &str) -> Ident {
    let capitalized = name.split('-').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    Ident::new(&capitalized.collect::<String>(), Span::call_site())
}

/// Nothing as `()`, one thing as itself, and more as nested pairs.
pub(super) fn nested(items: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    items.rev().reduce(|rest, item| quote!((#item, #rest))).unwrap_or_else(|| quote!(()))
}

/// A `use` of those names under a path that a file turns out to need.
pub(super) struct Import {
    pub from: TokenStream,
    pub names: Vec<Ident>,
}

impl Import {
    pub fn new(from: TokenStream, names: &[&str]) -> Self {
        Self { from, names: names.iter().map(|name| Ident::new(name, Span::call_site())).collect() }
    }

    /// The types of `std` that the values of settings and of filters may name.
    pub fn standard() -> [Self; 2] {
        [
            Self::new(quote!(std::net), &["Ipv6Addr", "SocketAddr", "SocketAddrV6"]),
            Self::new(quote!(std::time), &["Duration"]),
        ]
    }

    /// From the runtime's module for generated code.
    pub fn wiring<'a>(types: &[&str], modules: impl Iterator<Item = &'a str>) -> Self {
        let mut import = Self::new(quote!(brokersmith_runtime::wiring), types);
        import.names.extend(modules.map(snake_ident).collect::<BTreeSet<_>>());
        import
    }
}

/// A source file. `imports` come in groups, which blank lines set apart.
pub(super) fn file(about: &str, imports: &[&[Import]], items: TokenStream) -> Result<String> {
    let about = about.lines();
    let mut paragraphs = vec![unparse(quote!(#(#![doc = #about])*))?];
    let needed = names_in(items.clone());
    for group in imports {
        let uses = group.iter().map(|Import { from, names }| {
            let names: Vec<_> = names.iter().filter(|name| needed.contains(*name)).collect();
            (!names.is_empty()).then(|| quote!(use #from::{#(#names),*};))
        });
        paragraphs.push(unparse(quote!(#(#uses)*))?);
    }
    paragraphs.push(spaced(&unparse(items)?));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    Ok(paragraphs.join("\n"))
}

/// The names that an import could be for: those of types and macros, and those that begin a path.
fn names_in(tokens: TokenStream) -> BTreeSet<Ident> {
    let mut names = BTreeSet::new();
    collect_names(tokens, &mut names);
    names
}

fn collect_names(tokens: TokenStream, names: &mut BTreeSet<Ident>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_colon = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ':');
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => collect_names(group.stream(), names),
            // A later segment of a path, such as a plug-in's type, needs no import.
            TokenTree::Ident(_) if index >= 2 && tokens[index - 2..index].iter().all(is_colon) => {}
            TokenTree::Ident(name) => {
                let next = tokens.get(index + 1..index + 3);
                let begins_path = next.is_some_and(|next| next.iter().all(is_colon));
                let is_macro = matches!(tokens.get(index + 1), Some(TokenTree::Punct(p)) if p.as_char() == '!');
                if begins_path || is_macro || name.to_string().starts_with(char::is_uppercase) {
                    names.insert(name.clone());
                }
            }
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
    }
}

fn unparse(tokens: TokenStream) -> Result<String> {
    Ok(prettyplease::unparse(&syn::parse2(tokens).context("generated code does not parse")?))
}

/// Puts blank lines between items, and between the functions and constants of an `impl`.
fn spaced(code: &str) -> String {
    let mut text = String::new();
    for line in code.lines() {
        let item = line.strip_prefix("    ").unwrap_or(line);
        let begins_item =
            ["///", "#[", "impl ", "fn ", "const "].iter().any(|it| item.starts_with(it));
        if begins_item && (text.ends_with("}\n") || text.ends_with(";\n")) {
            text.push('\n');
        }
        text.extend([line, "\n"]);
    }
    text
}
