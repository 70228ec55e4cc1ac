//! Read-only routes that support staff use to look up members and charges.

use makegood_core::page::{Page, Paging};
use makegood_money::{
    ChargeId,
    bonus::list::{self as jobs, BonusJob},
    charge::{self, Charge},
    support::{
        lookup::{self, ChargeRecord, Matches},
        unpaid::{self, UnpaidCharge, UnpaidFilter},
    },
    wallet::{
        ledger::{self, Entry},
        view::{self, Holdings, Lots},
    },
};
use makegood_runtime::{
    Answer,
    extract::{Json, Path, Query},
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::OfMember;
use crate::{
    Routes, api_routes,
    caller::{MemberViewer, WalletViewer},
};

pub fn routes() -> Routes {
    api_routes! {
        search, get_wallet, list_member_lots, list_member_entries, list_member_charges,
        list_member_jobs, list_unpaid_charges, get_charge,
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// A member id, an account token (which identifies a member in store purchases), a charge id, a
    /// provider's id for a payment, a Google order id, or a charge's `paymentKey`.
    q: String,
}

/// Find members and charges by a Makegood id or a provider's id
#[utoipa::path(get, path = "/admin/search", tag = "support", params(Search),
    responses((status = OK, body = Matches)))]
async fn search(
    MemberViewer(app): MemberViewer,
    Query(search): Query<Search>,
) -> Answer<Json<Matches>> {
    Ok(Json(lookup::search(&app.db, &search.q).await?))
}

/// A member and their balance
#[utoipa::path(get, path = "/admin/wallet", tag = "support", params(OfMember),
    responses((status = OK, body = Holdings)))]
async fn get_wallet(
    WalletViewer(app): WalletViewer,
    Query(of): Query<OfMember>,
) -> Answer<Json<Holdings>> {
    Ok(Json(view::get(&app.db, &of.member_id).await?))
}

/// A member's lots, newest first
#[utoipa::path(get, path = "/admin/wallet/lots", tag = "support", params(OfMember, Paging),
    responses((status = OK, body = Lots)))]
async fn list_member_lots(
    WalletViewer(app): WalletViewer,
    Query(of): Query<OfMember>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Lots>> {
    Ok(Json(view::lots(&app.db, &of.member_id, &paging).await?))
}

/// A member's ledger, newest first
#[utoipa::path(get, path = "/admin/wallet/entries", tag = "support", params(OfMember, Paging),
    responses((status = OK, body = Page<Entry>)))]
async fn list_member_entries(
    MemberViewer(app): MemberViewer,
    Query(of): Query<OfMember>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Entry>>> {
    Ok(Json(ledger::list(&app.db, &of.member_id, &paging).await?))
}

/// A member's charges, newest first
#[utoipa::path(get, path = "/admin/wallet/charges", tag = "support", params(OfMember, Paging),
    responses((status = OK, body = Page<Charge>)))]
async fn list_member_charges(
    MemberViewer(app): MemberViewer,
    Query(of): Query<OfMember>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<Charge>>> {
    Ok(Json(charge::list(&app.db, &of.member_id, &paging).await?))
}

/// A member's bonus jobs in any status, newest first
#[utoipa::path(get, path = "/admin/wallet/jobs", tag = "support", params(OfMember, Paging),
    responses((status = OK, body = Page<BonusJob>)))]
async fn list_member_jobs(
    MemberViewer(app): MemberViewer,
    Query(of): Query<OfMember>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<BonusJob>>> {
    Ok(Json(jobs::of_member(&app.db, &of.member_id, &paging).await?))
}

/// The unpaid charges of all members, newest first
#[utoipa::path(get, path = "/admin/charges/unpaid", tag = "support", params(UnpaidFilter, Paging),
    responses((status = OK, body = Page<UnpaidCharge>)))]
async fn list_unpaid_charges(
    MemberViewer(app): MemberViewer,
    Query(filter): Query<UnpaidFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Json<Page<UnpaidCharge>>> {
    Ok(Json(unpaid::list(&app.db, app.zone, &filter, &paging).await?))
}

/// One charge, with its payment and its bonus job
#[utoipa::path(get, path = "/admin/charges/{chargeId}", tag = "support",
    params(("chargeId" = String, Path)), responses((status = OK, body = ChargeRecord)))]
async fn get_charge(
    MemberViewer(app): MemberViewer,
    Path(id): Path<ChargeId>,
) -> Answer<Json<ChargeRecord>> {
    Ok(Json(lookup::charge_record(&app.db, &id).await?))
}
