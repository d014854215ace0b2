//! Turns a client's roles into the lines of an ACL file.
//!
//! The plug-in has a list of rules each for publishing, subscribing and receiving, in which the
//! first match decides. An ACL file has no order, and its `deny` bars both reading and writing. So
//! a rule that allows becomes a grant, and what an earlier rule takes out of it becomes a `deny`.

use std::collections::BTreeSet;

use super::filter::Filter;

/// The only `$` topic of Mosquitto's own that clients may write.
const BRIDGE_STATE: &str = "$SYS/broker/connection/+/state";

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub filter: Filter,
    pub allows: bool,
}

/// Each list is in the order in which it is asked.
#[derive(Debug, Default)]
pub(super) struct Role {
    pub send: Vec<Rule>,
    pub receive: Vec<Rule>,
    /// For subscriptions to just that filter. They are asked before the patterns.
    pub literals: Vec<Rule>,
    /// For subscriptions within that filter.
    pub patterns: Vec<Rule>,
    pub allows_wildcards: bool,
}

/// What holds where no rule matches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Defaults {
    pub send: bool,
    pub receive: bool,
    pub subscribe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    Write,
}

impl Access {
    pub fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

/// One client's part of an ACL file. It never gives more than the roles did.
#[derive(Debug, Default)]
pub(super) struct Rights {
    pub grants: BTreeSet<(Access, Filter)>,
    pub denials: BTreeSet<Filter>,
    /// What the roles gave and these lines do not, each as the end of a sentence about the client.
    pub losses: BTreeSet<String>,
}

impl Rights {
    pub fn of(user: Option<&str>, roles: &[&Role], defaults: Defaults) -> Self {
        let [send, receive, subscribe] = lists(user, roles, defaults);
        let mut rights = Self::default();

        let mut reads = BTreeSet::new();
        for subscribed in subscribe.grants() {
            reads.extend(receive.grants().filter_map(|it| it.intersection(subscribed)));
        }
        if roles.iter().any(|it| !it.allows_wildcards) {
            // Here any client may use a wildcard, and would learn topics that it had to know.
            for lost in reads.iter().filter(|it| it.has_wildcards()) {
                rights.losses.insert(format!("may not read `{lost}`: wildcards cannot be barred"));
            }
            reads.retain(|it| !it.has_wildcards());
        }
        rights.grant(Access::Read, reads.clone(), &[&receive, &subscribe]);
        rights.grant(Access::Write, send.grants().cloned().collect(), &[&send]);

        let wanted = reads.iter().map(|it| (Access::Read, it));
        let wanted = Vec::from_iter(wanted.chain(send.grants().map(|it| (Access::Write, it))));
        for denial in &rights.denials {
            for (access, grant) in &wanted {
                let Some(lost) = grant.for_any_client().intersection(denial) else { continue };
                let was_allowed = match access {
                    Access::Read => receive.allows(&lost) && subscribe.allows(&lost),
                    Access::Write => send.allows(&lost),
                };
                if was_allowed {
                    let access = access.word();
                    rights.losses.insert(format!(
                        "may not {access} `{lost}`: a `deny` bars reading and writing, and beats \
                         any priority"
                    ));
                }
            }
        }
        for barred in subscribe.exceptions().filter(|it| receive.allows(it)) {
            rights.losses.insert(format!(
                "may not read `{barred}` by any filter, where Mosquitto refused only some"
            ));
        }
        rights
    }

    /// Grants `filters`, but for what one of `lists` excepts from them.
    fn grant(&mut self, access: Access, mut filters: BTreeSet<Filter>, lists: &[&Rules]) {
        let exceptions = Vec::from_iter(lists.iter().flat_map(|it| it.exceptions()));
        // The plug-in's commands are not here, and no role was meant to give ours.
        filters.retain(|it| !matches!(it.system_root(), Some("$CONTROL" | "$cmd")));
        for filter in &filters {
            if !filters.iter().any(|other| other != filter && other.covers(filter)) {
                let wide = filter.for_any_client();
                self.denials.extend(exceptions.iter().filter_map(|it| it.intersection(&wide)));
                self.grants.insert((access, filter.clone()));
            }
        }
    }

