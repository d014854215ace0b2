//! Which field of the page a place in the text belongs to.

use std::ops::Range;

use toml_edit::{Document, Item, TableLike};

use crate::draft::canonical;

/// The dotted path of each value and table of a text, such as `rule.0.where`, and where it stands.
pub(super) struct Places<'t> {
    text: &'t str,
    spans: Vec<(String, Range<usize>)>,
}

impl<'t> Places<'t> {
    pub fn of(text: &'t str) -> Self {
        let mut places = Self { text, spans: Vec::new() };
        if let Ok(document) = Document::parse(text) {
            places.add_keys("", document.as_table());
        }
        places
    }

    fn add_keys(&mut self, prefix: &str, table: &dyn TableLike) {
        for (key, item) in table.iter() {
            let path = format!("{prefix}{}", canonical(key));
            if let Some(all) = item.as_array_of_tables() {
                for (index, table) in all.iter().enumerate() {
                    self.add_keys(&format!("{path}.{index}."), table);
                    self.spans.extend(table.span().map(|span| (format!("{path}.{index}"), span)));
                }
            } else if let Some(inner) = item.as_table_like() {
                self.add_keys(&format!("{path}."), inner);
            }
            // A value begins with its line, since a dotted key has other keys before its own.
            if let (Item::Value(_), Some(value)) = (item, item.span()) {
                let line = self.text[..value.start].rfind('\n').map_or(0, |it| it + 1);
                self.spans.push((path, line..value.end));
            }
        }
    }

    /// The path of the innermost value at a line and a column, which count from 1.
    pub fn at(&self, (line, column): (usize, usize)) -> Option<&str> {
        let start: usize = self.text.split_inclusive('\n').take(line - 1).map(str::len).sum();
        let offset = start + self.text[start..].char_indices().nth(column - 1)?.0;
        self.spans.iter().find(|(_, span)| span.contains(&offset)).map(|(path, _)| &**path)
    }
}

#[cfg(test)]
mod tests {
    use super::Places;

    #[test]
    fn a_place_is_found_however_its_key_is_written() {
        let text = "[settings]\nqos.Queue_Length = 'é'\n[settings.bridge.Site_A]\nout = [\n'#',\n]\n\
                    [[rule]]\n[[rule]]\nselect = { a = '1', b = '2' }";
        let places = Places::of(text);
        assert_eq!(
            [(2, 1), (5, 2), (7, 1), (9, 26), (1, 1)].map(|it| places.at(it)),
            [
                Some("settings.qos.queue-length"),
                Some("settings.bridge.site-a.out"),
                Some("rule.0"),
                Some("rule.1.select.b"),
                None
            ]
        );
    }
}
