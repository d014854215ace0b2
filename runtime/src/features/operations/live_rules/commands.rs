//! `rule.put`, `rule.try`, `rule.list` and `rule.delete`.

use serde::{Deserialize, Serialize};

use super::{Keys, LiveRules, STORED, label_of, trying};
use crate::features::common::request::{self, done, missing, to_json};
use crate::plugin::{Commands, Context, Reply};
use crate::storage::{Change, Record};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

const MAX_NAME: usize = 100;

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Serialize)]
struct Put {
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

#[derive(Serialize)]
struct Listed<'a> {
    source: &'static str,
    #[serde(flatten)]
    keys: &'a Keys,
}

#[derive(Serialize)]
struct List<'a> {
    rules: Vec<Listed<'a>>,
}

impl LiveRules {
    fn serve_put(&mut self, command: &str, request: &Object<'_>, cx: &mut Context<'_>) -> Reply {
        let keys: Keys = request::read(command, request)?;
        let name = keys.name.clone().ok_or_else(|| missing("name"))?;
        if !(1..=MAX_NAME).contains(&name.len()) {
            return Err(Refusal::invalid(format!("a rule's name has 1 to {MAX_NAME} bytes")));
        }
        self.check_not_of_file(&name)?;
        if cx.store_is_persistent() {
            cx.check_store_health()?;
        }
        let (value, warning) = (to_json(&keys).into(), keys.warning());
        keys.read(label_of(&name))
            .and_then(|live| self.put(&name, live))
            .map_err(Refusal::invalid)?;
        if cx.store_is_persistent() {
            cx.write(Change::Put(Record { table: STORED, key: name.into(), value }));
        }
        Ok(to_json(&Put { warning }))
    }

    fn serve_delete(&mut self, command: &str, request: &Object<'_>, cx: &mut Context<'_>) -> Reply {
        let Named { name } = request::read(command, request)?;
        let is_inactive = self.inactive.remove(&name);
        if self.of_commands.remove(&name).is_none() && !is_inactive {
            self.check_not_of_file(&name)?;
            return Err(Refusal::invalid(format!("there is no rule named {name:.100?}")));
        }
        self.enforce(self.all().cloned().collect()).map_err(Refusal::failed)?;
        if cx.store_is_persistent() {
            cx.write(Change::Delete(STORED, name.into()));
        }
        Ok(done())
    }

    fn serve_list(&mut self, _: &str, _: &Object<'_>, _: &mut Context<'_>) -> Reply {
        let of_file = self.of_file.iter().map(|it| Listed { source: "file", keys: &it.keys });
        let others =
            self.of_commands.values().map(|it| Listed { source: "command", keys: &it.keys });
        Ok(to_json(&List { rules: of_file.chain(others).collect() }))
    }

    fn serve_try(&mut self, command: &str, request: &Object<'_>, cx: &mut Context<'_>) -> Reply {
        trying::run(&mut self.trial, request::read(command, request)?, cx.now())
    }

    fn check_not_of_file(&self, name: &str) -> Result<(), Refusal> {
        match self.of_file.iter().find(|it| it.keys.name.as_deref() == Some(name)) {
            Some(live) => Err(Refusal::invalid(format!("that is {}; change it there", live.label))),
            None => Ok(()),
        }
    }
}

impl Commands for LiveRules {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        let serve = match name {
            "rule.put" => Self::serve_put,
            "rule.delete" => Self::serve_delete,
            "rule.list" => Self::serve_list,
            "rule.try" => Self::serve_try,
            _ => return None,
        };
        // A rule reads every topic, and publishes on any.
        let reply =
            cx.check_administrator(caller, name).and_then(|()| serve(self, name, request, cx));
        if reply.is_ok() && matches!(name, "rule.put" | "rule.delete") {
            let rule = request.get("name").unwrap_or_default();
            cx.log_act(caller, format_args!("runs `{name}` for {rule:.300}"));
            self.running.store_state(cx);
        }
        Some(reply)
    }
}
