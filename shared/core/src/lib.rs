//! What every Lambda function needs: MySQL, the schema, errors, settings, paging and events.
//! Nothing here depends on Lambda, payments or collection.
//!
//! An `async fn` is compiled again in each crate that awaits it. To avoid that, large functions
//! that several crates call return a `BoxFuture` instead, and are compiled only once, here.

pub mod access_token;
pub mod admin_action;
pub mod aws;
pub mod charset;
pub mod check;
#[allow(clippy::disallowed_methods, reason = "it is what runs transactions and migrations")]
pub mod db;
pub mod doctor;
mod error;
pub mod errors;
pub mod events;
pub mod http;
mod message;
pub mod metrics;
pub mod operation;
pub mod page;
pub mod queue;
pub mod right;
pub mod settings;
pub mod shown;
pub mod spreadsheet;
pub mod sweeper_state;
pub mod text;
pub mod time;
pub mod token;

pub use self::{
    db::Db,
    error::{Code, Error, Kind, MALFORMED, Result, STORED_ERROR_CHARS, TOO_LARGE},
    message::{Field, Message, Reader},
    settings::Settings,
};
