//! The `xml` feature: subscriptions in the language of YANCEES.

mod conditions;
mod document;
mod names;
mod notification;
#[cfg(test)]
mod tests;

use self::document::Element;
use crate::plugin::features_by_default;
use crate::query::filter::{Language, Mistake, Parsed};

/// The dialect `xml`.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Xml;

features_by_default!(Xml);

impl Language for Xml {
    fn parse(&self, dialect: &str, text: &str) -> Option<Result<Parsed, Mistake>> {
        (dialect == "xml").then(|| parse(text))
    }
}

fn parse(text: &str) -> Result<Parsed, Mistake> {
    let mut parts = Parts::default();
    let document = document::read(text)?;
    parts.gather(&document)?;
    let condition = parts.condition.ok_or_else(|| {
        Mistake::new(0, "expected a `<subscription>` that holds a `<filter>` or a `<sequence>`")
    })?;
    let mut parsed = Parsed::from(conditions::read(condition)?);
    parsed.notify = parts.policy.map(notification::call).transpose()?;
    Ok(parsed)
}

/// YANCEES puts the notification beside the subscription or inside it, with or without a
/// `<notification>` around it.
#[derive(Default)]
struct Parts<'a> {
    condition: Option<&'a Element>,
    policy: Option<&'a Element>,
}

impl<'a> Parts<'a> {
    fn gather(&mut self, parent: &'a Element) -> Result<(), Mistake> {
        parent.allow_attributes(&[])?;
        for child in parent.elements()? {
            if parent.name == "notification" || child.is_bare_policy() {
                if self.policy.replace(child).is_some() {
                    return Err(child.mistake("is a second notification policy"));
                }
            } else if matches!(&*child.name, "subscription" | "subscribe" | "notification") {
                self.gather(child)?;
            } else if self.condition.replace(child).is_some() {
                return Err(
                    child.mistake("is a second condition: join them with `<and>` or `<or>`")
                );
            }
        }
        Ok(())
    }
}
