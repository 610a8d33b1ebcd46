//! Joins the scheduler to a source of cases and to the workers of one job.
//!
//! The [`EventLoop`] does so. It gets cases from a [`Source`], and gives them to the worker in its
//! own process or to the [`RemoteWorkers`].

mod claim;
mod event_loop;
mod remote;
mod source;

pub use self::claim::{CaseList, claim};
pub use self::event_loop::EventLoop;
pub use self::remote::{NoRemoteWorkers, RemoteWorkers};
pub use self::source::{Available, News, Source};
