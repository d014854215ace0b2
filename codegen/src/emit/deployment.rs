//! Writes what an operator needs beside the code: a README, a Dockerfile and a systemd unit.
//!
//! The last two set only `BROKER_DEFAULT_…` variables, which all that the operator gives beats.

use std::collections::BTreeSet;

use brokersmith_model::{Feature, Holds, Product, Setting, Value};
use brokersmith_runtime::wiring::Address;

use super::{RUNTIME, VERSION, library, program, rust};
use crate::extensions::Extensions;
use crate::reference;

pub(super) fn files(
    product: &Product,
    package: &str,
    extensions: &Extensions,
) -> [(String, String); 4] {
    let name = product.name();
    let features: String = (product.features())
        .map(|Feature { name, description, .. }| format!("| `{name}` | {description} |\n"))
        .collect();
    let (listeners, published) = container_ports(product);
    let [volume, mount, state] = state_folder(product);
    let reads_files = program::reloads(product);
    let (files, access) = match holding(product, Holds::Passwords) {
        Some(name) => ("-v ./passwd:/etc/passwords:ro ", format!("--{name}=/etc/passwords")),
        None => ("", "--allow-anonymous".to_owned()),
    };
    let blanks = [
        ("{application}\n", &*application(product, package, extensions)),
        ("{name}", name),
        ("{image}", &image_name(name)),
        ("{version}", VERSION),
        ("{rust}", env!("CARGO_PKG_RUST_VERSION")),
        ("{features}\n", &features),
        ("{settings}\n", &reference::settings_table(product.settings())),
        ("{listeners}\n", &listeners),
        ("{volume}\n", &volume),
        ("{published}", &(published + &mount)),
        ("{state}\n", &state),
        ("{reload}\n", if reads_files { "ExecReload=/bin/kill -HUP $MAINPID\n" } else { "" }),
        ("{files}", files),
        ("{access}", &access),
    ];
    let fill = |template: &str| {
        let template = template.replace("\r\n", "\n");
        blanks.iter().fold(template, |text, (blank, filling)| text.replace(blank, filling))
    };
    [
        ("README.md".to_owned(), fill(include_str!("../../templates/README.md"))),
        ("Dockerfile".to_owned(), fill(include_str!("../../templates/Dockerfile"))),
        (".dockerignore".to_owned(), "target\n".to_owned()),
        (format!("{name}.service"), fill(include_str!("../../templates/broker.service"))),
    ]
}

/// The name of the product's setting that holds `what`.
fn holding<'m>(product: &Product<'m>, what: Holds) -> Option<&'m str> {
    product.settings().find(|(it, _)| it.holds == Some(what)).map(|(it, _)| it.name.as_str())
}

/// For a product with a folder of its own, what gives it one that it may write to: the lines of the
/// Dockerfile, the flag of `docker run`, and the lines of the systemd unit.
fn state_folder(product: &Product) -> [String; 3] {
    let name = product.name();
    let Some(setting) = holding(product, Holds::State) else { return Default::default() };
    let variable = format!("BROKER_DEFAULT_{}", rust::snake_case(setting).to_uppercase());
    [
        format!("RUN install -d -o 65534 -g 65534 /data\nVOLUME /data\nENV {variable}=/data\n"),
        format!("-v {}-data:/data ", image_name(name)),
        format!("StateDirectory={name}\nEnvironment={variable}=%S/{name}\n"),
    ]
}

/// The README's lines for an application's manifest, and the first lines of its code.
fn application(product: &Product, package: &str, extensions: &Extensions) -> String {
    let library = rust::snake_case(package);
    let (features, code) = if library::is_embedded(product) {
        (
            "",
            format!(
                "let broker = {library}::builder().start()?;\nlet client = broker.client().await?;"
            ),
        )
    } else {
        (
            r#", features = ["client"]"#,
            format!(
                r#"let client = {library}::connect("127.0.0.1:1883", {library}::Options::new()).await?;"#
            ),
        )
    };
    let runtime = format!("{RUNTIME} = {{ path = \"{{name}}/runtime\" }}\n");
    let mut extended = String::new();
    for (name, keys) in &extensions.dependencies {
        let mut keys = keys.clone();
        if let Some(toml::Value::String(path)) = keys.get_mut("path") {
            path.insert_str(0, "{name}/");
        }
        extended += &format!("{name} = {}\n", toml::Value::Table(keys));
    }
    if !extended.is_empty() {
        extended += "\n# Extensions name the runtime by its version, and must get the same copy.\n";
        extended += &format!("[patch.crates-io]\n{runtime}");
    }
    format!(
        r#"```toml
[dependencies]
{package} = {{ path = "{{name}}"{features} }}
{runtime}{extended}```

```rust
{code}
```
"#
    )
}

/// Docker takes only lower case, with single separators between words.
fn image_name(product: &str) -> String {
    let words: Vec<_> = product.split(['-', '_']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// Gives the Dockerfile's lines about listeners, and the flags that publish the ports on the host.
///
/// Nothing outside a container reaches its loopback, so there the listeners take all interfaces,
/// unless the product file says where any of them is.
fn container_ports(product: &Product) -> (String, String) {
    let listeners = Vec::from_iter(product.settings().filter_map(|(setting, value)| {
        let Value::Addresses(addresses) = value else { return None };
        Some((setting, Vec::from_iter(addresses.iter().flat_map(|it| Address::parse_listener(it)))))
    }));
    let is_stated = listeners.iter().any(|(setting, _)| product.states(setting));
    let (mut lines, mut flags) = (String::new(), String::new());
    for (setting, addresses) in listeners {
        if !is_stated {
            lines += &on_all_interfaces(setting, &addresses);
        }
        let reachable = addresses.iter().filter(|it| !is_stated || !it.is_loopback());
        let ports = BTreeSet::from_iter(reachable.map(|it| it.socket().port()));
        for port in ports.into_iter().filter(|&port| port != 0) {
            lines += &format!("EXPOSE {port}\n");
            flags += &format!("-p 127.0.0.1:{port}:{port} ");
        }
    }
    (lines, flags)
}

fn on_all_interfaces(setting: &Setting, addresses: &[Address]) -> String {
    let variable = setting.name.to_uppercase().replace(['.', '-'], "_");
    let everywhere = BTreeSet::from_iter(addresses.iter().map(|it| {
        format!("{}0.0.0.0:{}", if it.is_tls() { "tls://" } else { "" }, it.socket().port())
    }));
    format!("ENV BROKER_DEFAULT_{variable}={}\n", Vec::from_iter(everywhere).join(","))
}
