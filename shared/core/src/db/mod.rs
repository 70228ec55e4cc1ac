//! The connection pool and transactions. All database access goes through `Db`.
//!
//! A connection returns to the pool only after its `COMMIT` or `ROLLBACK` has completed. On a
//! timeout, a cancellation or a broken socket it is dropped, and MySQL rolls back. So no open
//! transaction is ever reused, and nothing is left to a background task that Lambda would freeze.
//! sqlx's own pool gives neither guarantee.
//!
//! Each new connection checks that this release supports the database's schema. One check per
//! connection is enough, because an upgrade closes the functions' connections before it makes an
//! incompatible change.

pub mod applied;
pub mod grants;
mod keepalive;
mod login;
mod migration;
pub mod schema;
pub mod server;
mod tx;
pub mod upgrade;
pub mod users;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures_util::future::BoxFuture;
use sqlx::{Connection, Executor};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, error::Elapsed, sleep, timeout, timeout_at},
};

use self::applied::AppliedMigrations;
pub use self::{
    login::Login,
    tx::{Gathered, Tx, Write},
};
use crate::{Error, Result, Settings, errors, settings::bad_setting};

pub type Conn = sqlx::MySqlConnection;

/// The time limit of one transaction or read, including its retries.
const DEFAULT_LIMIT: Duration = Duration::from_secs(8);
const DEFAULT_CONNECTIONS: usize = 2;

/// A connection that has been idle for longer than this may have died without the socket showing
/// it, so it is pinged before use.
const TRUSTED_IDLE: Duration = Duration::from_secs(5);
const PING_LIMIT: Duration = Duration::from_secs(1);

/// The settings for each connection. `wait_timeout` makes MySQL close an idle connection, which
/// frees the locks of a function that Lambda froze inside a transaction.
/// `auto_increment_increment = 1` gives the rows of one `INSERT` consecutive ids, which
/// `Tx::insert` relies on.
const SESSION: &str = "SET SESSION transaction_isolation = 'READ-COMMITTED', \
    innodb_lock_wait_timeout = 5, wait_timeout = 60, auto_increment_increment = 1;";

const DEADLOCK: u16 = 1213;
/// MySQL's error numbers for a server that is shutting down, has dropped the session, or has become
/// read-only after a failover.
const SESSION_USELESS: [u16; 6] = [1053, 1290, 1792, 1836, 1927, 4031];

#[derive(Clone)]
pub struct Db {
    pool: Arc<Pool>,
    limit: Duration,
}

struct Pool {
    login: Login,
    checks_schema: bool,
    slots: Semaphore,
    idle: Mutex<Vec<(Conn, SystemTime)>>,
}

/// The statement that opens the transaction. `None` for a read outside a transaction.
type Begin = Option<&'static str>;

/// The state of the retry loop in `Db::run`. It is kept apart from that generic function, so that
/// its methods are compiled once rather than once for each caller's closure.
struct Tries<'db> {
    pool: &'db Pool,
    begin: Begin,
    deadline: Instant,
    pauses: ExponentialBackoff,
    slot: Option<SemaphorePermit<'db>>,
}

impl Db {
    /// Creates the pool. It does not connect until it is first used.
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::with_check(settings, true)
    }

    /// Like `new`, but skips the schema check, so that `makegood doctor` can connect and report
    /// what is wrong with the schema.
    pub fn on_any_schema(settings: &Settings) -> Result<Self> {
        Self::with_check(settings, false)
    }

    fn with_check(settings: &Settings, checks_schema: bool) -> Result<Self> {
        let connections = settings.parsed("DATABASE_CONNECTIONS")?.unwrap_or(DEFAULT_CONNECTIONS);
        if !(1..=256).contains(&connections) {
            return Err(bad_setting("DATABASE_CONNECTIONS", "must be between 1 and 256"));
        }
        let login = Login::from_settings(settings)?;
        let slots = Semaphore::new(connections);
        let pool = Pool { login, checks_schema, slots, idle: Mutex::default() };
        Ok(Self { pool: Arc::new(pool), limit: DEFAULT_LIMIT })
    }

    /// Returns a handle on the same pool with another time limit.
    pub fn within(&self, limit: Duration) -> Self {
        Self { pool: self.pool.clone(), limit }
    }

    /// Runs `work` in a READ COMMITTED transaction, and retries it after a deadlock or on a stale
    /// connection. `work` must not call anything but the database.
    ///
    /// An error does not prove a rollback: the reply to `COMMIT` may have been lost.
    pub async fn transaction<T>(
        &self,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Clone,
    ) -> Result<T> {
        self.run(Some("BEGIN"), work).await
    }

    /// Runs read-only statements outside a transaction. Each sees the latest committed data.
    pub async fn read<T>(
        &self,
        work: impl AsyncFnOnce(&mut Conn) -> Result<T> + Clone,
    ) -> Result<T> {
        self.run(None, async move |tx| work(tx.conn()).await).await
    }

    /// Runs read-only statements on one consistent snapshot, without row locks.
    pub async fn snapshot<T>(
        &self,
        work: impl AsyncFnOnce(&mut Conn) -> Result<T> + Clone,
    ) -> Result<T> {
        let begin = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
            START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";
        self.run(Some(begin), async move |tx| work(tx.conn()).await).await
    }

    async fn run<T>(
        &self,
        begin: Begin,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Clone,
    ) -> Result<T> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(5));
        let pauses = pauses.with_jitter().with_max_times(5).build();
        let deadline = Instant::now() + self.limit;
        let mut tries = Tries { pool: &self.pool, begin, deadline, pauses, slot: None };
        loop {
            let mut tx = tries.open().await?;
            // The future is boxed. Otherwise it would be stored inside the future of every caller
            // up the stack, and make each of them larger.
            let outcome = timeout_at(deadline, Box::pin(work.clone()(&mut tx))).await;
            match outcome.map_err(late)? {
                Ok(value) => {
                    if tries.commit(tx).await? {
                        return Ok(value);
                    }
                }
                Err(error) => tries.roll_back(tx, error).await?,
            }
        }
    }
}

