//! Rules on a simulated clock, without a broker.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Rule, Rules};
use crate::plugin::{Env, Feature};
use crate::types::event::SharedEvent;
use crate::types::refusal::StartError;
use crate::types::time::Time;

/// The most events that one trial may publish.
const MOST_PUBLISHED: usize = 100_000;

/// Runs rules, and keeps what they publish.
pub struct Trial {
    rules: Rules,
    published: Vec<(Time, SharedEvent)>,
}

impl Trial {
    /// One without rules, which has the formats and operators of `env`.
    pub fn new(env: &mut Env) -> Result<Self, StartError> {
        Ok(Self { rules: Rules::new(&(), env)?, published: Vec::new() })
    }

    /// Starts these rules, each with its label.
    pub fn load(&mut self, rules: Vec<(Rc<str>, Rule)>) -> Result<(), String> {
        self.rules.replace(rules)
    }

    /// Moves the clock to `now`, and publishes `event` then.
    pub fn publish(&mut self, now: Time, event: &SharedEvent) {
        self.advance(now);
        let mut caused = VecDeque::new();
        self.rules.offer(&event.view(), now, &mut |it| caused.push_back(it));
        self.follow(caused, now);
    }

    /// Moves the clock to `end`, and gives all that the rules have published, with its time. The rules
    /// and their state are then gone.
    pub fn finish(&mut self, end: Time) -> Vec<(Time, SharedEvent)> {
        self.advance(end);
        _ = self.rules.replace(Vec::new());
        std::mem::take(&mut self.published)
    }

    fn advance(&mut self, end: Time) {
        while self.published.len() < MOST_PUBLISHED
            && let Some(due) = self.rules.instances.deadline().filter(|due| *due <= end)
        {
            let mut caused = VecDeque::new();
            self.rules.tick(due, &mut |it| caused.push_back(it));
            self.follow(caused, due);
        }
    }

    fn follow(&mut self, mut caused: VecDeque<SharedEvent>, now: Time) {
        while self.published.len() < MOST_PUBLISHED
            && let Some(event) = caused.pop_front()
        {
            self.rules.offer(&event.view(), now, &mut |it| caused.push_back(it));
            self.published.push((now, event));
        }
    }
}
