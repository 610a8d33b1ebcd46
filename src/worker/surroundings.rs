//! What all cases of one kind inherit from their worker.

use std::ffi::CString;
use std::rc::Rc;
use std::time::Duration;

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
const PROBE_PATIENCE: Duration = Duration::from_millis(100);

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
    NotBegun,
    Running(Background<Option<Startup>>),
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
        Self {
            entries: environment.entries().into(),
            case_variables,
            session_folders: (0..host.most_cases).map(folder).collect(),
            _srun: links,
            probe: Probe::NotBegun,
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
        let mut patience = Duration::ZERO;
        if matches!(self.probe, Probe::NotBegun) {
            let environment = self.environment.clone();
            let note =
                |why: &_| info!("each line starts a bash, which slows very short cases: {why:#}");
            let probe = move || Startup::probe(&environment).inspect_err(note).ok();
            (self.probe, patience) = (Probe::Running(Background::start(probe)), PROBE_PATIENCE);
        }
        if let Probe::Running(probe) = &self.probe {
            self.probe = probe.result_within(patience)?.map_or(Probe::Unknowable, |startup| {
                let entries = startup.environment.entries().into();
                Probe::Known(startup.into(), entries)
            });
        }
        if let Probe::Known(startup, entries) = &self.probe {
            Some((startup, entries))
        } else {
            None
        }
    }
}
