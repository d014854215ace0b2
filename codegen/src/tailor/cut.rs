//! Cuts out of one file what no build compiles: items, fields, variants, arms and statements.

use std::ops::RangeInclusive;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Arm, Attribute, FieldValue, FieldsNamed, File, ImplItemConst, ImplItemFn, Item, Stmt,
    TraitItemFn, Variant,
};

use super::condition::excludes;
use super::features::Features;

/// Numbers of lines, from 1.
type Lines = RangeInclusive<usize>;

/// `text`, which has been parsed as `file`, less what no build with any of `features` compiles.
pub(super) fn unused(text: &str, file: &File, features: &Features) -> String {
    let mut search = Search { features, unused: Vec::new() };
    search.visit_file(file);
    without(text, &search.unused)
}

/// It looks only at nodes that rustfmt gives lines of their own once they have an attribute.
struct Search<'a> {
    features: &'a Features,
    unused: Vec<Lines>,
}

impl Search<'_> {
    /// Says whether a node stays, and notes its lines if not.
    fn keeps(&mut self, node: &impl Spanned, attributes: &[Attribute]) -> bool {
        let is_unused = excludes(attributes, self.features);
        if is_unused {
            let span = node.span();
            self.unused.push(span.start().line..=span.end().line);
        }
        !is_unused
    }
}

macro_rules! visit_if_kept {
    ($($visit:ident($node:ident: $type:ty) has $attributes:expr;)*) => {$(
        fn $visit(&mut self, $node: &$type) {
            if self.keeps($node, $attributes) {
                visit::$visit(self, $node);
            }
        }
    )*};
}

impl Visit<'_> for Search<'_> {
    visit_if_kept! {
        visit_item(item: Item) has attributes(item);
        visit_impl_item_fn(method: ImplItemFn) has &method.attrs;
        visit_impl_item_const(constant: ImplItemConst) has &constant.attrs;
        visit_trait_item_fn(method: TraitItemFn) has &method.attrs;
        visit_variant(variant: Variant) has &variant.attrs;
        visit_field_value(field: FieldValue) has &field.attrs;
        visit_arm(arm: Arm) has &arm.attrs;
        visit_stmt(statement: Stmt) has &leading_attributes(statement);
    }

    fn visit_fields_named(&mut self, fields: &FieldsNamed) {
        fields.named.iter().for_each(|field| _ = self.keeps(field, &field.attrs));
    }
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(it) => &it.attrs,
        Item::Enum(it) => &it.attrs,
        Item::Fn(it) => &it.attrs,
        Item::Impl(it) => &it.attrs,
        Item::Macro(it) => &it.attrs,
        Item::Mod(it) => &it.attrs,
        Item::Static(it) => &it.attrs,
        Item::Struct(it) => &it.attrs,
        Item::Trait(it) => &it.attrs,
        Item::Type(it) => &it.attrs,
        Item::Use(it) => &it.attrs,
        _ => &[],
    }
}

/// They may belong to any of the many kinds of expression, so they are read from the tokens.
fn leading_attributes(statement: &Stmt) -> Vec<Attribute> {
    let read = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    read.parse2(statement.to_token_stream()).unwrap_or_default()
}

/// `text` less some nodes, the comments above them, and the blank lines that would be left over.
fn without(text: &str, nodes: &[Lines]) -> String {
    let (mut kept, mut follows_cut) = (Vec::<&str>::new(), false);
    let is_comment = |line: &&str| line.trim_start().starts_with("// ");
    for (number, line) in (1..).zip(text.lines()) {
        if nodes.iter().any(|node| node.contains(&number)) {
            while kept.last().is_some_and(is_comment) {
                kept.pop();
            }
            follows_cut = true;
            continue;
        }
        if std::mem::take(&mut follows_cut) && matches!(line.trim(), "" | "}") {
            kept.pop_if(|last| last.is_empty());
        }
        kept.push(line);
    }
    kept.join("\n").trim_end().to_owned() + "\n"
}
