//! Who was barred from what, and when.

use std::ops::RangeInclusive;

use super::matches;
use crate::journal::{self, Step};

/// Each bars reading and writing. `%c` is the client's id.
pub const DENIALS: [&str; 5] = ["t/0/#", "t/+/%c", "g/%c", "m/%c", "t/1/c1"];

#[derive(Default)]
pub struct Rights(Vec<Denial>);

struct Denial {
    pattern: &'static str,
    from: Step,
    until: Step,
}

impl Rights {
    pub fn toggle(&mut self, pattern: &'static str) {
        match self.0.iter_mut().find(|it| it.pattern == pattern && it.until == Step::MAX) {
            Some(denial) => denial.until = journal::step(),
            None => self.0.push(Denial { pattern, from: journal::step(), until: Step::MAX }),
        }
    }

    pub fn lift_all(&mut self) {
        self.0.iter_mut().for_each(|it| it.until = it.until.min(journal::step()));
    }

    pub fn acl_file(&self) -> String {
        let in_force = self.0.iter().filter(|it| it.until == Step::MAX);
        in_force.fold("topic #\n".to_owned(), |file, it| file + "pattern deny " + it.pattern + "\n")
    }

    fn denials(&self, client: usize, topic: &str) -> impl Iterator<Item = &Denial> {
        self.0
            .iter()
            .filter(move |it| matches(&it.pattern.replace("%c", &format!("c{client}")), topic))
    }

    pub fn ever_bar(&self, client: usize, topic: &str, steps: RangeInclusive<Step>) -> bool {
        self.denials(client, topic).any(|it| it.from <= *steps.end() && *steps.start() <= it.until)
    }

    pub fn always_bar(&self, client: usize, topic: &str, steps: RangeInclusive<Step>) -> bool {
        self.denials(client, topic).any(|it| it.from <= *steps.start() && *steps.end() <= it.until)
    }
}
