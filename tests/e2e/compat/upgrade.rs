//! A release's database, upgraded: nothing is lost, and its unfinished work finishes once.

use std::{fs, path::Path};

use super::{
    allowed::{self, Check},
    assert_names, assert_none, files_in,
    fixture::{self, Manifest, tables},
    history::{self, UNFINISHED},
    read,
    release::{Build, Release},
    replies,
    site::Site,
};
use crate::support::*;

/// It has rows only while a paged listing is half read, and the history's source has no pages.
const LEFT_EMPTY: &str = "batch_bookmark";

/// Upgrades the fixture, runs `further` as one more migration, and says what was lost.
async fn upgrade(fixture: &Path, further: Option<&str>) -> (Site, Vec<String>) {
    let (mut site, replies) = fixture::load(fixture).await;
    site.leaves_books_unbalanced(UNFINISHED);
    let before = tables::read_all(&site.db).await;
    site.deploy(&Build::Checkout).await;
    if let Some(statement) = further {
        site.db.execute(statement).await;
    }
    let mut faults = tables::losses_since(&site.db, &before).await;
    faults.extend(replies::changes_since(&site, &replies).await);
    (site, faults)
}

#[tokio::test]
async fn an_upgrade_keeps_every_value_and_reply() {
    let mut changes = Vec::new();
    for release in Release::all() {
        changes.extend(upgrade(&release.fixture(), None).await.1);
    }
    allowed::assert_only_allowed(Check::Upgrade, &changes);
}

#[tokio::test]
async fn a_release_s_unfinished_work_finishes_once_after_the_upgrade() {
    for release in Release::all() {
        let (mut site, _) = fixture::load(&release.fixture()).await;
        site.deploy(&Build::Checkout).await;
        history::finish(&mut site).await;
    }
}

#[tokio::test]
async fn an_upgrade_copies_versions_and_imports_into_their_own_tables() {
    let (site, _) = upgrade(&Release { commit: "d9b5737".into() }.fixture(), None).await;

    let prices = "SELECT name, prices->>'$.KRW' FROM product_version WHERE cans = 1000 ORDER BY id";
    assert_eq!(site.db.rows(prices).await, ["A thousand 100000", "천 캔 90000"]);
    let rates = "SELECT terms->>'$.bonusPercent' FROM charge_event_version WHERE event_id = 4";
    assert_eq!(site.db.rows(rates).await, ["50"]);
    let imported = "SELECT member_import.member_id FROM member_import JOIN ledger_entry
                    ON kind = 'IMPORT' AND reference = member_import.member_id
                    WHERE has_charged AND as_of = created_at ORDER BY 1";
    assert_eq!(site.db.rows(imported).await, ["giver-imported", "imported"]);
}

#[tokio::test]
async fn an_upgrade_counts_each_member_s_refunded_top_ups() {
    for release in Release::all() {
        let (site, _) = upgrade(&release.fixture(), None).await;

        let counted =
            "SELECT id, refunded_top_ups FROM member WHERE refunded_top_ups > 0 ORDER BY 1";
        let real =
            "SELECT member_id, COUNT(*) FROM charge WHERE refunded_cans > 0 GROUP BY 1 ORDER BY 1";
        let real = site.db.rows(real).await;
        assert!(!real.is_empty());
        assert_eq!(site.db.rows(counted).await, real);
    }
}

/// Even a new column can break a query, by making a name in a join ambiguous.
#[tokio::test]
async fn a_release_s_queries_are_still_valid_until_the_cutover() {
    for release in Release::all() {
        let (mut site, _) = fixture::load(&release.fixture()).await;
        site.leaves_books_unbalanced(UNFINISHED);
        site.serve(&Build::Checkout);
        site.migrator().await.invoke(&json!({ "step": "prepare" })).await.unwrap();

        let files = Vec::from_iter(fs::read_dir(release.source(".sqlx")).unwrap());
        assert!(files.len() > 50);
        for file in files {
            let file: Value = fs::read_to_string(file.unwrap().path()).unwrap().parse().unwrap();
            let query = file["query"].as_str().unwrap().replace('\\', "\\\\").replace('\'', "''");
            site.db.execute(&format!("PREPARE released FROM '{query}'")).await;
        }
    }
}

