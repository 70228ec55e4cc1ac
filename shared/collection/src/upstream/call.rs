//! One call to a source, with its retries.

use std::time::{Duration, Instant};

use chrono::Utc;
use makegood_core::http::Limits;
use reqwest::{StatusCode, header::LOCATION};
use tokio::time::{sleep, timeout};

use super::{
    Attempt, CallResult, Halt, Request, Upstream, Wait, lock, rate_limit, reply::SourceReply,
};
use crate::{
    cause::{Cause, Failure},
    cut,
};

/// How many times to retry a throttled call. Throttling is not a key's fault, so these retries do
/// not count towards the call's limit of failed attempts.
const MAX_THROTTLES: u32 = 10;
/// How long a run waits if a call is still throttled after `MAX_THROTTLES` retries. The wait is
/// long because the source has probably run out of a quota that the definition does not mention.
const THROTTLED_WAIT: Duration = Duration::from_secs(15 * 60);
const MAX_REDIRECTS: u32 = 5;
const LOGGED_URL_CHARS: usize = 4000;

/// A failed attempt.
struct AttemptError {
    kind: ErrorKind,
    failure: Failure,
    retry_after: Option<Duration>,
}

#[derive(PartialEq)]
enum ErrorKind {
    Failed,
    Unauthorized,
    Throttled,
    QuotaSpent,
    Redirected(Box<Request>),
}

