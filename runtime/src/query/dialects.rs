//! A product's payload formats, languages and operators, each as one value.

use std::rc::Rc;

use super::filter::{Callable, Format, Language, Mistake, Parsed, Sink};
use super::operator::{Arguments, Built, Operators};
use crate::types::event::Event;

/// All that it takes to read, compile and evaluate a `where`.
#[derive(Clone)]
pub struct Dialects {
    format: Option<Rc<dyn Format>>,
    /// The features that `format` is made of. Brokers with other ones read filters differently.
    pub format_names: Vec<&'static str>,
    /// The subscription languages.
    pub languages: Rc<dyn Language>,
    /// The operators and functions.
    pub operators: Rc<dyn Operators>,
    /// The bytes that the operators of one client, or of one rule, may hold.
    pub operator_memory: u64,
    /// What rules and scopes call.
    #[cfg(any(feature = "_rules", feature = "scopes", feature = "wasm"))]
    pub(crate) callers: super::callers::Callers,
}

impl Default for Dialects {
    fn default() -> Self {
        Self {
            format: None,
            format_names: Vec::new(),
            languages: Rc::new(()),
            operators: Rc::new(()),
            operator_memory: 0,
            #[cfg(any(feature = "_rules", feature = "scopes", feature = "wasm"))]
            callers: Default::default(),
        }
    }
}

impl Dialects {
    /// All payload formats, tried in their order.
    pub fn format(&self) -> Rc<dyn Format> {
        self.format.clone().unwrap_or_else(|| Rc::new(()))
    }

    /// Adds a payload format.
    pub fn add_format(&mut self, name: &'static str, format: impl Format + 'static) {
        self.format_names.push(name);
        self.format = Some(match self.format.take() {
            Some(earlier) => Rc::new((earlier, format)),
            None => Rc::new(format),
        });
    }

    /// Puts an envelope around the formats that there are, so that they read what is inside it.
    pub fn wrap_formats<F>(&mut self, name: &'static str, wrap: impl FnOnce(Rc<dyn Format>) -> F)
    where
        F: Format + 'static,
    {
        self.format_names.push(name);
        self.format = self.format.take().map(|inner| Rc::new(wrap(inner)) as _);
    }
}

impl Format for Rc<dyn Format> {
    #[inline]
    fn read(&self, event: &Event<'_>, sink: &mut Sink<'_>) -> bool {
        (**self).read(event, sink)
    }

    #[cfg(feature = "_builtins")]
    fn to_json(&self, event: &Event<'_>) -> Option<Vec<u8>> {
        (**self).to_json(event)
    }
}

impl Language for Rc<dyn Language> {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (**self).parse(dialect, text)
    }
}

impl Operators for Rc<dyn Operators> {
    fn build(&self, name: &str, arguments: &mut Arguments<'_, '_>) -> Option<Built> {
        (**self).build(name, arguments)
    }

    fn function(&self, name: &str) -> Option<Rc<dyn Callable>> {
        (**self).function(name)
    }

    fn explain_part(&self, name: &str) -> Option<&'static str> {
        (**self).explain_part(name)
    }
}
