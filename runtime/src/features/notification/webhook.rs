//! Posts events to an HTTP server, in batches.

use hmac::{Hmac, KeyInit, Mac};
use hyper::header::HeaderValue;
use hyper::{HeaderMap, StatusCode};
use sha2::Sha256;

use crate::features::common::http_client::{Bounds, HttpClient, read_headers};
use crate::features::common::sink::{NamedSink, Record, Sink, SinkError, Sinks};
use crate::host::files;
use crate::plugin::{Context, Env, Later};
use crate::query::operator::json;
use crate::types::event::{Property, SharedEvent};
use crate::types::refusal::StartError;
pub use crate::types::settings::Webhook as Settings;

const SIGNATURE: &str = "x-signature-256";
/// These judge the events. Any other failure is the receiver's or its settings', and will pass.
const REJECTIONS: [StatusCode; 5] = [
    StatusCode::BAD_REQUEST,
    StatusCode::CONFLICT,
    StatusCode::PAYLOAD_TOO_LARGE,
    StatusCode::UNSUPPORTED_MEDIA_TYPE,
    StatusCode::UNPROCESSABLE_ENTITY,
];

/// The webhooks of the settings.
pub type Webhook = Sinks<Hook>;

/// One webhook.
pub struct Hook {
    prefix: &'static str,
    settings: Settings,
    client: HttpClient,
    headers: HeaderMap,
    signer: Option<Hmac<Sha256>>,
}

impl NamedSink for Hook {
    type Settings = Settings;
    const FEATURE: &str = "webhook";

    fn new(prefix: &'static str, settings: &Settings, env: &Env) -> Result<Self, StartError> {
        let bounds = Bounds { time: settings.timeout, size: None };
        let client =
            HttpClient::new(&format!("{prefix}.url"), &settings.url, &settings.ca, bounds, env)?;
        let (headers, signer) = Default::default();
        let mut hook = Self { prefix, settings: settings.clone(), client, headers, signer };
        hook.reload().map(|()| hook)
    }

    fn queue_settings(settings: &Settings) -> (&[String], &str, usize) {
        (&settings.topics, &settings.r#where, settings.batch_size)
    }

    fn reload(&mut self) -> Result<(), StartError> {
        let Self { prefix, settings: Settings { headers_file, secret_file, .. }, .. } = self;
        let headers = read_headers(&format!("{prefix}.headers-file"), headers_file)?;
        if !secret_file.is_empty() {
            let secret = files::secret(&format!("{prefix}.secret-file"), secret_file)?;
            self.signer =
                Some(Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes any key"));
        }
        self.headers = headers;
        Ok(())
    }
}

impl Sink for Hook {
    fn write(
        &mut self,
        events: &[SharedEvent],
        _: &mut Context<'_>,
    ) -> Later<Result<(), SinkError>> {
        let mut body = String::from(r#"{"events":["#);
        for (position, event) in events.iter().enumerate() {
            body.push_str(if position == 0 { "" } else { "," });
            match Record::of(event) {
                Ok(record) => write_record(&record, &mut body),
                Err(error) => return Later::now(Err(error)),
            }
        }
        body.push_str("]}");

        let mut headers = self.headers.clone();
        if let Some(signer) = self.signer.clone() {
            let digest = signer.chain_update(&body).finalize().into_bytes();
            let digits: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            let signature = HeaderValue::try_from(format!("sha256={digits}"));
            headers.insert(SIGNATURE, signature.expect("it is plain ASCII"));
        }
        let posting = self.client.clone().post(headers, body);
        Later::new(async {
            let answer = posting.await.map_err(SinkError::TryAgain)?;
            let (status, text) = (answer.status(), String::from_utf8_lossy(answer.body()));
            match status {
                _ if status.is_success() => Ok(()),
                _ if REJECTIONS.contains(&status) => {
                    Err(SinkError::Rejected(format!("it answers {status}: {:.200}", text.trim())))
                }
                _ => Err(SinkError::TryAgain(format!("it answers {status}"))),
            }
        })
    }
}

/// Appends `{"id", "time", "topic", "properties", "data"}`.
fn write_record(record: &Record<'_>, out: &mut String) {
    out.push('{');
    for write in [Record::write_id, Record::write_time, Record::write_topic] {
        write(record, out);
        out.push(',');
    }
    let is_id =
        |it: &Property<'_>| matches!(it, Property::Named(name, _) if *name == Record::ID_PROPERTY);
    json::write_properties(out, record.event.properties().filter(|it| !is_id(it)));
    out.push(',');
    json::write_payload(out, record.event.payload());
    out.push('}');
}
