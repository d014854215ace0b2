//! Takes in what the caller's parsers have found in the text of a rule or a scope.

use super::reader::Reader;
use super::strings;
use crate::diagnostic::{Diagnostic, Level};
use crate::product::Need;
use crate::rule::Verdict;
use crate::source::Span;

impl Reader<'_, '_> {
    /// Where the byte `at` of the string that stands at `whole` is written.
    pub(super) fn place_in(&self, whole: &Span, at: Option<usize>) -> Span {
        at.map_or(whole.clone(), |at| strings::place_in(self.text, whole, at))
    }

    pub(super) fn judge(&mut self, who: &str, key: &str, verdict: Verdict, span: Span) {
        match verdict {
            Verdict::Mistake(why) => {
                let title = format!("invalid `{key}` in {who}");
                self.report(Diagnostic::error(title).label(span, why));
            }
            Verdict::Warning(why) => {
                let title = format!("doubtful `{key}` in {who}");
                self.report(Diagnostic::new(Level::Warning, title).label(span, why));
            }
            Verdict::Needs { of, reason } => self.need(who, &of, &reason, span),
        }
    }

    /// Selects a feature, or one in a role, because `who` needs it.
    pub(super) fn need(&mut self, who: &str, of: &str, reason: &str, span: Span) {
        let (model, file) = (self.model, &mut self.file);
        let options = model.options(of);
        file.used_by_rules.extend(&options);
        if file.wanted().iter().any(|id| options.contains(id)) {
            return;
        }
        let mut fallbacks = model.dimensions.iter().filter_map(|it| it.fallback);
        let fallback = fallbacks.find(|it| options.len() > 1 && options.contains(it));
        let Some(feature) = fallback.or(options.first().copied()) else { return };
        let name = &model.get(feature).name;
        let mut reasons = vec![format!("{who} needs {}: {reason}", model.listed(&options, "or"))];
        reasons.extend(fallback.map(|_| format!("`{name}` is taken when none is named")));
        file.needs.push(Need { feature, span, reasons });
    }
}
