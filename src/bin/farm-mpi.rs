//! The MPI executor.

mod allocator;

fn main() -> std::process::ExitCode {
    farm::mpi_main()
}
