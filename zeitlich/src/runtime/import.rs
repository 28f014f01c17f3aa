//! Storing threads that no run made.

use super::Runtime;
use crate::error::Error;
use crate::execution::request::check_id;
use crate::import::TypeScriptThread;
use crate::types::ThreadId;

impl Runtime {
    /// Stores a thread of the TypeScript package under `id`, whole or not at all.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), Box<dyn std::error::Error>> {
    /// let archive = std::fs::File::open("report-7.json.gz")?;
    /// let thread = zeitlich::import::TypeScriptThread::from_archive(archive)?;
    /// runtime.import_thread("report-7", &thread).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ThreadExists`] if the id is taken.
    pub async fn import_thread(
        &self,
        id: impl Into<ThreadId>,
        thread: &TypeScriptThread,
    ) -> Result<(), Error> {
        let key = self.key(id.into());
        check_id(key.id.as_str())?;
        let stored = self.store.import(&key, thread.messages(), thread.state.as_ref()).await?;
        if stored { Ok(()) } else { Err(Error::ThreadExists(key.id)) }
    }
}
