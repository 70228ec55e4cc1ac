//! Every test of the workspace. `make test` starts the MySQL and moto that they need.

mod app;
mod chaos;
mod collection;
mod compat;
mod console;
mod deploy;
mod files;
mod layers;
mod manual;
mod month_end;
mod parsers;
mod promotions;
mod providers;
mod schema;
mod support;
mod top_ups;
mod wallet;
