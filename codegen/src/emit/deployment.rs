//! Writes what an operator needs beside the code: a README, a Dockerfile and a systemd unit.
//!
//! The last two set only `BROKER_DEFAULT_…` variables, so that the operator's own settings win.
//! A package takes its listeners and its store from here too.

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
        ("{reload}\n", reload_line(product)),
        ("{files}", files),
        ("{access}", &access),
    ];
    let fill = |template: &str| super::fill(template, &blanks);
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

/// The setting that names the folder of a product's state.
pub(crate) struct State<'p> {
    pub setting: &'p str,
    /// As it is compiled in.
    pub folder: &'p str,
}

pub(crate) fn state<'p>(product: &'p Product) -> Option<State<'p>> {
    product.settings().find_map(|(setting, value)| match (setting.holds, value) {
        (Some(Holds::State), Value::Text(folder)) => Some(State { setting: &setting.name, folder }),
        _ => None,
    })
}

/// The variable that gives a setting its value.
pub(crate) fn variable(setting: &str) -> String {
    format!("BROKER_{}", setting.to_uppercase().replace(['.', '-'], "_"))
}

/// The variable that replaces a setting's default.
pub(crate) fn default_variable(setting: &str) -> String {
    variable(&format!("default.{setting}"))
}

/// The unit's line for `systemctl reload`, unless SIGHUP would end the product. It takes the
/// shell's `kill`, since a small system has no other.
pub(crate) fn reload_line(product: &Product) -> &'static str {
    if program::reloads(product) { "ExecReload=/bin/sh -c 'kill -HUP $$MAINPID'\n" } else { "" }
}

/// For a product with a folder of its own, what gives it one that it may write to: the lines of the
/// Dockerfile, the flag of `docker run`, and the lines of the systemd unit.
fn state_folder(product: &Product) -> [String; 3] {
    let name = product.name();
    let Some(State { setting, .. }) = state(product) else { return Default::default() };
    let variable = default_variable(setting);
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
pub(crate) fn image_name(product: &str) -> String {
    let words: Vec<_> = product.split(['-', '_']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// Gives the Dockerfile's lines about listeners, and the flags that publish the ports on the host.
fn container_ports(product: &Product) -> (String, String) {
    let (mut lines, mut flags) = (String::new(), String::new());
    for ContainerListener { default, ports } in container_listeners(product) {
        lines.extend(default.map(|assignment| format!("ENV {assignment}\n")));
        for port in ports {
            lines += &format!("EXPOSE {port}\n");
            flags += &format!("-p 127.0.0.1:{port}:{port} ");
        }
    }
    (lines, flags)
}

/// What an image says of one setting's listeners.
pub(crate) struct ContainerListener {
    /// The `VARIABLE=VALUE` that moves them to all interfaces.
    pub default: Option<String>,
    /// Those that can be reached from outside.
    pub ports: BTreeSet<u16>,
}

/// Nothing outside a container reaches its loopback, so there the listeners take all interfaces,
/// unless the product file says where any of them is.
pub(crate) fn container_listeners(product: &Product) -> Vec<ContainerListener> {
    let listeners = Vec::from_iter(product.settings().filter_map(|(setting, value)| {
        let Value::Addresses(addresses) = value else { return None };
        Some((setting, Vec::from_iter(addresses.iter().flat_map(|it| Address::parse_listener(it)))))
    }));
    let is_stated = listeners.iter().any(|(setting, _)| product.states(setting))
        || named_addresses(product).next().is_some();
    let ports = |addresses: &[Address]| {
        let reachable = addresses.iter().filter(|it| !is_stated || !it.is_loopback());
        reachable.map(|it| it.socket().port()).filter(|&port| port != 0).collect()
    };
    let named = Vec::from_iter(named_addresses(product).flat_map(Address::parse_listener));
    let listeners = listeners.iter().map(|(setting, addresses)| ContainerListener {
        default: (!is_stated).then(|| on_all_interfaces(setting, addresses)),
        ports: ports(addresses),
    });
    listeners.chain([ContainerListener { default: None, ports: ports(&named) }]).collect()
}

fn on_all_interfaces(setting: &Setting, addresses: &[Address]) -> String {
    let everywhere = BTreeSet::from_iter(addresses.iter().map(|it| {
        format!("{}0.0.0.0:{}", if it.is_tls() { "tls://" } else { "" }, it.socket().port())
    }));
    format!("{}={}", default_variable(&setting.name), Vec::from_iter(everywhere).join(","))
}

/// Where the product file's named listeners are.
fn named_addresses<'p>(product: &'p Product) -> impl Iterator<Item = &'p str> {
    let sources = product.in_role("listener-source");
    product.named_settings().filter_map(move |(_, setting, value)| {
        let Value::Text(address) = value else { return None };
        let mut own = sources.iter().flat_map(|it| &it.settings);
        let is_address = setting.around_name()?.1 == "address";
        (is_address && own.any(|it| it.name == setting.name)).then_some(&**address)
    })
}

/// The folders of the product file's Unix sockets. That of a bare name is `.`.
pub(crate) fn socket_folders<'p>(product: &'p Product) -> impl Iterator<Item = &'p str> {
    let paths = named_addresses(product).filter_map(|it| it.strip_prefix("unix:"));
    paths.map(|path| path.rsplit_once('/').map_or(".", |(folder, _)| folder))
}

/// Whether a relative path only leads down, and needs no quotes anywhere.
pub(crate) fn is_plain(path: &str) -> bool {
    path.split('/').all(|name| {
        !["", ".", ".."].contains(&name)
            && !name.starts_with('-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    })
}
