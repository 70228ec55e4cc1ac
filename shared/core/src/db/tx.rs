//! An open transaction. Only [`super::Db::transaction`] provides one, and every write requires one,
//! so a write outside a transaction does not compile. `clippy.toml` forbids the sqlx methods that
//! would bypass this.

use std::{
    any::Any,
    ops::{Deref, DerefMut},
};

use futures_util::future::BoxFuture;
use sqlx::{
    Executor, MySql, QueryBuilder,
    mysql::{MySqlArguments, MySqlQueryResult},
    query::Query,
    query_builder::Separated,
};

use super::{Conn, inserted_id};
use crate::Result;

/// The most rows in one `INSERT`, which keeps it far below MySQL's 65,535 parameters.
const ROWS_AT_ONCE: usize = 1000;
/// An `INSERT` is cached as a prepared statement only if it has one of these row counts. Each row
/// count is a different statement, so only the common ones are cached: 1 to 3 for a request, and
/// 250 for a batch of bonuses.
const KEPT_PREPARED: [usize; 4] = [1, 2, 3, 250];

/// A transaction. Use [`Tx::conn`] to read, and [`Write`] to write.
pub struct Tx {
    conn: Conn,
    gathered: Vec<Box<dyn Gathered>>,
}

/// Rows that a transaction buffers, and writes just before its commit.
pub trait Gathered: Any + Send {
    fn write(self: Box<Self>, tx: &mut Tx) -> BoxFuture<'_, Result<()>>;
}

/// Runs a statement that changes rows.
pub trait Write<'q> {
    fn write(self, tx: &'q mut Tx) -> BoxFuture<'q, Result<MySqlQueryResult>>;
}

impl<'q> Write<'q> for Query<'q, MySql, MySqlArguments> {
    fn write(self, tx: &'q mut Tx) -> BoxFuture<'q, Result<MySqlQueryResult>> {
        Box::pin(async { Ok(tx.conn.execute(self).await?) })
    }
}

impl Tx {
    pub(super) fn new(conn: Conn) -> Self {
        Self { conn, gathered: Vec::new() }
    }

    pub(super) fn into_conn(self) -> Conn {
        self.conn
    }

    pub fn conn(&mut self) -> &mut Conn {
        &mut self.conn
    }

    /// Inserts `rows` with the statement `<head> VALUES (…), (…) <tail>`, and returns their
    /// auto-increment ids. `bind` supplies the values of one row.
    pub async fn insert<R>(
        &mut self,
        head: &'static str,
        rows: &[R],
        tail: &'static str,
        bind: impl Fn(&mut Separated<'_, MySql, &'static str>, &R),
    ) -> Result<Vec<i64>> {
        let mut ids = Vec::with_capacity(rows.len());
        for rows in rows.chunks(ROWS_AT_ONCE) {
            let mut statement = QueryBuilder::new(head);
            statement.push_values(rows, |mut values, row| bind(&mut values, row));
            let query = statement.push(" ").push(tail).build();
            let done = query.persistent(KEPT_PREPARED.contains(&rows.len())).write(self).await?;
            ids.extend((inserted_id(&done)..).take(rows.len()));
        }
        Ok(ids)
    }

    /// Returns this transaction's buffer of type `G`, and creates it on first use.
    pub fn gathered<G: Gathered + Default>(&mut self) -> &mut G {
        if !self.gathered.iter().any(|rows| (&**rows as &dyn Any).is::<G>()) {
            self.gathered.push(Box::<G>::default());
        }
        let mut all = self.gathered.iter_mut();
        all.find_map(|rows| (&mut **rows as &mut dyn Any).downcast_mut()).expect("it was added")
    }

    pub(super) async fn flush(&mut self) -> Result<()> {
        while let Some(rows) = self.gathered.pop() {
            rows.write(self).await?;
        }
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}
