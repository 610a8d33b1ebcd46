//! Starts a farm from the files in `templates/`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Result, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};

use crate::config::profile::PLACEHOLDER_ACCOUNT;
use crate::config::workload::TABLE_FILE;
use crate::config::{DEFAULTS, Profile, Starter, Workload};
use crate::draft::Made;
use crate::problem::Problem;

const JOB_SCRIPT: &str = "job_script.sh";

#[derive(Debug, Default)]
pub struct Initialised {
    pub written: Vec<&'static str>,
    /// The files that were there already, and are untouched.
    pub kept: Vec<&'static str>,
    /// Whether the placeholder account was written.
    pub needs_account: bool,
    /// The workflow that stands in place of the table, if any.
    pub workflow: Option<Workload>,
}

/// Creates `dir` and whichever of a farm's files it lacks. After an error, none of them is left.
pub fn init(
    dir: &Path,
    starter: &Starter,
    profile: &Profile,
    account: Option<&str>,
) -> Result<Initialised> {
    if let Some(account) = account {
        check_account(account)?;
    }
    let needs_account = profile.needs_account || starter.needs_account;
    let account = account.or(needs_account.then_some(PLACEHOLDER_ACCOUNT));
    let time = starter.time.unwrap_or(&profile.starter_time);
    let values = context! { account, time, ..template_values(profile)? };
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build()?);

    let mut made = Made::folder(dir).map_err(|error| cannot_create(dir, &error))?;
    let mut workflows = Workload::usual().into_iter().filter(Workload::is_workflow);
    let workflow = workflows.find(|it| dir.join(it.file()).exists());
    let needs_table = workflow.is_none();
    let mut done = Initialised { workflow, ..Initialised::default() };
    let files = starter.files.iter().filter(|(name, _)| needs_table || *name != TABLE_FILE);
    for &(name, template) in files {
        let path = dir.join(name);
        let text = templates.render_str(template, values.clone())?;
        match write_new(&path, starter.program == Some(name), &text) {
            Ok(()) => {
                done.written.push(name);
                made.add(path);
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => done.kept.push(name),
            Err(error) => bail!(cannot_create(&path, &error)),
        }
    }
    made.keep();
    done.needs_account = account == Some(PLACEHOLDER_ACCOUNT) && done.written.contains(&JOB_SCRIPT);
    Ok(done)
}

fn check_account(account: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.@+:/".contains(c);
    if account.is_empty() || !account.chars().all(is_plain) {
        bail!(Problem::new(
            format!("{account:?} cannot be the name of a Slurm account"),
            "give one name, without spaces or quotes, such as --account def-smith",
        ));
    }
    Ok(())
}

fn template_values(profile: &Profile) -> Result<minijinja::Value> {
    let defaults: toml::Table = DEFAULTS.parse()?;
    let mut active = profile.settings.clone();
    if !profile.is_fallback {
        active.insert("cluster".to_owned(), profile.name.as_str().into());
    }
    let commented = defaults.iter().map(|(key, value)| (key.clone(), format!("# {key} = {value}")));
    let set = active.iter().map(|(key, value)| (key.clone(), format!("{key} = {value}")));
    Ok(context! {
        line => commented.chain(set).collect::<BTreeMap<_, _>>(),
        memory => profile.starter_memory.as_deref(),
        needs_gpu => profile.needs_gpu,
        settings => minijinja::value::Serde(&profile.settings),
        takes_memory_requests => profile.takes_memory_requests,
    })
}