impl Tries<'_> {
    fn open(&mut self) -> BoxFuture<'_, Result<Tx>> {
        Box::pin(async move {
            loop {
                let conn = async {
                    if self.slot.is_none() {
                        self.slot = Some(self.pool.slots.acquire().await.map_err(Error::internal)?);
                    }
                    self.pool.take().await
                };
                let mut tx = Tx::new(timeout_at(self.deadline, conn).await.map_err(late)??);
                let Some(begin) = self.begin else { return Ok(tx) };
                match timeout_at(self.deadline, tx.conn().execute(begin)).await.map_err(late)? {
                    Ok(_) => return Ok(tx),
                    Err(error) => self.roll_back(tx, error.into()).await?,
                }
            }
        })
    }

    /// Writes the transaction's buffered rows, and commits. Returns false if that write failed, and
    /// the transaction was rolled back and should be retried.
    fn commit(&mut self, mut tx: Tx) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            if let Err(error) = timeout_at(self.deadline, tx.flush()).await.map_err(late)? {
                return self.roll_back(tx, error).await.map(|()| false);
            }
            if self.begin.is_some() {
                let reply = timeout_at(self.deadline, tx.conn().execute("COMMIT")).await;
                reply.map_err(Error::commit_unknown)?.map_err(Error::commit_unknown)?;
            }
            self.pool.keep(tx.into_conn());
            Ok(true)
        })
    }

    /// Rolls back. Returns `Ok` after a pause if the work should be retried, and otherwise returns
    /// `error`.
    fn roll_back(&mut self, mut tx: Tx, error: Error) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let is_useless = is_session_useless(&error);
            if is_useless {
                // Whatever broke this connection, such as a failover, has most likely broken the
                // pool's idle connections too, so drop them all.
                drop(tx);
                lock(&self.pool.idle).clear();
            } else {
                match timeout_at(self.deadline, tx.conn().execute("ROLLBACK")).await {
                    Ok(Ok(_)) => self.pool.keep(tx.into_conn()),
                    _ => tracing::warn!("rolled back by disconnecting"),
                }
            }
            let repeats = is_useless || error.mysql_number() == Some(DEADLOCK);
            sleep(self.pauses.next().filter(|_| repeats).ok_or(error)?).await;
            Ok(())
        })
    }
}

impl Pool {
    async fn take(&self) -> Result<Conn> {
        let idle = lock(&self.idle).pop();
        if let Some((mut conn, since)) = idle {
            // Use the wall clock, because it keeps running while Lambda has the process frozen.
            let trusted = since.elapsed().is_ok_and(|idle| idle < TRUSTED_IDLE);
            if trusted || matches!(timeout(PING_LIMIT, conn.ping()).await, Ok(Ok(()))) {
                return Ok(conn);
            }
            lock(&self.idle).clear();
        }
        let mut conn = self.login.connect().await?;
        let applied = Box::pin(AppliedMigrations::read_after(&mut conn, SESSION)).await?;
        if self.checks_schema {
            applied.require_supported()?;
        }
        Ok(conn)
    }

    fn keep(&self, conn: Conn) {
        lock(&self.idle).push((conn, SystemTime::now()));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_session_useless(error: &Error) -> bool {
    matches!(error.sqlx(), Some(sqlx::Error::Io(_) | sqlx::Error::Protocol(_)))
        || error.mysql_number().is_some_and(|number| SESSION_USELESS.contains(&number))
}

fn late(_: Elapsed) -> Error {
    errors::database_late()
}

pub fn inserted_id(result: &sqlx::mysql::MySqlQueryResult) -> i64 {
    result.last_insert_id().cast_signed()
}

/// Returns the database's current time. All due times and leases are measured by this clock.
pub fn now(conn: &mut Conn) -> BoxFuture<'_, Result<crate::time::DateTime>> {
    Box::pin(async { Ok(sqlx::query_scalar!("SELECT NOW(6)").fetch_one(conn).await?.and_utc()) })
}
