//! What a `mosquitto.db` holds, with the references between its chunks resolved.

use foldhash::{HashMap, HashSet};

use super::chunks::{
    BadFile, Chunk, Chunks, Client, Exchange, HEADER_LENGTH, Message, Subscription,
};
use super::summary::shown;

/// It borrows from the file's bytes, and keeps their order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Database<'a> {
    /// Each stands here once, however many sessions have it. Others refer to its position.
    pub messages: Vec<Message<'a>>,
    /// A message is `None` if Mosquitto did not write it, as with those that it denied.
    pub retained: Vec<Option<usize>>,
    pub sessions: Vec<Session<'a>>,
    pub subscriptions: Vec<Subscription<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Session<'a> {
    pub client: Client<'a>,
    /// Each with its message, as for [`Database::retained`].
    pub exchanges: Vec<(Option<usize>, Exchange)>,
}

impl<'a> Database<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self, BadFile> {
        let mut chunks = Chunks::of(file)?;
        match chunks.next()? {
            Some((_, Chunk::Configuration)) => {}
            Some((at, _)) => return Err(BadFile::Damaged(at, "should be the configuration")),
            None => return Err(BadFile::CutShort(HEADER_LENGTH)),
        }
        let (mut database, mut positions) = (Self::default(), HashMap::default());
        while let Some((at, chunk)) = chunks.next()? {
            let damage = |why| Err(BadFile::Damaged(at, why));
            match chunk {
                Chunk::Configuration => return damage("repeats the configuration"),
                Chunk::Message(id, message) => {
                    if positions.insert(id, database.messages.len()).is_some() {
                        return damage("has the id of an earlier message");
                    }
                    database.messages.push(message);
                }
                Chunk::Client(client) => {
                    database.sessions.push(Session { client, exchanges: Vec::new() });
                }
                Chunk::Exchange(client, id, exchange) => match database.sessions.last_mut() {
                    Some(session) if session.client.id == client => {
                        session.exchanges.push((positions.get(&id).copied(), exchange));
                    }
                    _ => return damage("does not follow its client"),
                },
                Chunk::Subscription(subscription) => database.subscriptions.push(subscription),
                Chunk::Retained(id) => database.retained.push(positions.get(&id).copied()),
            }
        }
        for &position in database.retained.iter().flatten() {
            database.messages[position].retain = true;
        }
        database.check_retained().map(|()| database)
    }

    /// The messages that are neither retained nor a session's. Mosquitto also writes those that it
    /// holds for clients without a persistent session.
    pub fn unused(&self) -> impl Iterator<Item = &Message<'a>> {
        let mut is_used = vec![false; self.messages.len()];
        let queued = self.sessions.iter().flat_map(|it| &it.exchanges).map(|(message, _)| message);
        queued.chain(&self.retained).flatten().for_each(|&position| is_used[position] = true);
        self.messages.iter().zip(is_used).filter_map(|(it, is_used)| (!is_used).then_some(it))
    }

    /// The file has neither a checksum nor an end mark. But the list of retained messages comes last,
    /// so a cut between two chunks shows as a retained message whose topic is not on it.
    fn check_retained(&self) -> Result<(), BadFile> {
        let listed = self.retained.iter().flatten().map(|&position| self.messages[position].topic);
        let listed = HashSet::from_iter(listed);
        let should_be_listed = |it: &&Message<'_>| it.retain && !it.payload.is_empty();
        match self.unused().filter(should_be_listed).find(|it| !listed.contains(it.topic)) {
            Some(lost) => Err(BadFile::LacksRetained(shown(lost.topic))),
            None => Ok(()),
        }
    }
}
