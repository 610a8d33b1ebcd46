use super::*;

#[test]
fn an_old_kernel_gives_the_same_answers() {
    let dir = tempfile::tempdir().unwrap();
    let [file, pipe, nothing] = ["file", "pipe", "no/thing"].map(|name| dir.path().join(name));
    fs::write(&file, "abc").unwrap();
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();

    for path in [dir.path(), &file, &pipe, &nothing] {
        assert_eq!(ask_server(path).ok(), ask_by_opening(path).ok());
    }
    assert_eq!(stamp(&file).unwrap().size, 3);
    assert!(is_file(&file) && !is_file(&pipe) && exists(&pipe) && !exists(&nothing));
}
