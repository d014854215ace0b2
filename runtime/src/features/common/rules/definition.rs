//! Putting rules in force, at the start or in the place of others.

use std::mem;
use std::rc::Rc;

use foldhash::HashMap;

use super::instances::Pattern;
use super::stored::digest_of;
use super::{Body, Rule, Rules, Running, Target};
use crate::plugin::Define;
use crate::query::filter::{Expr, Mistake, Reader};
use crate::types::refusal::StartError;

impl Define<Vec<Rule>> for Rules {
    fn define(&mut self, rules: Vec<Rule>) -> Result<(), StartError> {
        let label = |(rule, number)| (format!("rule {number}").into(), rule);
        self.replace(rules.into_iter().zip(1_usize..).map(label).collect()).map_err(StartError)
    }
}

/// What a rule's state belongs to. Its other keys and its place are no part of that, so they can be
/// edited. Rules that are otherwise equal are numbered.
pub(super) type Definition = (String, String, usize);

fn definitions(rules: &[Running]) -> Vec<Definition> {
    let mut seen = HashMap::<_, usize>::default();
    let all = rules.iter().map(|Running { topic, written, .. }| {
        let count = seen.entry((topic, written)).or_default();
        *count += 1;
        (topic.clone(), written.clone(), *count)
    });
    all.collect()
}

impl Rules {
    /// Puts these rules, each with its label, in the place of all others. One that is there already
    /// keeps its state. After an error nothing has changed.
    pub(crate) fn replace(&mut self, rules: Vec<(Rc<str>, Rule)>) -> Result<(), String> {
        let (mut events, mut results) = Default::default();
        let start = |(label, rule): (Rc<str>, Rule)| {
            let started = self.start(Rc::clone(&label), rule, &mut events, &mut results);
            started.map_err(|mistake| format!("{label}: {}", mistake.message))
        };
        let mut rules = rules.into_iter().map(start).collect::<Result<Vec<_>, _>>()?;

        let old = mem::take(&mut self.rules);
        let mut kept =
            HashMap::from_iter(definitions(&old).into_iter().zip(old.into_iter().enumerate()));
        let mut moves = HashMap::default();
        for (position, definition) in definitions(&rules).into_iter().enumerate() {
            let pattern = &mut rules[position].pattern;
            if let Some((before, rule)) = kept.remove(&definition) {
                *pattern = rule.pattern;
                moves.insert(before, position);
            }
            pattern.iter_mut().for_each(|it| it.definition = digest_of(&definition));
        }
        self.instances.renumber(&moves);
        (self.rules, self.events, self.results) = (rules, events, results);
        Ok(())
    }

    fn start(
        &self,
        label: Rc<str>,
        Rule { topic, condition, written, publish, mut body, qos, retain }: Rule,
        events: &mut Reader,
        results: &mut Reader,
    ) -> Result<Running, Mistake> {
        let _caller = self.callers.add(&label, body.expressions().chain([&condition]));
        let pattern = Pattern::new(condition, self.operator_memory);
        let selection = self.instances.compile(&pattern)?;
        selection.filter.iter().for_each(|filter| events.add_all(filter));
        if let Body::Select(members) = &mut body {
            members.iter_mut().try_for_each(|(_, value)| self.bind(value))?;
        }
        let target = Target { label, template: publish, body, qos, retain };
        let reader = if selection.operator.is_some() { results } else { events };
        target.fields().for_each(|field| _ = reader.add(field));
        let pattern = selection.operator.map(|_| pattern);
        Ok(Running { topic, written, filter: selection.filter, pattern, target, _caller })
    }

    /// Finds the functions that a member of `select` calls.
    fn bind(&self, value: &mut Expr) -> Result<(), Mistake> {
        let selection = self.instances.compile(&Pattern::new(value.clone(), 0))?;
        if selection.operator.is_some() {
            return Err(Mistake::new(0, "an operator belongs in `where`, and not in `select`"));
        }
        *value = selection.filter.map_or(Expr::TRUE, Rc::unwrap_or_clone);
        Ok(())
    }
}
