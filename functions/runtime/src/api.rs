//! What the members' API and the admin API both add to their routes: the OpenAPI document, the
//! replies to an unknown path or method, and the access log.

use std::{collections::BTreeMap, time::Instant};

use axum::{
    Router,
    extract::{MatchedPath, Request},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::Response,
};
use utoipa::{
    PartialSchema,
    openapi::{
        Content, InfoBuilder, OpenApi, Ref, RefOr, ResponseBuilder, Schema,
        security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
    },
};

use crate::{Problem, errors, problem::MEDIA_TYPE};

/// Completes the OpenAPI document that was generated from the routes. It declares that routes need
/// a bearer token by default, and that any route can return a `Problem`. OpenAPI requires every
/// response to have a description, so a missing description is set to the status's name, such as
/// "OK".
pub fn document(title: &str, mut document: OpenApi) -> OpenApi {
    document.info = InfoBuilder::new().title(title).version(env!("CARGO_PKG_VERSION")).build();
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("bearer", SecurityScheme::Http(bearer));
    components.schemas.insert("Problem".into(), Problem::schema());
    spell_out_variants(&mut components.schemas);
    document.security = Some(vec![SecurityRequirement::new("bearer", [""; 0])]);

    let problem = ResponseBuilder::new()
        .description("A problem")
        .content(MEDIA_TYPE, Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for item in document.paths.paths.values_mut() {
        let operations =
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        for operation in operations.into_iter().flatten() {
            for (status, response) in &mut operation.responses.responses {
                if let RefOr::T(response) = response
                    && response.description.is_empty()
                {
                    let name =
                        status.parse::<StatusCode>().ok().and_then(|it| it.canonical_reason());
                    response.description = name.unwrap_or(status).into();
                }
            }
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    document
}

/// Replaces each `$ref` in a tagged enum's variants with the schema that it points to. Otherwise
/// the openapi-python-client generator would skip those replies, because it cannot handle a `$ref`
/// in an `allOf` inside a `oneOf`.
fn spell_out_variants(schemas: &mut BTreeMap<String, RefOr<Schema>>) {
    let named = schemas.clone();
    for schema in schemas.values_mut() {
        let RefOr::T(Schema::OneOf(variants)) = schema else { continue };
        for variant in &mut variants.items {
            let RefOr::T(Schema::AllOf(parts)) = variant else { continue };
            for part in &mut parts.items {
                if let RefOr::Ref(Ref { ref_location, .. }) = part
                    && let Some(fields) =
                        ref_location.rsplit('/').next().and_then(|it| named.get(it))
                {
                    *part = fields.clone();
                }
            }
        }
    }
}

pub fn finish(routes: Router) -> Router {
    let no_route = async || Problem::from(errors::no_route());
    let no_method = async |method: Method| {
        let detail = format!("this route does not take {method}");
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
    };
    routes.fallback(no_route).method_not_allowed_fallback(no_method).layer(middleware::from_fn(log))
}

async fn log(request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    // Log the route's pattern, because a real path or query may hold a provider's token.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    tracing::info!(
        %method,
        route = route.as_ref().map(MatchedPath::as_str),
        status = response.status().as_u16(),
        elapsed_ms = started.elapsed().as_millis() as u64,
        "answered"
    );
    response
}
