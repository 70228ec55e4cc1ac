//! Saves the sandbox's sales in a file. The database survives a restart, so the sandbox must still
//! know its payments afterwards.

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
};
use makegood_sandbox::payments::Payments;

#[derive(Clone)]
pub struct Memory {
    payments: Payments,
    /// Locked, so that an earlier state never overwrites a later one.
    file: Option<Arc<Mutex<PathBuf>>>,
}

impl Memory {
    pub fn recall(payments: &Payments, file: Option<PathBuf>) -> Result<Self> {
        if let Some(file) = &file {
            let recalled = match fs::read(file) {
                Err(why) if why.kind() == io::ErrorKind::NotFound => Ok(()),
                read => (|| payments.recall(&serde_json::from_slice(&read?)?))(),
            };
            recalled.with_context(|| {
                format!("cannot read {}; remove it to forget the sandbox's sales", file.display())
            })?;
        }
        Ok(Self { payments: payments.clone(), file: file.map(|file| Arc::new(file.into())) })
    }

    /// Writes a new file and renames it, so that a crash leaves either the old file or the new one.
    pub fn save(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let file = file.lock().unwrap_or_else(PoisonError::into_inner);
        let draft = file.with_extension("new");
        (file.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&draft, self.payments.remember().to_string()))
            .and_then(|()| fs::rename(&draft, &*file))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Saves before the reply to any request that may have changed a sale.
    pub fn watch(&self, sandbox: Router) -> Router {
        let memory = self.clone();
        sandbox.route_layer(middleware::from_fn(move |request: Request, next: Next| {
            let memory = memory.clone();
            async move {
                let only_reads = request.method().is_safe();
                let response = next.run(request).await;
                if !only_reads && let Err(error) = memory.save() {
                    tracing::error!("{error:#}");
                }
                response
            }
        }))
    }
}
