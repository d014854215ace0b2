//! How features add to the formats, languages and operators of a product.

use std::rc::Rc;

use super::Env;
use crate::query::filter::{Format, Language};
use crate::query::operator::Operators;

impl Env {
    /// Adds a payload format, which is tried after those added before it.
    pub fn add_format(&mut self, name: &'static str, format: impl Format + 'static) {
        self.dialects.add_format(name, format);
    }

    /// Adds a subscription language.
    pub fn add_language(&mut self, _name: &'static str, language: impl Language + 'static) {
        self.dialects.languages = Rc::new((Rc::clone(&self.dialects.languages), language));
    }

    /// Adds operators or functions.
    pub fn add_operator(&mut self, _name: &'static str, operators: impl Operators + 'static) {
        self.dialects.operators = Rc::new((Rc::clone(&self.dialects.operators), operators));
    }
}
