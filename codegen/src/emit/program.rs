//! Writes a product's `impl Program`: what stands between its kernel and its process.

use brokersmith_model::{Feature, Kind, Product, Value};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::broker::{EMBEDDED, TRANSPORT};
use super::plug_ins::settings_of;
use super::rust::{nested, snake_ident};
use super::{exported, has, settings};

/// The role of a feature that has an `Edge`, and is no transport of the kernel's.
pub(super) const LISTENER: &str = "listener";
/// The role of a transport that dials other brokers, and so is no way in for clients.
pub(super) const LINK: &str = "link";
/// The role of a feature whose `Edge` talks to NATS.
pub(super) const ENGINE: &str = "engine";
/// The role of a feature that has a function `load`.
pub(super) const LOADER: &str = "loader";

/// `assembly` is the body of `Program::assemble`.
pub(super) fn implementation(product: &Product, assembly: &TokenStream) -> TokenStream {
    let (edges, open) = edges(product);
    let (assembly_inputs, open_inputs) = (inputs_of(assembly), inputs_of(&open));
    let (constants, named, options) = (constants(product), named(product), options(product));
    quote! {
        impl Program for Broker {
            type Settings = Settings;
            type Drivers = #edges;
            const FLAGS: &'static [Flag<Settings>] = FLAGS;
            #constants
            #named

            fn options(settings: &Settings) -> Options {
                #options
            }

            fn assemble(#assembly_inputs) -> Parts<Self> {
                #assembly
            }

            fn open(#open_inputs) -> Result<Self::Drivers, StartError> {
                #open
            }
        }
    }
}

