//! Mosquitto, and the broker that `infer` makes of the same files, get the same probes and must
//! give the same answers.

mod bridges;
mod client_probes;
mod link_probes;
mod listeners;
mod secure;
mod site;

use std::collections::BTreeSet;

/// What a broker has answered, a fact to a line.
#[derive(Default)]
struct Answers(BTreeSet<String>);

impl Answers {
    fn add(&mut self, fact: String) {
        self.0.insert(fact);
    }

    /// Expects the inferred broker's answers to be these, which are Mosquitto's.
    #[track_caller]
    fn and_so_does(self, ours: &Self) -> Self {
        let theirs = self.0.difference(&ours.0).map(|it| format!("only Mosquitto: {it}"));
        let ours = ours.0.difference(&self.0).map(|it| format!("only ours: {it}"));
        let differences = Vec::from_iter(theirs.chain(ours));
        assert!(differences.is_empty(), "{}", differences.join("\n"));
        self
    }

    /// Expects each of `facts` to begin an answer, which shows that the probes have met the case.
    #[track_caller]
    fn has(self, facts: &[&str]) -> Self {
        for fact in facts {
            assert!(self.0.iter().any(|it| it.starts_with(fact)), "no `{fact}` in {:#?}", self.0);
        }
        self
    }

    /// Expects none of `facts` to begin an answer.
    #[track_caller]
    fn lacks(self, facts: &[&str]) -> Self {
        for fact in facts {
            assert_eq!(self.0.iter().find(|it| it.starts_with(fact)), None);
        }
        self
    }
}
