//! What neighbours are told: wants, advertisements, and who else there is.

use std::rc::Rc;
use std::time::Duration;

use super::link::{Link, WINDOW};
use super::notes::Note;
use super::told::Told;
use super::wants::{Shared, Want};
use super::{Links, Shape, is_link};
use crate::host::net::dial::Remote;
use crate::mqtt_codec::{Decoded, Violation, code};
use crate::plugin::{Context, Ticket};
use crate::types::ids::{SessionId, SubscriptionId};
use crate::types::time::Time;
use crate::types::topics;

/// A subscription is answered after this long, even if a neighbour has yet to confirm it.
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_DEPTH: usize = 255;

pub(super) const LOOP: Violation = Violation {
    code: code::CLIENT_ID_NOT_VALID,
    why: "the link would close a loop, or two brokers have the same `federation.name`",
};

/// A subscription that waits until each of these links has confirmed so many wants.
pub(super) struct Confirmation {
    ticket: Ticket,
    pub until: Time,
    counts: Vec<(usize, u64)>,
}

impl Link {
    /// Brings what the neighbour is told of one want up to date.
    fn consider(&mut self, want: &Rc<Want>, shared: Option<&Shared>, advertised: &[String]) {
        let (Some(told), Some(session)) = (&mut self.told, self.session) else { return };
        let is_wanted = shared.is_some_and(|shared| shared.is_wanted_beside(session))
            && advertised.iter().any(|filter| topics::overlap(filter, &want.topic));
        told.set(want, is_wanted);
    }

    /// Writes the wants that the neighbour has room for.
    pub(super) fn write_wants(&mut self) {
        while self.written < self.confirmed + u64::from(WINDOW)
            && let Some(note) = self.told.as_mut().and_then(|told| told.unsent.pop_front())
        {
            self.written += u64::from(matches!(note, Note::Want(_)));
            self.tell(&note);
        }
    }
}

impl Links {
    pub(super) fn subscribed(
        &mut self,
        session: SessionId,
        id: SubscriptionId,
        cx: &mut Context<'_>,
    ) {
        let source = is_link(cx.session(session).identity()).then_some(session);
        let interest = cx.interest(id);
        if topics::is_system(interest.topic) || (source.is_some() && self.plan.shape == Shape::Mesh)
        {
            return;
        }
        let want = Want::new(interest.topic, interest.filter.map(|filter| &**filter));
        let want = self.wants.add(id, want, source);
        self.reconsider(&want);
        // So that whatever is published after the answer, on whichever broker, arrives.
        let open = self.links.iter().filter(|(_, link)| link.is_open() && link.session != source);
        let counts = open.filter_map(|(key, link)| {
            Some((key, link.told.as_ref()?.count)).filter(|(_, count)| *count > link.confirmed)
        });
        let counts = Vec::from_iter(counts);
        if !counts.is_empty() {
            let (ticket, until) = (cx.defer(), cx.now() + CONFIRM_TIMEOUT);
            self.confirmations.push_back(Confirmation { ticket, until, counts });
        }
    }

    pub(super) fn reconsider(&mut self, want: &Rc<Want>) {
        for (_, link) in &mut self.links {
            let advertised = link.session.and_then(|session| self.advertised.get(&session));
            link.consider(want, self.wants.get(&want.name), advertised.map_or(&[], |all| all));
        }
    }

    /// Answers the subscriptions that have nothing more to wait for.
    pub(super) fn confirm(&mut self, cx: &mut Context<'_>) {
        let is_done = |&(key, count): &(usize, u64)| {
            self.links.get(key).is_none_or(|link| !link.is_open() || link.confirmed >= count)
        };
        // Not in order: one that waits for a neighbour must not hold up that neighbour's own.
        for it in std::mem::take(&mut self.confirmations) {
            if it.until <= cx.now() || it.counts.iter().all(is_done) {
                cx.complete(it.ticket, Ok(()));
            } else {
                self.confirmations.push_back(it);
            }
        }
    }

    /// Takes a neighbour's advertisements. The first let its wants be sent.
    pub(super) fn take_advertisements(&mut self, key: usize, filters: Vec<String>) -> Decoded<()> {
        if filters.iter().any(|it| topics::is_system(it) || topics::check_filter(it).is_err()) {
            return Err(Violation::malformed("an advertisement is no topic filter"));
        }
        let link = &mut self.links[key];
        let is_first = link.told.is_none();
        link.told.get_or_insert_with(Told::default);
        self.wants.iter().for_each(|shared| link.consider(&shared.want, Some(shared), &filters));
        if let Some(told) = link.told.as_mut().filter(|_| is_first) {
            told.unsent.push_back(Note::Complete);
        }
        self.advertised.extend(link.session.map(|session| (session, filters)));
        self.advertise();
        if is_first && self.links[key].is_ours {
            self.recall_postponed(key);
        }
        Ok(())
    }

    /// Tells each neighbour what may come from this side of its link, if that has changed.
    pub(super) fn advertise(&mut self) {
        let is_tree = self.plan.shape == Shape::Tree;
        // A child says nothing until it knows that its parent is not below it.
        let may_hear = |link: &Link| !(is_tree && link.is_ours && self.ancestors.is_empty());
        for (_, link) in self.links.iter_mut().filter(|(_, it)| it.is_open() && may_hear(it)) {
            let others =
                self.advertised.iter().filter(|(of, _)| is_tree && Some(**of) != link.session);
            let all = self.plan.advertise.iter().chain(others.flat_map(|(_, filters)| filters));
            let mut all = topics::widest(all.map(String::as_str));
            all.sort_unstable();
            if link.offered.as_ref().is_none_or(|offered| *offered != all) {
                let all = Vec::from_iter(all.into_iter().map(str::to_owned));
                link.tell(&Note::Advertise(all.clone()));
                link.offered = Some(all);
            }
        }
    }

    /// Takes the parent's ancestors, or with `None` its loss, and tells the children.
    pub(super) fn take_ancestors(&mut self, line: Option<Vec<String>>) -> Decoded<()> {
        let line = line.unwrap_or_default();
        if line.contains(&self.name) || line.len() > MAX_DEPTH {
            return Err(LOOP);
        }
        self.ancestors = line;
        let note = Note::Ancestors(self.ancestors.clone());
        self.links
            .iter_mut()
            .filter(|(_, it)| !it.is_ours)
            .for_each(|(_, child)| child.tell(&note));
        self.advertise();
        Ok(())
    }

    /// Tells a new peer of the others.
    pub(super) fn introduce(&mut self, key: usize, endpoint: Option<(u16, bool)>) {
        let link = &mut self.links[key];
        let remote = link.ip.zip(endpoint).map(|(ip, (port, is_tls))| {
            Remote { is_tls, host: ip.to_canonical().to_string(), port }.to_string()
        });
        link.address = link.address.take().or(remote);
        let Some(own) = Some(link.name.clone()).zip(link.address.clone()) else { return };
        let (own, mut theirs) = (Note::Peer(own.0, own.1), Vec::new());
        for (_, other) in self.links.iter_mut().filter(|(other, it)| *other != key && it.is_open())
        {
            theirs.extend(other.address.clone().map(|it| Note::Peer(other.name.clone(), it)));
            other.tell(&own);
        }
        theirs.iter().for_each(|note| self.links[key].tell(note));
    }
}
