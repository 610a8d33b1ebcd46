//! Finds what the first word of a command names: one of bash's own commands, or a file.

use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

/// Bash's builtins and keywords that are spelt with plain characters.
const BUILTINS: &str = ". : alias bg bind break builtin caller case cd command compgen complete \
    compopt continue coproc declare dirs disown do done echo elif else enable esac eval exec exit \
    export false fc fg fi for function getopts hash help history if in jobs kill let local logout \
    mapfile popd printf pushd pwd read readarray readonly return select set shift shopt source \
    suspend test then time times trap true type typeset ulimit umask unalias unset until wait while";

/// Whether the name is a builtin or a keyword of bash.
pub fn is_builtin(name: &str) -> bool {
    BUILTINS.split(' ').any(|word| word == name)
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

/// The first executable file of this name in the folders.
pub fn find_program(name: &str, dirs: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    dirs.into_iter().map(|dir| dir.join(name)).find(|path| is_executable(path))
}

/// Finds a program in the folders of this process's PATH.
pub fn find_on_path(name: &str) -> Option<PathBuf> {
    find_program(name, env::split_paths(&env::var_os("PATH")?))
}
