//! Session scopes, which keep one activity's events apart from another's.
//!
//! They only narrow: an event in one must still find a way through the graph, so that none is a
//! tunnel through a boundary.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use foldhash::HashMap;

use crate::plugin::Context;
use crate::storage::record::{RecordReader, RecordWriter};
use crate::storage::{Change, Record, StoreError, TableName};
use crate::types::event::Identity;
use crate::types::refusal::Refusal;
use crate::types::time::Time;

/// By the scope's name, and the member.
const MEMBERS: TableName = TableName("session-scopes");
const MAX_PER_CLIENT: usize = 1000;
/// What a member takes beside its names, if it has its scope to itself.
const MEMBER_OVERHEAD: usize = 768;

/// A client id and its user, so that a client which comes back is a member still.
type Client = (Box<str>, Option<Box<str>>);

fn client_of(identity: &Identity) -> Client {
    (identity.client().into(), identity.user().map(Box::from))
}

/// About what a client takes for each scope that it is in.
fn memory_of((client, user): &Client) -> u64 {
    (MEMBER_OVERHEAD + 2 * (client.len() + user.as_deref().map_or(0, str::len))) as u64
}

struct SessionScope {
    until: Time,
    opener: Option<Client>,
    members: BTreeSet<Client>,
}

#[derive(Default)]
pub(super) struct SessionScopes {
    by_name: HashMap<Rc<str>, SessionScope>,
    /// Those that each client is in, the one that it joined last at the end.
    joined: HashMap<Client, Vec<Rc<str>>>,
    by_end: BTreeSet<(Time, Rc<str>)>,
    members: usize,
    memory: u64,
    /// Keyed at random, since to know a name is the right to join.
    namer: RandomState,
}

impl SessionScopes {
    pub fn recover(&mut self, cx: &mut Context<'_>) -> Result<(), StoreError> {
        let read = |record: &Record| {
            let (mut key, mut value) = (RecordReader(&record.key), RecordReader(&record.value));
            let name = Rc::<str>::from(key.text()?);
            let client: Client =
                (key.text()?.into(), key.optional(RecordReader::text)?.map(Box::from));
            Some((
                value.number()?,
                name,
                client,
                Time::from_millis(value.number()?),
                value.byte()? != 0,
            ))
        };
        let records = cx.recover(MEMBERS);
        let all = records.iter().map(|record| read(record).ok_or_else(|| record.damage()));
        let mut all = all.collect::<Result<Vec<_>, _>>()?;
        all.sort_unstable();
        for (_, name, client, until, is_opener) in all {
            self.insert(name, client, until, is_opener);
        }
        Ok(())
    }

    /// The scope in which a client's event is published, and when that ends. `named` is the event's
    /// property `sessionscope`.
    pub fn choose(
        &self,
        client: &Identity,
        named: Option<&str>,
    ) -> Result<Option<(&str, Time)>, Refusal> {
        let name = match named {
            Some("") => None,
            Some(name) if self.has_member(name, client) => Some(name),
            Some(_) => return Err(not_joined()),
            None if self.joined.is_empty() => None,
            None => self.joined.get(&client_of(client)).and_then(|all| all.last()).map(|it| &**it),
        };
        Ok(name
            .and_then(|name| self.by_name.get_key_value(name))
            .map(|(name, it)| (&**name, it.until)))
    }

    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// Whether an event is in a session scope only if it names one.
    #[inline]
    pub fn has_no_joiners(&self) -> bool {
        self.joined.is_empty()
    }

    pub fn has_member(&self, name: &str, client: &Identity) -> bool {
        self.by_name.get(name).is_some_and(|it| it.members.contains(&client_of(client)))
    }

    /// Opens a scope with `client` in it, and gives its name.
    pub fn open(
        &mut self,
        client: &Identity,
        until: Time,
        most: usize,
        cx: &mut Context<'_>,
    ) -> Result<Rc<str>, Refusal> {
        let serial = cx.new_serial();
        let [high, low] = [0, 1].map(|half| self.namer.hash_one((serial, half)));
        let name = Rc::from(format!("{high:016x}{low:016x}"));
        self.add(&name, client_of(client), (until, true), most, cx).map(|()| name)
    }

    /// Joining again makes it the client's current one.
    pub fn join(
        &mut self,
        name: &str,
        client: &Identity,
        most: usize,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let (name, session) = (self.by_name.get_key_value(name))
            .ok_or_else(|| Refusal::invalid("no such session scope is open"))?;
        let (name, client) = (Rc::clone(name), client_of(client));
        let terms = (session.until, session.opener.as_ref() == Some(&client));
        self.add(&name, client, terms, most, cx)
    }

