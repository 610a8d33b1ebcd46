//! farm runs many independent cases on a Slurm cluster, with no daemon.
//!
//! The library exists to be shared by the two programs, `farm` and `farm-mpi`, and exports only
//! their entry points. `docs/architecture.md` is the guide to the code.

/// Marks an effect that the simulation of faults takes over, in its own threads. Else it is nothing.
macro_rules! seam {
    ($door:ident $arguments:tt) => {
        #[cfg(test)]
        if crate::chaos::is_simulated() {
            return crate::chaos::doors::$door $arguments;
        }
    };
}

mod background;
mod case;
#[cfg(test)]
mod chaos;
mod cli;
mod compat;
mod dag;
mod draft;
mod executor;
mod farm;
mod lifecycle;
#[cfg(test)]
mod mangle;
mod model;
#[cfg(feature = "mpi")]
mod mpi;
mod problem;
mod report;
mod schedule;
mod simulate;
mod slurm;
mod store;
mod sweep;
mod template;
mod text;
mod time;
mod timeout;
mod words;
mod worker;

pub use cli::main;
#[cfg(feature = "mpi")]
pub use cli::mpi_main;

/// Settings for property tests that try the same inputs on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
