//! Calls to moto.

use uuid::Uuid;

use super::{Value, json};

pub fn post(service: &str, path: &str) -> reqwest::RequestBuilder {
    request("POST", service, path)
}

/// `path` is a bucket, with a key after a slash if it is about an object.
pub async fn s3(method: &str, path: &str, body: &str) -> String {
    let request = request(method, "s3", &format!("/{path}")).header("content-type", "text/plain");
    let region = "<CreateBucketConfiguration><LocationConstraint>ap-northeast-2\
                  </LocationConstraint></CreateBucketConfiguration>";
    let body = if method == "PUT" && !path.contains('/') { region } else { body };
    let reply = request.body(body.to_owned()).send().await.unwrap();
    reply.error_for_status().unwrap().text().await.unwrap()
}

fn request(method: &str, service: &str, path: &str) -> reqwest::RequestBuilder {
    // moto reads the region and the service from this, and checks no signature.
    let scope =
        format!("AWS4-HMAC-SHA256 Credential=local/20260101/ap-northeast-2/{service}/aws4_request");
    let url = std::env::var("AWS_ENDPOINT_URL").unwrap() + path;
    reqwest::Client::new().request(method.parse().unwrap(), url).header("authorization", scope)
}

/// In the JSON protocol. `target` is like `AWSEvents.PutRule`.
pub async fn call(service: &str, target: &str, body: Value) -> Value {
    let request = post(service, "/")
        .header("x-amz-target", target)
        .header("content-type", "application/x-amz-json-1.0");
    let reply = request.body(body.to_string()).send().await.unwrap().error_for_status().unwrap();
    reply.json().await.unwrap_or_default()
}

/// In the query protocol, whose reply is XML.
pub async fn query(service: &str, fields: &[(&str, &str)]) -> String {
    let reply = post(service, "/").form(fields).send().await.unwrap();
    reply.error_for_status().unwrap().text().await.unwrap()
}

/// The next message of a queue, as JSON.
pub async fn receive(queue_url: &str, wait_seconds: u8) -> Option<Value> {
    let request = json!({ "QueueUrl": queue_url, "VisibilityTimeout": 3600, "WaitTimeSeconds": wait_seconds });
    let reply = call("sqs", "AmazonSQS.ReceiveMessage", request).await;
    Some(reply["Messages"][0]["Body"].as_str()?.parse().unwrap())
}

pub async fn create_bus(name: &str) {
    call("events", "AWSEvents.CreateEventBus", json!({ "Name": name })).await;
}

/// Returns the new secret's ARN.
pub async fn create_secret(value: Value) -> String {
    let secret = json!({ "Name": Uuid::new_v4(), "SecretString": value.to_string() });
    let created = call("secretsmanager", "secretsmanager.CreateSecret", secret).await;
    created["ARN"].as_str().unwrap().into()
}

pub async fn put_secret(arn: &str, value: Value) {
    let version = json!({ "SecretId": arn, "SecretString": value.to_string() });
    call("secretsmanager", "secretsmanager.PutSecretValue", version).await;
}
