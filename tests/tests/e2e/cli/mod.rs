//! The command line, in real processes.
#![cfg(target_os = "linux")]

mod bad_databases;
mod bad_input;
mod copies;
mod import;
mod kill;
mod output;
mod own_agents;
mod process;
mod prompts;
mod recovery;
mod scene;
mod steps;
mod stopping;
mod threads;
mod two_processes;
mod waiting;
mod workspace;
