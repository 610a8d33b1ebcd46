//! Simulated processes: threads that take turns, in the order of a virtual clock.

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;

use super::faults::Fault;
use super::interruptions::JobSignal;
use super::world::World;
use crate::job::this_job::ThisJob;
use crate::slurm::Allocation;
use crate::time::Timestamp;

/// Far more steps than any farm needs.
const MOST_STEPS: u64 = 500_000;
/// The process that [`run`] starts, which outlives the others.
const FIRST: usize = 0;

pub struct Process {
    pub name: String,
    pub allocation: Option<Allocation>,
    /// Set once a job that runs cases has begun.
    pub job: Option<ThisJob>,
    /// The login node is 0.
    pub node: u32,
    pub state: State,
    /// A signal that it has yet to notice.
    pub signal: Option<JobSignal>,
    crash: Option<Fault>,
    /// Gives it a turn. Dropping this ends its thread.
    turn: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    WakesAt(Timestamp),
    Exited,
    Crashed,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        matches!(self.state, State::WakesAt(_))
    }
}

type Shared = Arc<Mutex<World>>;

thread_local! {
    static THIS: RefCell<Option<(Shared, mpsc::Receiver<()>)>> = const { RefCell::new(None) };
}

pub fn is_simulated() -> bool {
    THIS.with_borrow(Option::is_some)
}

fn shared() -> Shared {
    THIS.with_borrow(|this| this.as_ref().unwrap().0.clone())
}

/// Gives `visit` the world. It must not pass a seam, which would lock the world again.
pub fn world<T>(visit: impl FnOnce(&mut World) -> T) -> T {
    visit(&mut shared().lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns when `main` does, or when any process panics.
pub fn run(world: World, main: fn() -> Result<()>) -> World {
    let shared = Arc::new(Mutex::new(world));
    let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    start(&shared, "user".into(), None, move || main().map_err(|error| panic!("{error:#}")));
    pass_turn(&mut lock());
    let first = lock().processes[FIRST].thread.take();
    first.unwrap().join().unwrap();

    let dismiss = |process: &mut Process| {
        process.turn = None;
        process.thread.take()
    };
    let others: Vec<_> = lock().processes.iter_mut().filter_map(dismiss).collect();
    others.into_iter().for_each(|thread| thread.join().unwrap());
    Arc::into_inner(shared).unwrap().into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a process and returns its id. The fault `crash` may end it at any step.
pub fn spawn(
    name: String,
    crash: Fault,
    main: impl FnOnce() -> Result<()> + Send + 'static,
) -> usize {
    start(&shared(), name, Some(crash), main)
}

fn start(
    shared: &Shared,
    name: String,
    crash: Option<Fault>,
    main: impl FnOnce() -> Result<()> + Send + 'static,
) -> usize {
    let (mut locked, (turn, turns)) = (shared.lock().unwrap(), mpsc::channel());
    let (shared, seed, id) = (shared.clone(), locked.rng.u64(..), locked.processes.len());
    let thread = thread::spawn(move || {
        fastrand::seed(seed);
        THIS.set(Some((shared, turns)));
        let ending = panic::catch_unwind(AssertUnwindSafe(|| {
            await_turn();
            main()
        }));
        if is_simulated() {
            world(|world| exit(world, id, ending));
        }
        THIS.take();
    });
    let (state, turn, thread) = (State::WakesAt(locked.now), Some(turn), Some(thread));
    locked.processes.push(Process {
        name,
        allocation: None,
        job: None,
        node: 0,
        state,
        signal: None,
        crash,
        turn,
        thread,
    });
    id
}

fn exit(world: &mut World, id: usize, ending: thread::Result<Result<()>>) {
    world.processes[id].state = State::Exited;
    world.attempts.process_ended(id);
    match ending {
        Ok(result) => {
            world.note(format_args!("exits: {:?}", result.map_err(|error| format!("{error:#}"))));
            if id != FIRST {
                pass_turn(world);
            }
        }
        Err(panic) => {
            let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
            world.failure = text.or(panic.downcast_ref().cloned()).or(Some("a panic".into()));
            world.processes[FIRST].turn = None;
        }
    }
}

fn pass_turn(world: &mut World) {
    let waiting = world.processes.iter().zip(0..).filter_map(|(process, id)| match process.state {
        State::WakesAt(at) => Some((at, id)),
        State::Exited | State::Crashed => None,
    });
    (world.now, world.current) = waiting.min().unwrap();
    world.processes[world.current].turn.as_ref().unwrap().send(()).unwrap();
}

fn await_turn() {
    if THIS.with_borrow(|this| this.as_ref().unwrap().1.recv()).is_err() {
        THIS.take();
        panic::resume_unwind(Box::new("the simulation is over"));
    }
}

/// Lets the other processes run for `span`. It never returns if this one crashes.
pub fn sleep(span: Duration) {
    if thread::panicking() {
        return;
    }
    world(|world| {
        world.steps += 1;
        assert!(world.steps < MOST_STEPS, "the farm never comes to rest");
        world.processes[world.current].state = State::WakesAt(world.now + span);
        pass_turn(world);
    });
    await_turn();
    if world(|world| world.processes[world.current].crash.is_some_and(|how| world.strikes(how))) {
        crash();
    }
}

/// Takes the time of one operation, during which the others run and this process may crash.
pub fn step(what: impl Display) {
    sleep(world(|world| {
        let most = if world.strikes(Fault::Stall) { 8_000_000 } else { 3000 };
        Duration::from_micros(world.rng.u64(1..most))
    }));
    world(|world| world.note(what));
}

/// Signals a process, which cuts short its sleep.
pub fn signal(world: &mut World, process: usize, signal: JobSignal) {
    world.processes[process].signal = Some(signal);
    world.processes[process].state = State::WakesAt(world.now);
}

/// Ends a process as SIGKILL would. Its thread gets no further turn, so its destructors run only
/// once the farm has been judged.
pub fn kill(world: &mut World, process: usize) {
    world.processes[process].state = State::Crashed;
    world.attempts.process_ended(process);
}

pub fn crash() -> ! {
    world(|world| {
        kill(world, world.current);
        pass_turn(world);
    });
    await_turn();
    unreachable!("a crashed process was given a turn");
}
