//! The ways to run a farm, for stories that must hold in each.

use super::TestFarm;

#[derive(Debug, Clone, Copy)]
pub enum Mode {
    /// `farm run`, in two slots.
    Local,
    /// A job for each case.
    Simple,
    /// Two jobs that share the cases.
    Meta,
    /// Two jobs of one node each, without MPI.
    WholeNode,
    /// One job on both nodes, started by mpirun.
    #[cfg(feature = "mpi")]
    Mpirun,
    /// The same, started by srun.
    #[cfg(feature = "mpi")]
    Srun,
}

impl Mode {
    pub fn farm(self, table: impl IntoIterator<Item: AsRef<str>>) -> TestFarm {
        match self {
            Self::Local => TestFarm::local(table),
            _ => TestFarm::on_slurm(table),
        }
        .with_config(&self.config())
    }

    pub fn config(self) -> String {
        match self {
            Self::Local | Self::Simple | Self::Meta => String::new(),
            Self::WholeNode => "whole_node = true\nexecutor = 'local'".into(),
            #[cfg(feature = "mpi")]
            Self::Mpirun => "whole_node = true\nnodes_per_job = 2".into(),
            #[cfg(feature = "mpi")]
            Self::Srun => format!("{}\nlauncher = '{}'", Self::Mpirun.config(), super::mpi_srun()),
        }
    }

    /// Runs one round to its end.
    #[track_caller]
    pub fn run(self, farm: &TestFarm) {
        match self {
            Self::Local => drop(farm.exec("run -j 2")),
            Self::Simple => farm.finish("submit -1"),
            _ => farm.finish("submit 2"),
        }
    }
}

/// Makes a test of the story, a `fn(Mode)`, for each mode: `story::meta` and so on.
macro_rules! in_every_mode {
    ($story:ident) => {
        mod $story {
            $crate::support::in_every_mode!(@tests $story:
                local Local, simple Simple, meta Meta, whole_node WholeNode);
            #[cfg(feature = "mpi")]
            $crate::support::in_every_mode!(@tests $story: mpirun Mpirun, srun Srun);
        }
    };
    (@tests $story:ident: $($name:ident $mode:ident),+) => {$(
        #[test]
        fn $name() {
            super::$story($crate::support::Mode::$mode);
        }
    )+};
}
pub(crate) use in_every_mode;
