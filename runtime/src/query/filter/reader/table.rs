//! The values read from one event. They borrow nothing, so the table is reused for the next.

use std::borrow::Cow;

use super::FieldId;
use crate::query::filter::{List, Value};

/// Buffers that an unusually large event has grown past this are given back.
const MAX_KEPT: usize = 64 << 10;

/// A value whose text or elements are in the [`Table`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::query::filter) enum Cell {
    /// The event has no such field.
    #[default]
    Unset,
    /// It had one, in a member that a later one of the same name has replaced.
    Cleared,
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(usize, usize),
    Untyped(usize, usize),
    List(usize, usize),
    Opaque,
}

impl Cell {
    #[inline(always)]
    pub fn value<'a>(&self, text: &'a str, elements: &'a [Cell]) -> Value<'a> {
        match *self {
            Self::Unset | Self::Cleared | Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Int(int) => Value::Int(int),
            Self::Float(float) => Value::Float(float),
            Self::Text(start, end) => Value::Text(Cow::Borrowed(&text[start..end])),
            Self::Untyped(start, end) => Value::Untyped(&text[start..end]),
            Self::List(start, end) => Value::List(List { cells: &elements[start..end], text }),
            Self::Opaque => Value::Opaque,
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// By field.
    cells: Vec<Cell>,
    /// The fields whose cells are set, so that clearing costs no more than filling did.
    present: Vec<FieldId>,
    text: String,
    pub elements: Vec<Cell>,
    /// What a format may borrow.
    pub buffer: String,
    /// Whether fields were wanted of a payload that no format could read.
    pub is_unreadable: bool,
}

impl Table {
    pub fn make_room_for(&mut self, id: FieldId) {
        if id.0 as usize >= self.cells.len() {
            self.cells.resize(id.0 as usize + 1, Cell::Unset);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.present.drain(..).for_each(|id| self.cells[id.0 as usize] = Cell::Unset);
        self.is_unreadable = false;
        self.text.clear();
        self.elements.clear();
        self.text.shrink_to(MAX_KEPT);
        self.elements.shrink_to(MAX_KEPT / size_of::<Cell>());
    }

    #[inline]
    pub fn keep_buffer(&mut self, mut buffer: String) {
        buffer.clear();
        buffer.shrink_to(MAX_KEPT);
        self.buffer = buffer;
    }

    #[inline(always)]
    pub fn cell_of(&mut self, value: &Value<'_>) -> Cell {
        let start = self.text.len();
        if let Some(text) = value.as_str() {
            self.text.push_str(text);
        }
        match *value {
            Value::Null => Cell::Null,
            Value::Bool(truth) => Cell::Bool(truth),
            Value::Int(int) => Cell::Int(int),
            Value::Float(float) => Cell::Float(float),
            Value::Text(_) => Cell::Text(start, self.text.len()),
            Value::Untyped(_) => Cell::Untyped(start, self.text.len()),
            Value::List(_) | Value::Opaque => Cell::Opaque,
        }
    }

    #[inline(always)]
    pub fn put(&mut self, id: FieldId, cell: Cell) {
        if matches!(std::mem::replace(&mut self.cells[id.0 as usize], cell), Cell::Unset) {
            self.present.push(id);
        }
    }

    pub fn put_unless_set(&mut self, id: FieldId, text: &str) {
        if matches!(self.cells[id.0 as usize], Cell::Unset | Cell::Cleared) {
            let cell = self.cell_of(&Value::Untyped(text));
            self.put(id, cell);
        }
    }

    #[inline(always)]
    pub fn get(&self, id: FieldId) -> Value<'_> {
        self.cells[id.0 as usize].value(&self.text, &self.elements)
    }

    #[inline]
    pub fn present(&self) -> &[FieldId] {
        &self.present
    }
}