#[tokio::test]
async fn released_migrations_are_unedited() {
    for release in Release::all() {
        Manifest::of(&release.fixture()).migrations(&project("migrations")).await.unwrap();
    }
}

/// With `RECORD_RELEASE`, which `make add-release` sets, that commit writes it and it is kept.
#[tokio::test]
async fn a_newly_recorded_fixture_gives_the_same_replies_once_loaded() {
    let scratch = tempfile::tempdir().unwrap();
    let (build, folder) = match std::env::var("RECORD_RELEASE").map(|commit| Release { commit }) {
        Ok(release) => (Build::Of(release.clone()), release.fixture()),
        Err(_) => (Build::Checkout, scratch.path().to_owned()),
    };
    let mut site = Site::deployed(&build).await;
    history::write(&mut site).await;
    site.leaves_books_unbalanced(UNFINISHED);
    if matches!(build, Build::Of(_)) {
        for table in tables::read_all(&site.db).await {
            let is_covered = !table.rows.is_empty() || table.name == LEFT_EMPTY;
            assert!(is_covered, "extend the history: {} has no row", table.name);
        }
    }
    fixture::record(&site, &folder).await;

    assert_none(
        "loading it",
        &allowed::unexpected(Check::Upgrade, &upgrade(&folder, None).await.1),
    );
}

#[tokio::test]
async fn the_check_fails_on_a_migration_that_drops_data() {
    let fixture = Release::all()[0].fixture();
    for (migration, named) in [
        // No reply shows this column.
        ("ALTER TABLE payment DROP COLUMN times_seen", &["payment.times_seen is gone"][..]),
        ("UPDATE payment SET times_seen = 77", &["payment.times_seen of ("]),
        (
            "DELETE FROM charge_event_job_failure WHERE try_number = 2",
            &["charge_event_job_failure no longer has the row", "had 4 items, and has 3"],
        ),
    ] {
        let (_, faults) = upgrade(&fixture, Some(migration)).await;
        named.iter().for_each(|text| assert_names(&faults, text));
    }
}

#[tokio::test]
async fn the_check_allows_a_migration_that_only_adds() {
    let adds = "ALTER TABLE member ADD COLUMN spare BIGINT NOT NULL DEFAULT 0 AFTER id";
    let (_, changes) = upgrade(&Release::all()[0].fixture(), Some(adds)).await;
    assert_none(adds, &allowed::unexpected(Check::Upgrade, &changes));
}

#[tokio::test]
async fn the_check_fails_on_a_field_that_a_reply_no_longer_has() {
    let (mut site, mut replies) = fixture::load(&Release::all()[0].fixture()).await;
    site.deploy(&Build::Checkout).await;
    site.leaves_books_unbalanced(UNFINISHED);
    replies.retain(|request, _| request == "regular /wallet");
    replies.get_mut("regular /wallet").unwrap()["frozenCans"] = json!(0);

    let faults = replies::changes_since(&site, &replies).await;

    assert_eq!(faults, ["regular /wallet .frozenCans is gone"]);
}

#[tokio::test]
async fn the_check_fails_on_an_edited_or_removed_migration() {
    let manifest = Manifest::of(&Release::all()[0].fixture());
    let copy = tempfile::tempdir().unwrap();
    for file in files_in(project("migrations")) {
        fs::copy(&file, copy.path().join(file.file_name().unwrap())).unwrap();
    }
    let member = copy.path().join("0010_member.sql");

    fs::write(&member, read(&member).replace("First use", "First seen")).unwrap();
    let edited = manifest.migrations(copy.path()).await.unwrap_err();
    fs::remove_file(&member).unwrap();
    let removed = manifest.migrations(copy.path()).await.unwrap_err();

    assert_eq!(edited, "released migration 10 was edited");
    assert_eq!(removed, "released migration 10 is gone");
}
