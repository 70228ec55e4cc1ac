//! A real fleet, with its repeated and misnumbered ships, through failures and kills.

use std::collections::BTreeSet;

use makegood_sandbox::ships::read_csv;

use super::port::*;

#[tokio::test]
#[ignore = "reads the outside ship list"]
async fn every_real_ship_ends_stored_or_failed_and_one_recollection_leaves_none_open() {
    let port = Port::new(0).await;
    port.ships.replace(
        read_csv(&std::fs::read(outside_data("ships/imo-vessel-codes.csv")).unwrap()).unwrap(),
    );
    let keys = port.ships.keys();
    assert_eq!(keys.len(), 58_665);
    let failing = BTreeSet::from_iter(keys.iter().step_by(100).cloned());
    // Half are left out of replies, and half make their whole call fail.
    let (poison, omitted) =
        failing.iter().cloned().partition(|key| key.ends_with(['0', '2', '4', '6', '8']));
    port.ships.set_faults(Faults { poison, omitted, ..Faults::default() });

    port.start("", json!({})).await;
    let event = run_requested();
    for stored in [10_000, 25_000, 40_000] {
        let (killed, ()) = tokio::join!(port.collector.invoke(&event), async {
            let reached = format!("batch_job_execution WHERE stored_count >= {stored}");
            wait_for("progress", async || (port.db.count(&reached).await == 1).then_some(()))
                .await
                .unwrap();
            port.collector.kill();
        });
        killed.unwrap_err();
        port.expire_lease().await;
    }
    let run = port.work().await;
    assert_eq!(
        fields(&run, "status keyCount storedCount failedCount"),
        "COMPLETED 58665 58078 587"
    );
    let open = "SELECT record_key FROM batch_failed_record WHERE status = 'FAILED'";
    assert_eq!(BTreeSet::from_iter(port.db.rows(open).await), failing);
    assert_eq!(
        port.db
            .rows(&format!("{open} UNION ALL SELECT record_key FROM collected_record ORDER BY 1"))
            .await,
        keys
    );

    port.ships.recover();
    assert_eq!(
        fields(&port.work().await, "executor status storedCount"),
        "AUTO_RETRY COMPLETED 587"
    );
    assert_eq!((port.db.rows(open).await.len(), port.stored().await), (0, 58_665));
    assert!(
        port.db.count("collected_record WHERE payload->>'$.ShipName' REGEXP '^[=+@-]'").await > 0
    );
    assert!(port.db.count("collected_record WHERE payload->>'$.FlagCode' = 'NA'").await > 0);
}
