//! What each team does with no curl, starting from the console's front door: once in Korean on a
//! phone, and once in English at a desk.

use super::{operator::Operator, *};

#[derive(Clone, Copy)]
struct Seat {
    is_korean: bool,
}

const SEATS: [Seat; 2] = [Seat { is_korean: true }, Seat { is_korean: false }];

impl Seat {
    fn t(self, english: &'static str, korean: &'static str) -> &'static str {
        if self.is_korean { korean } else { english }
    }

    async fn take(self, world: &World, role: &str) -> Operator {
        let mut op = Operator::arriving(world, self.t("en", "ko")).await;
        op.resize(if self.is_korean { 390 } else { 1280 }).await;
        op.open("/console").await;
        op.follow(&format!("#{role}")).await;
        op
    }
}

#[tokio::test]
async fn marketing_launches_a_capped_promotion() {
    for seat in SEATS {
        let world = World::shop().await;
        let mut op = seat.take(&world, "marketing").await;
        op.click(seat.t("=New promotion", "=프로모션 만들기")).await;
        op.fill("title", "선착순 2명").await;
        op.fill("bonusPercent", "12.5").await;
        op.sees("+13").await;
        op.fill("bonusPercent", "").await;
        op.fill("bonusCans", "1,000").await;
        op.fill("totalLimit", "2").await;
        op.sees("1,100").await;
        op.assert_fits().await;
        op.confirm().await;
        assert_eq!(op.texts("#heading .badge").await, [seat.t("Running", "진행 중")]);

        for (member, bonus) in [("a", 1000), ("b", 1000), ("c", 0)] {
            world.top_up(member).await;
            assert_eq!(world.wallet(member).await, [100, bonus, 0]);
        }
        op.follow(seat.t("=Results", "=성과")).await;
        op.sees(seat.t("2 / 2 bonuses", "2 / 2건")).await;
        assert_eq!(op.texts("#heading .badge").await, [seat.t("Cap reached", "한도 도달")]);
    }
}

#[tokio::test]
async fn support_credits_a_payment_that_never_arrived_and_refunds_its_unused_part() {
    for seat in SEATS {
        let world = World::promotion().await;
        let paid = world.pay("m").await;
        let mut op = seat.take(&world, "support").await;
        op.fill("q", &format!(" {} ", paid.receipt_id)).await;
        op.follow(seat.t("=Search", "=조회")).await;
        op.act(seat.t("Ask the provider", "결제사에 조회")).await;
        op.sees(seat.t("credited to m, with 100 cans", "m 회원에게 100캔이 충전된 상태")).await;
        assert_eq!(world.wallet("m").await, [100, 10, 0]);

        spend(&world, "m", 30).await;
        op.click(seat.t("=Refund", "=환불")).await;
        op.sees(seat.t("73 for the top-up and 7 for its bonus", "충전분 73캔, 보너스분 7캔")).await;
        assert_eq!(op.texts("dialog[open] dd strong").await, ["80"]);
        op.fill("reason", "청약 철회").await;
        op.assert_fits().await;
        op.confirm().await;
        op.sees(seat.t("7,300\u{a0}KRW is refunded", "7,300\u{a0}KRW을(를) 환불했습니다")).await;
        assert_eq!(world.wallet("m").await, [0, 0, 0]);
        let refund =
            world.db.row("SELECT status, CAST(amount AS SIGNED), actor FROM refund_request").await;
        assert_eq!(refund, "DONE 7300 sandbox-support");
    }
}

#[tokio::test]
async fn finance_closes_a_month() {
    for seat in SEATS {
        let world = World::promotion().await;
        let (first, second) = (world.top_up("a").await, world.top_up("b").await);
        spend(&world, "a", 60).await;
        let last_month = "
            UPDATE charge SET completed_at = completed_at - INTERVAL 1 MONTH;
            UPDATE payee_booking SET created_at = created_at - INTERVAL 1 MONTH;
            UPDATE ledger_entry SET created_at = created_at - INTERVAL 1 MONTH";
        world
            .db
            .execute(
                &last_month.replace(
                    "1 MONTH",
                    &format!("{} DAY", chrono::Datelike::day(&days_ago(0)) + 5),
                ),
            )
            .await;
        let mut op = seat.take(&world, "finance").await;
        op.sees(seat.t("Not final", "마감 전")).await;
        op.follow(seat.t("=Month before", "=이전 달")).await;
        op.sees(seat.t("will never change", "더 이상 바뀌지 않습니다")).await;
        assert_eq!(op.texts("#sales td strong").await, ["20,000"]);
        assert_eq!(
            op.browser.evaluate("document.querySelectorAll('#sales svg g').length").await,
            1
        );
        let days = op.download(seat.t("=Download by day", "=일별 내려받기")).await;
        assert!(days.contains(",20000") && days.lines().count() == 2, "{days}");
        let rows = op.download(seat.t("=Download every sale", "=건별 내려받기")).await;
        assert!(rows.contains(&first.receipt_id) && rows.lines().count() == 3, "{rows}");

        op.follow(seat.t("=Cans", "=캔 수불")).await;
        assert_eq!(op.texts("#cans tr:last-child td.figure").await, ["150", "10", "0"]);
        assert_eq!(op.texts("#value tr:last-child td.figure").await, ["15,000"]);
        let cans = op.download(seat.t("=Download", "=내려받기")).await;
        assert!(cans.contains(",150"), "{cans}");
        let balances =
            op.download(seat.t("=Download closing balances", "=회원별 기말 잔액 내려받기")).await;
        assert!(balances.contains("\na,50,0,"), "{balances}");

        op.follow(seat.t("=Payees", "=정산")).await;
        assert_eq!(op.texts("#cursor td").await, ["creator", "50", "50", "0", "0", "10", "5,000"]);
        assert!(op.download(seat.t("=Download", "=내려받기")).await.contains("\ncreator,50,10,"));

        op.follow(seat.t("=Reconciliation", "=대사")).await;
        op.choose_file(&format!(
            "영수증 ID,금액\n{},\"10,000\"\nnot-ours-1,5000\n",
            first.receipt_id
        ))
        .await;
        op.sees(seat.t("The file's first rows", "파일의 처음 몇 행")).await;
        op.fill("idColumn", "영수증 ID").await;
        op.fill("amountColumn", "금액").await;
        op.click(seat.t("=Compare", "=비교")).await;
        op.sees("not-ours-1").await;
        op.sees(seat.t("Give the ids to support", "고객지원 담당자에게 ID를 전달")).await;
        let mut outcomes = op.texts("#differences td .badge").await;
        outcomes.sort();
        assert_eq!(
            outcomes,
            [seat.t("Only ours", "결제사에만 있음"), seat.t("Only theirs", "우리에게만 있음")]
        );
        op.assert_fits().await;
        let differences = op.download(seat.t("=Download the differences", "=차이 내려받기")).await;
        assert!(differences.contains(&format!("{},ONLY_OURS", second.receipt_id)), "{differences}");
    }
}
