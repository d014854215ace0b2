//! The `[[rule]]` sections.

use std::collections::BTreeMap;

use super::contents::Exclusion;
use super::reader::{Entry, Node, Reader};
use crate::diagnostic::{Diagnostic, Level};
use crate::rule::{self, Fanout, Finding, Rule, RuleKey, Verdict};
use crate::source::Span;
use crate::wording::{canonical, listed, quoted};

/// Each event's topic is held against each rule's.
pub(crate) const MOST_RULES: usize = 1000;
/// The most events that rules may publish for one. The kernel drops those past it.
const MOST_CAUSED: u64 = 10_000;

/// Where the values of one rule stand, if they could be read.
type Places = BTreeMap<RuleKey, Span>;

impl Reader<'_, '_> {
    /// Reads the rules. The features that the file selects by itself must be known by now.
    pub(super) fn rules(&mut self, section: &Entry) {
        let mistakes = self.diagnostics.len();
        let mut places = Vec::new();
        for (index, node) in self.rule_tables(section).iter().enumerate() {
            let (rule, at) = self.rule(index + 1, node);
            for finding in self.model.parsers.rule(self.model, &rule) {
                self.finding(index + 1, finding, &at);
            }
            if let Some((feature, reason)) = self.model.parsers.rule_excludes(self.model, &rule) {
                let place = at.get(&RuleKey::Where).cloned();
                self.file.exclusions.push(Exclusion { rule: index + 1, place, feature, reason });
            }
            self.file.rules.push(rule);
            places.push(at);
        }
        self.file.rules_in_doubt = self.diagnostics.len() > mistakes;
        let feeds = self.model.parsers.feeds(&self.file.rules);
        let cycles = rule::cycles(&feeds);
        if cycles.is_empty() {
            self.check_fanout(&feeds, &places);
        }
        cycles.iter().for_each(|cycle| self.report(cycle_of(cycle, &places)));
    }

    /// Conditions may exclude one another, so rules that have one only get a warning.
    fn check_fanout(&mut self, feeds: &[Vec<usize>], places: &[Places]) {
        let certain = rule::largest_fanout(&self.file.rules, feeds, |it| it.condition.is_none());
        let possible = rule::largest_fanout(&self.file.rules, feeds, |_| true);
        if certain.events > MOST_CAUSED {
            self.report(fanout_of(&certain, places, Level::Error));
        } else if possible.events > MOST_CAUSED {
            let warning = fanout_of(&possible, places, Level::Warning);
            self.report(warning.notes(["`where` is not taken into account"]));
        }
    }

