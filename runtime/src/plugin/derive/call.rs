//! Reading the arguments of a policy, which are written as in `sql` whatever the product's languages.

use std::rc::Rc;

use super::Services;
use crate::query::filter::{Expr, Format, MAX_LENGTH, Mistake};
use crate::query::operator::{Arguments, Budget, BuildContext};
use crate::query::sql;
use crate::types::refusal::Refusal;
use crate::types::registry::Registry;

impl Services {
    /// The same services, for plug-ins that read payloads with `format`.
    pub(crate) fn with_format(mut self, format: Rc<dyn Format>) -> Self {
        self.format = Some(format);
        self
    }
}

/// Parses `name(arguments)`, and has `read` take all its arguments.
pub fn read_call<T>(
    name: &str,
    arguments: &str,
    services: &Services,
    read: impl FnOnce(&mut Arguments<'_, '_>) -> Result<T, Mistake>,
) -> Result<T, Refusal> {
    let text = format!("{name}({arguments})");
    let format = services.format.clone().unwrap_or_else(|| Rc::new(()));
    let build_cx = BuildContext {
        operators: &(),
        format: &format,
        registry: &Registry::EMPTY,
        budget: &Budget::new(0),
    };
    let made = match (text.len() <= MAX_LENGTH).then(|| sql::parse(&text)) {
        None => Err(Mistake::new(0, format!("it is longer than {MAX_LENGTH} bytes"))),
        Some(Ok(Expr::Call(call))) => build_cx.read(*call, read),
        Some(Ok(_)) => Err(Mistake::new(0, "expected one call")),
        Some(Err(mistake)) => Err(mistake),
    };
    made.map_err(|mistake| Refusal::invalid(format!("in `notify`: {}", mistake.in_text(&text))))
}
