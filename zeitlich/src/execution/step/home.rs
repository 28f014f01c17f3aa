//! Where a thread's files are, for an engine whose workers are on several machines.

use super::Scope;
use crate::store::Write;
use crate::types::Home;
use crate::types::thread_state::ThreadState;

impl Scope {
    /// That of the last run on the thread that had one.
    #[cfg(feature = "temporal")]
    pub(crate) fn thread_home(&self) -> Option<Home> {
        self.state().home.clone()
    }

    /// The write that gives the thread this home, unless it has it.
    pub(crate) fn move_thread_to(&self, home: &Home) -> Option<Write> {
        // Between runs, a directory may be replaced by a new checkout.
        let home = Some(Home { directory: None, ..home.clone() });
        let state = self.state();
        (state.home != home).then(|| ThreadState { home, ..ThreadState::clone(&state) }.into())
    }
}
