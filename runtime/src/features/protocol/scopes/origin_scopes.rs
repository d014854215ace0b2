//! The text of an event's origin scopes: `SCOPE,SCOPE`, and then `/SESSION` if it is in a session scope.

use std::rc::Rc;

use crate::types::event::{Event, Identity, OriginScopes, SharedEvent};

/// Where an event was published.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// The names of its publisher's scopes, between commas.
    pub scope_set: &'a str,
    pub session: Option<&'a str>,
}

impl<'a> Place<'a> {
    /// What was stored before the broker had scopes is in none.
    pub fn of(publisher: &'a Identity) -> Self {
        let text = publisher.origin_scopes.as_ref().map_or("", |origin_scopes| &origin_scopes.0);
        let (scope_set, session) =
            text.split_once('/').map_or((text, None), |it| (it.0, Some(it.1)));
        Self { scope_set, session }
    }

    pub fn scopes(self) -> impl Iterator<Item = &'a str> {
        self.scope_set.split(',')
    }

    /// `client`, as the publisher of events from here.
    pub fn stamp(self, client: &Identity) -> Rc<Identity> {
        let text =
            self.session.map_or(self.scope_set.into(), |it| [self.scope_set, it].join("/").into());
        Rc::new(Identity {
            origin_scopes: Some(OriginScopes(text)),
            ..Identity::new(client.client(), client.user())
        })
    }

    fn move_here(self, event: &Event<'_>) -> SharedEvent {
        event.attributed_to(&self.stamp(event.publisher())).share()
    }
}

/// One copy for each scope of its publisher's.
pub(super) fn split(event: SharedEvent) -> Vec<SharedEvent> {
    let view = event.view();
    let place = Place::of(view.publisher());
    if !place.scope_set.contains(',') {
        return vec![event.clone()];
    }
    place.scopes().map(|scope_set| Place { scope_set, ..place }.move_here(&view)).collect()
}

/// Copies have one version. Those that have not been replaced since are one event again, so that
/// it arrives once.
pub(super) fn gather(page: &mut Vec<(u64, SharedEvent)>) {
    for same_topic in page.chunk_by_mut(|a, b| a.1.topic() == b.1.topic()) {
        same_topic.sort_by_key(|(version, _)| *version);
    }
    page.dedup_by(|(version, copy), (kept_version, kept)| {
        let is_copy = version == kept_version && copy.topic() == kept.topic();
        if is_copy {
            let copy = copy.view();
            let place = Place::of(copy.publisher());
            let scope_set =
                &[Place::of(kept.view().publisher()).scope_set, place.scope_set].join(",");
            *kept = Place { scope_set, ..place }.move_here(&copy);
        }
        is_copy
    });
}
