//! `plugin.load`, `plugin.list` and `plugin.unload`, and the loaded plug-ins in `describe`.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::Change;
use super::manifest::Kind;
use super::module::{self, Compiled, Module, Source};
use super::plugin::Plugin;
use super::{Wasm, stored};
use crate::features::common::request::{self, Empty, Entries, done};
use crate::plugin::{Commands, Context, Permission, Reply};
use crate::types::event::Identity;
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

const LOAD: &str = "plugin.load";
const LIST: &str = "plugin.list";
const UNLOAD: &str = "plugin.unload";

#[derive(Deserialize)]
struct Load {
    module: String,
    settings: Option<Entries<Value>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Wasm {
    fn load(&self, request: Load, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        if self.0.registry.features.contains(&"nats") {
            return Err(Refusal::invalid(
                "the brokers of a cluster must all have a module, so put it into `wasm.path` of each",
            ));
        }
        cx.check_store_health().and_then(|()| cx.check_store())?;
        let given = texts_of(request.settings.map(|it| it.0).unwrap_or_default())?;
        // The `base64` command breaks its lines.
        let bytes = BASE64_STANDARD.decode(request.module.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| Refusal::invalid("`module` must be the file in Base64"))?;
        let refuse = |why| Refusal::invalid(format!("cannot load the module: {why}"));
        let compiled = Compiled::new(bytes).map_err(refuse)?;
        self.check_not_of_file(&compiled.manifest.name)?;

        // The one that runs keeps its state if nothing has changed.
        let running = self.catalog().modules.get(&compiled.manifest.name).cloned();
        let module = match running.filter(|it| it.is_unchanged(&compiled.bytes, &given)) {
            Some(running) => running,
            None => {
                Rc::new(compiled.start(Source::Command, &given, self.0.limits).map_err(refuse)?)
            }
        };
        module::check_known(&given, [&*module].into_iter()).map_err(refuse)?;
        let change = Change { unload: Vec::new(), load: vec![Rc::clone(&module)] };
        self.change(change, Some(cx)).map_err(refuse)?;
        self.0.catalog.borrow_mut().superseded.remove(&module.name);
        stored::put(&module, &given, cx);
        cx.log_act(caller, format_args!("runs `{LOAD}` for {:?}", module.name));
        Ok(listed(&module).to_string())
    }

    fn unload(&self, name: &str, caller: SessionId, cx: &mut Context<'_>) -> Reply {
        cx.check_store_health()?;
        if !self.0.catalog.borrow_mut().superseded.remove(name) {
            self.check_not_of_file(name)?;
            self.check_is_loaded(name)?;
            let change = Change { unload: vec![name.to_owned()], load: Vec::new() };
            let refuse = |why| Refusal::invalid(format!("cannot unload `{name}`: {why}"));
            self.change(change, Some(cx)).map_err(refuse)?;
        }
        stored::delete(name, cx);
        cx.log_act(caller, format_args!("runs `{UNLOAD}` for {name:?}"));
        Ok(done())
    }

    fn check_not_of_file(&self, name: &str) -> Result<(), Refusal> {
        match self.catalog().modules.get(name).map(|it| &it.source) {
            Some(Source::File(path)) => Err(Refusal::invalid(format!(
                "`{name}` is the file {}; change it there, and send SIGHUP",
                path.display()
            ))),
            _ => Ok(()),
        }
    }

    fn check_is_loaded(&self, name: &str) -> Result<(), Refusal> {
        let modules = &self.catalog().modules;
        if modules.contains_key(name) {
            return Ok(());
        }
        let holder = modules.values().find(|it| it.plugins.iter().any(|it| it.name == name));
        let hint = holder.map(|it| format!("; that plug-in is part of the module `{}`", it.name));
        Err(Refusal::invalid(format!(
            "there is no module {name:.100?}{}",
            hint.unwrap_or_default()
        )))
    }

    fn list(&self) -> String {
        let catalog = self.catalog();
        let superseded = catalog.superseded.iter();
        let superseded =
            superseded.map(|it| json!({ "name": it, "source": "superseded", "plugins": [] }));
        let all = catalog.modules.values().map(|it| listed(it)).chain(superseded);
        json!({ "modules": Value::from_iter(all) }).to_string()
    }

    /// Any client may read this, so it has no setting's value.
    fn describe(&self) -> Option<String> {
        let mut all: Value = serde_json::from_str(&self.0.registry.describe()).ok()?;
        let catalog = self.catalog();
        let lists = [("functions", Some(Kind::Function)), ("operators", Some(Kind::Operator))];
        for (list, kind) in lists.into_iter().chain([("features", None)]) {
            let members =
                catalog.plugins().filter(|it| kind.is_none_or(|kind| it.declared.is(kind)));
            all[list].as_array_mut()?.extend(members.map(|it| it.name.into()));
        }
        all["plugins"] = catalog.plugins().map(|it| described(it)).collect();
        Some(all.to_string())
    }
}

/// Settings as flags would give them.
fn texts_of(settings: Vec<(String, Value)>) -> Result<Vec<(String, String)>, Refusal> {
    let mut all = Vec::new();
    for (name, value) in settings {
        let items = match value {
            Value::Array(items) if items.is_empty() => vec!["".into()],
            Value::Array(items) => items,
            one => vec![one],
        };
        for item in items {
            all.push((name.clone(), match item {
                Value::String(text) => text,
                Value::Bool(_) | Value::Number(_) => item.to_string(),
                _ => {
                    return Err(Refusal::invalid(format!(
                        "in `settings`, {name:.200?} must be `PLUGIN.SETTING`, with text, a number, \
                         `true`, `false` or a list"
                    )));
                }
            }));
        }
    }
    Ok(all)
}

fn described(plugin: &Plugin) -> Value {
    let it = &plugin.declared;
    json!({ "name": it.name, "kinds": it.kinds, "description": it.description, "settings": it.settings })
}

fn listed(module: &Module) -> Value {
    let plugins = module.plugins.iter().map(|plugin| {
        let mut all = described(plugin);
        let settings = plugin.declared.settings.iter().enumerate();
        for (position, setting) in settings.filter(|(_, it)| it.r#type != "secret") {
            let texts = plugin.settings.iter().filter(|it| it.0 == setting.name);
            all["settings"][position]["values"] = texts.map(|it| &*it.1).collect();
        }
        all["memory"] = plugin.size().into();
        all["failures"] = plugin.failures.total.get().into();
        all["last_failure"] =
            plugin.failures.last.borrow().as_ref().map(ToString::to_string).into();
        all
    });
    let source = if module.source == Source::Command { "command" } else { "file" };
    let (name, version, plugins) = (&module.name, &module.version, Value::from_iter(plugins));
    json!({ "name": name, "version": version, "source": source, "plugins": plugins })
}

impl Commands for Wasm {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            LOAD => request::read(name, request).and_then(|it| self.load(it, caller, cx)),
            LIST => request::read(name, request).map(|Empty {}| self.list()),
            UNLOAD => {
                request::read(name, request).and_then(|it: Named| self.unload(&it.name, caller, cx))
            }
            "describe" => Ok(self.describe()?),
            _ => return None,
        })
    }

    fn permission(&self, name: &str, _: &Identity) -> Permission {
        match name {
            LOAD | LIST | UNLOAD => Permission::NeedsGrant(None),
            _ => Permission::Open,
        }
    }
}
