//! Every test of the workspace. `make test` starts the MySQL and moto that they need.

mod collection;
mod schema;
mod support;
