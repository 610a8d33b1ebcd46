//! Writes the files and folders that a user asks a command for, so that a failure leaves things as
//! they were.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::signal::{SigHandler, Signal, signal};
use tempfile::TempPath;

/// A temporary file that replaces its target in `finish`. Dropping it earlier leaves no trace.
pub struct Draft {
    file: BufWriter<File>,
    name: TempPath,
    target: PathBuf,
}

impl Draft {
    /// Begins a replacement for `path`. A link stays a link, and a file keeps its permissions.
    pub fn of(path: &Path) -> io::Result<Self> {
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let permissions = match fs::metadata(&target) {
            Ok(file) if file.is_file() => Some(file.permissions()),
            Ok(_) => return Err(io::Error::other("it is not a regular file")),
            Err(_) => None,
        };
        // The errors of `tempfile_in` would name the draft, which means nothing to the user.
        let mode = permissions.as_ref().map_or(0o666, Permissions::mode);
        let create =
            |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let (file, name) =
            tempfile::Builder::new().make_in(target.with_file_name(""), create)?.into_parts();
        if let Some(permissions) = permissions {
            // The umask has narrowed them. Not every file system can change them.
            _ = file.set_permissions(permissions);
        }
        Ok(Self { file: BufWriter::new(file), name, target })
    }

    pub fn add(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())
    }

    pub fn finish(self) -> io::Result<()> {
        // NFS may report a full disk only at the sync.
        self.file.into_inner()?.sync_all()?;
        Ok(self.name.persist(self.target)?)
    }
}

/// The folders and files that a command has made so far. Dropping this removes them.
pub struct Made(Vec<PathBuf>);

impl Made {
    /// Makes `dir`, and any folder above it that is missing.
    pub fn folder(dir: &Path) -> io::Result<Self> {
        let missing = dir.ancestors().take_while(|dir| dir.symlink_metadata().is_err());
        let mut made = Self(missing.map(PathBuf::from).collect());
        made.0.reverse();
        fs::create_dir_all(dir).map(|()| made)
    }

    pub fn add(&mut self, path: PathBuf) {
        self.0.push(path);
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}

/// Makes a write past `ulimit -f` fail as on a full disk. By default it kills the process, which
/// then cannot remove its drafts.
pub fn survive_the_limit_on_file_size() {
    // Child processes would inherit an ignored signal, but they do not inherit a handler.
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: the handler does nothing.
    _ = unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(do_nothing)) };
}
