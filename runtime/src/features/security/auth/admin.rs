//! The commands of the feature `admin` that need the password file.

use serde::{Deserialize, Serialize};

use super::realm::Realm;
use super::users::{self, Users};
use crate::features::common::request::{Count, read, to_json};
use crate::plugin::{Context, Reply};
use crate::types::ids::SessionId;
use crate::types::json_text::Object;
use crate::types::refusal::Refusal;

#[derive(Deserialize)]
struct User {
    user: String,
}

#[derive(Deserialize)]
struct UsersWanted {
    containing: Option<String>,
    max: Option<Count<1000>>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct UsersFound<'a> {
    users: Vec<&'a str>,
    cursor: Option<&'a str>,
}

impl Realm {
    /// Runs the command `name`, if it is one of these.
    pub fn administer(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        Some(match name {
            "user.list" => read(name, request).map(|it| self.list_users(it)),
            "user.delete" => read(name, request).and_then(|it| self.delete_user(it, caller, cx)),
            _ => return None,
        })
    }

    fn delete_user(
        &mut self,
        User { user }: User,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        if cx.session(caller).identity().login() == Some(&user) {
            return Err(Refusal::invalid(
                "that is your own user; another administrator can delete it",
            ));
        }
        self.directory
            .hash_of(&user)
            .ok_or_else(|| Refusal::invalid("the password file has no such user"))?;
        cx.log_act(caller, format_args!("deletes the user {user:?}"));
        self.edit_file(move |setting, path| users::rewrite(setting, path, &user, None), caller, cx)
    }

    fn list_users(&self, UsersWanted { containing, max, cursor }: UsersWanted) -> String {
        let (part, first) = (containing.unwrap_or_default(), cursor.unwrap_or_default());
        let all = self.directory.users.iter().flat_map(Users::names);
        let mut users = Vec::from_iter(all.filter(|name| **name >= *first && name.contains(&part)));
        let most = max.map_or(100, |it| it.0);
        let cursor = (users.len() > most).then(|| *users.select_nth_unstable(most).1);
        users.truncate(most);
        users.sort_unstable();
        to_json(&UsersFound { users, cursor })
    }
}
