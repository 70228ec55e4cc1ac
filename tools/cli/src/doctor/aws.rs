//! Signed calls to AWS. An SDK crate for each of six services would cost minutes of every build, for
//! one or two calls each; the credential chain and the signer are the SDK's own.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use aws_config::Region;
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4,
};
use backon::{ExponentialBuilder, Retryable};
use makegood_core::{Settings, aws, check::Check, http};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::{Url, form_urlencoded};

/// Long enough for Lambda to wake the collector, and for that to try slow sources.
const LIMITS: http::Limits =
    http::Limits { time: Duration::from_secs(150), bytes: 8 * 1024 * 1024 };

/// Besides the status 429.
const THROTTLING_CODES: [&str; 4] =
    ["Throttling", "ThrottlingException", "Throttled", "TooManyRequestsException"];

pub struct Aws {
    settings: Settings,
    pub region: String,
    credentials: Credentials,
}

/// An answer other than success.
#[derive(Debug)]
pub struct Refusal {
    service: String,
    status: u16,
    pub code: String,
    message: String,
}

/// A list in the XML of the query protocol.
#[derive(Deserialize)]
pub struct Members<T> {
    #[serde(default = "Vec::new")]
    pub member: Vec<T>,
}

impl<T> Default for Members<T> {
    fn default() -> Self {
        Self { member: Vec::new() }
    }
}

impl Aws {
    pub async fn new(settings: &Settings, region: &str, profile: Option<&str>) -> Result<Self> {
        let mut loader = aws::loader().region(Region::new(region.to_owned()));
        if let Some(profile) = profile {
            // Use only the named profile. The default chain would prefer keys in the environment.
            let named = aws_config::profile::ProfileFileCredentialsProvider::builder();
            let context = aws_config::provider_config::ProviderConfig::without_region()
                .with_http_client(aws::http_client())
                .with_region(Some(Region::new(region.to_owned())));
            loader = loader
                .credentials_provider(named.configure(&context).profile_name(profile).build());
        }
        let provider =
            loader.load().await.credentials_provider().context("there is no provider")?;
        let credentials = provider.provide_credentials().await?;
        Ok(Self { settings: settings.clone(), region: region.into(), credentials })
    }

    /// An action of STS, CloudFormation or SNS. `T` is the whole response.
    pub async fn query<T: DeserializeOwned>(
        &self,
        service: &str,
        fields: &[(&str, &str)],
    ) -> Result<T> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let form = [("content-type", "application/x-www-form-urlencoded")];
        let reply = self.send(service, Method::POST, "/", &form, body).await?;
        let read = quick_xml::de::from_reader(reply.body.as_slice());
        read.with_context(|| format!("{service}'s reply cannot be read"))
    }

    pub async fn get(&self, service: &str, target: &str) -> Result<Value> {
        json(service, &self.send(service, Method::GET, target, &[], String::new()).await?)
    }

    /// An action in that version of the JSON protocol.
    pub async fn call(
        &self,
        service: &str,
        version: &str,
        action: &str,
        request: &Value,
    ) -> Result<Value> {
        let content_type = format!("application/x-amz-json-{version}");
        let headers = [("content-type", content_type.as_str()), ("x-amz-target", action)];
        json(service, &self.send(service, Method::POST, "/", &headers, request.to_string()).await?)
    }

    /// Tries again for several seconds while AWS throttles or fails. Every call is safe to repeat.
    pub async fn send(
        &self,
        service: &str,
        method: Method,
        target: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<http::Reply> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200));
        let send = || self.send_once(service, method.clone(), target, headers, body.clone());
        send.retry(pauses.with_jitter().with_max_times(5)).when(is_temporary).await
    }

    async fn send_once(
        &self,
        service: &str,
        method: Method,
        target: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<http::Reply> {
        let (endpoint, region) = self.endpoint(service)?;
        let url = endpoint.join(target)?;
        let identity = self.credentials.clone().into();
        let terms = v4::SigningParams::builder().identity(&identity).region(region).name(service);
        let terms = terms.time(SystemTime::now()).settings(SigningSettings::default()).build()?;
        let bytes = SignableBody::Bytes(body.as_bytes());
        let signable =
            SignableRequest::new(method.as_str(), url.as_str(), headers.iter().copied(), bytes)?;
        let (signed, _) = sign(signable, &terms.into())?.into_parts();

        let mut request = http::client().request(method, url).body(body);
        for (name, value) in headers.iter().copied().chain(signed.headers()) {
            request = request.header(name, value);
        }
        let reply = http::send(request, LIMITS)
            .await
            .with_context(|| format!("{service} was not reached"))?;
        if !reply.status.is_success() {
            return Err(Refusal::new(service, &reply).into());
        }
        Ok(reply)
    }

    /// Returns the service's URL and the region to sign for. The SDK's endpoint variables override
    /// the URL.
    fn endpoint(&self, service: &str) -> Result<(Url, &str)> {
        let (usual, region) = match service {
            "freetier" => ("https://freetier.us-east-1.api.aws".into(), "us-east-1"),
            _ => (format!("https://{service}.{}.amazonaws.com", self.region), self.region.as_str()),
        };
        Ok((self.settings.url("AWS_ENDPOINT_URL", Some(&usual))?, region))
    }
}

fn json(service: &str, reply: &http::Reply) -> Result<Value> {
    serde_json::from_slice(&reply.body).with_context(|| format!("{service}'s reply cannot be read"))
}

fn is_temporary(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| {
        matches!(refusal.status, 429 | 500..) || THROTTLING_CODES.contains(&refusal.code.as_str())
    })
}

/// Returns `advice`, or different advice if AWS only throttled the call.
pub fn advice_on<'a>(error: &anyhow::Error, advice: &'a str) -> &'a str {
    match is_temporary(error) {
        true => "AWS is throttling or failing. Try again in a few minutes.",
        false => advice,
    }
}

/// The result of a check whose AWS call failed.
pub fn failed(name: &str, error: &anyhow::Error, advice: &str) -> Check {
    Check::failed(name, format!("{error:#}"), advice_on(error, advice))
}

impl Refusal {
    fn new(service: &str, reply: &http::Reply) -> Self {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Response {
            error: Fault,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Fault {
            code: String,
            message: String,
        }
        let (code, message) = match quick_xml::de::from_reader(reply.body.as_slice()) {
            Ok(Response { error }) => {
                (error.code.clone(), format!("{}: {}", error.code, error.message))
            }
            Err(_) => {
                // The JSON protocol's type may be like `com.amazon.coral#ThrottlingException`.
                let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
                let code = body["__type"].as_str().and_then(|it| it.rsplit('#').next());
                let text = format!("{:.300}", String::from_utf8_lossy(&reply.body));
                (code.unwrap_or_default().into(), text)
            }
        };
        Self { service: service.into(), status: reply.status.as_u16(), code, message }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answered {}: {}", self.service, self.status, self.message)
    }
}

impl std::error::Error for Refusal {}
