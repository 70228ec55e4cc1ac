//! A provider's access token, kept until shortly before it expires.

use std::time::{Duration, SystemTime};

use secrecy::SecretString;
use tokio::sync::Mutex;

use crate::Result;

const MARGIN: Duration = Duration::from_secs(60);
const LONGEST_KEPT: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct AccessToken(Mutex<Option<(SecretString, SystemTime)>>);

impl AccessToken {
    /// `fetch` yields a new token and its life, and is awaited only when there is none to use.
    pub async fn get(
        &self,
        fetch: impl Future<Output = Result<(SecretString, Duration)>>,
    ) -> Result<SecretString> {
        let mut kept = self.0.lock().await;
        if let Some((token, _)) = kept.as_ref().filter(|(_, until)| SystemTime::now() < *until) {
            return Ok(token.clone());
        }
        let (token, life) = fetch.await?;
        let until = SystemTime::now() + life.min(LONGEST_KEPT).saturating_sub(MARGIN);
        *kept = Some((token.clone(), until));
        Ok(token)
    }

    /// After the provider has refused it.
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}