impl Upstream<'_> {
    /// Sends a request with retries, and parses the reply with `read`. If `read` rejects a reply,
    /// that counts as a failed attempt.
    pub(super) async fn call<T>(
        &self,
        request: &Request,
        attempts: u32,
        max_bytes: usize,
        read: impl Fn(&mut SourceReply) -> CallResult<T>,
    ) -> Result<CallResult<T>, Halt> {
        let time = Duration::from_secs(self.source.calls.timeout_seconds.into());
        let limits = Limits { time, bytes: max_bytes };
        let tries = async {
            let (mut failures, mut throttles, mut refused) = (0, 0, None::<String>);
            let (mut is_renewed, mut redirects, mut request) = (false, 0, request.clone());
            loop {
                let number = 1 + failures + throttles + u32::from(is_renewed);
                self.rate_limit.acquire().await?;
                let token = self.token(refused.take().as_deref()).await?;
                let signed = self.credentials.sign(&request, token.as_deref());
                let sent = SourceReply::to(&request.url, signed, limits, &self.source.replies);
                let AttemptError { kind, failure: why, retry_after } =
                    match self.attempt(&request, number, sent, &read).await {
                        Ok(answer) => return Ok(Ok(answer)),
                        Err(error) => error,
                    };
                if let Some(time) = retry_after.filter(|_| kind != ErrorKind::Unauthorized) {
                    self.rate_limit.honor_retry_after(time, &why.message)?;
                }
                let wait = |time, what| {
                    self.rate_limit.begin(Wait { time, why: format!("{what}: {why}") })
                };
                match kind {
                    ErrorKind::Unauthorized if token.is_some() && !is_renewed => {
                        (refused, is_renewed) = (token, true);
                    }
                    ErrorKind::Unauthorized if why.cause == Cause::FORBIDDEN => {
                        return Ok(Err(why));
                    }
                    ErrorKind::Unauthorized => return Err(Halt::refused(&why)),
                    ErrorKind::Redirected(_) if redirects == MAX_REDIRECTS => {
                        let message = format!("more than {MAX_REDIRECTS} redirects: {why}");
                        return Ok(Err(why.cause.with(message)));
                    }
                    ErrorKind::Redirected(next) => (request, redirects) = (*next, redirects + 1),
                    ErrorKind::QuotaSpent => {
                        return Err(wait(None, "the source's quota is spent"));
                    }
                    ErrorKind::Throttled if throttles == MAX_THROTTLES => {
                        return Err(wait(Some(THROTTLED_WAIT), "the source keeps throttling"));
                    }
                    ErrorKind::Throttled => {
                        self.rate_limit.pause(self.retry_pause * 2u32.pow(throttles.min(7)));
                        throttles += 1;
                    }
                    ErrorKind::Failed if failures + 1 >= attempts => return Ok(Err(why)),
                    ErrorKind::Failed => {
                        sleep(self.retry_pause * 2u32.pow(failures)).await;
                        failures += 1;
                    }
                }
            }
        };
        self.may_call()?;
        timeout(self.deadline.remaining(), tries).await.unwrap_or(Err(Halt::OutOfTime))
    }

    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, Halt> {
        let Some(tokens) = &self.credentials.tokens else { return Ok(None) };
        if let Some(refused) = refused {
            tokens.cache.forget_if(refused).await;
        }
        let token = tokens.get(self.retry_pause).await.map_err(|why| {
            Halt::Fail(self.storable(&format!("the source gave no access token: {why}")))
        })?;
        self.credentials.hide(&token);
        Ok(Some(token))
    }

    async fn attempt<T>(
        &self,
        request: &Request,
        number: u32,
        sent: impl Future<Output = CallResult<SourceReply>>,
        read: impl Fn(&mut SourceReply) -> CallResult<T>,
    ) -> Result<T, AttemptError> {
        let (called_at, started) = (Utc::now(), Instant::now());
        let mut reply = sent.await;
        let elapsed_ms = started.elapsed().as_millis() as u64;
        let mut result = match &mut reply {
            Ok(reply) => self.classify(request, reply, read),
            Err(why) => Err(AttemptError {
                kind: ErrorKind::Failed,
                failure: why.clone(),
                retry_after: None,
            }),
        };
        if let Err(AttemptError { failure, .. }) = &mut result {
            failure.message = self.storable(&failure.message);
        }
        let reply = reply.ok();
        let error = result.as_ref().err().filter(|it| !matches!(it.kind, ErrorKind::Redirected(_)));
        lock(&self.log).push(Attempt {
            url: cut(&self.credentials.redact(request.url.as_str()), LOGGED_URL_CHARS),
            is_post: request.body.is_some(),
            number,
            status: reply.as_ref().map(|reply| reply.status.as_u16()),
            elapsed_ms,
            bytes: reply.map(|reply| reply.bytes),
            error: error.map(|error| error.failure.to_string()),
            called_at: called_at.timestamp_micros(),
        });
        result
    }

    fn classify<T>(
        &self,
        request: &Request,
        reply: &mut SourceReply,
        read: impl Fn(&mut SourceReply) -> CallResult<T>,
    ) -> Result<T, AttemptError> {
        let signs = &self.source.replies;
        let read = reply.unless(&signs.quota_spent, |reply| reply.unless(&signs.throttled, read));
        let retry_after = rate_limit::retry_after(&reply.headers);
        let (kind, failure) = match (read, reply.status) {
            (Ok(Some(Some(answer))), _) => return Ok(answer),
            (Ok(None), _) => (ErrorKind::QuotaSpent, reply.status_failure()),
            (Ok(Some(None)), _) => (ErrorKind::Throttled, reply.status_failure()),
            (Err(why), StatusCode::TOO_MANY_REQUESTS) => (ErrorKind::Throttled, why),
            (Err(why), StatusCode::FORBIDDEN) if retry_after.is_some() => {
                (ErrorKind::Throttled, why)
            }
            (Err(why), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                (ErrorKind::Unauthorized, why)
            }
            (Err(why), _) => match self.redirect(request, reply) {
                Some(Ok(next)) => (ErrorKind::Redirected(next.into()), why),
                Some(Err(message)) => (ErrorKind::Failed, why.cause.with(message)),
                None => (ErrorKind::Failed, why),
            },
        };
        Err(AttemptError { kind, failure, retry_after })
    }

    /// The request that a redirect asks for, or why it is refused. `None` if there is no redirect.
    fn redirect(&self, request: &Request, reply: &SourceReply) -> Option<Result<Request, String>> {
        let status =
            Some(reply.status.as_u16()).filter(|it| matches!(it, 301..=303 | 307 | 308))?;
        let mut url = request.url.join(reply.headers.get(LOCATION)?.to_str().ok()?).ok()?;
        self.credentials.strip(&mut url);
        if url.origin() != self.base.origin() {
            let target = format!("{}{}", url.origin().ascii_serialization(), url.path());
            return Some(Err(format!(
                "HTTP {status}: the source redirects to another origin, {target}; if you trust \
                 it, change the base URL"
            )));
        }
        // Keep a POST's body, which holds its filter. Only a 303 turns the request into a GET.
        Some(Ok(Request { url, body: request.body.clone().filter(|_| status != 303) }))
    }
}
