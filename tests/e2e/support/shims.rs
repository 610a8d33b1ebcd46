//! Wraps Slurm's commands, to inject the faults that the real ones will not produce on demand.

use std::{env, fs};

use super::TestFarm;

impl TestFarm {
    /// Puts a bash script in the way of `program`, which the script can call as `$real`.
    pub fn shim(&self, program: &str, body: &str) {
        let mut places = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap()));
        places.iter_mut().for_each(|place| place.push(program));
        let real = places.iter().find(|place| place.exists()).unwrap();
        let script = format!("#!/bin/bash\nreal='{}'\n{body}\n", real.display());
        self.write_program(self.test_dir().join("shims").join(program), &script);
    }

    pub fn remove_shim(&self, program: &str) {
        fs::remove_file(self.test_dir().join("shims").join(program)).unwrap();
    }

    /// Imitates a site whose sbatch gives jobs none of the submitter's environment.
    pub fn force_export_none(&self) {
        self.shim(
            "sbatch",
            r#"for word; do [[ $word == --export=* ]] || words+=("$word"); done
            exec "$real" --export=NONE "${words[@]}""#,
        );
    }
}
