//! The label and colour of every status. Each label must be understandable without its colour.

use makegood_collection::run::{Executor, RunStatus};
use makegood_core::queue::TaskStatus;
use makegood_money::{
    Account, BonusJobStatus, Gateway,
    charge::ChargeStatus,
    unapplied::{Cause, UnappliedStatus},
    wallet::{
        LotOrigin,
        grant_batch::{BatchStatus, MemberStatus},
        ledger::EntryKind,
        payee::PayeeBookingKind,
    },
};
use maud::Markup;

use self::Tone::{Amber, Blue, Green, Plain, Red};
use crate::console::Visit;

/// A badge's colour, from the least urgent to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Plain,
    Green,
    Blue,
    Amber,
    Red,
}

pub trait Label: Copy {
    /// Returns the colour, the English label and the Korean label.
    fn label(self) -> (Tone, &'static str, &'static str);

    fn tone(self) -> Tone {
        self.label().0
    }
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Plain => "plain",
            Green => "green",
            Blue => "blue",
            Amber => "amber",
            Red => "red",
        }
    }

    /// This colour, or no colour if the count is zero.
    pub fn unless_zero(self, count: i64) -> Self {
        if count == 0 { Plain } else { self }
    }
}

impl Visit {
    pub fn name(&self, word: impl Label) -> &'static str {
        let (_, english, korean) = word.label();
        self.t(english, korean)
    }

    pub fn badge(&self, word: impl Label) -> Markup {
        super::badge(word.tone(), self.name(word))
    }
}

impl Label for Gateway {
    fn label(self) -> (Tone, &'static str, &'static str) {
        let [english, korean] = self.capabilities().label;
        (Plain, english, korean)
    }
}

macro_rules! labels {
    ($($word:ty { $($variant:ident => $label:expr,)+ })+) => {$(
        impl Label for $word {
            fn label(self) -> (Tone, &'static str, &'static str) {
                match self { $(Self::$variant => $label),+ }
            }
        }
    )+};
}

