//! The tables of mixed requests on which `farm simulate` measures how full it keeps whole nodes.

use std::time::Duration;

use fastrand::Rng;

use super::scenarios::WHOLE_NODES;
use super::{Fullness, JobShape, SimulatedCase, Simulation};
use crate::schedule::Rule;

/// Two nodes of 192 CPUs and 750 GB, as on Trillium.
const NODES: JobShape = JobShape { memory: 750 << 10, ..WHOLE_NODES };
const CASES: usize = 2000;

pub struct Mix {
    pub name: &'static str,
    /// Draws a case's CPUs and gigabytes, given how far down the table it stands.
    draw: fn(f64, &mut Rng) -> (u32, u32),
}

pub const MIXES: [Mix; 6] = [
    Mix { name: "1-16 CPUs, little memory", draw: |_, rng| (rng.u32(1..=16), rng.u32(1..=16)) },
    Mix { name: "1-8 CPUs, 1-64 GB", draw: |_, rng| (rng.u32(1..=8), rng.u32(1..=64)) },
    Mix { name: "both equally scarce", draw: |_, rng| (rng.u32(1..=16), rng.u32(1..=64)) },
    Mix { name: "powers of two to 64", draw: |_, rng| (1 << rng.u32(..=6), 2 << rng.u32(..=6)) },
    Mix {
        name: "a few of half a node",
        draw: |_, rng| {
            if rng.u32(..40) == 0 { (96, 300) } else { (rng.u32(1..=4), rng.u32(1..=8)) }
        },
    },
    Mix {
        name: "sorted, rising tenfold",
        draw: |share, _| ((3.0 + 27.0 * share) as u32, (10.0 + 90.0 * share) as u32),
    },
];

impl Mix {
    /// The shares of [`Fullness`], for cases of a quarter of an hour to four hours.
    pub fn fullness(&self, seed: u64) -> [f64; 3] {
        let rng = &mut Rng::with_seed(seed);
        let case = |at: usize| {
            let (cpus, memory) = (self.draw)(at as f64 / CASES as f64, rng);
            let runtime = Duration::from_secs_f64(900.0 * 16_f64.powf(rng.f64()));
            SimulatedCase::new(format!("./solve {at} #FARM cpus={cpus} mem={memory}G"), runtime)
        };
        let table = Vec::from_iter((0..CASES).map(case));
        let rounds = Simulation::new(&table, NODES, Rule::Auto, seed).play();
        Fullness::shares(rounds.iter().flatten().map(|job| job.fullness))
    }
}
