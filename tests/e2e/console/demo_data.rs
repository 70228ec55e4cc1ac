//! What the console shows on a new `makegood dev`.

use std::process::Stdio;

use makegood_host::built_binary;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::*;

/// Each page, and the badges on it. Queued and running runs end by themselves, so are left out.
const BADGES: [(&str, &str); 11] = [
    ("executions", "Completed, 2 still failing, Failed, Stopped, Overlaps"),
    (
        "failed-records?show=all",
        "Waiting, Retry 1/3, Retry 2/3, Over the limit, Given up, Resolved",
    ),
    ("bonus-jobs", "Pending, Failed"),
    ("bonus-jobs?status=CANCELLED", "Cancelled"),
    (
        "payments",
        "Wrong amount, Unknown order, Paid twice, Unknown product, No member, Unconfirmed refund, \
         Paid before go-live, Refund of a payment before go-live, Ask again, Consume",
    ),
    ("payments?status=APPLIED", "Applied"),
    ("payments?status=DISMISSED", "Dismissed, Test payment"),
    (
        "members?q=member-2",
        "Import, Top-up, Bonus, Spend, Spend reversed, Refund, Refund reversed, Grant, Adjustment",
    ),
    ("members?q=member-3", "Complete, 100 refunded"),
    ("members?q=member-9", "Not paid, Paid"),
    ("members?q=tester", "Test, Paying"),
];

#[tokio::test]
async fn the_demo_data_shows_the_badges() {
    let (db, folder) = (Database::empty().await, tempfile::tempdir().unwrap());
    let mut dev = Command::new(built_binary("makegood").unwrap())
        .args(["dev", "--port", "0", "--data", folder.path().to_str().unwrap()])
        .env("DATABASE_URL", db.root_url())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(dev.stdout.take().unwrap()).lines();
    let mut printed = async |start| loop {
        let line = lines.next_line().await.unwrap().expect("dev stopped");
        if let Some(value) = line.strip_prefix::<&str>(start) {
            break value.to_owned();
        }
    };
    let (token, origin) = (printed("OPERATOR=").await, printed("API=").await);

    for (page, badges) in BADGES {
        let get = makegood_shared::http::client().get(format!("{origin}/console/{page}"));
        let text = get.bearer_auth(&token).send().await.unwrap().text().await.unwrap();
        let spans = text.split(r#"<span class="badge "#).skip(1);
        let shown = Vec::from_iter(spans.filter_map(|rest| rest.split(['>', '<']).nth(1)));
        for badge in badges.split(", ") {
            assert!(shown.contains(&badge), "{page} lacks {badge}: {shown:?}");
        }
    }
}
