//! Reading a rule's `publish` and `payload`, in which `{FIELD}` stands for a part of the event.

use super::Piece;
use super::written::{LONGEST_TOPIC, check_length};
use crate::query::filter::{Field, Mistake, Source, Step};
use crate::query::sql;
use crate::types::topics;

/// Reads the `publish` of a rule whose topic filter is `filter`.
pub fn read_topic(text: &str, filter: &str) -> Result<Vec<Piece>, Mistake> {
    if text.is_empty() || text.len() > LONGEST_TOPIC {
        return Err(Mistake::new(0, format!("expected a topic of 1 to {LONGEST_TOPIC} bytes")));
    }
    read(text, filter, "topic")
}

/// Reads its `payload`.
pub fn read_payload(text: &str, filter: &str) -> Result<Vec<Piece>, Mistake> {
    check_length(text)?;
    read(text, filter, "payload").map_err(|mistake| match text.contains("\":") {
        true => Mistake::new(
            mistake.at,
            "this looks like JSON: use `select`, or write each brace twice",
        ),
        false => mistake,
    })
}

fn read(text: &str, filter: &str, what: &str) -> Result<Vec<Piece>, Mistake> {
    let is_topic = what == "topic";
    let mut pieces = Vec::new();
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let is_doubled_brace = text[at..].starts_with("{{") || text[at..].starts_with("}}");
        let refuse = |why: &str| Err(Mistake::new(at, why));
        match c {
            '{' if !is_doubled_brace => {
                let Some(inside) = up_to_brace(&text[at + 1..]) else {
                    return refuse(&format!(
                        "this `{{` is not closed; a brace of the {what} is written `{{{{`"
                    ));
                };
                let field = field(inside, filter)
                    .map_err(|mistake| Mistake::new(at + 1 + mistake.at, mistake.message))?;
                pieces.push(Piece::Field(field));
                at += inside.len() + 2;
                continue;
            }
            '}' if !is_doubled_brace => {
                return refuse(&format!(
                    "this `}}` closes nothing; a brace of the {what} is written `}}}}`"
                ));
            }
            '+' | '#' if is_topic => return refuse("events cannot be published on a wildcard"),
            _ if is_topic && c.is_control() => {
                return refuse("a topic cannot hold a control character");
            }
            // The fields before it may be empty.
            '$' if is_topic && pieces.iter().all(|piece| matches!(piece, Piece::Field(_))) => {
                return refuse(
                    "topics that begin with `$` are reserved for the broker; \
                     a field goes in braces, as in `{$topic[1]}`",
                );
            }
            _ => match pieces.last_mut() {
                Some(Piece::Text(text)) => text.push(c),
                _ => pieces.push(Piece::Text(c.into())),
            },
        }
        at += c.len_utf8() + usize::from(is_doubled_brace);
    }
    Ok(pieces)
}

/// What stands before the first `}` that is not in a quoted name.
fn up_to_brace(text: &str) -> Option<&str> {
    let mut quote = None;
    let (end, _) = text.char_indices().find(|&(_, c)| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if c == open => quote = None,
            _ => {}
        }
        c == '}' && quote.is_none()
    })?;
    Some(&text[..end])
}

fn field(text: &str, filter: &str) -> Result<Field, Mistake> {
    let field = sql::parse_field(text)?;
    if field.of_step > 0 {
        let message = "a rule reads the sequence's result, as in `{events[0].data.device}`";
        return Err(Mistake::new(0, message));
    }
    let levels = topics::levels(filter).count();
    if let (Source::Topic, &[Step::Index(level)]) = (field.source, &*field.path)
        && level as usize >= levels
        && !filter.ends_with('#')
        && !filter.is_empty()
    {
        let message = format!("the last level of this rule's topics is `$topic[{}]`", levels - 1);
        return Err(Mistake::new(0, message));
    }
    Ok(field)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(publish: &str) -> Result<Vec<Piece>, Mistake> {
        read_topic(publish, "a/+")
    }

    #[test]
    fn braces_are_doubled_and_a_quoted_name_may_hold_one() {
        let text = |text: &str| Piece::Text(text.to_owned());
        assert_eq!(
            parsed(r#"é/{{{"a}b"}}}/$"#).unwrap(),
            [text("é/{"), Piece::Field(Field::named("a}b")), text("}/$")]
        );
    }

    #[test]
    fn mistakes_have_a_place() {
        for (template, at, hint) in [
            ("", 0, "expected a topic"),
            ("a/{b", 2, "not closed"),
            ("a/b}", 3, "closes nothing"),
            ("a/+", 2, "wildcard"),
            ("a\0", 1, "control"),
            ("$SYS/a", 0, "reserved"),
            ("{a}$SYS/b", 3, "reserved"),
            ("b/{$topic[2]}", 3, "`$topic[1]`"),
            ("b/{$1.a}", 3, "result"),
        ] {
            let mistake = parsed(template).unwrap_err();
            assert!(mistake.at == at && mistake.message.contains(hint), "{template}: {mistake:?}");
        }
    }
}
