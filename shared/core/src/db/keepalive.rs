//! A MySQL connection with TCP keepalive. Without it, AWS drops a connection that is silent for 350
//! seconds.
//!
//! sqlx has no keepalive option and does not expose its socket. So sqlx connects to a private Unix
//! socket, and this module relays the bytes over a TCP connection with keepalive. TLS still runs
//! from end to end, and is checked against the real host's name.

use std::{io, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use sqlx::{ConnectOptions, mysql::MySqlConnectOptions};
use tokio::{
    io::copy_bidirectional,
    net::{TcpStream, UnixListener},
    task::JoinSet,
};

use super::Conn;

const SILENCE: Duration = Duration::from_secs(60);

/// Connects through a local relay, which runs until either side closes.
pub(super) async fn connect(options: &MySqlConnectOptions) -> sqlx::Result<Conn> {
    let host = options.get_host().trim_matches(['[', ']']);
    let mut server = TcpStream::connect((host, options.get_port())).await?;
    server.set_nodelay(true)?;
    SockRef::from(&server).set_tcp_keepalive(&TcpKeepalive::new().with_time(SILENCE))?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("mysql");
    let listener = UnixListener::bind(&path)?;
    let mut relay = JoinSet::<io::Result<_>>::new();
    relay.spawn(
        async move { copy_bidirectional(&mut listener.accept().await?.0, &mut server).await },
    );
    let conn = options.clone().socket(path).connect().await?;
    relay.detach_all();
    Ok(conn)
}
