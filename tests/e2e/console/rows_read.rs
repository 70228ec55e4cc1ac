//! Support's lists read no more rows after a long history than after a short one.

use super::*;
use crate::top_ups::history::add_top_ups;

/// Each list, and how many items it has at either size.
const LISTS: [(&str, usize); 9] = [
    ("/admin/charges/unpaid?limit=5", 5),
    ("/admin/charges/unpaid?from=2025-12-01&to=2025-12-07", 7),
    ("/admin/charges/unpaid?gateway=APPLE", 2),
    ("/admin/unapplied-payments?status=OPEN", 1),
    ("/admin/unapplied-payments?status=DISMISSED&limit=5", 5),
    ("/admin/unapplied-payments?status=DISMISSED&gateway=APPLE", 2),
    ("/admin/unapplied-payments?status=DISMISSED&cause=UNKNOWN_PRODUCT", 2),
    ("/admin/unapplied-payments?status=DISMISSED&reason=UNKNOWN_PRODUCT", 3),
    ("/admin/unapplied-payments?status=DISMISSED&gateway=BOOTPAY&reason=UNKNOWN_PRODUCT", 1),
];

/// Gets `path`, and counts the rows that this reads from the tables of top-ups.
async fn get(world: &World, path: &str) -> (Reply, u64) {
    let total = "SELECT SUM(count_fetch) FROM performance_schema.table_io_waits_summary_by_table
        WHERE object_schema = DATABASE() AND object_name RLIKE '^(charge|payment|task|unapplied)'";
    let before: u64 = world.db.row(total).await.parse().unwrap();
    let reply = world.operator(Request::get(path)).await;
    (reply, world.db.row(total).await.parse::<u64>().unwrap() - before)
}

async fn costs(top_ups: u32) -> Vec<(&'static str, u64)> {
    let world = &World::shop().await;
    add_top_ups(world, 1, top_ups).await;
    world.db.execute(include_str!("rows_read.sql")).await;
    world.db.execute("ANALYZE TABLE charge, payment, task, unapplied_payment").await;

    let mut costs = Vec::new();
    for (path, items) in LISTS {
        let (reply, rows) = get(world, path).await;
        assert_eq!(reply.expect(200)["items"].as_array().unwrap().len(), items, "{path}");
        costs.push((path, rows));
    }
    let (first, rows) = get(world, "/console/members?q=member-0").await;
    costs.push(("timeline", rows));
    let link = attribute(&first.text, r#"rel="next" href"#).replace("&amp;", "&");
    let (second, rows) = get(world, link.split('#').next().unwrap()).await;
    assert!(second.text.contains(r#"rel="next""#), "the second page is not full");
    costs.push(("timeline's second page", rows));
    costs
}

#[tokio::test]
async fn ten_times_the_history_adds_no_rows_to_a_list() {
    let (short, long) = tokio::join!(costs(100), costs(1000));

    for ((name, few), (_, many)) in short.iter().zip(&long) {
        assert!(*few > 0 && *many <= few + 5, "{name}: {short:?} became {long:?}");
    }
}
