//! The rights of the admin API, and the groups or scope that hold each one.

use crate::{Error, errors, token::Claims};

#[derive(Clone, Copy, PartialEq)]
pub enum Right {
    /// Read the dashboard and everything about collection.
    View,
    /// Make the changes that only operators may make.
    Operate,
    /// Read products and promotions. Everyone on the team may.
    ViewCatalog,
    Promote,
    ViewMembers,
    Support,
    /// Read reports and the action log, and run a reconciliation.
    ViewReports,
    Spend,
    Grant,
}

enum Holders {
    Groups(&'static [&'static str]),
    Scope(&'static str),
}

impl Right {
    fn holders(self) -> Holders {
        Holders::Groups(match self {
            Self::View => &["viewer", "operator"],
            Self::Operate => &["operator"],
            Self::ViewCatalog => &["viewer", "operator", "marketing", "support", "finance"],
            Self::Promote => &["operator", "marketing"],
            Self::ViewMembers => &["viewer", "operator", "support"],
            Self::Support => &["operator", "support"],
            Self::ViewReports => &["viewer", "operator", "finance"],
            Self::Spend => return Holders::Scope("makegood/spend"),
            Self::Grant => return Holders::Scope("makegood/grant"),
        })
    }

    pub fn is_held_by(self, claims: &Claims) -> bool {
        match self.holders() {
            Holders::Groups(groups) => claims.groups.iter().any(|it| groups.contains(&&**it)),
            Holders::Scope(scope) => claims.has_scope(scope),
        }
    }

    pub fn refusal(self) -> Error {
        let needed = match self.holders() {
            Holders::Groups(groups) => format!("the group `{}`", groups.join("` or `")),
            Holders::Scope(scope) => format!("the scope `{scope}`"),
        };
        errors::forbidden(&needed)
    }
}
