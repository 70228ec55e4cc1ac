//! Outgoing HTTP. Every call is bounded in time and size, and follows no redirect.

use std::{io::Write, sync::LazyLock, time::Duration};

use futures_util::future::BoxFuture;
use reqwest::{Client, RequestBuilder, StatusCode, header::HeaderMap, redirect};
use url::{Host, Url};

use crate::{Error, Kind, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(3);

/// How long an idle connection is kept. An AWS NAT gateway silently drops one after 350 seconds.
const IDLE_LIMIT: Duration = Duration::from_secs(50);

pub fn client() -> &'static Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| {
        // Use compiled-in root certificates, so a cold start need not read the system's.
        let roots = rustls::RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the default provider has them")
            .with_root_certificates(roots);
        Client::builder()
            .tls_backend_preconfigured(tls.with_no_client_auth())
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            .pool_idle_timeout(IDLE_LIMIT)
            .user_agent(concat!("makegood/", env!("CARGO_PKG_VERSION")))
            .build()
            .expect("the client's configuration is constant")
    });
    &CLIENT
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    pub bytes: usize,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// Returns the reply whatever its HTTP status. Errors leave out the URL, because it may contain a
/// token.
pub fn send(request: RequestBuilder, limits: Limits) -> BoxFuture<'static, Result<Reply>> {
    Box::pin(async move {
        let mut body = Vec::new();
        let (status, headers) = send_into(request, limits, &mut body).await?;
        Ok(Reply { status, headers, body })
    })
}

/// Like [`send`], but streams the body instead of keeping it in memory.
pub async fn send_into(
    request: RequestBuilder,
    limits: Limits,
    body: &mut impl Write,
) -> Result<(StatusCode, HeaderMap)> {
    let failed = |error: reqwest::Error| {
        let detail = match error.is_timeout() {
            true => "no reply in time",
            false => "the connection failed",
        };
        Error::untranslated((Kind::Unavailable, "call_failed"), detail)
            .caused_by(error.without_url())
    };
    let mut response = request.timeout(limits.time).send().await.map_err(failed)?;
    let (announced, mut bytes) = (response.content_length().unwrap_or(0), 0);
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes += chunk.len() as u64;
        if announced.max(bytes) > limits.bytes as u64 {
            let detail = format!("the reply is over the limit of {} bytes", limits.bytes);
            return Err(Error::untranslated((Kind::Unavailable, "reply_too_large"), detail));
        }
        body.write_all(&chunk).map_err(Error::internal)?;
    }
    Ok((response.status(), std::mem::take(response.headers_mut())))
}

/// Appends `segments` to the path of `base`. Each is escaped, so a `/` in one adds no segment.
pub fn join(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// Parses a URL, and refuses it unless it is safe to send credentials to. The error text has no
/// subject, as in "must use https", so that the caller can put the setting's name before it.
pub fn secure_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("is not a URL: {error}"))?;
    match url.scheme() {
        "https" => Ok(url),
        "http" if url.host_str().is_some_and(is_loopback) => Ok(url),
        _ => Err("must use https; plain http is accepted for loopback only".into()),
    }
}

pub fn is_loopback(host: &str) -> bool {
    match Host::parse(host) {
        Ok(Host::Domain(name)) => name == "localhost",
        Ok(Host::Ipv4(address)) => address.is_loopback(),
        Ok(Host::Ipv6(address)) => address.is_loopback(),
        Err(_) => false,
    }
}
