//! A real sshd on loopback, as a login node.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::{fs, thread};

use super::TestFarm;

impl TestFarm {
    /// Starts one, and returns the `submit_host` that reaches it.
    pub fn start_sshd(&self) -> String {
        let dir = self.test_dir().display().to_string();
        let keygen = |name| format!("ssh-keygen -q -t ed25519 -N '' -f {dir}/{name}");
        self.shell(&format!("{} && {}", keygen("host-key"), keygen("user-key"))).succeeds();
        let config = format!(
            "HostKey {dir}/host-key\nAuthorizedKeysFile {dir}/user-key.pub\nStrictModes no\n\
             PasswordAuthentication no\nPermitUserRC no\n"
        );
        fs::write(format!("{dir}/sshd_config"), config).unwrap();
        // Only root's sshd needs it.
        _ = fs::create_dir("/run/sshd");

        // Listening here, as inetd would, leaves no moment in which the port could be taken.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let arguments =
            ["-i", "-f", &format!("{dir}/sshd_config"), "-E", &format!("{dir}/sshd.log")]
                .map(String::from);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().map(OwnedFd::from) {
                let mut sshd = Command::new("/usr/sbin/sshd");
                sshd.args(&arguments).stdin(socket.try_clone().unwrap()).stdout(socket);
                sshd.status().expect("scripts/test installs sshd");
            }
        });
        let host_key = fs::read_to_string(format!("{dir}/host-key.pub")).unwrap();
        fs::write(format!("{dir}/known"), format!("[127.0.0.1]:{port} {host_key}")).unwrap();
        format!("-F none -i {dir}/user-key -o UserKnownHostsFile={dir}/known -p {port} 127.0.0.1")
    }
}
