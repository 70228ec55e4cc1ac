//! Each member's count of refunded top-ups agrees with their charges, through refunds, reversed
//! refunds, merges and the upgrade.

use anyhow::Result;

use crate::campaign::Campaign;

pub async fn check(campaign: &Campaign) -> Result<()> {
    let wrong = "SELECT CAST(id AS CHAR) FROM member WHERE refunded_top_ups <> (
                   SELECT COUNT(*) FROM charge WHERE member_id = member.id AND refunded_cans > 0)";
    for member in sqlx::query_scalar(wrong).fetch_all(&campaign.db).await? {
        campaign.violation("count of refunds wrong", member);
    }
    Ok(())
}
