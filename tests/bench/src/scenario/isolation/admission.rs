//! Crowds that stand between a real client and its CONNACK.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use mio::net::TcpStream;

use super::Trial;
use super::client::Client;
use super::fate::{self, Fate, Setback};
use super::watch::{Findings, Scene, Watch};
use crate::Result;
use crate::broker::Limits;
use crate::system::{Scratch, output_of};
use crate::wire::Session;
use crate::wire::mqtt5::Login;

const BYSTANDER: Login = Login { user: "bystander", password: "only loopback can use this" };
const LOGINS: usize = 2000;
const SILENT_SOCKETS: usize = 3000;
const DESCRIPTORS: u64 = 1024;

/// 2,000 users log in at once from the bystanders' address, each with the right password.
pub(super) fn logins(trial: &Trial) -> Result<Findings> {
    let scratch = Scratch::new()?;
    let file = scratch.join("passwords");
    let flag = format!("--auth.password-file={}", file.display());
    add_bystander(&trial.broker.binary, &flag, &scratch)?;
    // Hashing each password anew would take longer than the load.
    let line = fs::read_to_string(&file)?;
    let others = (0..LOGINS).map(|it| line.replacen(BYSTANDER.user, &user(it), 1));
    fs::write(&file, others.collect::<String>() + &line)?;

    let watch = Watch { login: Some(BYSTANDER), ..Watch::default() };
    watch.run(&mut trial.start(&[flag])?, |scene| {
        let request = |user: String| {
            scene.request(&user, Session::Clean, Some(Login { user: &user, ..BYSTANDER }))
        };
        let clients = Vec::from_iter((0..LOGINS).map(user).map(request));
        let admitted = Vec::from_iter(clients.into_iter().map(|it| it.and_then(Client::admitted)));
        scene.tally("logins", admitted.into_iter().map(|it| it.map(drop)));
        Ok(())
    })
}

fn user(number: usize) -> String {
    format!("user-{number}")
}

/// Has the broker hash the password, so that the hash has the cost that it gives to any.
fn add_bystander(binary: &Path, file_flag: &str, scratch: &Scratch) -> Result<()> {
    let input = scratch.join("input");
    fs::write(&input, format!("{}\n", BYSTANDER.password))?;
    let mut command = Command::new(binary);
    command.arg(file_flag).arg(format!("--add-user={}", BYSTANDER.user));
    output_of(command.stdin(File::open(input)?)).map(drop)
}

/// Three times as many sockets as the broker has descriptors, which send nothing.
pub(super) fn silent_sockets(trial: &Trial) -> Result<Findings> {
    let limits = Limits { descriptors: Some(DESCRIPTORS), ..Limits::DEFAULT };
    Watch::default().run(&mut trial.start_within(limits, &[])?, |scene: &Scene| {
        // These do not block, since a full backlog leaves a socket without an answer.
        let sockets =
            Vec::from_iter((0..SILENT_SOCKETS).map(|_| TcpStream::connect(scene.address)));
        sleep(Duration::from_secs(3));
        scene.outlast_bystanders();
        let fates = sockets.into_iter().map(is_open);
        scene.remark(format!("sockets: {}", fate::tally("left open", fates)));
        Ok(())
    })
}

fn is_open(socket: std::io::Result<TcpStream>) -> Fate {
    match socket.and_then(|mut socket| socket.read(&mut [0])) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
        _ => Err(Setback::Disconnected(None)),
    }
}
