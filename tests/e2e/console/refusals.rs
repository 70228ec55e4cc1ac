//! Refusals in the operator's language, and input taken as people type it.

use super::{operator::Operator, *};

#[tokio::test]
async fn a_korean_page_refuses_in_korean_and_its_dates_say_what_they_filter() {
    let port = with_failures().await;
    let mut op = Operator::sign_in(&port, "ko", "operator", "/console/recollections").await;
    assert_eq!(op.texts(".filters .pair span").await, ["요청일 (부터)", "요청일 (까지)"]);
    op.fill("from", "2026-02-02").await;
    op.fill("to", "2026-02-01").await;
    op.follow("=조회").await;
    op.sees("시작일(2026-02-02)이 종료일(2026-02-01)보다 늦습니다.").await;

    op.follow("=상품").await;
    op.click("=상품 등록").await;
    for (name, value) in [("productId", "a"), ("cans", "5,00"), ("price", "１，０００")] {
        op.fill(name, value).await;
    }
    op.is_refused("캔: 5,000처럼 정수로 입력하세요.").await;
    op.fill("cans", "5,000").await;
    op.confirm().await;
    let saved = op.texts("#cursor :is([data-label=캔], [data-label=가격])").await;
    assert_eq!(saved, ["5,000", "1,000\u{a0}KRW"]);

    op.open("/console/reports/reconciliation").await;
    // As a Korean Excel saves it by default. The last header is 취소.
    op.choose_bytes(b"id,won,\xc3\xeb\xbc\xd2\nnot-ours-1,900,200\n").await;
    op.sees("파일의 처음 몇 행").await;
    assert_eq!(op.texts(".file-preview th").await, ["id", "won", "취소"]);
    op.fill("idColumn", "id").await;
    op.fill("amountColumn", "won").await;
    op.click("=비교").await;
    op.sees("2행: `취소` 열의 `200` 값은 환불일 수 있습니다").await;
    op.fill("refundColumn", "취소").await;
    op.click("=비교").await;
    op.sees("700").await;
}

