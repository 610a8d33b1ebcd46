//! The runtimes that a job has seen, `evidence/<worker>`: one frame, stored by position.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Stats {
    /// Both are histograms of milliseconds, in HdrHistogram's V2 encoding.
    pub finished: Vec<u8>,
    pub unfinished: Vec<u8>,
    /// Some attempts, each with its line as the columns of `schedule::forecast::features`.
    pub sample: Vec<(Rc<[f32]>, Seen)>,
}

#[derive(Serialize, Deserialize)]
pub enum Seen {
    Finished(Duration),
    AtLeast(Duration),
}
