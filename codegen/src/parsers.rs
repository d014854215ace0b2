//! Joins the model to the runtime's parsers, so that a product file reads as a flag does.

use std::time::Duration;

use brokersmith_model::{
    Feature, Finding, InvalidModel, Kind, Model, NamedFinding, Parsers, Rule, Scope, ScopeFinding,
    Value,
};
use brokersmith_runtime::wiring;

use crate::{bridges, listeners, rules, scopes};

/// The feature model.
pub(crate) fn model() -> Result<Model, InvalidModel> {
    Model::built_in(&RuntimeParsers)
}

struct RuntimeParsers;

impl Parsers for RuntimeParsers {
    fn switch(&self, text: &str) -> Result<bool, String> {
        let mut is_on = false;
        wiring::Field::Switch(&mut is_on).set(text, true).map_err(|error| error.to_string())?;
        Ok(is_on)
    }

    fn count(&self, text: &str) -> Result<u64, String> {
        wiring::parse_count(text).map_err(|error| error.to_string())
    }

    fn size(&self, text: &str) -> Result<u64, String> {
        wiring::parse_size(text).map_err(|error| error.to_string())
    }

    fn duration(&self, text: &str) -> Result<Duration, String> {
        wiring::parse_duration(text).map_err(|error| error.to_string())
    }

    fn address(&self, text: &str) -> Result<String, String> {
        let address = wiring::Address::parse_listener(text);
        address.map(|address| address.to_string()).map_err(|error| error.to_string())
    }

    fn text(&self, setting: &str, text: &str) -> Result<(), String> {
        match setting {
            "channel-limits.topics" => wiring::channel_limits::parse(text).map(drop),
            "http.origins" | "websocket.origins" => wiring::Origins::check(text),
            "nats.url" => wiring::check_nats_url(text),
            _ => match setting.rsplit_once('.') {
                Some(("bridge.NAME", key)) => wiring::bridge::check_text(key, text),
                Some(("listener.NAME", key)) => wiring::listeners::check_text(key, text),
                Some(("federation" | "peers", key)) => wiring::federation::check_text(key, text),
                _ => Ok(()),
            },
        }
    }

    fn needs(&self, setting: &str, value: &Value) -> Option<(&'static str, &'static str)> {
        let texts = match value {
            Value::Text(text) => std::slice::from_ref(text),
            Value::Texts(texts) => texts,
            Value::Choice(choice) => std::slice::from_ref(choice),
            _ => return None,
        };
        let has_tls = texts.iter().any(|it| it.starts_with("tls://") || it.starts_with("mqtts://"));
        let is_for_openssl = setting.split_once('.').is_some_and(|(owner, rest)| {
            let key = rest.trim_start_matches("NAME.");
            matches!(owner, "tls" | "listener" | "bridge")
                && (key.starts_with("cipher") || key.starts_with("psk-"))
        });
        match setting {
            _ if is_for_openssl && texts.iter().any(|it| !it.is_empty()) => {
                Some(("openssl", "`rustls` has neither cipher lists nor pre-shared keys"))
            }
            "bridge.NAME.address"
            | "listener.NAME.address"
            | "federation.listen"
            | "federation.parent"
            | "peers.listen"
            | "peers.list"
                if has_tls =>
            {
                Some(("tls", "it is an address with TLS"))
            }
            "webhook.NAME.url" | "poll.NAME.url" | "http-auth.url" | "jwt.keys"
                if texts.iter().any(|it| it.starts_with("https://")) =>
            {
                Some(("tls", "it is an https URL"))
            }
            "listener.NAME.protocol" => (["mqtt", "websocket", "http"].into_iter())
                .find(|protocol| texts == [*protocol])
                .map(|feature| (feature, "it is that feature's protocol")),
            "listener.NAME.password-file" if texts != [""] => Some(("auth", "it names users")),
            "listener.NAME.acl-file" if texts != [""] => Some(("acl", "it names rights")),
            "bridge.NAME.where" | "webhook.NAME.where" | "postgres.NAME.where"
                if texts.iter().any(|it| !it.is_empty()) =>
            {
                Some(("language", "it is read when the broker starts"))
            }
            _ => None,
        }
    }

    fn named(
        &self,
        model: &Model,
        features: &[&Feature],
        kind: &str,
        values: &[(&str, &Value)],
    ) -> Vec<NamedFinding> {
        if kind == "bridge" { bridges::review(model, features, values) } else { Vec::new() }
    }

    fn reserved(&self, kind: Kind, name: &str) -> Option<&'static str> {
        match kind {
            Kind::Command => (rules::EVERY_OPERATOR.provides(wiring::Kind::Command, name))
                .then_some("a command that every product has"),
            Kind::Function | Kind::Operator if wiring::cesql::is_function(name) => {
                Some("a built-in function")
            }
            Kind::Function | Kind::Operator => {
                (!rules::is_free_to_call(name)).then_some("a word of the filter language")
            }
            _ => None,
        }
    }

    fn rule(&self, model: &Model, rule: &Rule) -> Vec<Finding> {
        rules::review(model, rule)
    }

    fn rule_excludes(&self, model: &Model, rule: &Rule) -> Option<(&'static str, &'static str)> {
        let condition = rules::condition(model, rule.condition.as_deref()?).ok()?;
        rules::has_operator(model, &condition).then_some((
            "nats",
            "its operator would see only the events of one broker's publishers",
        ))
    }

    fn feeds(&self, rules: &[Rule]) -> Vec<Vec<usize>> {
        rules::feeds(rules)
    }

    fn conflicts(&self, values: &[(String, &Value)]) -> Vec<(String, String)> {
        listeners::review(values)
    }

    fn scopes(&self, model: &Model, all: &[Scope]) -> Vec<ScopeFinding> {
        scopes::review(model, all)
    }
}