    fn rule_tables<'t>(&mut self, section: &Entry<'t>) -> &'t [Node<'t>] {
        let rules = self.tables(section);
        if let Some(extra) = rules.get(MOST_RULES) {
            let title = format!("a product has at most {MOST_RULES} rules");
            self.report(Diagnostic::error(title).at(extra.span()));
        }
        &rules[..rules.len().min(MOST_RULES)]
    }

    fn rule(&mut self, number: usize, node: &Node) -> (Rule, Places) {
        let (mut rule, mut places) = (Rule::default(), Places::new());
        let mut missing = vec![RuleKey::Topic, RuleKey::Publish];
        let entries = node.get_ref().as_table().map(|table| self.entries(table));
        for Entry { key, span, value } in entries.unwrap_or_default() {
            let Some(key) = RuleKey::ALL.into_iter().find(|it| it.name() == canonical(key)) else {
                self.unknown("key", key, span, &RuleKey::ALL.map(RuleKey::name));
                continue;
            };
            missing.retain(|&required| required != key);
            if self.assign(&mut rule, key, value, &mut places).is_some() {
                places.insert(key, value.span());
            }
        }
        if !missing.is_empty() {
            let keys = listed(missing.into_iter().map(RuleKey::name), "or");
            let help = "a rule takes the events on `topic`, and publishes them on `publish`";
            let title = format!("rule {number} has no {keys}");
            self.report(Diagnostic::error(title).at(node.span()).help(help.to_owned()));
        }
        (rule, places)
    }

    fn assign(
        &mut self,
        rule: &mut Rule,
        key: RuleKey,
        value: &Node,
        places: &mut Places,
    ) -> Option<()> {
        let of = quoted(key.name());
        match key {
            RuleKey::Topic => rule.topic = self.value(value, &of, "a string")?,
            RuleKey::Where => rule.condition = Some(self.value(value, &of, "a string")?),
            RuleKey::Publish => rule.publish = self.value(value, &of, "a string")?,
            RuleKey::Select | RuleKey::Member(_) => {
                rule.select = Some(self.members(value, places)?)
            }
            RuleKey::Payload => rule.payload = Some(self.value(value, &of, "a string")?),
            RuleKey::Retain => rule.retain = self.value(value, &of, "`true` or `false`")?,
            RuleKey::Qos => match self.whole_number(value, &of, "0, 1 or 2")? {
                level @ 0..=2 => rule.qos = Some(level as u8),
                _ => self.invalid(value, &of, "expected 0, 1 or 2"),
            },
        }
        Some(())
    }

    fn members(&mut self, select: &Node, places: &mut Places) -> Option<Vec<(String, String)>> {
        let Some(table) = select.get_ref().as_table() else {
            let example = r#"expected a table, such as { celsius = "(f - 32) / 1.8" }"#;
            self.invalid(select, "`select`", example);
            return None;
        };
        let mut members = Vec::new();
        // Members are JSON's names, so two that differ only in their case are two.
        let mut written = Vec::from_iter(table);
        written.sort_by_key(|(name, _)| name.span().start);
        for (name, value) in written {
            if let Some(text) =
                self.value(value, &quoted(name.get_ref()), "an expression in a string")
            {
                places.insert(RuleKey::Member(members.len()), value.span());
                members.push((name.get_ref().to_string(), text));
            }
        }
        Some(members)
    }

    /// It may stand in quotes, as the number of a setting may.
    fn whole_number(&mut self, value: &Node, of: &str, expected: &str) -> Option<i64> {
        let in_quotes = value.get_ref().as_str().and_then(|text| text.trim().parse().ok());
        in_quotes.or_else(|| self.value(value, of, expected))
    }

    fn finding(&mut self, number: usize, Finding { key, at, verdict }: Finding, places: &Places) {
        // A value that is missing or of the wrong type has had its error.
        let Some(whole) = places.get(&key) else { return };
        // It may call what an extension that could not be loaded exports.
        let is_mistake = matches!(verdict, Verdict::Mistake(_));
        if !(is_mistake
            && matches!(key, RuleKey::Where | RuleKey::Member(_))
            && self.model.is_partial())
        {
            self.judge(&format!("rule {number}"), key.name(), verdict, self.place_in(whole, at));
        }
    }
}

fn fanout_of(fanout: &Fanout, places: &[Places], level: Level) -> Diagnostic {
    let numbers = Vec::from_iter(fanout.involved.iter().map(|rule| rule + 1));
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    let (runs, events) = (Vec::from_iter(runs).join(", "), fanout.events);
    let count = if events == u64::MAX { "countless".to_owned() } else { events.to_string() };
    let mut diagnostic =
        Diagnostic::new(level, format!("rules {runs} can turn one event into {count} events"));
    for &rule in fanout.first.iter().take(3) {
        let place = places[rule].get(&RuleKey::Topic).cloned();
        diagnostic = diagnostic.label(place, format!("rule {} takes it first", rule + 1));
    }
    diagnostic
        .notes([format!("one event may cause {MOST_CAUSED} others, and the broker drops the rest")])
        .help("let fewer rules publish on topics that several others take".to_owned())
}

fn cycle_of(cycle: &[usize], places: &[Places]) -> Diagnostic {
    let numbers: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|it| (it + 1).to_string()).collect();
    let mut diagnostic = Diagnostic::error(match cycle {
        [_] => format!("rule {} feeds itself, which makes a cycle", numbers[0]),
        _ => format!("rules feed one another in a cycle: {}", numbers.join(" -> ")),
    });
    for (&from, &to) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
        let place = |rule: usize, key| places[rule].get(&key).cloned();
        let (publisher, taker) = (from + 1, to + 1);
        diagnostic = diagnostic
            .label(place(from, RuleKey::Publish), format!("rule {publisher} publishes here"))
            .label(
                place(to, RuleKey::Topic),
                format!("rule {taker} may take what rule {publisher} publishes"),
            );
    }
    diagnostic
        .notes(["an event could go round for ever; `where` is not taken into account"])
        .help("narrow a `topic`, or publish under a prefix that no such rule takes".to_owned())
}
