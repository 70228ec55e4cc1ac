//! What the app's developer is given: the OpenAPI documents, products to show, and `make run`.

mod client;
mod dev;
mod products;
mod server;
