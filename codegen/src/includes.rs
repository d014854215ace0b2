//! Finds the files that Rust code takes in with `include!`, `include_str!` and `include_bytes!`.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::LitStr;

/// The path that one call of these macros names.
#[derive(Debug, PartialEq)]
pub(crate) struct Include {
    /// With no `/` at the start if it is from the root of the crate.
    pub path: String,
    /// Whether `path` follows `CARGO_MANIFEST_DIR`. Otherwise it starts at the including file.
    pub is_from_root: bool,
    /// Whether `path` is all of it. Otherwise a macro adds the rest.
    pub is_whole: bool,
    /// The bytes of the code that spell `path`.
    pub place: Range<usize>,
}

/// Those of `code` in its order, less the ones under `#[cfg(test)]`. Code that cannot be split into
/// tokens has none.
pub(crate) fn find(code: &str) -> Vec<Include> {
    let mut found = Vec::new();
    if code.contains("include") {
        search(code.parse().unwrap_or_default(), &mut found);
    }
    found
}

fn search(tokens: TokenStream, found: &mut Vec<Include>) {
    let tokens = Vec::from_iter(tokens);
    let mut is_test = false;
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == ';' => is_test = false,
            TokenTree::Group(group) if is_test => is_test = group.delimiter() != Delimiter::Brace,
            TokenTree::Group(group) => match called(&tokens[..index]).as_deref() {
                Some("include" | "include_str" | "include_bytes") => {
                    found.extend(argument(group.stream()));
                }
                _ if group.delimiter() == Delimiter::Bracket
                    && group.stream().to_string().replace(' ', "") == "cfg(test)" =>
                {
                    is_test = true;
                }
                _ => search(group.stream(), found),
            },
            _ => {}
        }
    }
}

/// The macro whose arguments would come after these tokens.
fn called(before: &[TokenTree]) -> Option<String> {
    let [.., TokenTree::Ident(name), TokenTree::Punct(mark)] = before else { return None };
    (mark.as_char() == '!').then(|| name.to_string())
}

fn argument(tokens: TokenStream) -> Option<Include> {
    let tokens = Vec::from_iter(tokens);
    let parts = arguments_of("concat", &tokens).unwrap_or(tokens);
    let is_comma = |it: &TokenTree| matches!(it, TokenTree::Punct(mark) if mark.as_char() == ',');
    let mut parts = parts.split(is_comma).filter(|part| !part.is_empty()).peekable();
    let is_root = |part: &&[TokenTree]| {
        let variable = arguments_of("env", part).and_then(|it| string(&it));
        variable.is_some_and(|it| it.value() == "CARGO_MANIFEST_DIR")
    };
    let is_from_root = parts.next_if(is_root).is_some();
    let parts = Vec::from_iter(parts);
    let known = Vec::from_iter(parts.iter().map_while(|part| string(part)));
    let place = known.first()?.span().byte_range().start..known.last()?.span().byte_range().end;
    let path = String::from_iter(known.iter().map(LitStr::value));
    let path = if is_from_root { path.strip_prefix('/')?.to_owned() } else { path };
    Some(Include { path, is_from_root, is_whole: known.len() == parts.len(), place })
}

/// The arguments, if `tokens` begin with a call of the macro `name`.
fn arguments_of(name: &str, tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    let index = tokens.iter().position(|it| matches!(it, TokenTree::Group(_)))?;
    let TokenTree::Group(group) = &tokens[index] else { return None };
    (called(&tokens[..index])? == name).then(|| group.stream().into_iter().collect())
}

fn string(tokens: &[TokenTree]) -> Option<LitStr> {
    syn::parse2(tokens.iter().cloned().collect()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_in_calls_and_nowhere_else() {
        let code = r##"
            // é include!("comment")
            const A: &str = "include!(\"text\")";
            #[cfg(test)] mod tests { const T: &str = include_str!("test"); }
            #[doc = include_str!(r#"a"#,)]
            fn f() { g(std::include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/b", "/c"))); }
            macro_rules! m { ($it:literal) => { include_str!(concat!("d/", $it)) } }
            include!(concat!(env!("OUT_DIR"), "/e"));
        "##;
        let found = find(code);
        let found = found
            .iter()
            .map(|it| (&*it.path, it.is_from_root, it.is_whole, &code[it.place.clone()]));
        let expected = [
            ("a", false, true, r##"r#"a"#"##),
            ("b/c", true, true, r#""/b", "/c""#),
            ("d/", false, false, r#""d/""#),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}
