//! How generated code describes its typed settings, so that flags and variables can set them.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use crate::types::units::{Address, InvalidValue, parse_count, parse_duration, parse_size};

/// One setting of a product whose settings are the struct `S`.
pub struct Flag<S> {
    /// Its name, without the dashes: `mqtt.listen`.
    pub name: &'static str,
    /// What it does.
    pub help: &'static str,
    /// The product's default, as a user would write it.
    pub default: &'static str,
    /// Where its value goes.
    pub field: fn(&mut S) -> Field<'_>,
}

/// A setting's place, its type, and the values that it allows.
#[non_exhaustive]
pub enum Field<'a> {
    /// On or off.
    Switch(&'a mut bool),
    /// A whole number.
    Count(&'a mut usize, RangeInclusive<u64>),
    /// A number of bytes.
    Size(&'a mut u64, RangeInclusive<u64>),
    /// A span of time. The range is in milliseconds.
    Duration(&'a mut Duration, RangeInclusive<u64>),
    /// Any finite number.
    Number(&'a mut dyn Number),
    /// Any text.
    Text(&'a mut String),
    /// The name of a file or a folder.
    Path(&'a mut PathBuf),
    /// Text with a syntax of its own, and what judges that. An error reads "expected …".
    Checked(&'a mut String, fn(&str) -> Result<(), String>),
    /// Any texts. It may be given several times, and an empty one stands for none.
    Texts(&'a mut Vec<String>),
    /// One of a few words.
    Choice(&'a mut dyn Choice),
    /// Where to listen. It may be given several times.
    Addresses(&'a mut Vec<Address>),
    /// The same, for a listener that can serve TLS.
    Listeners(&'a mut Vec<Address>),
    /// One that has no value until it is set.
    #[cfg(feature = "extension")]
    Unset(&'a mut dyn Unset),
}

/// A setting without a value.
#[cfg(feature = "extension")]
pub trait Unset {
    /// Gives it one, which is about to be overwritten.
    fn fill(&mut self) -> Field<'_>;

    /// Shows a field of its type, and stays without a value.
    fn show(&self, to: &mut dyn FnMut(&Field<'_>));
}

/// An enum that a setting picks by name.
pub trait Choice {
    /// The name of each variant.
    fn names(&self) -> &'static [&'static str];

    /// Becomes the variant whose name is at `position`.
    fn choose(&mut self, position: usize);
}

/// A real. Parsing one takes much code, which this keeps out of products that have no such setting.
pub trait Number {
    /// Becomes the number that `text` spells, if it does.
    fn read(&mut self, text: &str) -> Option<()>;
}

impl Number for f64 {
    fn read(&mut self, text: &str) -> Option<()> {
        text.trim_ascii()
            .parse()
            .ok()
            .filter(|real: &Self| real.is_finite())
            .map(|real| *self = real)
    }
}

impl Field<'_> {
    /// Reads `text` into the field. A list grows, unless this is its `first` value.
    pub fn set(self, text: &str, first: bool) -> Result<(), InvalidValue> {
        match self {
            Self::Switch(on) => {
                let words = ["false", "true", "0", "1", "no", "yes", "off", "on"];
                let position = position_in(&words, text);
                *on = position.ok_or_else(|| InvalidValue::expected("`true` or `false`"))? % 2 == 1;
            }
            Self::Count(count, range) => {
                let value = within(parse_count(text)?, &range, "")?;
                *count = usize::try_from(value).unwrap_or(usize::MAX);
            }
            Self::Size(size, range) => *size = within(parse_size(text)?, &range, " bytes")?,
            Self::Duration(span, range) => {
                let millis = parse_duration(text)?.as_millis() as u64;
                *span = Duration::from_millis(within(millis, &range, "ms")?);
            }
            Self::Number(number) => {
                number.read(text).ok_or_else(|| InvalidValue::expected("a number such as `2.5`"))?
            }
            Self::Text(own) => text.clone_into(own),
            #[cfg(feature = "extension")]
            Self::Unset(unset) => unset.fill().set(text, first)?,
            Self::Path(path) => *path = text.into(),
            Self::Texts(all) => {
                all.retain(|_| !first);
                all.extend((!text.is_empty()).then(|| text.to_owned()));
            }
            Self::Checked(own, check) => {
                check(text).map_err(InvalidValue)?;
                text.clone_into(own);
            }
            Self::Choice(choice) => {
                let names = choice.names();
                let options = || InvalidValue(format!("expected one of {}", names.join(", ")));
                choice.choose(position_in(names, text).ok_or_else(options)?);
            }
            Self::Addresses(addresses) => extend(addresses, text, first, str::parse)?,
            Self::Listeners(addresses) => extend(addresses, text, first, Address::parse_listener)?,
        }
        Ok(())
    }

    /// Whether it takes several values.
    pub fn is_list(&self) -> bool {
        self.ask(|it| matches!(it, Field::Texts(_) | Field::Addresses(_) | Field::Listeners(_)))
    }

    /// Whether it says where to listen.
    pub fn is_listener(&self) -> bool {
        self.ask(|it| matches!(it, Field::Addresses(_) | Field::Listeners(_)))
    }

    /// Applies `question` to the field or, if that is unset, to another of its type.
    fn ask<T>(&self, question: fn(&Field<'_>) -> T) -> T {
        #[cfg(feature = "extension")]
        if let Self::Unset(unset) = self {
            let mut answer = None;
            unset.show(&mut |field| answer = Some(field.ask(question)));
            return answer.expect("an unset field shows its type");
        }
        question(self)
    }

    /// What `--help` shows for the value. A switch needs none.
    pub fn placeholder(&self) -> Option<String> {
        Some(match self {
            Self::Switch(_) => return None,
            Self::Count(..) | Self::Number(_) => "NUMBER".to_owned(),
            Self::Text(_) | Self::Texts(_) | Self::Checked(..) => "TEXT".to_owned(),
            #[cfg(feature = "extension")]
            Self::Unset(_) => return self.ask(|it| it.placeholder()),
            Self::Path(_) => "PATH".to_owned(),
            Self::Size(..) => "SIZE".to_owned(),
            Self::Duration(..) => "DURATION".to_owned(),
            Self::Choice(choice) => choice.names().join("|"),
            Self::Addresses(_) | Self::Listeners(_) => "ADDRESS".to_owned(),
        })
    }
}

fn extend(
    addresses: &mut Vec<Address>,
    text: &str,
    first: bool,
    parse: fn(&str) -> Result<Address, InvalidValue>,
) -> Result<(), InvalidValue> {
    if first {
        addresses.clear();
    }
    // Named listeners may be all that a broker has.
    #[cfg(feature = "listeners")]
    if text.is_empty() {
        return Ok(());
    }
    text.split(',').try_for_each(|address| parse(address).map(|address| addresses.push(address)))
}

fn position_in(words: &[&str], text: &str) -> Option<usize> {
    words.iter().position(|word| word.eq_ignore_ascii_case(text.trim_ascii()))
}

fn within(value: u64, range: &RangeInclusive<u64>, unit: &str) -> Result<u64, InvalidValue> {
    if value < *range.start() {
        Err(InvalidValue(format!("expected at least {}{unit}", range.start())))
    } else if value > *range.end() {
        Err(InvalidValue(format!("expected at most {}{unit}", range.end())))
    } else {
        Ok(value)
    }
}
