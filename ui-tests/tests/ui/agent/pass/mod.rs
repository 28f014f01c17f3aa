//! What `agent!` accepts. Compiling is the test.

mod forms;
mod providers;
