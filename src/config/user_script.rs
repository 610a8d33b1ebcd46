//! Finds how to start a user's script, even one that has lost its run bit or came from Windows.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::problem::Problem;
use crate::shell::is_executable;
use crate::store::files::cannot_write;
use crate::text;

pub struct Script {
    /// The program and its arguments, to be run in the farm directory.
    pub words: Vec<String>,
    /// The script's text without Windows' line ends and encoding, if it had them. `words` then runs
    /// a copy with this text.
    mended: Option<String>,
}

impl Script {
    /// Works out how to start the script `name`. `copy` is where `store` will put a mended copy.
    pub fn find(farm_dir: &Path, name: &Path, copy: &Path) -> Result<Self> {
        let path = farm_dir.join(name);
        if !path.exists() {
            bail!(Problem::new(
                format!("there is no file {}", path.display()),
                "check its name in farm.toml; a relative path starts at the farm directory",
            ));
        }
        let start = text::read_start(&path)?;
        let is_from_windows = start.contains("\r\n") || start.starts_with(['\u{feff}', '\u{fffd}']);
        let is_binary = start.starts_with("\x7fELF");
        let needs_mending = is_from_windows && !is_binary;
        let mended = if needs_mending { Some(text::read(&path, text::SMALL_FILE)?) } else { None };

        let file = if mended.is_some() { copy.into() } else { Path::new(".").join(name) };
        let first_line = mended.as_deref().unwrap_or(&start).lines().next().unwrap_or_default();
        let mut words = match first_line.strip_prefix("#!").map(str::trim) {
            Some(_) if mended.is_some() || is_executable(&path) => Vec::new(),
            // The kernel, too, passes all that follows the interpreter as one argument.
            Some(line) => line.splitn(2, [' ', '\t']).map(|word| word.trim().into()).collect(),
            None if is_binary => Vec::new(),
            None => vec!["/bin/bash".into()],
        };
        words.push(file.to_string_lossy().into());
        Ok(Self { words, mended })
    }

    /// Writes the mended copy, if one is needed.
    pub fn store(&self, path: &Path) -> Result<()> {
        let Some(text) = &self.mended else { return Ok(()) };
        let file = File::options().write(true).create_new(true).mode(0o777).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| cannot_write(path))
    }
}