fn write_new(path: &Path, is_program: bool, text: &str) -> io::Result<()> {
    let mode = if is_program { 0o777 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    // Half a file would be kept as the user's own by the next init.
    file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
}

fn cannot_create(path: &Path, error: &io::Error) -> Problem {
    Problem::new(
        format!("cannot create {}: {error}", path.display()),
        "choose a directory that you can write to, with space left in it",
    )
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::config::CONFIG_FILE;

    use crate::workload::table::Table;
    use crate::workload::table::lint::check_paths;

    fn new_farm(cluster: Option<&str>, account: Option<&str>) -> (TempDir, Initialised) {
        let dir = tempfile::tempdir().unwrap();
        let done =
            init(dir.path(), &Starter::NATIVE, &Profile::detected(cluster).unwrap(), account)
                .unwrap();
        (dir, done)
    }

    fn read(dir: &TempDir, name: &str) -> String {
        fs::read_to_string(dir.path().join(name)).unwrap()
    }

    fn sbatch_options(dir: &TempDir) -> Vec<String> {
        let script = read(dir, JOB_SCRIPT);
        script.lines().filter_map(|line| line.strip_prefix("#SBATCH ")).map(Into::into).collect()
    }

    #[test]
    fn a_generic_farm_is_ready_to_submit() {
        let (dir, done) = new_farm(None, None);
        assert!(done.written.len() == 3 && !done.needs_account);
        assert_eq!(sbatch_options(&dir), ["--time=0:10:00"]);
        assert!(read(&dir, JOB_SCRIPT).ends_with("\nfarm work\n"));
        let table = Table::read(dir.path(), None, None).unwrap();
        let config = crate::workload::load_config(dir.path(), None).unwrap();
        assert_eq!((table.len(), check_paths(dir.path(), &table, &config).unwrap()), (4, vec![]));
    }

    #[test]
    fn trillium_gets_its_settings_and_asks_for_an_account() {
        let (dir, done) = new_farm(Some("trillium"), None);
        assert!(done.needs_account);
        assert_eq!(sbatch_options(&dir), ["--time=0:15:00", "--account=Your_account_name"]);
        assert!(read(&dir, CONFIG_FILE).contains("\ncores_per_node = 192\n"));
        assert_eq!(crate::workload::load_config(dir.path(), None).unwrap().cluster, "trillium");

        let (dir, done) = new_farm(Some("trillium"), Some("def-smith"));
        assert!(!done.needs_account);
        assert_eq!(sbatch_options(&dir)[1], "--account=def-smith");
    }

    #[test]
    fn every_key_is_listed_and_can_be_switched_on() {
        let (dir, _) = new_farm(None, None);
        let template = read(&dir, CONFIG_FILE);
        let config = crate::workload::load_config(dir.path(), None).unwrap();
        let keys = serde_json::to_value(crate::format::plan::Config::from(config)).unwrap();
        for key in keys.as_object().unwrap().keys().filter(|key| !key.starts_with('_')) {
            let edited = template.replace(&format!("\n# {key} = "), &format!("\n{key} = "));
            assert_ne!(edited, template, "{key} is not listed");
            fs::write(dir.path().join(CONFIG_FILE), edited).unwrap();
            crate::workload::load_config(dir.path(), None).unwrap();
        }
    }

    #[test]
    fn nothing_is_overwritten() {
        let (dir, _) = new_farm(None, None);
        fs::write(dir.path().join(JOB_SCRIPT), "mine").unwrap();
        fs::remove_file(dir.path().join(TABLE_FILE)).unwrap();
        let done = init(
            dir.path(),
            &Starter::NATIVE,
            &Profile::named("trillium", Path::new("")).unwrap(),
            None,
        )
        .unwrap();
        assert_eq!((done.written, done.kept), (vec![TABLE_FILE], vec![CONFIG_FILE, JOB_SCRIPT]));
        assert!(read(&dir, JOB_SCRIPT) == "mine" && !done.needs_account);
    }

    #[test]
    fn a_bad_account_is_refused_before_anything_is_made() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("new");
        for account in ["", "def smith", "a\necho b", "$USER", "o'brien"] {
            assert!(
                init(
                    &dir,
                    &Starter::NATIVE,
                    &Profile::named("generic", Path::new("")).unwrap(),
                    Some(account)
                )
                .is_err()
            );
        }
        assert!(!dir.exists());
    }
}
