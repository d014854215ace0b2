use ciborium_ll::{Encoder, Header, simple};
use fastrand::Rng;

use super::*;
use crate::query::filter::Step;
use crate::query::filter::reader::testing::{NAMES, Probe, Seen, path};

const CBOR: Option<&str> = Some("application/cbor");

fn read(format: &dyn Format, content_type: Option<&str>, payload: &[u8], steps: &str) -> Seen {
    let seen = Probe::new(vec![path(steps)]).read(format, content_type, payload);
    seen.map_or(Seen::Refused, |mut seen| seen.remove(0))
}

#[test]
fn text_is_cbor_only_if_it_says_so() {
    for text in ["ON", "21.5", "5", "81", "close", "bad", "A1", ""] {
        assert_eq!(read(&Cbor, None, text.as_bytes(), ""), Seen::Refused, "{text}");
    }
    assert_eq!(read(&Cbor, Some("text/plain"), b"5", ""), Seen::Refused);
    assert_eq!(read(&Cbor, Some("application/senml+CBOR; x=1"), b"5", ""), Seen::Int(-22));
    assert_eq!(read(&Cbor, None, b"\xa1\x07\x02", "#7"), Seen::Int(2));
}

#[cfg(feature = "json")]
#[test]
fn json_leaves_what_says_that_it_is_cbor() {
    let both = (crate::features::json::Json, Cbor);
    assert_eq!(read(&both, None, b"5", ""), Seen::Int(5));
    assert_eq!(read(&both, CBOR, b"5", ""), Seen::Int(-22));
}

#[test]
fn what_is_not_well_formed_is_refused_whatever_is_wanted() {
    let nested = |depth| [vec![0x81; depth], vec![1]].concat();
    let innermost = ["0"; MAX_DEPTH].join(".");
    assert_eq!(read(&Cbor, CBOR, &nested(MAX_DEPTH), &innermost), Seen::Int(1));
    let payloads: [&[u8]; 13] = [
        b"\x81\xff",
        b"\x81\x1c",
        b"\x81\xf8\x1f",
        b"\x81\xc1",
        b"\x81\x61\xff",
        b"\x81\x7f\x41a\xff",
        b"\x81\x5f\x5f\xff\xff",
        b"\x81\xbf\x01\xff",
        b"\x81\x01\x01",
        b"\x9b\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        b"\x81\x7b\xff\xff\xff\xff\xff\xff\xff\xff",
        &nested(MAX_DEPTH + 1),
        &nested(100_000),
    ];
    for payload in payloads {
        for steps in ["", "a", &innermost] {
            assert_eq!(read(&Cbor, CBOR, payload, steps), Seen::Refused, "{payload:x?}");
        }
    }
}

#[test]
fn every_half_float_is_read_as_ciborium_reads_it() {
    let mut probe = Probe::new(vec![vec![]]);
    for [high, low] in (0..=u16::MAX).map(u16::to_be_bytes) {
        let payload = [0xf9, high, low];
        let expected = ciborium_ll::Decoder::from(&payload[..]).pull().unwrap();
        match (&probe.read(&Cbor, None, &payload).unwrap()[0], expected) {
            (Seen::Float(a), Header::Float(b)) => assert!(*a == b || a.is_nan() && b.is_nan()),
            other => panic!("{other:?}"),
        }
    }
}

/// What was encoded.
struct Model {
    seen: Seen,
    children: Vec<(Step, Model)>,
}

impl Model {
    fn at(&self, path: &[Step]) -> Seen {
        let [step, rest @ ..] = path else { return self.seen.clone() };
        let child = self.children.iter().rfind(|(known, _)| known == step);
        child.map_or(Seen::Null, |(_, child)| child.at(rest))
    }
}

fn push(out: &mut Vec<u8>, header: Header) {
    let mut room = [0; 9];
    let mut rest = &mut room[..];
    Encoder::from(&mut rest).push(header).unwrap();
    let used = 9 - rest.len();
    out.extend(&room[..used]);
}

fn encode_text(rng: &mut Rng, text: &str, out: &mut Vec<u8>) {
    let is_chunked = rng.bool();
    if is_chunked {
        push(out, Header::Text(None));
    }
    for chunk in if is_chunked { text.split_inclusive([' ', '"']).collect() } else { vec![text] } {
        push(out, Header::Text(Some(chunk.len())));
        out.extend(chunk.bytes());
    }
    if is_chunked {
        push(out, Header::Break);
    }
}

