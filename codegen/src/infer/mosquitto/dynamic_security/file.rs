//! Reads a `dynamic-security.json`. What Mosquitto would pass over as malformed is an error here,
//! since it may have been meant to restrict.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use brokersmith_runtime::wiring::topics;
use serde_json::Value;

use super::filter::Filter;
use super::rights::{Defaults, Role, Rule};
use crate::input;

/// The users, groups and roles of the plug-in.
pub(in super::super) struct Directory {
    pub(super) clients: BTreeMap<String, Client>,
    pub(super) defaults: Defaults,
    /// The roles of anonymous clients, in the order in which they are asked.
    pub(super) anonymous: Vec<String>,
    pub(super) roles: BTreeMap<String, Role>,
}

pub(super) struct Client {
    /// As a password file has it.
    pub hash: Option<String>,
    pub is_disabled: bool,
    pub has_fixed_id: bool,
    /// Its own roles and then its groups', in the order in which they are asked.
    pub roles: Vec<String>,
}

impl Directory {
    pub fn read(path: &Path) -> Result<Self> {
        let json: Value =
            serde_json::from_str(input::text(path)?.text()).context("it is not JSON")?;
        ensure!(json.is_object(), "it is no JSON object");
        let root = Object(&json);

        let roles = root.named("roles", "rolename", role)?;
        let mut clients = root.named("clients", "username", client)?;
        let groups = root.named("groups", "groupname", |group| {
            Ok((group.ranked("roles", "rolename")?, group.priorities("clients", "username")?))
        })?;
        let mut memberships = Vec::from_iter(groups.iter().flat_map(|(group, (_, members))| {
            members.iter().map(move |(user, priority)| (Reverse(priority), group, user))
        }));
        memberships.sort();
        for (_, group, user) in memberships {
            if let Some(client) = clients.get_mut(user) {
                client.roles.extend_from_slice(&groups[group].0);
            }
        }

        let anonymous = root.text("anonymousGroup")?.and_then(|name| groups.get(name));
        let anonymous = anonymous.map(|(roles, _)| roles.clone()).unwrap_or_default();
        let access = Object(root.get("defaultACLAccess").unwrap_or(&Value::Null));
        let defaults = Defaults {
            send: access.switch("publishClientSend", false)?,
            receive: access.switch("publishClientReceive", false)?,
            subscribe: access.switch("subscribe", false)?,
        };
        Ok(Self { clients, defaults, anonymous, roles })
    }
}

fn client(client: Object) -> Result<Client> {
    let parts = (client.number("iterations")?, client.text("salt")?, client.text("password")?);
    let hash = match (client.text("encoded_password")?, parts) {
        (Some(hash), _) => Some(hash.to_owned()),
        (None, (Some(rounds), Some(salt), Some(digest))) => {
            Some(format!("$7${rounds}${salt}${digest}"))
        }
        (None, _) => None,
    };
    let is_hash = |it: &String| it.starts_with('$') && it.bytes().all(|it| it.is_ascii_graphic());
    ensure!(hash.iter().all(is_hash), "its password is no hash");
    Ok(Client {
        hash,
        is_disabled: client.switch("disabled", false)?,
        has_fixed_id: client.text("clientid")?.is_some(),
        roles: client.ranked("roles", "rolename")?,
    })
}

fn role(role: Object) -> Result<Role> {
    let mut rules = Vec::new();
    for acl in role.list("acls")? {
        let kind = acl.text("acltype")?.context("an ACL has no `acltype`")?.to_ascii_lowercase();
        let topic = acl.text("topic")?.context("an ACL has no `topic`")?;
        ensure!(
            topics::check_filter(topic).is_ok() && super::fits_a_line(topic),
            "an ACL file cannot hold the topic `{:.100}`",
            topic.escape_debug()
        );
        let rule = Rule { filter: Filter::new(topic), allows: acl.switch("allow", false)? };
        rules.push((Reverse(acl.number("priority")?.unwrap_or(0)), kind, rule));
    }
    rules.sort_by_key(|(priority, ..)| *priority);

    let mut role =
        Role { allows_wildcards: role.switch("allowwildcardsubs", true)?, ..Role::default() };
    for (_, kind, rule) in rules {
        match &*kind {
            "publishclientsend" => role.send.push(rule),
            "publishclientreceive" => role.receive.push(rule),
            "subscribeliteral" => role.literals.push(rule),
            "subscribepattern" => role.patterns.push(rule),
            "unsubscribeliteral" | "unsubscribepattern" => {}
            other => bail!("`{:.60}` is no `acltype`", other.escape_debug()),
        }
    }
    Ok(role)
}

/// A JSON object, whose keys Mosquitto takes in any case.
#[derive(Clone, Copy)]
struct Object<'j>(&'j Value);

impl<'j> Object<'j> {
    fn get(self, key: &str) -> Option<&'j Value> {
        let mut members = self.0.as_object()?.iter();
        members.find(|it| it.0.eq_ignore_ascii_case(key)).map(|it| it.1).filter(|it| !it.is_null())
    }

    fn typed<T>(
        self,
        key: &str,
        kind: &str,
        read: fn(&'j Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(|it| read(it).ok_or_else(|| anyhow!("`{key}` is not {kind}"))).transpose()
    }

    fn text(self, key: &str) -> Result<Option<&'j str>> {
        self.typed(key, "a string", Value::as_str)
    }

    fn number(self, key: &str) -> Result<Option<i64>> {
        self.typed(key, "a number", |it| it.as_f64().map(|it| it as i64))
    }

    fn switch(self, key: &str, default: bool) -> Result<bool> {
        Ok(self.typed(key, "`true` or `false`", Value::as_bool)?.unwrap_or(default))
    }

    fn list(self, key: &str) -> Result<impl Iterator<Item = Self>> {
        Ok(self.typed(key, "an array", Value::as_array)?.into_iter().flatten().map(Self))
    }

    /// Reads the items of a list by their names. Of two with one name, the first counts.
    fn named<T>(
        self,
        key: &str,
        name_key: &str,
        read: impl Fn(Self) -> Result<T>,
    ) -> Result<BTreeMap<String, T>> {
        let mut all = BTreeMap::new();
        for item in self.list(key)? {
            let name = item.text(name_key)?;
            let name = name.with_context(|| format!("one of `{key}` has no `{name_key}`"))?;
            let value =
                read(item).with_context(|| format!("`{:.60}` in `{key}`", name.escape_debug()))?;
            all.entry(name.to_owned()).or_insert(value);
        }
        Ok(all)
    }

    fn priorities(self, key: &str, name_key: &str) -> Result<BTreeMap<String, i64>> {
        self.named(key, name_key, |item| Ok(item.number("priority")?.unwrap_or(-1)))
    }

    /// The names in a list: by falling priority, and then alphabetically.
    fn ranked(self, key: &str, name_key: &str) -> Result<Vec<String>> {
        let mut all = Vec::from_iter(self.priorities(key, name_key)?);
        all.sort_by_key(|(_, priority)| Reverse(*priority));
        Ok(all.into_iter().map(|(name, _)| name).collect())
    }
}
