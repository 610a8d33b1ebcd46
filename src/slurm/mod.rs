//! The only code that runs Slurm's commands or reads its formats.
