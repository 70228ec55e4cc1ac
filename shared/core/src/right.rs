//! The admin API's permissions, and the staff groups and OAuth scope that grant each.

use crate::{Error, errors, token::Claims};

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    /// Read the dashboard and everything about collection.
    View,
    /// Make the changes that only operators may make.
    Operate,
    /// Read products and promotions. Every staff group has this right.
    ViewCatalog,
    Promote,
    ViewMembers,
    Support,
    /// Read the action log, the audit and the exports, and run a reconciliation.
    ViewReports,
    Spend,
    Grant,
    ReportPayments,
    ViewLimits,
    /// Limit, block and close members.
    ManageMembers,
    MergeMembers,
    /// Read a member's balance and lots.
    ViewWallets,
    /// Read the reports on sales, cans, payees and balances.
    ViewAccounts,
    ViewEvents,
}

impl Right {
    /// Returns the staff groups that have this right, and the OAuth scope, if any, that gives it to
    /// the app's server.
    fn holders(self) -> (&'static [&'static str], Option<&'static str>) {
        let like = |right: Self, scope| (right.holders().0, Some(scope));
        match self {
            Self::View => (&["viewer", "operator"], None),
            Self::Operate => (&["operator"], None),
            Self::ViewCatalog => (&["viewer", "operator", "marketing", "support", "finance"], None),
            Self::Promote => (&["operator", "marketing"], None),
            Self::ViewMembers => (&["viewer", "operator", "support"], None),
            Self::Support => (&["operator", "support"], None),
            Self::ViewReports => (&["viewer", "operator", "finance"], None),
            Self::Spend => (&[], Some("makegood/spend")),
            Self::Grant => (&[], Some("makegood/grant")),
            Self::ReportPayments => (&[], Some("makegood/payments")),
            Self::ViewLimits => like(Self::ViewMembers, "makegood/members"),
            Self::ManageMembers => like(Self::Support, "makegood/members"),
            Self::MergeMembers => like(Self::Operate, "makegood/members"),
            Self::ViewWallets => like(Self::ViewMembers, "makegood/read"),
            Self::ViewAccounts => like(Self::ViewReports, "makegood/read"),
            Self::ViewEvents => like(Self::View, "makegood/read"),
        }
    }

    pub fn is_held_by(self, claims: &Claims) -> bool {
        let (groups, scope) = self.holders();
        claims.groups.iter().any(|it| groups.contains(&&**it))
            || scope.is_some_and(|scope| claims.has_scope(scope))
    }

    pub fn refusal(self) -> Error {
        let (groups, scope) = self.holders();
        let groups = (!groups.is_empty()).then(|| format!("the group `{}`", groups.join("` or `")));
        let scope = scope.map(|scope| format!("the scope `{scope}`"));
        errors::forbidden(&Vec::from_iter(groups.into_iter().chain(scope)).join(", or "))
    }
}
