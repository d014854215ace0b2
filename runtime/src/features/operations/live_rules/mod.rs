//! Rules that change while the broker runs: those of the file that `--config` names, and those that
//! the command `rule.put` has stored.

mod commands;
mod file;
mod keys;
mod trying;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use self::keys::Keys;
use crate::features::common::rules::{Route, Rule, Rules, Trial};
use crate::host;
use crate::plugin::{Context, Define, Env, Feature, Lifecycle, Reload, Service};
use crate::storage::{Record, TableName};
use crate::types::event::Event;
use crate::types::refusal::StartError;
use crate::types::registry::Capability;
use crate::types::time::Time;

/// By its name, a rule's keys as JSON.
const STORED: TableName = TableName("live-rules");
const STATE: TableName = TableName("live-rule-operators");
/// Each event's topic is held against each rule's.
const MOST_RULES: usize = 1000;

/// The live rules, at work beside those of the product file.
pub struct LiveRules {
    running: Rules,
    trial: Trial,
    of_file: Vec<Live>,
    of_commands: BTreeMap<String, Live>,
    /// The names of stored rules that could not be put in force.
    inactive: BTreeSet<String>,
    /// The product file's rules, which a cycle may lead through.
    compiled: Vec<(Rc<str>, Route)>,
    can_retain: bool,
}

#[derive(Clone)]
struct Live {
    /// What messages call it.
    label: Rc<str>,
    keys: Keys,
    rule: Rule,
}

impl Feature for LiveRules {
    fn new((): &(), env: &mut Env) -> Result<Self, StartError> {
        let mut live = Self {
            running: Rules::new(&(), env)?.storing_in(STATE),
            trial: Trial::new(env)?,
            of_file: Vec::new(),
            of_commands: BTreeMap::new(),
            inactive: BTreeSet::new(),
            compiled: Vec::new(),
            can_retain: env.registry.has(Capability::RetainedMessages),
        };
        live.of_file = file::read()?;
        env.note_configured("live-rules", !live.of_file.is_empty());
        Ok(live)
    }
}

/// It takes the product file's rules only to look for cycles.
impl Define<Vec<Rule>> for LiveRules {
    fn define(&mut self, rules: Vec<Rule>) -> Result<(), StartError> {
        let label = |number| format!("rule {number} of the product file").into();
        self.compiled =
            rules.iter().zip(1..).map(|(it, number)| (label(number), it.route())).collect();
        self.enforce(self.of_file.clone()).map_err(StartError)
    }
}

impl LiveRules {
    fn all(&self) -> impl Iterator<Item = &Live> {
        self.of_file.iter().chain(self.of_commands.values())
    }

    /// Puts these rules in the place of the live ones, unless one is wrong.
    fn enforce(&mut self, rules: Vec<Live>) -> Result<(), String> {
        if rules.len() > MOST_RULES {
            return Err(format!("a broker has at most {MOST_RULES} live rules"));
        } else if let Some(live) = rules.iter().find(|it| it.rule.retain && !self.can_retain) {
            return Err(format!("{}: `retain` needs the feature `retained`", live.label));
        }
        let own = rules.iter().map(|live| (Rc::clone(&live.label), live.rule.route()));
        let (labels, routes): (Vec<_>, Vec<_>) = own.chain(self.compiled.iter().cloned()).unzip();
        if let Some(cycle) = Route::find_cycle(&routes) {
            let labels = Vec::from_iter(cycle.iter().chain(&cycle[..1]).map(|it| &*labels[*it]));
            return Err(format!(
                "an event could go round for ever: {}. Narrow a `topic`, or publish under a prefix \
                 that none of these takes",
                labels.join(" -> ")
            ));
        }
        self.running.replace(rules.into_iter().map(|live| (live.label, live.rule)).collect())
    }

    fn recover(&mut self, cx: &mut Context<'_>) {
        let stored =
            Vec::from_iter(cx.recover(STORED).into_iter().map(|Record { key, value, .. }| {
                let name = String::from_utf8_lossy(&key).into_owned();
                let keys = serde_json::from_slice::<Keys>(&value).map_err(|it| it.to_string());
                let live = keys.and_then(|keys| keys.read(label_of(&name)));
                (name, live)
            }));
        let whole = stored.iter().map(|(name, live)| Some((name.clone(), live.clone().ok()?)));
        if whole.collect::<Option<_>>().is_some_and(|all| self.enforce_commands(all).is_ok()) {
            return;
        }
        for (name, live) in stored {
            // It stays in the store, for a product or a file with which it works again.
            if let Err(why) = live.and_then(|live| self.put(&name, live)) {
                log::error!("the stored rule {name:?} is not in force: {why}");
                self.inactive.insert(name);
            }
        }
    }

    fn put(&mut self, name: &str, live: Live) -> Result<(), String> {
        let mut of_commands = self.of_commands.clone();
        of_commands.insert(name.to_owned(), live);
        self.enforce_commands(of_commands)
    }

    fn enforce_commands(&mut self, of_commands: BTreeMap<String, Live>) -> Result<(), String> {
        self.enforce(self.of_file.iter().chain(of_commands.values()).cloned().collect())?;
        self.of_commands = of_commands;
        Ok(())
    }
}

fn label_of(name: &str) -> Rc<str> {
    format!("rule {name:?}").into()
}

impl Reload for LiveRules {
    fn reload(&mut self, (): &(), cx: &mut Context<'_>) -> Result<(), StartError> {
        if host::is_config_refused() {
            return Ok(());
        }
        let of_file = file::read()?;
        let all = of_file.iter().chain(self.of_commands.values()).cloned().collect();
        self.enforce(all).map_err(StartError)?;
        self.of_file = of_file;
        self.running.store_state(cx);
        Ok(())
    }
}

impl Service for LiveRules {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        if let Lifecycle::Started = event {
            self.recover(cx);
        }
        self.running.lifecycle(event, cx);
    }

    fn deadline(&self) -> Option<Time> {
        self.running.deadline()
    }

    #[inline]
    fn published(&mut self, event: &Event<'_>, cx: &mut Context<'_>) {
        self.running.published(event, cx);
    }
}
