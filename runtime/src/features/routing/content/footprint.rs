//! About how much memory a `where` takes once it is compiled and indexed. The figures are what the
//! allocator gives, and a test holds them to it.

use foldhash::HashSet;

use crate::query::filter::{Constant, Expr, Field, Reader, Step};

/// A filter's place in the index, beside its tree and its entries.
const PER_FILTER: usize = 176;
/// A value or range that leads to a filter: an entry, in a bucket of its own.
const PER_ENTRY: usize = 160;
/// A field that a reader has yet to read, and each step of its path.
const PER_FIELD: usize = 320;
const PER_STEP: usize = 400;
/// An operator or one of its arguments, and the reader of an argument that names fields.
const PER_ARGUMENT: usize = 320;
const PER_READER: usize = 900;
/// What an earlier step of a sequence needs to keep a field for a later one.
const PER_KEPT_FIELD: usize = 4000;
/// What the allocator adds to a block.
const PER_BLOCK: usize = 16;

/// What a filter takes in an index whose reader is `reader`, with so many entries.
pub(super) fn of_filter(filter: &Expr, entries: usize, reader: &Reader) -> usize {
    let new = filter.fields().filter(|field| reader.id_of(field).is_none());
    PER_FILTER + of_tree(filter) + entries * PER_ENTRY + of_fields(new)
}

/// What the operators of `written` take before they have any state. The tree is held twice.
pub(super) fn of_operators(written: &Expr) -> usize {
    let is_operator = |expr: &Expr| matches!(expr, Expr::Call(call) if call.is_operator());
    let has_operator = |expr: &Expr| expr.nodes().any(is_operator);
    let mut bytes = 2 * of_tree(written);
    let mut pending = vec![written];
    while let Some(expr) = pending.pop() {
        bytes += PER_ARGUMENT;
        if has_operator(expr) {
            pending.extend(expr.children());
        } else if expr.fields().next().is_some() {
            let earlier: HashSet<_> = expr.fields().filter(|field| field.of_step > 0).collect();
            bytes += PER_READER + earlier.len() * PER_KEPT_FIELD + of_fields(expr.fields());
        }
    }
    bytes
}

fn of_fields<'a>(mentions: impl Iterator<Item = &'a Field>) -> usize {
    let distinct: HashSet<_> = mentions.collect();
    distinct.iter().map(|field| PER_FIELD + field.path.len() * PER_STEP).sum()
}

fn of_tree(expr: &Expr) -> usize {
    let text = |it: &Constant| it.value().as_str().map_or(0, |text| PER_BLOCK + text.len());
    let beside = |node: &Expr| match node {
        Expr::Constant(constant) => text(constant),
        Expr::Field(field) | Expr::Required(field) => {
            let names = field.path.iter().map(|step| match step {
                Step::Name(name) if name.is_heap_allocated() => 4 * (PER_BLOCK + name.len()),
                _ => 0,
            });
            PER_BLOCK + size_of_val(&*field.path) + names.sum::<usize>()
        }
        Expr::In(.., all) => {
            all.capacity() * size_of::<Constant>() + all.iter().map(text).sum::<usize>()
        }
        Expr::And(all) | Expr::Or(all) => (all.capacity() - all.len()) * size_of::<Expr>(),
        Expr::Like(_, pattern) => pattern.size(),
        _ => PER_BLOCK,
    };
    expr.nodes().map(|node| size_of::<Expr>() + beside(node)).sum()
}
