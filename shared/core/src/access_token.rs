//! Caches an OAuth access token, for a provider or a source, until shortly before it expires.

use std::time::{Duration, SystemTime};

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

const MARGIN: Duration = Duration::from_secs(60);
const LONGEST_KEPT: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct AccessToken(Mutex<Option<(SecretString, SystemTime)>>);

impl AccessToken {
    /// Returns the cached token, or awaits `fetch` for a new token and its lifetime.
    pub async fn get<E>(
        &self,
        fetch: impl Future<Output = Result<(SecretString, Duration), E>>,
    ) -> Result<SecretString, E> {
        let mut kept = self.0.lock().await;
        if let Some((token, _)) = kept.as_ref().filter(|(_, until)| SystemTime::now() < *until) {
            return Ok(token.clone());
        }
        let (token, life) = fetch.await?;
        let until = SystemTime::now() + life.min(LONGEST_KEPT).saturating_sub(MARGIN);
        *kept = Some((token.clone(), until));
        Ok(token)
    }

    /// Drops the token after the server has refused it.
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }

    /// Drops the cached token only if it equals `refused`, the token that the server rejected. A
    /// concurrent call may already have cached a new token, which must be kept.
    pub async fn forget_if(&self, refused: &str) {
        self.0.lock().await.take_if(|(token, _)| token.expose_secret() == refused);
    }
}