#[tokio::test]
async fn the_causes_that_operators_meet_are_worded_in_both_languages() {
    let port = with_failures().await;
    port.stock().await;
    let paid = port.top_up("m").await;
    stray_payment(&port, "old-1").await;
    let refund = &format!("charges/{}/refund", paid.charge_id);
    let (adjust, promotion) =
        ("key=k&memberId=m&account=PAID&reason=r", "key=k&kind=PERIOD&title=t");
    let reconcile = "reports/reconciliation?gateway=BOOTPAY&from=2026-01-01&to=2026-01-02&idColumn=id&amountColumn=won";
    let same_column = &reconcile.replace("=won", "=id");
    let audience = "promotions/1/audience/count";
    let long = &format!("reason={}", "x".repeat(501));
    for (action, form, more, english, korean) in [
        ("payments/1/dismiss", "", "", "Reason: this is needed.", "사유: 필수 항목입니다."),
        ("payments/1/dismiss", long, "", "at most 500 characters", "500자까지"),
        ("payments/1/apply", "", "", "Give the member and the product", "회원과 상품을 입력하세요"),
        (
            "payments/1/apply",
            "memberId=x&productId=cans_100",
            "",
            "no member",
            "그런 회원은 없습니다",
        ),
        ("payments/1/apply", "productId=a b", "", "Product id: use letters", "상품 ID: 영문"),
        ("members/complete", "gateway=BOOTPAY&providerId=a b", "", "without spaces", "공백 없이"),
        (
            "members/complete",
            "gateway=BOOTPAY&providerId=nothing",
            "",
            "BOOTPAY",
            "결제사가 모르는 ID",
        ),
        ("members/adjust", adjust, "&cans=0", "from 1 to 1000000000", "1부터 1000000000까지"),
        ("members/adjust", adjust, "&cans=-5", "whole number", "정수로 입력"),
        ("members/adjust", adjust, "&cans=0,500", "whole number", "정수로 입력"),
        ("members/adjust", adjust, "&cans=101&takes=true", "only 100 cans", "100개뿐"),
        (
            "members/limits",
            "memberId=m&dailyLimit.KRW=0",
            "",
            "Daily top-up limit (KRW)",
            "일 충전 한도 (KRW)",
        ),
        (refund, "key=k&reason=r&amount=20,000", "", "only 10000", "10000"),
        (refund, "key=k&reason=r&amount=1.5", "", "Amount: use at most 0", "금액: 소수 0자리"),
        (refund, "key=k&reason=r&quoted=1&holder=h", "", "bank code has three", "은행 코드는"),
        ("products", "productId=p&cans=1", "", "Give a price", "가격을 입력"),
        ("promotions", promotion, "", "in percent or in cans", "비율 또는 캔 수"),
        ("promotions", promotion, "&bonusPercent=5&bonusCans=5", "not both", "하나만"),
        ("promotions", promotion, "&bonusPercent=1,001", "at most 1000, with", "1000 이하"),
        (
            "promotions",
            promotion,
            "&bonusCans=5&budgetCans=4",
            "less than one bonus",
            "한 건보다 적습니다",
        ),
        ("promotions", promotion, "&bonusCans=5&totalLimit=0", "or leave it blank", "비워 두세요"),
        (
            "promotions",
            promotion,
            "&bonusCans=5&perMemberLimit=0",
            "at least 1, or leave",
            "1 이상",
        ),
        (
            "promotions",
            promotion,
            "&bonusCans=5&endsAt=2020-01-01T00:00",
            "after the start",
            "늦어야",
        ),
        ("promotions", promotion, "&bonusCans=5&endsAt=2040-01-01T00:00", "1970 to 2037", "2037년"),
        (
            "promotions",
            promotion,
            "&bonusCans=5&minCans=101&productIds=cans_100",
            "100 cans",
            "100캔",
        ),
        (reconcile, "id,amount\n", "a,1", "no column won", "won 열이 없습니다"),
        (reconcile, "id,won\n", "abc-1,lots", "Line 2: won `lots`", "2행: won 열의 `lots`"),
        (reconcile, "id,won\n", "Total,1", "row of totals", "합계 행입니다"),
        (reconcile, "id,won\n", ",1", "row of totals", "합계 행은 지우세요"),
        (reconcile, "id,won\n", "abc-1,10.000", "or a fraction", "소수인지"),
        (same_column, "id\n", "a", "a column each", "서로 달라야"),
        ("members/limits", "memberId=m&dailyLimit.EUR=5", "", "limit: no product", "EUR 가격이"),
        ("members/limits", "memberId=m&dailyLimit.WON=5", "", "not a currency", "통화 코드가"),
        (reconcile, "id,won\n", "2.00E+15,1", "has rounded", "반올림한 값"),
        (reconcile, "id,won\n", "abc-1,", "write 0", "0을 쓰세요"),
        (reconcile, "id,won\n", "abc-1,1.000", "or a fraction", "소수인지"),
        (reconcile, "id,won\n", "abc-1,1,000", "in quotes", "따옴표로"),
        (reconcile, "abc-1,1\n", "id,won\n", "above the header", "머리글 위에"),
        (audience, "memberId\n", "NULL", "missing value", "값이 없다는"),
        (audience, "memberId\n", "1234.0", "as a number", "숫자 서식"),
        (audience, "memberId,name\n", ",Kim", "1 to 128", "1~128자"),
        (
            "recollections/new",
            "jobName=ShipDetailUpdateJob&from=2030-01-01",
            "&to=2030-01-01",
            "in the future",
            "미래입니다",
        ),
        (
            "recollections/new",
            "jobName=ShipDetailUpdateJob&from=3/1",
            "",
            "First day: choose a date",
            "시작일: 2026-03-01처럼",
        ),
        (
            "failed-records/keys",
            "jobName=ShipDetailUpdateJob&keys=123456%0Ax",
            "",
            "has six digits",
            "`x` IMO 번호가 아닙니다",
        ),
        ("executions/1/stop", "", "", "", "이미 끝난 실행"),
        ("executions/1/resume", "", "", "", "재개할 수 없습니다"),
    ] {
        for (language, wanted) in [("en", english), ("ko", korean)] {
            let post = Request::new("POST", &format!("/console/{action}"))
                .body("text/plain", format!("{form}{more}"));
            let reply = port.operator(post.header("accept-language", language)).await;
            let detail = reply.json["detail"].as_str().unwrap_or(&reply.text);
            assert!(
                reply.status >= 400 && detail.contains(wanted),
                "{action} {form}{more}: {detail}"
            );
            let words = detail
                .split(' ')
                .filter(|it| it.len() > 2 && it.bytes().all(|b| b.is_ascii_lowercase()));
            assert!(language == "en" || words.count() < 2, "{action} {form}{more}: {detail}");
        }
    }
}
