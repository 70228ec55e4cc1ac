//! A proxy in front of MySQL that sees each statement, and can hold one or lose its reply.
//! Clients connect with `ssl-mode=disabled`.

use std::{
    collections::HashMap,
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::{oneshot, watch},
    task::JoinSet,
};

const COM_QUERY: u8 = 0x03;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;

pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

struct Shared {
    statements: Mutex<Vec<String>>,
    traps: Mutex<Vec<Trap>>,
    /// Every change cuts the open connections.
    reachable: watch::Sender<bool>,
}

struct Trap {
    text: String,
    remaining: usize,
    action: Action,
}

enum Action {
    Hold { reached: oneshot::Sender<()>, released: oneshot::Receiver<Reply> },
    LoseReply,
}

/// What becomes of a held statement's reply.
#[derive(PartialEq)]
enum Reply {
    Passed,
    Lost,
}

/// A statement kept from the server. Dropping this cuts its connection instead of sending it.
pub struct Hold {
    reached: oneshot::Receiver<()>,
    release: oneshot::Sender<Reply>,
}

/// What the two directions of one connection tell each other.
#[derive(Default)]
struct Session {
    preparing: Option<String>,
    prepared: HashMap<[u8; 4], String>,
    lose_reply: bool,
}

impl Proxy {
    pub async fn start(server_port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let (statements, traps) = Default::default();
        let shared = Arc::new(Shared { statements, traps, reachable: watch::Sender::new(true) });
        let (mut tasks, for_task) = (JoinSet::new(), shared.clone());
        tasks.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server_port, for_task.clone()));
            }
        });
        Ok(Self { port, shared, _listener: tasks })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The statements sent since the last call.
    pub fn take_statements(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.statements.lock().unwrap())
    }

    /// Holds the `nth` statement from now, counted from 1, that contains `text`.
    pub fn hold(&self, text: &str, nth: usize) -> Hold {
        let ((reached, on_reached), (release, released)) = (oneshot::channel(), oneshot::channel());
        self.trap(text, nth, Action::Hold { reached, released });
        Hold { reached: on_reached, release }
    }

    /// Lets that statement run, then cuts the connection in place of its reply.
    pub fn lose_reply(&self, text: &str, nth: usize) {
        self.trap(text, nth, Action::LoseReply);
    }

    /// Withdraws the holds and losses that no statement has met, and says whether there were any.
    pub fn disarm(&self) -> bool {
        !std::mem::take(&mut *self.shared.traps.lock().unwrap()).is_empty()
    }

    /// Cuts every open connection, and accepts or refuses new ones.
    pub fn set_reachable(&self, reachable: bool) {
        self.shared.reachable.send_replace(reachable);
    }

    fn trap(&self, text: &str, nth: usize, action: Action) {
        self.shared.traps.lock().unwrap().push(Trap { text: text.into(), remaining: nth, action });
    }
}

impl Hold {
    /// Panics after two minutes, so that a statement that never comes hangs no test.
    pub async fn reached(&mut self) {
        let reached = tokio::time::timeout(Duration::from_secs(120), &mut self.reached).await;
        reached.expect("the statement was never sent").expect("the proxy outlives its holds");
    }

    pub fn release(self) {
        // The client may have gone away while it was held.
        self.release.send(Reply::Passed).ok();
    }

    /// Lets the statement run, then cuts the connection in place of its reply.
    pub fn release_and_lose_reply(self) {
        self.release.send(Reply::Lost).ok();
    }
}

impl Trap {
    fn fits(&self, statement: &str) -> bool {
        // A new session's `READ COMMITTED` is no `COMMIT`.
        statement.replace("COMMITTED", "").contains(&self.text)
    }
}

impl Shared {
    fn see(&self, statement: String) -> Option<Action> {
        let mut traps = self.traps.lock().unwrap();
        for trap in traps.iter_mut().filter(|trap| trap.fits(&statement)) {
            trap.remaining = trap.remaining.saturating_sub(1);
        }
        let due = |trap: &Trap| trap.remaining == 0 && trap.fits(&statement);
        let action = traps.iter().position(due).map(|index| traps.remove(index).action);
        self.statements.lock().unwrap().push(statement);
        action
    }
}

async fn relay(mut client: TcpStream, server_port: u16, shared: Arc<Shared>) -> io::Result<()> {
    let mut reachable = shared.reachable.subscribe();
    if !*reachable.borrow_and_update() {
        return Ok(());
    }
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, mut to_client), (from_server, mut to_server)) =
        (client.split(), server.split());
    let (mut from_client, mut from_server) =
        (BufReader::new(from_client), BufReader::new(from_server));
    let session = Mutex::new(Session::default());

    let requests = async {
        loop {
            let packet = read_packet(&mut from_client).await?;
            let statement = session.lock().unwrap().statement_in(&packet);
            match statement.and_then(|statement| shared.see(statement)) {
                Some(Action::Hold { reached, released }) => {
                    reached.send(()).ok();
                    let reply = released.await.map_err(io::Error::other)?;
                    session.lock().unwrap().lose_reply = reply == Reply::Lost;
                }
                Some(Action::LoseReply) => session.lock().unwrap().lose_reply = true,
                None => {}
            }
            to_server.write_all(&packet).await?;
        }
    };
    let replies = async {
        loop {
            let packet = read_packet(&mut from_server).await?;
            if !session.lock().unwrap().passes(&packet) {
                return Ok(());
            }
            to_client.write_all(&packet).await?;
        }
    };
    tokio::select! {
        result = requests => result,
        result = replies => result,
        _ = reachable.changed() => Ok(()),
    }
}

impl Session {
    fn statement_in(&mut self, packet: &[u8]) -> Option<String> {
        // A command is the packet numbered 0; the others belong to the login or to a long command.
        let [_, _, _, 0, command, rest @ ..] = packet else { return None };
        match *command {
            COM_QUERY => return Some(String::from_utf8_lossy(rest).into()),
            COM_STMT_EXECUTE => return self.prepared.get(rest.first_chunk::<4>()?).cloned(),
            COM_STMT_PREPARE => self.preparing = Some(String::from_utf8_lossy(rest).into()),
            _ => {}
        }
        None
    }

    fn passes(&mut self, reply: &[u8]) -> bool {
        if let (Some(text), [_, _, _, _, 0, a, b, c, d, ..]) = (self.preparing.take(), reply) {
            self.prepared.insert([*a, *b, *c, *d], text);
        }
        !self.lose_reply
    }
}

/// One packet with its header: three bytes of length, and its number.
async fn read_packet(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let header = from.read_u32_le().await?;
    let mut packet = vec![0; 4 + (header & 0x00ff_ffff) as usize];
    packet[..4].copy_from_slice(&header.to_le_bytes());
    from.read_exact(&mut packet[4..]).await?;
    Ok(packet)
}
