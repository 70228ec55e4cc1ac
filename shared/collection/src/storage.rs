//! Opens the local folder or S3 prefix that a setting names.

use std::{sync::Arc, time::Duration};

use makegood_core::{Result, Settings, settings::bad_setting};
use object_store::{
    ClientOptions, ObjectStore, RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem,
    path::Path, prefix::PrefixStore,
};

pub(super) type Storage = Arc<dyn ObjectStore>;

/// Opens the folder or S3 prefix in the setting `name`. `time_limit` applies to each request to S3.
pub(super) fn open(settings: &Settings, name: &str, time_limit: Duration) -> Result<Storage> {
    let place = settings.required(name)?;
    let unusable = |why: object_store::Error| bad_setting(name, format!("cannot be read: {why}"));
    let Some(rest) = place.strip_prefix("s3://") else {
        return Ok(Arc::new(
            LocalFileSystem::new_with_prefix(place).map_err(unusable)?.with_fsync(true),
        ));
    };
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let prefix = Path::parse(prefix).map_err(|why| unusable(why.into()))?;
    // Require the access keys, which Lambda puts in the environment. If we passed none,
    // `object_store` would ask the EC2 metadata service for keys, even with
    // AWS_EC2_METADATA_DISABLED set.
    let mut s3 = AmazonS3Builder::new()
        .with_client_options(ClientOptions::new().with_timeout(time_limit))
        .with_retry(RetryConfig { max_retries: 2, retry_timeout: time_limit, ..Default::default() })
        .with_bucket_name(bucket)
        .with_region(settings.required("AWS_REGION")?)
        .with_access_key_id(settings.required("AWS_ACCESS_KEY_ID")?)
        .with_secret_access_key(settings.required("AWS_SECRET_ACCESS_KEY")?);
    if let Some(token) = settings.optional("AWS_SESSION_TOKEN") {
        s3 = s3.with_token(token);
    }
    if settings.optional("AWS_ENDPOINT_URL").is_some() {
        s3 = s3.with_endpoint(settings.url("AWS_ENDPOINT_URL", None)?).with_allow_http(true);
    }
    Ok(Arc::new(PrefixStore::new(s3.build().map_err(unusable)?, prefix)))
}
