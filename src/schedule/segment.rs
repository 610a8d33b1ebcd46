//! Numbers the places of all of a round's segments, so that a range can lie in any of them.
//!
//! A **segment** is a list of cases on offer. A round starts with one, and more come as it runs. The
//! upper half of a place's bits names its segment, and the lower half counts within that.

const INDEX_BITS: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Segment {
    /// The list with which the round started.
    List,
    /// The farm's pushed cases.
    Pushed,
    /// The cases that the end of one job has cut off. The number is above 1, and names the job.
    CutOff(u32),
}

impl Segment {
    /// The segment in which a place lies, and the place's index there.
    pub fn of(place: u64) -> (Self, u64) {
        let segment = match (place >> INDEX_BITS) as u32 {
            0 => Self::List,
            1 => Self::Pushed,
            job => Self::CutOff(job),
        };
        (segment, place & ((1 << INDEX_BITS) - 1))
    }

    pub fn place(self, index: u64) -> u64 {
        let number = match self {
            Self::List => 0,
            Self::Pushed => 1,
            Self::CutOff(job) => job,
        };
        u64::from(number) << INDEX_BITS | index
    }
}
