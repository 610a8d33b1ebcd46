//! How is a farm's directory made, mended and cleared? `farm init`, `repair` and `clean`.

pub mod clean;
pub mod init;
pub mod repair;
