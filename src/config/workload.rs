//! Which kind of work a farm has, and in which file.

pub const TABLE_FILE: &str = "table.dat";
pub const DAG_FILE: &str = "workflow.dag";
pub const MODEL_FILES: [&str; 2] = ["model.xml", "model.toml"];
