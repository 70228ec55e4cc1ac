//! Sends the AWS SDK's requests through our own HTTP client. The SDK's default client would read
//! the system's certificate store at every cold start, and would be a second client to build.

use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        http::{
            HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector,
            http_client_fn,
        },
        orchestrator::{HttpRequest, HttpResponse},
        result::ConnectorError,
    },
};

use super::OPERATION_LIMIT;
use crate::http::{self, Limits};

const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub fn http_client() -> SharedHttpClient {
    http_client_fn(|settings, _| {
        let time = settings.read_timeout().unwrap_or(OPERATION_LIMIT);
        SharedHttpConnector::new(Connector(Limits { time, bytes: MAX_REPLY_BYTES }))
    })
}

#[derive(Debug)]
struct Connector(Limits);

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = send(request, self.0);
        // The SDK retries a call that fails with an I/O error.
        HttpConnectorFuture::new(async { sent.await.map_err(ConnectorError::io) })
    }
}

async fn send(request: HttpRequest, limits: Limits) -> Result<HttpResponse, BoxError> {
    let body = request.body().bytes().ok_or("a streamed body cannot be sent")?.to_vec();
    let request = request.map(|_| body.clone()).try_into_http1x()?.try_into()?;
    let request = reqwest::RequestBuilder::from_parts(http::client().clone(), request);
    let reply = http::send(request, limits).await?;
    let mut response = HttpResponse::new(reply.status.into(), reply.body.into());
    *response.headers_mut() = reply.headers.try_into()?;
    Ok(response)
}
