use std::fs;

use proptest::prelude::*;

use super::*;

/// Reads and checks `job_script.sh` beside a few other scripts.
fn checked(text: &str) -> Result<JobScript> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("job_script.sh", text),
        ("inner.sh", "farm work\n"),
        ("modules.sh", "module load gcc\n"),
        ("solve", "\x7fELF\0"),
    ] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let script = JobScript::read(&dir.path().join("job_script.sh"))?;
    script.check_runs_cases()?;
    Ok(script)
}

#[test]
fn a_script_is_mended_however_it_was_saved() {
    let clean = "#!/bin/bash\n#SBATCH -t 5\nfarm work\n";
    for text in [
        clean,
        "\u{feff}#!/bin/bash\r\n#SBATCH -t 5\r\nfarm work\r\n",
        "#SBATCH -t 5\nfarm work",
        "\n  #!/bin/bash\n#SBATCH -t 5\nfarm work\n",
    ] {
        let script = checked(text).unwrap();
        assert_eq!(script.text(), clean);
        assert_eq!((script.header(), script.body()), ("#SBATCH -t 5\n", "farm work\n"));
    }
}

#[test]
fn line_numbers_are_those_of_the_file() {
    let script = checked("#SBATCH -t 2h\nfarm work\n#SBATCH --mem=1G\n").unwrap();
    assert!(script.options.time_limit().unwrap_err().to_string().starts_with("job_script.sh:1:"));
    assert!(script.warnings[0].message.starts_with("job_script.sh:3:"));
}

#[test]
fn a_missing_script_is_a_problem() {
    let dir = tempfile::tempdir().unwrap();
    assert!(JobScript::read(&dir.path().join("job_script.sh")).unwrap_err().is::<Problem>());
}

#[test]
fn bash_keeps_its_flags() {
    for (written, generated) in [
        ("#!/bin/sh -e", "/bin/bash -e"),
        ("#! /opt/bin/bash --login # site", "/opt/bin/bash --login"),
        ("#!/usr/bin/env bash", "/bin/bash"),
        ("#!/usr/bin/env -S bash -l", "/bin/bash -l"),
        ("#!/bin/bash -eo pipefail", "/bin/bash -eo pipefail"),
    ] {
        let script = checked(&format!("{written}\nfarm work")).unwrap();
        assert_eq!(script.bash_command().join(" "), generated);
    }
}

#[test]
fn other_interpreters_are_refused() {
    let error = checked("#!/bin/tcsh\nfarm work").unwrap_err();
    assert!(error.to_string().contains("\"/bin/tcsh\""));
}

#[test]
fn any_way_to_start_the_worker_will_do() {
    for body in [
        "task.run",
        "for i in 1 2; do ~/bin/task.run& done; wait",
        "time \"$HOME/bin/farm\" -C . \\\n  work>log",
        "(srun $FARM work)",
        "source modules.sh; bash inner.sh",
        "nice ./inner.sh",
        "source $HOME/common",
        "$HOME/bin/start",
    ] {
        assert!(checked(body).is_ok(), "{body}");
    }
}

#[test]
fn a_script_that_runs_no_case_is_refused() {
    for body in [
        "",
        "module load gcc # then farm work\n#task.run",
        "farm wrok",
        "source $HOME/venv/bin/activate\n. modules.sh\ncd $SCRATCH/farm\n./solve 1",
    ] {
        assert!(checked(body).unwrap_err().to_string().contains("never calls"), "{body}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_file_gives_a_script_or_a_problem(
        text in "(#!|#SBATCH|bash|-t|farm work|[ \r\n\0#'\\\\/.é]){0,12}",
    ) {
        match checked(&text) {
            Ok(script) => prop_assert!(script.text().starts_with("#!")),
            Err(error) => prop_assert!(error.is::<Problem>()),
        }
    }
}

#[test]
fn any_bytes_give_a_value_or_an_error() {
    let sample = b"#!/bin/bash\n#SBATCH -t 1-2:3 --mem=4G -n2\n#SBATCH -J 'a b' # c\nfarm work\n";
    crate::mangle::file("job_script.sh", sample, |path| {
        JobScript::read(path).is_ok_and(|script| script.check_runs_cases().is_ok())
    });
}
