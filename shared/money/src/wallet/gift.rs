//! A spend's optional payee and category. A spend with a payee is called a gift.

use makegood_core::{
    Result, checked_text,
    db::{Conn, Tx, Write},
};

checked_text!(
    /// Your own id for the recipient of a spend, such as a creator. They need not be a member.
    PayeeId,
    |text| plain(text, 128)
        .ok_or("a payee id has 1 to 128 characters, with no control character or outer space")
);

checked_text!(
    /// Your own label for a kind of spend, such as `donation`.
    Category,
    |text| plain(text, 64)
        .ok_or("a category has 1 to 64 characters, with no control character or outer space")
);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Gift {
    pub payee_id: Option<PayeeId>,
    pub category: Option<Category>,
}

impl Gift {
    /// Reads a spend's payee and category. Both are `None` if it named neither.
    pub async fn of(conn: &mut Conn, entry_id: i64) -> Result<Self> {
        let query = sqlx::query_as!(
            Gift,
            "SELECT payee_id AS `payee_id: _`, category AS `category: _` FROM gift WHERE entry_id = ?",
            entry_id
        );
        Ok(query.fetch_optional(conn).await?.unwrap_or_default())
    }

    pub async fn save(&self, tx: &mut Tx, entry_id: i64) -> Result<()> {
        if *self == Self::default() {
            return Ok(());
        }
        let query = sqlx::query!(
            "INSERT INTO gift (entry_id, payee_id, category) VALUES (?, ?, ?)",
            entry_id,
            self.payee_id,
            self.category
        );
        query.write(tx).await.map(drop)
    }
}

fn plain(text: &str, max_chars: usize) -> Option<String> {
    let fits = (1..=max_chars).contains(&text.chars().count());
    (fits && text.trim() == text && !text.contains(char::is_control)).then(|| text.into())
}
