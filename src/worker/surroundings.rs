//! What all cases of one kind inherit from their worker.

use std::ffi::CString;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use tracing::{info, warn};

use super::case_variables::CaseVariables;
use super::environment::entry;
use super::srun::Links;
use super::startup::Startup;
use super::{Environment, THREADS};
use crate::background::Background;
use crate::machine::node_name;
use crate::request::Request;
use crate::schedule::Host;

/// How long the first line waits for the probe. Until that has answered, lines go to bash.
const PROBE_PATIENCE: Duration = Duration::from_secs(1);

pub struct Surroundings {
    pub environment: Environment,
    pub entries: Rc<[CString]>,
    pub case_variables: CaseVariables,
    /// For each slot, the variable that keeps its `mpirun` out of the others' way.
    pub session_folders: Vec<Option<CString>>,
    _srun: Option<Links>,
    probe: Probe,
}

enum Probe {
    /// With how long the next line may wait for it.
    Running(Background<Option<Result<Startup>>>, Duration),
    /// With the entries of its environment.
    Known(Box<Startup>, Rc<[CString]>),
    Unknowable,
}

impl Surroundings {
    pub fn new(mut environment: Environment, host: Host) -> Self {
        let is_packed = environment.is_packed_in_job();
        let links = if is_packed { Links::add_to(&mut environment) } else { Ok(None) };
        let links = links.unwrap_or_else(|error| {
            warn!("a case's srun may leave its node and cores: {error:#}; set a writable TMPDIR");
            None
        });
        let case_variables = CaseVariables::add_to(&mut environment, host);
        let folder = |slot| environment.session_folder(slot).map(|(name, path)| entry(name, path));
        let probed = environment.clone();
        let probe = Background::start(move || Some(Startup::probe(&probed)));
        Self {
            entries: environment.entries().into(),
            case_variables,
            session_folders: (0..host.most_cases).map(folder).collect(),
            _srun: links,
            probe: Probe::Running(probe, PROBE_PATIENCE),
            environment,
        }
    }

    pub fn packed(mut environment: Environment, host: Host) -> Self {
        environment.unbind_ranks();
        environment.pack_on(&node_name(), host.cpus);
        environment.set(THREADS, "1");
        Self::new(environment, Host { usual: Request::ONE_CPU, ..host })
    }

    /// How bash would begin a line, with the entries of that environment, if this is known by now.
    pub fn startup(&mut self) -> Option<(&Startup, &Rc<[CString]>)> {
        if let Probe::Running(probe, patience) = &mut self.probe {
            self.probe = match probe.result_within(std::mem::take(patience))? {
                Some(Ok(startup)) => {
                    let entries = startup.environment.entries().into();
                    Probe::Known(startup.into(), entries)
                }
                Some(Err(why)) => {
                    info!("each line starts a bash, which slows very short cases: {why:#}");
                    Probe::Unknowable
                }
                None => Probe::Unknowable,
            };
        }
        if let Probe::Known(startup, entries) = &self.probe {
            Some((startup, entries))
        } else {
            None
        }
    }
}
