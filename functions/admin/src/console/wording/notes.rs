//! What the rules store beside a run, a record or a payment, in the form of `sentences`.

#[rustfmt::skip]
pub const ALL: &[(&str, &str, &str)] = &[
    // Collection.
    ("실패 건 자동 재수집 ({}건)", "Auto retry of failed records ({0})", "실패 건 자동 재수집 ({0}건)"),
    ("실패 건 수동 재수집 ({}건)", "Manual retry of failed records ({0})", "실패 건 수동 재수집 ({0}건)"),
    ("an operator gave up", "", "운영자가 수집을 포기함"),

    // Unapplied payments.
    ("it was paid before GO_LIVE_AT", "", "시스템 전환(GO_LIVE_AT) 이전의 결제입니다"),
    ("{}% of a payment from before GO_LIVE_AT is refunded", "", "시스템 전환(GO_LIVE_AT) 이전 결제의 {0}%가 환불되었습니다"),
    ("it was paid before its member's balance was imported", "", "회원의 잔액을 이관하기 전의 결제입니다"),
    ("it was paid before GO_LIVE_AT or its member's import", "", "시스템 전환 또는 잔액 이관 이전의 결제입니다"),
    ("{}% of a payment from the earlier system is refunded", "", "이전 시스템 결제의 {0}%가 환불되었습니다"),
    ("it was paid late or after a failure{}", "", "늦게 또는 실패 후에 결제되어, 회원의 충전 한도를 넘습니다"),
    ("an operator dismissed it while it was unclear{}", "", "응답이 불명확해 제외한 뒤 결제가 확인되었습니다"),
    ("{}% of a dismissed payment is refunded", "", "제외한 결제의 {0}%가 환불되었습니다"),
    ("another payment has already completed this charge", "", "다른 결제로 이미 완료된 충전입니다"),
    ("no {} charge has the order id {}", "", "주문 ID가 {1}인 {0} 충전이 없습니다"),
    ("{} was paid, and the price is {}", "", "결제 금액은 {0}, 가격은 {1}입니다"),
    ("it carries no account token that belongs to a member", "", "회원의 계정 토큰이 없는 결제입니다"),
    ("it is a test payment, by a member who is no tester", "", "테스터가 아닌 회원의 테스트 결제입니다"),
    ("its provider dates it {}, which cannot be right", "", "결제사가 알려 준 결제일({0})이 잘못되었습니다"),
    ("it has no charge and no date{}", "", "충전 내역과 결제일이 없어, 이전 시스템에서 충전했을 수 있습니다"),
    ("another purchase has the same order id", "", "주문번호가 같은 다른 구매가 있습니다"),
    ("a refund of all of it waits for an operator", "", "전액 환불 알림이 운영자의 확인을 기다립니다"),
    ("its charge is from {}, and {} has changed since", "", "{0}에 시작한 충전이며, 그 뒤 {1} 상품이 바뀌었습니다"),
    ("there is no product {}", "", "{0} 상품이 없습니다"),
];
