//! Components that several pages share.

pub mod causes;
pub mod completion;
pub mod downloads;
pub mod file_preview;
pub mod gifts;
pub mod records;
pub mod refunds;
pub mod runs;
pub mod tasks;
pub mod unapplied;
