//! The MPI executor.

fn main() -> std::process::ExitCode {
    farm::mpi_main()
}