    /// Whether it has all that a grant would give it.
    pub fn include(&self, access: Access, filter: &Filter) -> bool {
        self.grants.iter().any(|(own, grant)| *own == access && grant.covers(filter))
    }
}

/// The rules for sending, receiving and subscribing, each with its default at the end.
fn lists(user: Option<&str>, roles: &[&Role], defaults: Defaults) -> [Rules; 3] {
    // A rule that denies must hold for every client id.
    let own = |rule: &Rule| {
        let filter = if rule.allows { rule.filter.clone() } else { rule.filter.for_any_client() };
        Some(Rule { filter: filter.for_user(user)?, allows: rule.allows })
    };
    let mut send = Vec::from_iter(roles.iter().flat_map(|it| &it.send).filter_map(own));
    let mut receive = Vec::from_iter(roles.iter().flat_map(|it| &it.receive).filter_map(own));
    let allows_wildcards = roles.iter().all(|it| it.allows_wildcards);
    let mut subscriptions = Vec::new();
    for role in roles {
        // `%c` is plain text in a literal, and one with a wildcard is of no use if those are refused.
        let is_usable = |it: &&Rule| {
            !it.filter.has_client_id() && (allows_wildcards || !it.filter.has_wildcards())
        };
        subscriptions.extend(role.literals.iter().filter(is_usable).cloned());
        subscriptions.extend(role.patterns.iter().filter_map(own));
    }

    // A default reaches the `$` topics too, and so does a wildcard that bars subscriptions.
    let named = receive.iter().chain(&subscriptions).filter_map(|it| it.filter.system_root());
    let roots = BTreeSet::from_iter(named.chain(["$SYS"]).map(str::to_owned));
    let with_roots = |Rule { filter, allows }| {
        let under = Vec::from_iter(roots.iter().filter_map(|root| filter.under(root)));
        under.into_iter().chain([filter]).map(move |filter| Rule { filter, allows })
    };
    let mut subscribe = Vec::new();
    for rule in subscriptions {
        if rule.allows { subscribe.push(rule) } else { subscribe.extend(with_roots(rule)) }
    }
    let otherwise = |filter, allows| Rule { filter: Filter::new(filter), allows };
    send.extend(["#", BRIDGE_STATE].map(|it| otherwise(it, defaults.send)));
    receive.extend(with_roots(otherwise("#", defaults.receive)));
    subscribe.extend(with_roots(otherwise("#", defaults.subscribe)));
    [send, receive, subscribe].map(Rules)
}

/// Rules of which the first that matches decides.
struct Rules(Vec<Rule>);

impl Rules {
    /// Whether the first rule that speaks of all these topics allows them.
    fn allows(&self, topics: &Filter) -> bool {
        let first = self.0.iter().find(|it| it.filter.for_any_client().covers(topics));
        first.is_some_and(|it| it.allows)
    }

    /// The rules that allow and that no single earlier one hides, each with those before it.
    fn in_force(&self) -> impl Iterator<Item = (&Filter, &[Rule])> {
        let allowing = self.0.iter().enumerate().filter(|(_, rule)| rule.allows);
        let with_earlier = allowing.map(|(position, rule)| (&rule.filter, &self.0[..position]));
        with_earlier.filter(|(filter, earlier)| !earlier.iter().any(|it| it.filter.covers(filter)))
    }

    fn grants(&self) -> impl Iterator<Item = &Filter> {
        self.in_force().map(|(filter, _)| filter)
    }

    /// The parts of the grants that an earlier rule denies.
    fn exceptions(&self) -> impl Iterator<Item = Filter> {
        self.in_force().flat_map(|(grant, earlier)| {
            let denying = earlier.iter().enumerate().filter(|(_, rule)| !rule.allows);
            denying.filter_map(move |(position, rule)| {
                let part = rule.filter.intersection(&grant.for_any_client())?;
                let is_decided = earlier[..position].iter().any(|it| it.filter.covers(&part));
                (!is_decided).then_some(part)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use brokersmith_runtime::wiring::topics::matches;

    use super::*;

    const FILTERS: [&str; 12] =
        ["#", "+", "a", "a/#", "a/+", "a/b", "+/b", "a/b/#", "a/%u", "a/%c/#", "$SYS/#", "$SYS/b"];
    const TOPICS: [&str; 10] =
        ["a", "x", "a/b", "a/x", "x/b", "a/b/x", "a/user", "a/id/x", "$SYS/b", "$SYS/x"];

    fn is_match(filter: &Filter, topic: &str, id: &str) -> bool {
        matches(&filter.to_string().replace("%u", "user").replace("%c", id), topic)
    }

    #[test]
    fn the_lines_never_give_more_than_the_rules_and_say_when_they_give_less() {
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let mut exact = 0;
        for _ in 0..3000 {
            let [send, receive, patterns] = [(); 3].map(|()| {
                let count = below(5);
                let rule =
                    |_| Rule { filter: Filter::new(FILTERS[below(12)]), allows: below(3) > 0 };
                Vec::from_iter((0..count).map(rule))
            });
            let role = Role { send, receive, patterns, literals: vec![], allows_wildcards: true };
            let [send, receive, subscribe] = [(); 3].map(|()| below(2) > 0);
            let rights = Rights::of(Some("user"), &[&role], Defaults { send, receive, subscribe });
            let mut rules = [&role.send, &role.receive, &role.patterns].into_iter().flatten();
            let is_exact = rights.losses.is_empty() && !rules.any(|it| it.filter.has_client_id());
            exact += usize::from(is_exact);

            for (topic, id) in TOPICS.into_iter().flat_map(|it| [(it, "id"), (it, "b")]) {
                let first = |rules: &[Rule], default| {
                    let first = rules.iter().find(|it| is_match(&it.filter, topic, id));
                    first.map_or(default, |it| it.allows)
                };
                let reads = first(&role.receive, receive) && first(&role.patterns, subscribe);
                for (access, theirs) in
                    [(Access::Read, reads), (Access::Write, first(&role.send, send))]
                {
                    let ours =
                        rights.grants.iter().any(|it| it.0 == access && is_match(&it.1, topic, id))
                            && !rights.denials.iter().any(|it| is_match(it, topic, id));
                    let may_differ = theirs && (!is_exact || topic.starts_with('$'));
                    assert!(
                        ours == theirs || may_differ,
                        "{access:?} {topic}: {role:?} {rights:?}"
                    );
                }
            }
        }
        assert!(exact > 300, "{exact}");
    }
}
