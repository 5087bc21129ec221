//! The one sequence of steps that all ranks take: what each does for a step, and how they make
//! sure that they agree.

pub mod journal;
mod meeting;
mod plan;
pub mod planner;
pub mod route;
pub mod watch;
