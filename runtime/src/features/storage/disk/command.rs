//! The command `store.backup`.

use super::Disk;
use crate::plugin::{Commands, Context, Lifecycle, Reply, Service};
use crate::storage::{Page, Query};
use crate::types::ids::SessionId;
use crate::types::json_text::{Object, quoted, read_string};
use crate::types::refusal::Refusal;

const BACKUP: &str = "store.backup";
const MAX_NAME: usize = 100;

impl Disk {
    fn begin_backup(
        &mut self,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Reply {
        // A broker without users or rights cannot tell an administrator from anybody else. There,
        // setting `disk.backup-path` is what allows the command.
        if cx.access().has_users() || cx.has_rights() {
            cx.check_grant(cx.session(caller).identity(), BACKUP, None)?;
        }
        if !self.has_backup_path {
            return Err(Refusal::invalid("backups need a folder: set `disk.backup-path`"));
        }
        let name = read_name(request)?;
        if self.backup.is_some() {
            return Err(Refusal::limit("another backup is under way"));
        }
        cx.log_act(caller, format_args!("asks for the backup {name:?}"));
        self.backup = Some((cx.read(Query::Backup(name)), cx.defer()));
        Ok(String::new())
    }
}

fn read_name(request: &Object<'_>) -> Result<String, Refusal> {
    if let Some((key, _)) = request.members().find(|(key, _)| !["id", "name"].contains(key)) {
        return Err(Refusal::invalid(format!("unknown member `{key:.100}`: there is only `name`")));
    }
    let name = request.get("name").and_then(read_string);
    let name = name.ok_or_else(|| Refusal::invalid("the request needs a `name`, as a string"))?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:+".contains(&byte);
    let begins_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if !begins_well || name.len() > MAX_NAME || !name.bytes().all(is_plain) {
        return Err(Refusal::invalid(format!(
            "a backup's name has up to {MAX_NAME} ASCII letters, digits and `-_.:+`, and begins \
             with a letter or a digit"
        )));
    }
    Ok(name.into_owned())
}

impl Commands for Disk {
    fn call(
        &mut self,
        name: &str,
        request: &Object<'_>,
        caller: SessionId,
        cx: &mut Context<'_>,
    ) -> Option<Reply> {
        (name == BACKUP).then(|| self.begin_backup(request, caller, cx))
    }
}

impl Service for Disk {
    fn lifecycle(&mut self, event: &Lifecycle<'_>, cx: &mut Context<'_>) {
        let Lifecycle::Read(id, page) = *event else { return };
        let Some((_, ticket)) = self.backup.take_if(|(awaited, _)| *awaited == id) else { return };
        let reply = match page {
            Ok(Page::Backup { path, bytes }) => {
                log::info!("disk: has written a backup of {bytes} bytes to {path:?}");
                Ok(format!(r#"{{"path":{},"bytes":{bytes}}}"#, quoted(path)))
            }
            Ok(_) => Err(Refusal::failed("the store has made no backup")),
            Err(error) => {
                log::error!("disk: no backup was made: {error}");
                Err(error.into())
            }
        };
        cx.reply(ticket, reply);
    }
}
