//! Calls to moto, in the JSON protocol of AWS.

use uuid::Uuid;

use super::{Value, json};

/// `target` is like `AWSEvents.PutRule`.
pub async fn call(service: &str, target: &str, body: Value) -> Value {
    // moto reads the region and the service from this, and checks no signature.
    let scope =
        format!("AWS4-HMAC-SHA256 Credential=local/20260101/ap-northeast-2/{service}/aws4_request");
    let request = reqwest::Client::new()
        .post(std::env::var("AWS_ENDPOINT_URL").unwrap())
        .header("x-amz-target", target)
        .header("content-type", "application/x-amz-json-1.0")
        .header("authorization", scope);
    let reply = request.body(body.to_string()).send().await.unwrap().error_for_status().unwrap();
    reply.json().await.unwrap_or_default()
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
