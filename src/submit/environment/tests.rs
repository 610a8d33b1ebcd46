use std::fs;
use std::os::unix::ffi::OsStringExt;

use proptest::prelude::*;

use super::*;

fn saved(variables: &[(&str, &str)], args: &[String]) -> Vec<u8> {
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    snapshot(variables, &Options::from_args(args).unwrap()).unwrap()
}

/// Runs `commands` in a strict bash with no environment, where `restore` sources the snapshot.
fn run(snapshot: &[u8], commands: &str) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("snapshot"), snapshot).unwrap();
    let script = format!("exec 2>&1; restore() {{ source ./snapshot; }}; {commands}");
    let mut bash = Command::new("/bin/bash");
    bash.current_dir(&dir).env_clear().env("LANG", "C.UTF-8").args(["-euc", &script]);
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn printed(snapshot: &[u8], commands: &str) -> String {
    String::from_utf8(run(snapshot, commands)).unwrap()
}

#[test]
fn only_the_owner_can_read_it() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("environment");
    fs::write(&path, "older").unwrap();
    write_snapshot(&path, &Options::default(), &BTreeMap::new()).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let search_path = printed(&fs::read(path).unwrap(), "restore; printf %s \"$PATH\"");
    assert_eq!(search_path, env::var("PATH").unwrap());
}

#[test]
fn functions_reach_child_shells_and_nothing_runs_early() {
    let snapshot = saved(
        &[
            ("BASH_FUNC_module%%", "() { echo \"module $1\"\n}"),
            ("BASH_FUNC_my.run%%", "() { cat <<END\nit's dotted\nEND\n}"),
            ("BASH_FUNC_cut_off%%", "() { echo"),
            ("BASH_FUNC_trailing%%", "() { :; }; echo too early"),
        ],
        &[],
    );
    let output = printed(&snapshot, "restore; bash -c 'module load; my.run'");
    assert_eq!(output, "module load\nit's dotted\n");
}

#[test]
fn what_is_local_to_a_job_shell_or_login_stays_out() {
    let names =
        "SLURM_JOB_ID SRUN_CPUS_PER_TASK TMPDIR HOSTNAME PWD UID SHELLOPTS SSH_AUTH_SOCK A.B";
    let variables: Vec<_> = names.split(' ').map(|name| (name, "/")).collect();
    assert_eq!(saved(&variables, &[]), saved(&[], &[]));
}

#[test]
fn a_value_given_to_sbatch_wins() {
    let snapshot = saved(&[("A", "shell"), ("B", "shell")], &["--export=ALL,A=sbatch,B".into()]);
    assert_eq!(printed(&snapshot, "A=sbatch; restore; echo $A $B"), "sbatch shell\n");
}

#[test]
fn the_users_tmpdir_is_used_where_it_exists_and_the_job_has_none() {
    let own = saved(&[("TMPDIR", "."), ("SRUN_DEBUG", "1")], &[]);
    assert_eq!(printed(&own, "TMPDIR=/tmp; restore; echo $TMPDIR $SRUN_DEBUG"), ". 1\n");
    assert_eq!(printed(&own, "TMPDIR=/job; restore; echo $TMPDIR"), "/job\n");
    let absent = saved(&[("TMPDIR", "absent")], &[]);
    assert_eq!(printed(&absent, "TMPDIR=/tmp; restore; echo $TMPDIR"), "/tmp\n");
}

#[test]
fn a_read_only_variable_does_not_stop_the_rest() {
    let snapshot = saved(&[("A", "1"), ("B", "2")], &[]);
    assert_eq!(printed(&snapshot, "readonly A=0; restore; echo $A $B"), "0 2\n");
}

#[test]
fn a_trace_shows_no_value() {
    assert!(!printed(&saved(&[("TOKEN", "secret")], &[]), "set -x; restore").contains("secret"));
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn any_bytes_come_back_unchanged(value in prop::collection::vec(
        prop_oneof![1..=255u8, prop::sample::select(&b"'\"\\$`!~\n\x01\x7f"[..])],
        0..24,
    )) {
        let variables = [("A".into(), OsString::from_vec(value.clone()))].into();
        let snapshot = snapshot(variables, &Options::default()).unwrap();
        prop_assert_eq!(run(&snapshot, "restore; printf %s \"$A\""), value);
    }
}