fn encode(rng: &mut Rng, depth: usize, out: &mut Vec<u8>) -> Model {
    while rng.u8(..8) == 0 {
        push(out, Header::Tag(rng.u64(..) >> rng.u8(..64)));
    }
    let (size, name) = (rng.u64(..) >> rng.u8(..64), NAMES[rng.usize(..NAMES.len())]);
    let real = [f64::from(rng.i8(..)) / 4.0, rng.f32().into(), rng.f64()][rng.usize(..3)];
    let (header, seen) = match rng.usize(depth.min(3) * 2..15) {
        kind @ 0..6 => return encode_container(rng, kind % 3 != 2, depth, out),
        6 => (Header::Positive(size), Seen::Int(size.into())),
        7 => (Header::Negative(size), Seen::Int(-1 - i128::from(size))),
        8 | 9 => (Header::Float(real), Seen::Float(real)),
        10 => (Header::Simple(simple::TRUE), Seen::Bool(true)),
        11 => (Header::Simple(simple::NULL + rng.u8(..2)), Seen::Null),
        12 => (Header::Simple([16, 255][rng.usize(..2)]), Seen::Opaque),
        13 => {
            push(out, Header::Bytes(Some(name.len())));
            out.extend(name.bytes());
            return Model { seen: Seen::Opaque, children: vec![] };
        }
        _ => {
            encode_text(rng, name, out);
            return Model { seen: Seen::Text(name.into()), children: vec![] };
        }
    };
    push(out, header);
    Model { seen, children: vec![] }
}

fn encode_container(rng: &mut Rng, is_map: bool, depth: usize, out: &mut Vec<u8>) -> Model {
    let count = rng.usize(..5);
    let length = rng.bool().then_some(count);
    push(out, if is_map { Header::Map(length) } else { Header::Array(length) });
    let mut children = vec![];
    for index in 0..count {
        let name = NAMES[rng.usize(..NAMES.len())];
        match name.parse() {
            _ if !is_map => {}
            Ok(number) if rng.bool() => push(out, Header::Positive(number)),
            _ => encode_text(rng, name, out),
        }
        let step = if is_map { name.into() } else { Step::Index(index as u32) };
        children.push((step, encode(rng, depth + 1, out)));
    }
    if length.is_none() {
        push(out, Header::Break);
    }
    let elements = children.iter().map(|(_, child)| match &child.seen {
        Seen::List(_) => Seen::Opaque,
        other => other.clone(),
    });
    Model { seen: if is_map { Seen::Opaque } else { Seen::List(elements.collect()) }, children }
}

#[test]
fn it_reads_what_ciborium_writes() {
    let mut rng = Rng::with_seed(5);
    let mut checker = Probe::new(vec![path("absent")]);
    let any_byte: Vec<u8> = (0..=255).collect();
    for _ in 0..200 {
        let mut probe = Probe::random(&mut rng);
        for _ in 0..40 {
            let mut payload = vec![];
            let model = encode(&mut rng, 0, &mut payload);
            let expected = probe.paths.iter().map(|path| model.at(path)).collect();
            assert_eq!(probe.read(&Cbor, CBOR, &payload), Some(expected), "{payload:x?}");
            assert_eq!(probe.read(&Cbor, CBOR, &payload[..rng.usize(..payload.len())]), None);

            Probe::mangle(&mut rng, &mut payload, &any_byte);
            let is_valid = checker.read(&Cbor, CBOR, &payload).is_some();
            assert_eq!(probe.read(&Cbor, CBOR, &payload).is_some(), is_valid, "{payload:x?}");
        }
    }
}

#[cfg(all(feature = "_builtins", feature = "_operators"))]
#[test]
fn it_converts_to_json() {
    let json = |payload: &[u8]| to_json::convert(payload).map(|it| String::from_utf8(it).unwrap());
    for (payload, expected) in [
        (&b"\xa2\x61a\x82\x01\xf9\x3e\x00\x07\xa0"[..], r#"{"a":[1,1.5],"7":{}}"#),
        (b"\x9f\xf9\x7e\x00\xf7\xc1\x01\x7f\x61\x22\x61b\xff\xff", r#"[null,null,1,"\"b"]"#),
        (b"\x82\xd8\x40\x42\xff\xfe\x5f\x41a\x41b\xff", r#"["__4","YWI"]"#),
        (b"\xa2\x80\x81\x01\x61a\xf5", r#"{"a":true}"#),
    ] {
        assert_eq!(json(payload).as_deref(), Some(expected));
    }
    for malformed in [&b"\x82\x01"[..], b"\x81\x01\x01", b"\x81\x42a", &[0x81; 100_000]] {
        assert_eq!(json(malformed), None);
    }
}