/// Those whose defaults do not fit.
fn constants(product: &Product) -> TokenStream {
    let mut constants = TokenStream::new();
    if product.in_role(TRANSPORT).iter().all(|it| it.name == EMBEDDED)
        && exported::of_kind(product, Kind::Transport).is_empty()
    {
        constants.extend(quote! { const IS_REACHABLE: bool = false; });
    }
    if has(product, "config-file") {
        constants.extend(quote! { const CONFIG: Option<ReadConfig> = Some(config_file::read); });
    }
    if has(product, "auth") {
        constants.extend(quote! {
            const TOOLS: &'static [Tool<Settings>] = &[Tool {
                name: "add-user",
                help: auth::ADD_USER_HELP,
                run: |settings, user| auth::add_user(&settings.auth, user),
            }];
        });
    }
    let loader = |feature: &Feature| {
        let module = snake_ident(&feature.name);
        let security =
            feature.roles.iter().any(|role| role == LINK).then(|| security(product)).into_iter();
        quote!(|settings, services| #module::load #(::<#security>)*(&settings.#module, services))
    };
    let loaders: Vec<_> = product.in_role(LOADER).into_iter().map(loader).collect();
    if !loaders.is_empty() {
        constants.extend(quote! { const LOADERS: &'static [Loader<Settings>] = &[#(#loaders),*]; });
    }
    constants
}

/// How the settings with a `NAME` are found, if the product has any.
fn named(product: &Product) -> Option<TokenStream> {
    let (field, _) = product.settings().find_map(|(setting, _)| setting.around_name())?;
    let field = snake_ident(field);
    Some(quote! {
        fn find_flag(settings: &mut Settings, name: &str) -> Option<&'static Flag<Settings>> {
            settings.#field.find_flag(FLAGS, name)
        }

        fn more_variables() -> Vec<String> {
            named::in_variables(FLAGS)
        }
    })
}

fn security(product: &Product) -> TokenStream {
    if has(product, "tls") { quote!(tls::Tls) } else { quote!(Plain) }
}

fn options(product: &Product) -> TokenStream {
    let has_users = quote!(!settings.auth.password_file.is_empty());
    let authenticates = match (has(product, "auth"), has(product, "tls")) {
        (false, _) => quote!(false),
        (true, false) => has_users,
        (true, true) => quote!(#has_users || !settings.tls.client_ca.is_empty()),
    };
    let has_certificate =
        if has(product, "tls") { quote!(!settings.tls.cert.is_empty()) } else { quote!(false) };
    let listeners = listeners(product);
    quote!(Options {
        log: settings.log.clone(),
        shutdown_timeout: settings.shutdown.timeout,
        allow_anonymous: settings.allow_anonymous,
        authenticates: #authenticates,
        has_certificate: #has_certificate,
        listeners: #listeners,
    })
}

fn listeners(product: &Product) -> TokenStream {
    let lists = product.settings().filter(|(_, value)| matches!(value, Value::Addresses(_)));
    match &lists.map(|(setting, _)| settings::place(setting)).collect::<Vec<_>>()[..] {
        [] => quote!(Vec::new()),
        [list] => quote!(#list.clone()),
        lists => quote!([#(&#lists[..]),*].concat()),
    }
}

/// The type that does the transports' I/O, and the expression that opens it.
fn edges(product: &Product) -> (TokenStream, TokenStream) {
    let built_in =
        [ENGINE, LINK, TRANSPORT, LISTENER].into_iter().flat_map(|role| product.in_role(role));
    let exported = exported::of_kind(product, Kind::Transport).into_iter();
    let (types, calls): (Vec<_>, Vec<_>) = (built_in.map(|feature| edge(product, feature)))
        .chain(exported.map(|(feature, origin)| exported::adapter(feature, origin)))
        .unzip();
    let open = match &calls[..] {
        [call] => call.clone(),
        calls => {
            let edges = nested(calls.iter().map(|call| quote!(#call?)));
            quote!(Ok(#edges))
        }
    };
    (nested(types.into_iter()), open)
}

fn edge(product: &Product, feature: &Feature) -> (TokenStream, TokenStream) {
    let (module, settings) = (snake_ident(&feature.name), settings_of(feature));
    let security = security(product);
    let mut for_clients = security.clone();
    if has(product, "threads") {
        for_clients = quote!(threads::Threaded<#for_clients>);
    }
    // An HTTP connection may be for nothing but the record, so there it is requests that count.
    if has(product, "usage") && feature.name != "http" {
        for_clients = quote!(usage::Watched<#for_clients>);
    }
    let parameters = match feature.name.as_str() {
        "nats" | "jetstream" => {
            return (quote!(#module::Driver), quote!(#module::open(#settings, services)));
        }
        "federation" | "peers" => {
            return (
                quote!(#module::Driver<#security>),
                quote!(#module::open::<#security>(#settings, services)),
            );
        }
        EMBEDDED => return (quote!(#module::Driver), quote!(#module::Driver::open(services))),
        _ if feature.roles.iter().any(|role| role == LINK) => {
            return (quote!(#module::Driver), quote!(#module::Driver::open(#settings, services)));
        }
        "http" if has(product, "cloudevents") && has(product, "usage") => {
            quote!(#for_clients, usage::WatchedBinding<cloudevents::Binding>)
        }
        "http" if has(product, "cloudevents") => quote!(#for_clients, cloudevents::Binding),
        _ => for_clients,
    };
    (
        quote!(#module::Driver<#parameters>),
        quote!(#module::Driver::<#parameters>::open(#settings, services)),
    )
}

/// The parameters of a function of `Program`, with `_` for one that `body` does not use.
fn inputs_of(body: &TokenStream) -> TokenStream {
    // The field of `Parts` that has the same name is no use of the parameter.
    let body = body.to_string().replace("services :", "");
    let name = |name| {
        let is_used = body.split(|c: char| !c.is_alphanumeric()).any(|word| word == name);
        if is_used { snake_ident(name).into_token_stream() } else { quote!(_) }
    };
    let (settings, services) = (name("settings"), name("services"));
    quote!(#settings: &Settings, #services: &Services)
}
