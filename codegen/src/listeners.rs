//! The mistakes in a product file's named listeners that no single value shows.

use brokersmith_model::Value;
use brokersmith_runtime::wiring::Address;
use brokersmith_runtime::wiring::listeners::{Claim, ListenerAddress, Place, find_clashes, is_for};

/// What the file gives for one listener, by key.
struct Listener<'a> {
    name: &'a str,
    values: Vec<(&'a str, &'a Value)>,
}

/// Each setting that is at fault, and why. `values` are by their whole names.
pub(crate) fn review(values: &[(String, &Value)]) -> Vec<(String, String)> {
    let listeners = group(values);
    let has_mqtt = values.iter().any(|(name, _)| name == "mqtt.listen");
    let mut mistakes = Vec::from_iter(listeners.iter().flat_map(|it| it.mistakes(has_mqtt)));

    let unnamed = values.iter().flat_map(|(_, value)| match value {
        Value::Addresses(addresses) => &addresses[..],
        _ => &[],
    });
    let unnamed = unnamed.flat_map(|text| Address::parse_listener(text)).map(|address| Claim {
        listener: None,
        place: Place::Tcp(address),
        is_ipv6_only: false,
    });
    let claims = Vec::from_iter(unnamed.chain(listeners.iter().filter_map(Listener::claim)));
    mistakes.extend(find_clashes(&claims).map(|(name, why)| (setting(name, "address"), why)));
    mistakes
}

fn group<'a>(values: &'a [(String, &'a Value)]) -> Vec<Listener<'a>> {
    let mut listeners = Vec::<Listener<'_>>::new();
    for (whole, value) in values {
        let parts = whole.strip_prefix("listener.").and_then(|rest| rest.split_once('.'));
        let Some((name, key)) = parts else { continue };
        match listeners.iter_mut().find(|it| it.name == name) {
            Some(listener) => listener.values.push((key, value)),
            None => listeners.push(Listener { name, values: vec![(key, value)] }),
        }
    }
    listeners
}

fn setting(name: &str, key: &str) -> String {
    format!("listener.{name}.{key}")
}

impl Listener<'_> {
    /// As a flag would give it. It is empty if the file leaves it out.
    fn text(&self, key: &str) -> String {
        let value = self.values.iter().find(|(own, _)| *own == key);
        value.map(|(_, value)| value.to_string()).unwrap_or_default()
    }

    fn mistakes(&self, has_mqtt: bool) -> Vec<(String, String)> {
        let (name, address, protocol) = (self.name, self.text("address"), self.text("protocol"));
        let of_whole = |why| vec![(setting(name, self.values[0].0), why)];
        if address.is_empty() {
            return of_whole(format!("the listener `{name}` has no `address`"));
        }
        if protocol.is_empty() && !has_mqtt {
            return of_whole(format!(
                "the listener `{name}` needs a `protocol`, or the feature `mqtt`"
            ));
        }
        let misplaced = self.values.iter().filter_map(|(key, _)| {
            let why = is_for(key, &address, protocol == "http").err()?;
            Some((setting(name, key), format!("`{key}` {why}")))
        });
        misplaced.collect()
    }

    /// A host name is looked up only where the broker runs.
    fn claim(&self) -> Option<Claim> {
        let ListenerAddress::Place(place) = self.text("address").parse().ok()? else { return None };
        let is_ipv6_only = self.text("ipv6-only") == "true";
        Some(Claim { listener: Some(self.name.to_owned()), place, is_ipv6_only })
    }
}
