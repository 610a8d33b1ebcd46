//! The command that users type. It never links MPI.

mod allocator;

fn main() -> std::process::ExitCode {
    farm::main()
}
