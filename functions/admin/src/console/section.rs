//! The console's sections, and who may see each. The menu, links and routes all use this table.

use axum::{
    extract::Request,
    middleware::{Next, from_fn},
};
use makegood_core::{Result, settings::Area};
use makegood_runtime::Problem;

use super::{HOME, Routes, Visit, address};
use crate::{caller::Right, errors};

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Dashboard,
    Sources,
    Executions,
    Recollections,
    FailedRecords,
    Members,
    Payments,
    BonusJobs,
    Promotions,
    Products,
    Reports,
    Tasks,
    Actions,
}

impl Section {
    pub const ALL: [Self; 13] = [
        Self::Dashboard,
        Self::Sources,
        Self::Executions,
        Self::Recollections,
        Self::FailedRecords,
        Self::Members,
        Self::Payments,
        Self::BonusJobs,
        Self::Promotions,
        Self::Products,
        Self::Reports,
        Self::Tasks,
        Self::Actions,
    ];

    fn place(self) -> (&'static str, Right, Option<Area>) {
        let (collection, money) = (Some(Area::Collection), Some(Area::Money));
        match self {
            Self::Dashboard => (HOME, Right::View, None),
            Self::Sources => ("/console/sources", Right::View, collection),
            Self::Executions => ("/console/executions", Right::View, collection),
            Self::Recollections => ("/console/recollections", Right::View, collection),
            Self::FailedRecords => ("/console/failed-records", Right::View, collection),
            Self::Members => ("/console/members", Right::ViewMembers, money),
            Self::Payments => ("/console/payments", Right::ViewMembers, money),
            Self::BonusJobs => ("/console/bonus-jobs", Right::ViewMembers, money),
            Self::Promotions => ("/console/promotions", Right::ViewCatalog, money),
            Self::Products => ("/console/products", Right::ViewCatalog, money),
            Self::Reports => ("/console/reports", Right::ViewReports, money),
            Self::Tasks => ("/console/tasks", Right::ViewMembers, None),
            Self::Actions => ("/console/actions", Right::ViewReports, None),
        }
    }

    pub fn title(self, v: &Visit) -> &'static str {
        match self {
            Self::Dashboard => v.t("Dashboard", "대시보드"),
            Self::Sources => v.t("Sources", "수집 대상"),
            Self::Executions => v.t("Executions", "실행 이력"),
            Self::Recollections => v.t("Recollections", "재수집"),
            Self::FailedRecords => v.t("Failed records", "실패 레코드"),
            Self::Members => v.t("Members", "회원"),
            Self::Payments => v.t("Unapplied payments", "미반영 결제"),
            Self::BonusJobs => v.t("Bonus jobs", "보너스 작업"),
            Self::Tasks => v.t("Task queue", "대기 작업"),
            Self::Promotions => v.t("Promotions", "프로모션"),
            Self::Products => v.t("Products", "상품"),
            Self::Reports => v.t("Reports", "보고서"),
            Self::Actions => v.t("Action log", "작업 기록"),
        }
    }

    pub fn path(self) -> &'static str {
        self.place().0
    }

    pub fn area(self) -> Option<Area> {
        self.place().2
    }

    /// True if the page at `path` may need the definitions of the collection sources.
    pub fn uses_sources(path: &str) -> bool {
        let is_within =
            |it: Self| it.area() == Some(Area::Collection) && path.starts_with(it.path());
        let is_other =
            path.trim_end_matches('/') == HOME || path.starts_with("/console/collection-periods");
        is_other || Self::ALL.into_iter().any(is_within)
    }

    pub fn with(self, query: &[(&str, &str)]) -> String {
        address(self.path(), query)
    }

    /// Makes `routes` refuse callers who may not see this section. A handler that changes something
    /// also checks the right for that operation, with `May`.
    pub fn guarding(self, routes: Routes) -> Routes {
        routes.route_layer(from_fn(move |v: Visit, request: Request, next: Next| async move {
            v.enter(self)?;
            Ok::<_, Problem>(next.run(request).await)
        }))
    }
}

impl Visit {
    pub fn shows(&self, area: Area) -> bool {
        self.hidden != Some(area)
    }

    pub fn sees(&self, section: Section) -> bool {
        self.enter(section).is_ok()
    }

    /// The user's start page: the dashboard, or else another section that they may see.
    pub fn first_section(&self) -> Option<Section> {
        let own = [Section::Dashboard, Section::Members, Section::Reports];
        own.into_iter().chain(Section::ALL).find(|section| self.sees(*section))
    }

    fn enter(&self, section: Section) -> Result<()> {
        match section.place() {
            (_, _, Some(area)) if !self.shows(area) => Err(errors::hidden()),
            (_, right, _) if !self.may(right) => Err(right.refusal()),
            _ => Ok(()),
        }
    }
}
