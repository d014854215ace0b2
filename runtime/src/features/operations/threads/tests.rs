use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::rc::Rc;
use std::thread;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, LocalOptions};

use super::{Connection, Load, Pool};
use crate::host::Plain;
use crate::host::net::Arrival;

/// An echo of a megabyte, while the load flips at random.
#[test]
fn no_byte_is_lost_or_reordered_as_a_connection_moves_to_and_fro() {
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default());
    runtime.unwrap().block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let pool = Rc::new(Pool::start(2, Load::new(100)).unwrap());
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sent = Vec::from_iter((0..1 << 20).map(|_| random.u8(..)));
            let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let mut sizes = random.fork();
            let client = thread::spawn(move || {
                let (mut rest, mut echo) = (&sent[..], Vec::new());
                while !rest.is_empty() {
                    let part = rest.split_off(..sizes.usize(1..8000).min(rest.len())).unwrap();
                    client.write_all(part).unwrap();
                    (&client)
                        .take(sizes.u64(..=part.len() as u64).max(part.len() as u64 - 1))
                        .read_to_end(&mut echo)
                        .unwrap();
                }
                client.shutdown(Shutdown::Write).unwrap();
                client.read_to_end(&mut echo).unwrap();
                echo == sent
            });

            let (socket, peer) = listener.accept().await.unwrap();
            socket.set_nodelay(true).unwrap();
            let arrival =
                Arrival { transport: "mqtt", peer, is_tls: seed % 2 == 0, listener: None };
            let (mut stream, mut buffer) =
                (Connection::new(&Plain, socket, arrival, Rc::clone(&pool)), [0; 5000]);
            while let count @ 1.. = stream.read(&mut buffer).await.unwrap() {
                if random.u8(..4) == 0 {
                    pool.load.borrow_mut().force(random.bool());
                }
                stream.write_all(&buffer[..count]).await.unwrap();
            }
            stream.shutdown().await.unwrap();
            drop(stream);
            assert!(
                tokio::task::spawn_blocking(|| client.join()).await.unwrap().unwrap(),
                "seed {seed}"
            );
        }
    });
}