    fn add(
        &mut self,
        name: &Rc<str>,
        client: Client,
        (until, is_opener): (Time, bool),
        most: usize,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        let own = self.joined.get(&client).map_or(&[][..], Vec::as_slice);
        if !own.contains(name) {
            if own.len() >= MAX_PER_CLIENT {
                return Err(Refusal::limit(format!(
                    "a client may be in {MAX_PER_CLIENT} session scopes"
                )));
            }
            if self.members >= most {
                return Err(Refusal::limit(format!(
                    "too many: `scopes.max-session-members` is {most}"
                )));
            }
            cx.check_memory(own.len() as u64 * memory_of(&client))?;
        }
        if cx.store_is_persistent() {
            let value = RecordWriter::default().number(cx.new_serial()).number(until.as_millis());
            let value = value.byte(is_opener.into()).finish();
            cx.write(Change::Put(Record { table: MEMBERS, key: key_of(name, &client), value }));
        }
        self.insert(Rc::clone(name), client, until, is_opener);
        Ok(())
    }

    fn insert(&mut self, name: Rc<str>, client: Client, until: Time, is_opener: bool) {
        self.by_end.insert((until, Rc::clone(&name)));
        let new = || SessionScope { until, opener: None, members: BTreeSet::new() };
        let session = self.by_name.entry(Rc::clone(&name)).or_insert_with(new);
        if is_opener {
            session.opener = Some(client.clone());
        }
        if session.members.insert(client.clone()) {
            self.members += 1;
            self.memory += memory_of(&client);
        }
        let own = self.joined.entry(client).or_default();
        own.retain(|other| *other != name);
        own.push(name);
    }

    /// The last to leave closes it.
    pub fn leave(
        &mut self,
        name: &str,
        client: &Identity,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if !self.has_member(name, client) {
            return Err(not_joined());
        }
        self.remove(name, &client_of(client), cx);
        Ok(())
    }

    pub fn close(
        &mut self,
        name: &str,
        client: &Identity,
        cx: &mut Context<'_>,
    ) -> Result<(), Refusal> {
        if self.by_name.get(name).is_none_or(|it| it.opener != Some(client_of(client))) {
            return Err(Refusal::not_authorized("it is not open, or another client has opened it"));
        }
        self.end(name, cx);
        Ok(())
    }

    pub fn deadline(&self) -> Option<Time> {
        self.by_end.first().map(|(until, _)| *until)
    }

    /// Closes those whose time is up.
    pub fn tick(&mut self, cx: &mut Context<'_>) {
        while let Some((_, name)) = self.by_end.first().filter(|it| it.0 <= cx.now()).cloned() {
            log::info!("a session scope has come to the end of its lifetime");
            self.end(&name, cx);
            if cx.is_out_of_time() {
                break;
            }
        }
    }

    fn end(&mut self, name: &str, cx: &mut Context<'_>) {
        let Some((name, session)) = self.by_name.remove_entry(name) else { return };
        session.members.into_iter().for_each(|client| self.forget(&name, &client, cx));
        self.by_end.remove(&(session.until, name));
    }

    fn remove(&mut self, name: &str, client: &Client, cx: &mut Context<'_>) {
        let Some(session) = self.by_name.get_mut(name) else { return };
        session.members.remove(client);
        if session.opener.as_ref() == Some(client) {
            session.opener = None;
        }
        if session.members.is_empty() {
            self.by_end.remove(&(session.until, name.into()));
            self.by_name.remove(name);
        }
        self.forget(name, client, cx);
    }

    /// Removes what is counted, indexed and stored of a former member.
    fn forget(&mut self, name: &str, client: &Client, cx: &mut Context<'_>) {
        self.members -= 1;
        self.memory -= memory_of(client);
        if let Some(own) = self.joined.get_mut(client) {
            own.retain(|other| **other != *name);
            if own.is_empty() {
                self.joined.remove(client);
            }
        }
        if cx.store_is_persistent() {
            cx.write(Change::Delete(MEMBERS, key_of(name, client)));
        }
    }
}

fn key_of(name: &str, (client, user): &Client) -> Vec<u8> {
    let key = RecordWriter::default().bytes(name).bytes(&**client);
    key.optional(user.as_deref(), RecordWriter::bytes).finish()
}

fn not_joined() -> Refusal {
    Refusal::not_authorized("the client is in no such session scope")
}
