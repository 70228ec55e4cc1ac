//! What the console shows on a new `makegood dev`.

use std::process::Stdio;

use base64::{Engine, prelude::BASE64_STANDARD};
use makegood_host::built_binary;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{operator::Operator, *};

/// Each page, and the badges on it. Queued and running runs end by themselves, so are left out.
const BADGES: [(&str, &str); 15] = [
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
         Paid before go-live, Refund of a payment before go-live",
    ),
    ("tasks", "Waiting"),
    ("payments?status=APPLIED", "Applied"),
    ("payments?status=DISMISSED", "Dismissed, Test payment"),
    (
        "members?q=member-2",
        "Import, Top-up, Bonus, Spend, Spend reversed, Refund, Refund reversed, Grant, Adjustment",
    ),
    ("members?q=member-3", "Complete, Refunded"),
    ("members?q=member-9", "Being checked, Open, Wrong amount"),
    ("members?q=tester", "Test, Paying"),
    ("members?q=shopper-1", "Refunded"),
    ("promotions", "Running, Scheduled, Ended, Switched off"),
    ("products", "On sale"),
];

/// Each page, and the buttons whose dialogs are looked at too.
const PAGES: [(&str, &[&str]); 25] = [
    ("", &[]),
    ("sources", &[]),
    ("executions", &[]),
    ("executions/9", &[]),
    ("recollections", &[]),
    ("recollections/new", &[]),
    ("failed-records", &["#cursor header .danger"]),
    ("bonus-jobs", &["#cursor header .primary"]),
    ("payments", &["td .button"]),
    ("tasks", &["td .danger"]),
    ("members?q=member-2", &["#wallet header .button", "#wallet header .button:nth-of-type(2)"]),
    ("members?q=member-3", &["#wallet header .button:nth-of-type(4)"]),
    ("members?q=member-9", &["#wallet header .button:nth-of-type(4)"]),
    ("members?q=shopper-2", &["#charges td .danger"]),
    ("members?q=receipt-1", &[".empty .button"]),
    ("promotions", &[]),
    ("promotions/2", &["#terms header .button", "#backfill .button"]),
    ("promotions/2/results", &[]),
    ("products", &["td .button"]),
    ("reports", &[]),
    ("reports/cans", &[]),
    ("reports/payees", &[]),
    ("reports/payees/rows", &[]),
    ("reports/reconciliation", &[]),
    ("actions", &[]),
];

#[tokio::test]
async fn the_demo_data_shows_the_badges_and_every_page_fits_every_screen() {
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
        let get = makegood_core::http::client().get(format!("{origin}/console/{page}"));
        let text = get.bearer_auth(&token).send().await.unwrap().text().await.unwrap();
        let spans = text.split(r#"<span class="badge "#).skip(1);
        let shown = Vec::from_iter(spans.filter_map(|rest| rest.split(['>', '<']).nth(1)));
        for badge in badges.split(", ") {
            assert!(shown.contains(&badge), "{page} lacks {badge}: {shown:?}");
        }
    }

    let mut op = Operator::at(&origin, "en").await;
    op.open("/console").await;
    op.follow("#operator").await;
    let key = db.row("SELECT MIN(record_key) FROM collected_record").await;
    let (record, mut misfits) = (format!("sources/record?recordKey={key}"), Vec::new());
    for language in ["en", "ko"] {
        op.open(&format!("/console/language/{language}")).await;
        for (page, buttons) in PAGES.into_iter().chain([(record.as_str(), &[][..])]) {
            op.open(&format!("/console/{page}")).await;
            let name =
                format!("{language}-{}", page.replace(|it: char| !it.is_alphanumeric(), "_"));
            look(&mut op, &name, &mut misfits).await;
            for (place, button) in buttons.iter().enumerate() {
                op.click(button).await;
                op.until("!!document.querySelector('dialog[open] form:not(.unread)')").await;
                look(&mut op, &format!("{name}-dialog{place}"), &mut misfits).await;
                op.press("Escape").await;
            }
        }
    }
    assert!(misfits.is_empty(), "{}", misfits.join("\n"));
}

/// At each width. With `SCREENSHOTS` naming a folder, it also saves what it sees there.
async fn look(op: &mut Operator, name: &str, misfits: &mut Vec<String>) {
    for width in [390, 768, 900, 1024, 1100, 1200, 1280] {
        op.resize(width).await;
        misfits.extend(op.overflowing().await.first().map(|it| format!("{name} at {width}: {it}")));
        if let Some(folder) =
            std::env::var("SCREENSHOTS").ok().filter(|_| [390, 768, 1280].contains(&width))
        {
            let height = "document.body.scrollHeight";
            let clip = json!({ "x": 0, "y": 0, "width": width, "height": op.browser.evaluate(height).await, "scale": 1 });
            let whole = json!({ "captureBeyondViewport": true, "clip": clip });
            let wanted = if name.contains("dialog") { json!({}) } else { whole };
            let picture = op.browser.call("Page.captureScreenshot", wanted).await;
            let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{name}-{width}.png"), bytes).unwrap();
        }
    }
}
