//! The Lambda and HTTP plumbing that the functions share.

pub mod api;
pub mod declared;
mod errors;
pub mod extract;
pub mod gateway;
mod invocation;
mod problem;

pub use self::{
    errors::bad_payload,
    invocation::{Exit, serve, start},
    problem::{Answer, Problem},
};
