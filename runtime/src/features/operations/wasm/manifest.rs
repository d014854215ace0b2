//! What a module says of itself, in a custom section that is read before any of its code runs.

use serde::{Deserialize, Serialize};

use super::instance::{NAMESPACE, one_line};
use crate::query::filter::Expr;
use crate::query::{sql, wasm};

const MOST_PLUGINS: usize = 64;
const MOST_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub(super) struct Manifest {
    pub name: String,
    #[serde(default)]
    pub version: String,
    pub plugins: Vec<Declared>,
}

/// One plug-in of a module.
#[derive(Deserialize)]
pub(super) struct Declared {
    pub name: String,
    pub kinds: Vec<Kind>,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub stops: bool,
    #[serde(default)]
    pub parameters: Vec<Parameter>,
    #[serde(default)]
    pub settings: Vec<Setting>,
    #[serde(default)]
    pub requires: Vec<Constraint>,
    #[serde(default)]
    pub excludes: Vec<Constraint>,
    #[serde(default)]
    pub before: Vec<String>,
    #[serde(default)]
    pub after: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    Function,
    Operator,
    InputFilter,
    OutputFilter,
    Format,
    Authorizer,
}

impl Kind {
    /// Whether a `where` calls it by name.
    pub fn is_called(self) -> bool {
        matches!(self, Self::Function | Self::Operator)
    }
}

#[derive(Deserialize, PartialEq, Eq)]
pub(super) struct Parameter {
    pub name: String,
    #[serde(default)]
    pub has_key: bool,
    #[serde(default)]
    pub is_optional: bool,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Setting {
    pub name: String,
    #[serde(default)]
    pub r#type: String,
    #[serde(default)]
    pub description: String,
    pub default: Option<String>,
    #[serde(default)]
    pub required: bool,
}

#[derive(Deserialize)]
pub(super) struct Constraint {
    pub feature: String,
    pub reason: String,
}

impl Manifest {
    pub fn of(module: &wasmi::Module) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            interface: u32,
        }

        let section = module.custom_sections().find(|it| it.name() == NAMESPACE);
        let json = section.ok_or("it has no manifest; `brokersmith build-plugin` makes modules")?;
        if json.data().len() > MOST_BYTES {
            return Err(format!("its manifest is longer than {MOST_BYTES} bytes"));
        }
        let invalid = |why: serde_json::Error| {
            format!("its manifest is invalid: {}", one_line(&why.to_string()))
        };
        let Versioned { interface } = serde_json::from_slice(json.data()).map_err(invalid)?;
        if interface != wasm::VERSION {
            return Err(format!(
                "it is made for version {interface} of the interface, and this broker has version {}",
                wasm::VERSION
            ));
        }
        let manifest: Self = serde_json::from_slice(json.data()).map_err(invalid)?;
        check_name(&manifest.name)?;
        if !(1..=MOST_PLUGINS).contains(&manifest.plugins.len()) {
            return Err(format!("a module has 1 to {MOST_PLUGINS} plug-ins"));
        }
        manifest.plugins.iter().try_for_each(Declared::check)?;
        Ok(manifest)
    }
}

impl Declared {
    pub fn is(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    pub fn is_called(&self) -> bool {
        self.kinds.iter().any(|kind| kind.is_called())
    }

    fn check(&self) -> Result<(), String> {
        let Self { name, kinds, parameters, settings, .. } = self;
        let names = parameters.iter().map(|it| &it.name).chain(settings.iter().map(|it| &it.name));
        names.chain([name]).try_for_each(|name| check_name(name))?;
        if kinds.is_empty() || self.is_called() && kinds.len() > 1 {
            return Err(format!(
                "`{name}` needs a kind, and a function or an operator has only one"
            ));
        }
        let call = sql::parse(&format!("{name}(x)"));
        if self.is_called() && !matches!(call, Ok(Expr::Call(call)) if *call.name == **name) {
            return Err(format!(
                "a filter cannot call `{name}`: it is not lower case, or is SQL's"
            ));
        }
        Ok(())
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    match is_plain && (1..=64).contains(&name.len()) {
        true => Ok(()),
        false => {
            Err(format!("{name:.100?} is no name: one has 1 to 64 letters, digits, `_` or `-`"))
        }
    }
}
