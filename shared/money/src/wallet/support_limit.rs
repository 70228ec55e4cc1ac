//! The daily limit on the cans that one support agent may add to wallets. Removing cans does not
//! lower the agent's total for the day. If it did, the agent could move any number of cans by
//! removing them from one member and adding them to another.

use chrono::NaiveDate;
use chrono_tz::Tz;
use makegood_core::{
    Db, Result, Settings,
    admin_action::Actor,
    db::{self, Conn, Tx, Write},
};

use crate::errors;

#[derive(Clone, Copy)]
pub struct SupportLimit {
    pub daily_cans: i64,
    zone: Tz,
}

impl SupportLimit {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let daily_cans: u32 = settings.parsed("SUPPORT_DAILY_CANS")?.unwrap_or(0);
        Ok(Self { daily_cans: daily_cans.into(), zone: settings.zone()? })
    }

    pub async fn left(self, db: &Db, actor: &Actor) -> Result<i64> {
        let used = db.read(async |conn| {
            let day = self.today(conn).await?;
            used(conn, actor, day).await
        });
        Ok((self.daily_cans - used.await?).max(0))
    }

    /// Adds `cans` to today's total for the support agent `actor`, and fails if the total then
    /// exceeds the limit. The upsert locks the total's row, so one agent's requests run one at a
    /// time. Lock the member who gets the cans before calling this.
    pub(super) async fn consume(self, tx: &mut Tx, actor: &Actor, cans: i64) -> Result<()> {
        let day = self.today(tx).await?;
        let query = sqlx::query!(
            "INSERT INTO support_discretion (actor, day, cans) VALUES (?, ?, ?)
             ON DUPLICATE KEY UPDATE cans = cans + ?",
            actor.as_str(),
            day,
            cans,
            cans
        );
        query.write(tx).await?;
        let (most, over) = (self.daily_cans, used(tx, actor, day).await? - self.daily_cans);
        if over <= 0 {
            return Ok(());
        }
        let left = (cans - over).max(0);
        Err(errors::support_limit_reached(most, left))
    }

    async fn today(self, conn: &mut Conn) -> Result<NaiveDate> {
        Ok(db::now(conn).await?.with_timezone(&self.zone).date_naive())
    }
}

async fn used(conn: &mut Conn, actor: &Actor, day: NaiveDate) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "SELECT cans FROM support_discretion WHERE actor = ? AND day = ?",
        actor.as_str(),
        day
    );
    Ok(query.fetch_optional(conn).await?.unwrap_or(0))
}
