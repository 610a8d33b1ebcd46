//! The command that users type. It never links MPI.

fn main() -> std::process::ExitCode {
    farm::main()
}
