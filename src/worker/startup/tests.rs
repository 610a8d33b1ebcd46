use std::fs;

use super::*;

/// Probes a start-up file with this text, which may name its folder as `$DIR`.
fn probe(text: &str) -> Result<Startup> {
    let dir = tempfile::tempdir().unwrap();
    let mut environment = Environment::of("PATH=/usr/bin:/bin GONE=1");
    environment.set("DIR", dir.path());
    environment.set("BASH_ENV", dir.path().join("startup"));
    fs::write(dir.path().join("startup"), text).unwrap();
    fs::write(dir.path().join("harmless"), "export B=2").unwrap();
    fs::write(dir.path().join("noisy"), "echo hello").unwrap();
    let startup = Startup::probe(&environment);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 3, "the probe has run too much of: {text}");
    startup
}

#[test]
fn a_file_that_only_sets_things_up_is_known() {
    let text = r#"
        if [ -r "$DIR/harmless" -a -z "$X" ] && [[ $- != *i* && -d /usr ]]; then . $DIR/harmless; fi
        for name in a b; do export A=$A$name; done
        unset GONE; HIDDEN=1
        solve() { rm -r "$PWD"; }
        return; touch "$DIR/file""#;
    let startup = probe(text).unwrap();
    let values = ["A", "B", "GONE", "HIDDEN"].map(|name| startup.environment.text(name));
    assert_eq!(values, [Some("ab"), Some("2"), None, None]);
    assert!(startup.has_function("solve") && startup.is_private("HIDDEN"));
    assert!(startup.depends_on("X") && !startup.depends_on("ID"));
}

#[test]
fn lmods_own_helper_may_run() {
    let text = "export FPATH=$(/usr/share/lmod/lmod/libexec/addto --append FPATH ${A:-$B} /last)";
    let startup = probe(&format!("export FPATH=/first\n{text}")).unwrap();
    assert_eq!(startup.environment.text("FPATH"), Some("/first:/last"));
}

#[test]
fn a_file_that_does_more_or_may_vary_is_unknown_and_is_not_run() {
    #[rustfmt::skip]
    let texts = [
        "touch $DIR/file", ": >$DIR/file", "(touch $DIR/file)", "A=$(touch $DIR/file)", "A=`date`",
        "f() { touch $DIR/file; }; f", "echo hello", ". $DIR/noisy", "cd /", "umask 077", "ulimit -c 0",
        "set -u", "shopt -s nullglob", "trap : EXIT", "exec 2>/dev/null", "alias a=b", "hash -p /bin/ls a",
        "IFS=,", "export A=$RANDOM", "export A=$$", "export A=$PWD", "export A=${!B}", "A=$((B + 1))",
        "[ -f local.env ] && export A=1", "[[ -z $A && -e input ]]", "test -a input", ". ./local.env",
        "for file in *; do A=$file; done", "declare -i A", "readonly A=1", "exit", "if", ": ${A?}",
        "while :; do :; done", "A=$(<input)",
        "if :; then A=1; fi 2>>$DIR/harmless", "{ :; }>$DIR/harmless", "A=~+/x", "A=$-", "[ -p /dev/stdout ]",
        "export A=\"$(date)\"", "A=${B:-$(touch $DIR/file)}",
    ];
    texts.into_iter().for_each(|text| assert!(probe(text).is_err(), "{text}"));
}

#[test]
fn some_environments_are_unknown() {
    for variables in
        ["BASH_ENV=local.env", "BASH_ENV=/$ID", "SHELLOPTS=xtrace", "SSH_CLIENT=a SHLVL=0"]
    {
        assert!(Startup::probe(&Environment::of(variables)).is_err(), "{variables}");
    }
    for variables in ["", "BASH_ENV=", "BASH_ENV=/no/such/file", "SSH_CLIENT=a SHLVL=1"] {
        assert!(Startup::probe(&Environment::of(variables)).is_ok(), "{variables}");
    }
}
