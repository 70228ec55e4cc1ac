//! Checks that each source answers, and accepts our credentials.

use std::sync::Arc;

use futures_util::future::join_all;
use makegood_core::{Settings, check::Check, doctor::Exam, events::EventBridge};

use crate::{Collection, sample::SampleOptions, source::Source};

pub async fn check_sources(exam: &mut Exam) {
    let Some(db) = exam.db.clone() else { return };
    let bus = Arc::new(EventBridge::new(&exam.settings));
    let collection = match Collection::new(&exam.settings, db, bus) {
        Ok(collection) => collection,
        Err(error) => return exam.note(Check::failed("sources", error, "Fix that setting.")),
    };
    let settings = match collection.source_settings().await {
        Ok(settings) => settings,
        Err(error) => return exam.note(Check::failed("sources", error, "Restore that secret.")),
    };
    collection.refresh_sources().await;
    let tried = join_all(collection.sources().iter().map(|it| try_source(it, &settings))).await;
    let broken = collection.broken_sources().into_iter().map(|broken| {
        let name = format!("source {}", broken.job_name.as_deref().unwrap_or("definition"));
        Check::failed(&name, &broken.detail, "See docs/runbook.md#brokensource.")
    });
    exam.report.checks.extend(tried.into_iter().chain(broken));
}

/// Tests a source by listing the first page of its changes in the past 24 hours, and then fetching
/// one record.
async fn try_source(source: &Source, settings: &Settings) -> Check {
    let name = format!("source {}", source.job_name);
    let advice = "Check its settings in the source secret and its allow-list, and try them with \
        `makegood source check`.";
    let trial = SampleOptions { days_back: Some(1), records: 1, all_pages: false };
    match source.sample(settings, trial).await.and_then(|sample| sample.found) {
        Ok(_) => Check::ok(&name, "it answers, and takes the credentials"),
        Err(error) if error.is_unset_setting() => Check::warning(
            &name,
            format!("not configured: {error}"),
            "Put its settings in the source secret, if you collect it.",
        ),
        Err(error) => Check::failed(&name, error, advice),
    }
}
