//! `makegood report` and the manual's month-end and withdrawal, typed into a shell beside `makegood dev`.

use std::process::Stdio;

use makegood_host::built_binary;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::*;

const MANUAL_URL: &str = "http://127.0.0.1:8080";
const MANUAL_DAY: &str = "2026-03-31";

struct Desk {
    url: String,
    folder: TempDir,
    _dev: Child,
    _db: Database,
}

impl Desk {
    async fn new() -> Self {
        let (db, folder) = (Database::empty().await, tempfile::tempdir().unwrap());
        let mut dev = Command::new(built_binary("makegood").unwrap());
        dev.args(["dev", "--port", "0", "--data"])
            .arg(folder.path())
            .env("DATABASE_URL", db.root_url());
        let mut dev = dev.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (mut printed, mut url) = (BufReader::new(dev.stdout.as_mut().unwrap()).lines(), None);
        while url.is_none() {
            let line = printed.next_line().await.unwrap().expect("dev stopped");
            url = line.strip_prefix("API=").map(String::from);
        }
        Self { url: url.unwrap(), folder, _dev: dev, _db: db }
    }

    /// Returns standard output, and standard error.
    async fn run(&self, script: &str) -> (String, String) {
        let binary = built_binary("makegood").unwrap();
        let path =
            format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script.replace(MANUAL_URL, &self.url)]).current_dir(self.folder.path());
        let output = shell.env("PATH", path).env("no_proxy", "127.0.0.1").output().await.unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{out}{errors}");
        (out, errors)
    }
}

/// The manual's blocks of one language, joined.
fn blocks(page: &str, language: &str) -> String {
    let manual = std::fs::read_to_string(project(&format!("docs/{page}.md"))).unwrap();
    let fence = format!("```{language}\n");
    manual.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[tokio::test]
async fn the_manual_s_month_end_works_as_typed() {
    let desk = Desk::new().await;

    let (printed, _) = desk.run(&blocks("month-end", "sh")).await;

    let today = Utc::now().with_timezone(&chrono_tz::Asia::Seoul).date_naive().to_string();
    let (printed, promised) = (printed.replace(&today, MANUAL_DAY), blocks("month-end", "text"));
    let mut lines = printed.lines();
    assert!(promised.lines().count() > 10);
    for line in promised.lines().filter(|line| *line != "…") {
        assert!(
            lines.any(|it| it.split_whitespace().eq(line.split_whitespace())),
            "{line}\nis not in its place in\n{printed}"
        );
    }
}

#[tokio::test]
async fn the_manual_s_withdrawal_works_as_typed() {
    let (printed, _) = Desk::new().await.run(&blocks("refunds", "sh")).await;

    let mut lines = printed.lines();
    for promised in [
        r#""amount":"7300","currency":"KRW","listPrice":false,"cans":73,"bonusCans":7,"#,
        r#""status":"DONE""#,
        r#""paidCans":0,"bonusCans":0,"debtCans":0,"#,
        "5000 KRW is left of the daily limit",
        r#""forfeitedPaidCans":0,"#,
    ] {
        assert!(lines.any(|line| line.contains(promised)), "{promised}\n{printed}");
    }
}

#[tokio::test]
async fn the_command_puts_parts_and_pieces_together() {
    let desk = Desk::new().await;
    let write = |name, text: String| std::fs::write(desk.folder.path().join(name), text).unwrap();
    let members = String::from_iter((0..5002).map(|n| format!("z{n:04},Kim,{n},1,true\n")));
    write("in.csv", format!("memberId,name,paidCans,bonusCans,hasCharged\n{members}"));
    let long = String::from_iter((0..5002).map(|n| format!("r{n:0>500}\t2\nr{n:0>500}\t-1\n")));
    let utf16 = format!("\u{feff}id\tamount\n{long}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    std::fs::write(desk.folder.path().join("theirs.csv"), utf16).unwrap();
    let run = async |line: &str| {
        let token = format!("MAKEGOOD_TOKEN=$(curl -sS {MANUAL_URL}/sandbox/tokens/operator)");
        desk.run(&format!("export MAKEGOOD_URL={MANUAL_URL} {token}; makegood {line}")).await
    };
    let (_, refusal) = run("import in.csv || test $? = 1").await;
    assert!(refusal.contains("--ignore-columns"), "{refusal}");
    run("import in.csv --ignore-columns").await;

    let (balances, _) = run("report balances --csv").await;
    let (json, _) = run("report balances --json").await;
    let (table, _) = run("report balances").await;
    let compare = "report reconcile theirs.csv --month 2026-03 --gateway bootpay --id-column id --amount-column amount";
    let (found, _) = run(&format!("{compare} --json || test $? = 3")).await;

    let imported = balances.split_terminator("\r\n").filter(|row| row.starts_with('z'));
    assert_eq!(imported.count(), 5002);
    assert!(balances.lines().last().unwrap().starts_with("z5001,5001,1,true,"));
    assert_eq!(balances.matches("memberId").count(), 1);
    let whole: Value = json.parse().unwrap();
    assert_eq!(json, format!("{whole:#}\n"));
    let members = column(&whole, "memberId");
    assert_eq!(members.iter().filter(|id| id.as_str().unwrap().starts_with('z')).count(), 5002);
    assert_eq!((members.last().unwrap(), &whole["nextCursor"]), (&json!("z5001"), &Value::Null));
    let rows = Vec::from_iter(table.lines());
    assert_eq!(rows.len(), balances.lines().count());
    assert_eq!(rows.last().unwrap().find("true"), rows[0].find("hasCharged"), "columns line up");
    let found: Value = found.parse().unwrap();
    assert_eq!(lines(&found["totals"], "outcome ids theirs"), ["ONLY_THEIRS 5002 5002"]);
    assert_eq!(
        (column(&found, "id").len(), shown(&found, "from to")),
        (5002, "2026-03-01 2026-03-31".into())
    );
    let (_, usage) = run("report cans --month March || test $? = 2").await;
    assert!(usage.contains("write a month as 2026-03"), "{usage}");
}
