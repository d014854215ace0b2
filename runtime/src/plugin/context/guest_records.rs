//! Inside a module: the parts of a `Context` that ask the broker, which has the plug-in's records.

use std::cell::OnceCell;
use std::marker::PhantomData;

use super::Context;
use crate::plugin::derive::Plugin;
use crate::query::wasm::imports::ask;
use crate::query::wasm::{Ask, Reader};
use crate::types::refusal::Refusal;

pub(super) type Table = ();

/// One plug-in's records.
pub struct Records<'r, 'a> {
    fetched: Fetched,
    cx: PhantomData<&'r mut Context<'a>>,
}

/// The broker's answers, as a list that grows while its items are lent out.
#[derive(Default)]
struct Fetched(OnceCell<Box<(Vec<u8>, Fetched)>>);

impl Fetched {
    fn keep(&self, answer: Vec<u8>) -> Reader<'_> {
        let mut last = self;
        while let Some(item) = last.0.get() {
            last = &item.1;
        }
        Reader(&last.0.get_or_init(|| Box::new((answer, Self::default()))).0)
    }
}

impl<'a> Context<'a> {
    /// The records of the plug-in that is being called.
    pub fn records<P: Plugin>(&mut self) -> Records<'_, 'a> {
        self.records_of(P::MANIFEST.name)
    }

    pub(crate) fn records_of(&mut self, _: &'static str) -> Records<'_, 'a> {
        Records { fetched: Fetched::default(), cx: PhantomData }
    }

    pub(crate) fn recover_records(&mut self) {}

    /// Disconnects the client with this id, and says whether it was connected.
    pub fn disconnect(&mut self, client: &str, reason: Refusal) -> bool {
        ask(Ask::Disconnect, |out| out.bytes(client).refusal(&reason), |answer| answer.truth())
    }
}

#[allow(missing_docs, reason = "each is as in the broker's own `Records`")]
impl Records<'_, '_> {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let answer = ask(Ask::GetRecord, |out| out.bytes(key), |it| Some(it.0.to_vec()));
        self.fetched.keep(answer).optional(Reader::bytes)?
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let answer = ask(Ask::AllRecords, |out| out, |it| Some(it.0.to_vec()));
        self.fetched.keep(answer).list(|it| it.text().zip(it.bytes())).into_iter().flatten()
    }

    pub fn put(&mut self, key: &str, value: impl Into<Vec<u8>>) -> Result<(), Refusal> {
        let value = value.into();
        ask(Ask::PutRecord, |out| out.bytes(key).bytes(value), |it| it.optional(Reader::refusal))
            .map_or(Ok(()), Err)
    }

    pub fn remove(&mut self, key: &str) -> bool {
        ask(Ask::RemoveRecord, |out| out.bytes(key), |answer| answer.truth())
    }
}
