//! What `subagent!` accepts. Compiling is the test.

mod families;
mod providers;
