//! The flag `--add-user`.

use std::io::{self, BufRead, IsTerminal, Read};

use super::{Auth, MAX_PASSWORD, SETTING, Settings, users};
use crate::host::Tool;
use crate::types::refusal::StartError;

impl Tool<Settings> for Auth {
    const FLAG: &str = "add-user";
    const HELP: &str = "--add-user=NAME  Write a user to `auth.password-file`, with a password from stdin, and exit";

    /// Writes a user to the password file. The password is never an argument, which other users of
    /// the machine could see.
    fn run(settings: &Settings, user: &str) -> Result<String, StartError> {
        let path = &settings.password_file;
        if path.is_empty() {
            return Err(StartError("`--add-user` needs `--auth.password-file`".to_owned()));
        }
        let password = read_password().map_err(|why| StartError(format!("no password: {why}")))?;
        users::add(SETTING, path, user, &password)?;
        Ok(format!("{path} has the user {user:?}; SIGHUP has a running broker read it"))
    }
}

fn read_password() -> io::Result<String> {
    if io::stdin().is_terminal() {
        let password = rpassword::prompt_password("Password: ")?;
        let is_confirmed = rpassword::prompt_password("Once more: ")? == password;
        return if is_confirmed { Ok(password) } else { Err(io::Error::other("the two differ")) };
    }
    let line = io::stdin().lock().take(2 * MAX_PASSWORD as u64).lines().next();
    line.unwrap_or(Ok(String::new()))
}
