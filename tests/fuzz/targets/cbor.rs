//! The CBOR reader, against a plain decoder on the heads that `ciborium-ll` reads.

#![no_main]

use brokersmith_fuzz::payload::{self, MAX_DEPTH, Model};
use brokersmith_runtime::wiring::cbor::Cbor;
use brokersmith_runtime::wiring::filter::Value;
use ciborium_ll::{Decoder, Header, simple};

const BREAK: u8 = 0xff;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = Rest(input);
    let model = rest.item(0).filter(|_| rest.0.is_empty());
    payload::check(&Cbor::default(), "application/cbor", input, model.as_ref());
});

/// What is still to be decoded. Its methods return `None` at what is not well formed.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    fn item(&mut self, depth: usize) -> Option<Model> {
        Some(Model::Scalar(match self.header()? {
            Header::Positive(int) => Value::Int(int.into()),
            Header::Negative(int) => Value::Int(!i128::from(int)),
            Header::Float(float) => Value::Float(float),
            Header::Simple(simple::FALSE) => Value::Bool(false),
            Header::Simple(simple::TRUE) => Value::Bool(true),
            Header::Simple(simple::NULL | simple::UNDEFINED) => Value::Null,
            Header::Simple(_) => Value::Opaque,
            Header::Bytes(length) => self.bytes(length).map(|()| Value::Opaque)?,
            Header::Text(length) => Value::Text(self.text(length)?.into()),
            Header::Tag(_) => return self.item(depth),
            Header::Break => return None,
            Header::Array(_) | Header::Map(_) if depth == MAX_DEPTH => return None,
            Header::Array(length) => {
                return self.entries(length, |rest| rest.item(depth + 1)).map(Model::Array);
            }
            Header::Map(length) => return self.map(length, depth + 1),
        }))
    }

    fn map(&mut self, length: Option<usize>, depth: usize) -> Option<Model> {
        let entries = self.entries(length, |rest| Some((rest.item(depth)?, rest.item(depth)?)))?;
        let named = entries.into_iter().filter_map(|(key, value)| match key {
            Model::Scalar(Value::Text(name)) => Some((name.into(), value)),
            Model::Scalar(Value::Int(int)) => Some((int.to_string(), value)),
            _ => None,
        });
        Some(Model::Object(named.collect()))
    }

    fn bytes(&mut self, length: Option<usize>) -> Option<()> {
        let chunk = |rest: &mut Self| match rest.header()? {
            Header::Bytes(length @ Some(_)) => rest.bytes(length),
            _ => None,
        };
        match length {
            Some(length) => self.0.split_off(..length).map(drop),
            None => self.entries(None, chunk).map(drop),
        }
    }

    fn text(&mut self, length: Option<usize>) -> Option<String> {
        let chunk = |rest: &mut Self| match rest.header()? {
            Header::Text(length @ Some(_)) => rest.text(length),
            _ => None,
        };
        match length {
            Some(length) => str::from_utf8(self.0.split_off(..length)?).ok().map(String::from),
            None => self.entries(None, chunk).map(|chunks| chunks.concat()),
        }
    }

    fn entries<T>(
        &mut self,
        length: Option<usize>,
        entry: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        if let Some(length) = length {
            return (0..length).map(|_| entry(self)).collect();
        }
        let mut entries = Vec::new();
        while *self.0.first()? != BREAK {
            entries.push(entry(self)?);
        }
        self.0 = &self.0[1..];
        Some(entries)
    }

    fn header(&mut self) -> Option<Header> {
        // RFC 8949 forbids two bytes for a simple value below 32, and `ciborium-ll` lets it pass.
        if let [0xf8, ..32, ..] = self.0 {
            return None;
        }
        let mut decoder = Decoder::from(self.0);
        let header = decoder.pull().ok()?;
        self.0 = &self.0[decoder.offset()..];
        Some(header)
    }
}
