//! Every change that staff can make, declared once. The API's routes, the console's routes and
//! buttons, and the action log all read the table at the end of this file.

use crate::right::Right;

pub struct Definition {
    /// The right that a caller needs.
    pub right: Right,
    /// The operation's name in the action log, such as `job.retry`. It is stored and documented, so
    /// it must not change.
    pub name: &'static str,
    pub english: &'static str,
    pub korean: &'static str,
}

/// Implemented by one marker struct for each operation, so that a route's handler can name its
/// operation as a type parameter.
pub trait OperationType {
    const OPERATION: Operation;
}

macro_rules! operations {
    ($($operation:ident: $right:ident, $name:literal, $english:literal, $korean:literal;)+) => {
        #[derive(Clone, Copy)]
        pub enum Operation { $($operation),+ }

        /// Every operation's definition, in the order of [`Operation`]'s variants.
        pub const ALL: &[Definition] = &[$(
            Definition { right: Right::$right, name: $name, english: $english, korean: $korean }
        ),+];

        $(
            pub struct $operation;

            impl OperationType for $operation {
                const OPERATION: Operation = Operation::$operation;
            }
        )+
    };
}

impl Operation {
    pub fn definition(self) -> &'static Definition {
        &ALL[self as usize]
    }
}

impl From<Operation> for Right {
    fn from(operation: Operation) -> Self {
        operation.definition().right
    }
}

// Operation: the right that it needs, its name in the log, and its English and Korean labels.
operations! {
    AdjustBalance: Support, "wallet.adjust", "Adjusted a balance", "잔액 조정";
    ReverseGrant: Support, "grant.reverse", "Took a grant back", "지급 회수";
    LimitMember: ManageMembers, "wallet.limit", "Changed limits or a block", "한도 · 차단 변경";
    CloseWallet: ManageMembers, "wallet.close", "Closed a member", "회원 탈퇴 처리";
    MergeMembers: MergeMembers, "member.merge", "Merged two members", "회원 통합";
    ResetBalance: Operate, "wallet.reset", "Reset a balance", "잔액 재계산";
    ImportBalances: Operate, "wallet.import", "Imported balances", "잔액 이관";
    CreateGrantBatch: Operate, "grant_batch.create", "Made a grant batch", "일괄 지급";
    ReverseGrantBatch: Operate, "grant_batch.reverse", "Took a grant batch back", "일괄 지급 회수";
    RefundCharge: Support, "charge.refund", "Refunded a top-up", "충전 환불";
    RecordRefund: Operate, "charge.refunded", "Recorded an outside refund", "외부 환불 기록";
    ResolveRefund: Operate, "refund.resolve", "Ended a pending refund", "확인 중인 환불 종결";
    RetryTask: Operate, "task.retry", "Retried a task", "대기 작업 재시도";
    GiveUpTask: Operate, "task.give_up", "Gave up a task", "대기 작업 포기";
    ApplyPayment: Support, "payment.apply", "Applied or checked a payment", "결제 반영 · 재확인";
    DismissPayment: Support, "payment.dismiss", "Dismissed a payment", "결제 제외";
    SaveProduct: Operate, "product.put", "Saved a product", "상품 저장";
    CreatePromotion: Promote, "event.create", "Created a promotion", "프로모션 생성";
    ChangePromotion: Promote, "event.change", "Changed a promotion", "프로모션 변경";
    UploadAudience: Promote, "event.upload", "Began an audience upload", "대상 명단 업로드 시작";
    Backfill: Promote, "event.backfill", "Backfilled a promotion", "보너스 소급 지급";
    BackfillPaid: Promote, "event.backfill_paid", "Paid a backfill's bonuses", "소급 지급 결과";
    RetryJob: Support, "job.retry", "Retried a bonus", "보너스 재시도";
    RetryJobs: Operate, "job.retry_matching", "Retried bonuses in bulk", "보너스 일괄 재시도";
    MakeJobDue: Support, "job.make_due", "Made a bonus due", "보너스 지급 앞당김";
    GiveUpJob: Operate, "job.give_up", "Gave up on a bonus", "보너스 지급 포기";
    DrainJobs: Operate, "job.drain", "Paid due bonuses", "대기 보너스 지급";
    StartRun: Operate, "run.start", "Started a run", "실행 시작";
    StopRun: Operate, "run.stop", "Stopped a run", "실행 중지";
    ResumeRun: Operate, "run.resume", "Resumed a run", "실행 재개";
    ResolveRecords: Operate, "failed_record.resolve", "Gave up on records", "실패 레코드 해결 처리";
    ResetRetries: Operate, "failed_record.reset_retry", "Reset retry counts", "재시도 초기화";
    SetPeriod: Operate, "collection_period.set", "Set a collection period", "수집 기간 변경";
    SetWatermark: Operate, "watermark.set", "Set a last success date", "마지막 수집 시각 변경";
}
