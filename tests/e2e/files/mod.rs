//! Files as people really save them. Python's codecs and openpyxl write them.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{TimeDelta, Utc};

use crate::wallet::till::*;

const FORMS: [&str; 6] =
    ["utf-8", "cp949", "utf-16", "xlsx", "xlsx_with_titles", "semicolons_in_capitals"];
const AUDIENCE: &str = "/admin/charge/events/1/audience";
const MEMBERS: &str = "SELECT member_id FROM charge_event_audience_member WHERE audience_id =
                       (SELECT audience_id FROM charge_event) ORDER BY 1";

fn saved_as(form: &str, csv: &str) -> Vec<u8> {
    let mut python = Command::new("python");
    python.arg(project("tests/e2e/files/save_as.py")).arg(form);
    let mut python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(csv.as_bytes()).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "{form}");
    output.stdout
}

/// Sends the file as API Gateway passes on `application/octet-stream`.
async fn upload(world: &World, method: &str, target: &str, file: &[u8]) -> Reply {
    let request = Request::new(method, target)
        .body("application/octet-stream", BASE64_STANDARD.encode(file))
        .bearer(&world.sandbox.issuer.operator());
    let mut event = request.event();
    event["isBase64Encoded"] = json!(true);
    Reply::from(world.admin.invoke(&event).await.unwrap())
}

#[tokio::test]
async fn an_audience_is_the_same_in_every_form_and_under_any_header() {
    let world = World::promotion().await;
    for form in FORMS {
        for (header, query) in [("회원 ID", ""), ("고객번호", "?idColumn=고객번호")] {
            let csv = format!("이름,{header}\n김똠방,007\n이영희,123456789012345\n박철수,별명\n");
            let file = saved_as(form, &csv);
            upload(&world, "PUT", &format!("{AUDIENCE}{query}"), &file).await.expect(200);
            assert_eq!(world.db.rows(MEMBERS).await, ["007", "123456789012345", "별명"], "{form}");
        }
    }
    for (form, csv, members) in [
        ("xlsx_with_zeros", "memberId\n7\n123456", ["00007", "123456"]),
        ("cp1252", "memberId,name\na,José Müller\nb,Zoë à Paris", ["a", "b"]),
    ] {
        upload(&world, "PUT", AUDIENCE, &saved_as(form, csv)).await.expect(200);
        assert_eq!(world.db.rows(MEMBERS).await, members);
    }
}

#[tokio::test]
async fn a_file_that_would_be_misread_is_refused_with_its_cause() {
    let world = World::promotion().await;
    let damaged = ["memberId\n김철수\n".as_bytes(), b"\xff\n"].concat();
    for (file, status, cause) in [
        (
            saved_as("xlsx", "memberId\n1\n1234567890123456789"),
            400,
            "line 3: memberId `1.23457E18`",
        ),
        (saved_as("xlsx_with_titles", "memberId,n\na,1\n합계,1"), 400, "line 5: `합계` is a row"),
        (saved_as("xlsx_twice", "memberId\na"), 400, "the sheets `3월` and `4월` both have data"),
        (saved_as("xlsx_that_expands", "memberId\na"), 413, "unpacks to over 64 MB"),
        (saved_as("utf-16-le", "memberId\na"), 400, "neither CSV nor .xlsx"),
        (saved_as("xlsx", "memberId\na\n=1+2"), 400, "line 3 has a formula with no saved value"),
        (saved_as("cp949", "memberId\na\n치킨"), 400, "line 3: `ġŲ` may have been misread"),
        (damaged, 400, "CSV UTF-8"),
    ] {
        let detail = upload(&world, "PUT", AUDIENCE, &file).await.expect(status)["detail"].take();
        assert!(detail.as_str().unwrap().contains(cause), "{detail}");
    }
    assert!(world.db.rows(MEMBERS).await.is_empty());
}

#[tokio::test]
async fn an_import_is_the_same_in_every_form_and_a_row_of_totals_is_never_a_member() {
    let world = World::shop().await;
    let csv = "memberId,paidCans,bonusCans,hasCharged\n김철수,100,2,1\n007,200,0,0\n";
    for form in FORMS {
        let file = saved_as(form, csv);
        let summary = upload(&world, "POST", "/admin/wallet/import", &file).await.expect(200);
        assert_eq!(summary["rows"], 2, "{form}");
    }
    let with_totals = saved_as("cp949", &format!("{csv}합계,300,2,1\n"));
    let refusal = upload(&world, "POST", "/admin/wallet/import", &with_totals).await;
    assert!(refusal.problem(400, "bad_rows").contains("line 4: `합계` is a row of totals"));
    let with_sums =
        "memberId,paidCans,bonusCans,hasCharged\nu1,100,2,1\nu2,200,0,1\n모두,300,2,1\n";
    let refusal = upload(&world, "POST", "/admin/wallet/import", with_sums.as_bytes()).await;
    assert!(refusal.problem(400, "bad_rows").contains("line 4: `모두` has the sums"));
    let members = world.db.rows("SELECT id, paid_cans, bonus_cans FROM member ORDER BY id").await;
    assert_eq!(members, ["007 200 0", "김철수 100 2"]);
}

#[tokio::test]
async fn a_grant_batch_is_the_same_in_every_form_and_under_any_header() {
    let world = World::shop().await;
    for member in ["007", "별명"] {
        world.wallet(member).await;
    }
    let target = "/admin/grant-batches/preview?cans=5&reason=a&idColumn=고객번호";
    for form in FORMS {
        let file = saved_as(form, "이름,고객번호\n김똠방,007\n이영희,7\n박철수,별명\n");
        let preview = upload(&world, "POST", target, &file).await.expect(200);
        assert_eq!(shown(&preview, "payable unknownIds"), r#"2 ["7"]"#, "{form}");
    }
}

#[tokio::test]
async fn a_refund_that_only_the_statement_has_is_a_difference_in_every_form() {
    let world = World::shop().await;
    let id = world.top_up("a01").await.receipt_id;
    let [from, to] = [-1, 1].map(|days| Utc::now().date_naive() + TimeDelta::days(days));
    let target = format!(
        "/admin/reports/reconciliation?from={from}&to={to}&gateway=BOOTPAY&idColumn=거래번호&amountColumn=금액"
    );
    for (csv, named, column) in [
        (format!("거래번호,금액,취소금액\n{id},10000,3000"), "refundColumn=취소금액", "`취소금액`"),
        (
            format!("거래번호,금액,구분\n{id},10000,승인\n{id},3000,취소"),
            "typeColumn=구분&refundTypes=취소",
            "`구분`",
        ),
        (
            format!("거래번호,금액,코드\n{id},10000,A\n{id},3000,C"),
            "typeColumn=코드&refundTypes=C&skipColumns=코드",
            "`코드`",
        ),
    ] {
        for form in FORMS {
            let file = saved_as(form, &csv);
            let refusal = upload(&world, "POST", &target, &file).await;
            assert!(refusal.problem(400, "unread_refund").contains(column), "{form}");
            let found = upload(&world, "POST", &format!("{target}&{named}"), &file).await;
            let found = shown(&found.expect(200)["items"][0], "outcome theirs ours");
            assert_eq!(found, "DIFFERENT 7000 10000", "{form}");
        }
    }
}