labels! {
    RunStatus {
        Starting => (Plain, "Queued", "대기 중"),
        Started => (Blue, "Running", "실행 중"),
        Completed => (Green, "Completed", "완료"),
        Failed => (Red, "Failed", "실패"),
        Stopped => (Plain, "Stopped", "중지됨"),
    }
    Executor {
        Normal => (Plain, "Normal run", "정기 수집"),
        AutoRetry => (Plain, "Auto retry", "자동 재수집"),
        ManualRetry => (Plain, "Manual retry", "수동 재수집"),
        Manual => (Plain, "Range run", "기간 재수집"),
    }
    BonusJobStatus {
        Pending => (Blue, "Pending", "대기"),
        Processing => (Blue, "Paying", "지급 중"),
        Done => (Green, "Paid", "지급 완료"),
        Failed => (Red, "Failed", "실패"),
        Cancelled => (Plain, "Cancelled", "취소됨"),
    }
    ChargeStatus {
        Request => (Plain, "Not paid", "결제 전"),
        Complete => (Green, "Complete", "완료"),
    }
    UnappliedStatus {
        Open => (Amber, "Open", "확인 필요"),
        Applied => (Green, "Applied", "반영됨"),
        Dismissed => (Plain, "Dismissed", "제외됨"),
    }
    Cause {
        UnknownProduct => (Amber, "Unknown product", "알 수 없는 상품"),
        WrongStore => (Amber, "Paid to another store", "다른 상점으로 결제됨"),
        UnknownOrder => (Amber, "Unknown order", "알 수 없는 주문"),
        NoMember => (Amber, "No member", "회원 미확인"),
        SecondPayment => (Amber, "Paid twice", "중복 결제"),
        AmountMismatch => (Amber, "Wrong amount", "금액 불일치"),
        TestPayment => (Amber, "Test payment", "테스트 결제"),
        BeforeGoLive => (Amber, "Paid before go-live", "전환 이전 결제"),
        RefundBeforeGoLive => (Amber, "Refund of a payment before go-live", "전환 이전 결제의 환불"),
        RefundAfterDismissal => (Amber, "Refund of a dismissed payment", "제외한 결제의 환불"),
        UnconfirmedRefund => (Amber, "Unconfirmed refund", "미확인 환불"),
        SeveralProducts => (Amber, "Several products", "여러 상품 동시 구매"),
        UnclearAnswer => (Amber, "Unclear answer", "결제사 응답 불명확"),
        SameOrder => (Amber, "Order number used twice", "주문번호 중복"),
        StaleCharge => (Amber, "Paid late, product changed", "상품 변경 후 늦은 결제"),
        OverLimit => (Amber, "Over the limit", "충전 한도 초과"),
        NoPaymentDate => (Amber, "No payment date", "결제일 미확인"),
        BadDate => (Amber, "Impossible date", "잘못된 결제일"),
        NotOnSale => (Amber, "Not on sale there", "판매하지 않는 상품"),
        RefundWaits => (Amber, "Its refund is waiting", "환불 확인 대기"),
        RefundDiffers => (Amber, "Refund total differs", "환불 금액 불일치"),
        RefundNotShown => (Amber, "Refund announced, not shown", "환불 통지 후 미조회"),
        PaidAfterDismissal => (Amber, "Paid after it was dismissed", "제외 후 결제 확인"),
        NoLongerPaid => (Amber, "No longer paid", "결제 상태 되돌려짐"),
        ChargebackReview => (Red, "Chargeback under review", "지불 거절 심사 중"),
    }
    TaskStatus {
        Open => (Blue, "Waiting", "대기"),
        Done => (Green, "Done", "완료"),
        Expired => (Plain, "Given up", "포기됨"),
    }
    Account {
        Bonus => (Plain, "Bonus cans", "보너스 캔"),
        Paid => (Plain, "Paid cans", "유료 캔"),
    }
    BatchStatus {
        Paying => (Blue, "Paying", "지급 중"),
        Paid => (Green, "Paid", "지급 완료"),
        Reversing => (Blue, "Taking back", "회수 중"),
        Reversed => (Plain, "Taken back", "회수 완료"),
    }
    MemberStatus {
        Pending => (Blue, "Pending", "대기"),
        Granted => (Green, "Paid", "지급 완료"),
        Unknown => (Amber, "Unknown", "없는 회원"),
        Closed => (Amber, "Closed", "탈퇴 회원"),
        Duplicate => (Plain, "Merged into another", "통합되어 중복"),
        Cancelled => (Plain, "Cancelled", "취소됨"),
        Reversed => (Plain, "Taken back", "회수 완료"),
    }
    LotOrigin {
        Charge => (Green, "Top-up", "충전"),
        Bonus => (Green, "Bonus", "보너스"),
        Grant => (Green, "Grant", "지급"),
        Import => (Plain, "Import", "이관"),
        Adjustment => (Blue, "Adjustment", "조정"),
        CarriedOver => (Plain, "Carried over", "이월"),
    }
    PayeeBookingKind {
        Spend => (Green, "Gift", "선물"),
        SpendReversal => (Blue, "Gift reversed", "선물 취소"),
        Refund => (Amber, "Refund", "환불"),
        RefundReversal => (Blue, "Refund reversed", "환불 취소"),
        GrantReversal => (Amber, "Grant taken back", "지급 회수"),
        Replacement => (Blue, "Replacement", "다른 캔으로 대체"),
        Correction => (Blue, "Correction", "금액 정정"),
    }
    EntryKind {
        Charge => (Green, "Top-up", "충전"),
        Bonus => (Green, "Bonus", "보너스"),
        Refund => (Amber, "Refund", "환불"),
        RefundReversal => (Blue, "Refund reversed", "환불 취소"),
        Spend => (Plain, "Spend", "사용"),
        SpendReversal => (Blue, "Spend reversed", "사용 취소"),
        Grant => (Green, "Grant", "지급"),
        GrantReversal => (Amber, "Grant taken back", "지급 회수"),
        Adjustment => (Blue, "Adjustment", "조정"),
        Import => (Plain, "Import", "이관"),
        Expiry => (Plain, "Expired", "소멸"),
        Forfeit => (Plain, "Forfeited", "탈퇴 소멸"),
        Merge => (Blue, "Merge", "회원 통합"),
    }
}
