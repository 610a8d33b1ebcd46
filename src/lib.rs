//! farm runs many independent cases on a Slurm cluster, with no daemon.
//!
//! The library exists to be shared by the two programs, `farm` and `farm-mpi`, and exports only
//! their entry points. `docs/architecture.md` is the guide to the code.

/// Marks an effect that the simulation of faults takes over. In a simulated process, the enclosing
/// function returns what the named function of `chaos::seams` does. Outside tests it is empty.
macro_rules! seam {
    ($name:ident $arguments:tt) => {
        #[cfg(test)]
        if crate::chaos::is_simulated() {
            return crate::chaos::seams::$name $arguments;
        }
    };
}

mod background;
mod case;
#[cfg(test)]
mod chaos;
mod cli;
mod compat;
mod config;
mod draft;
mod executor;
mod format;
mod inspect;
mod job;
mod machine;
#[cfg(test)]
mod mangle;
#[cfg(feature = "mpi")]
mod mpi;
mod prepare;
mod problem;
mod queue;
mod request;
mod rounds;
mod schedule;
mod shell;
mod simulate;
mod slurm;
mod state;
mod store;
mod submit;
mod sweep;
mod template;
mod text;
mod time;
mod timeout;
mod upkeep;
mod wording;
mod worker;
mod workload;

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
