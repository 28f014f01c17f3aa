use std::collections::VecDeque;
use std::io;

use regex::{Regex, RegexBuilder};

use super::file::NotText;
use super::page::{Full, MAX_OUTPUT, Page, counted, listed, quoted, shorten};
use super::pattern::{Names, Pattern};
use super::root::Root;
use super::skipped::Skipped;
use super::walk::{Found, walk};
use super::{file, offload, within};
use crate::sandbox::{FileKind, Files};
use crate::tool;
use crate::tool::ToolError;
use crate::util::text::keep_ends;

/// Each `\w` takes kilobytes, and that before the size limit of `regex` applies.
const MAX_PATTERN_BYTES: usize = 10_000;
const DEFAULT_MATCHES: usize = 100;
/// Small enough that the lines before a match leave room for the match.
const MAX_CONTEXT: usize = 50;
const MAX_LINE_BYTES: usize = 500;
/// How many files are read at once: few at first, since a search may stop early.
const BATCHES: [usize; 3] = [64, 512, 4096];
/// A batch ends with the file that takes it past this.
const BATCH_BYTES: u64 = 8 << 20;

/// Searches files for lines that match a regular expression, and shows each as `path:number:line`.
///
/// In a directory it leaves out binary files, `.git` and what `.gitignore` and `.ignore` files
/// exclude. To search something that is ignored, give it as `path`.
#[tool(idempotent)]
pub async fn Grep(
    files: &Files,
    /// A regular expression in Rust's syntax, without look-around or backreferences. It is matched
    /// against one line at a time.
    pattern: String,
    /// The file or directory to search. The workspace by default.
    path: Option<String>,
    /// Which of the directory's files to search: by name at any depth (`*.{ts,tsx}`) or, with a
    /// `/`, by the path below the directory (`src/**/*.rs`).
    glob: Option<String>,
    /// Ignores the difference between upper and lower case.
    ignore_case: Option<bool>,
    /// The lines to show before and after each match, as `path-number-line`. At most 50.
    context: Option<usize>,
    /// The most matching lines to show. 100 by default.
    max_matches: Option<usize>,
) -> Result<String, ToolError> {
    let context = within("context", context.unwrap_or(0), 0..=MAX_CONTEXT)?;
    let max_matches =
        within("max_matches", max_matches.unwrap_or(DEFAULT_MATCHES), 1..=usize::MAX)?;
    // Models fill an optional argument with nothing to say that they have no use for it.
    let glob = glob.as_deref().filter(|glob| !glob.is_empty()).unwrap_or("*");
    let glob = Pattern::by_name_or_path(Names { pattern: "glob", directory: "path" }, glob)?;
    let regex = offload(move || compile(&pattern, ignore_case.unwrap_or(false))).await??;
    let search = Search::new(regex, context, max_matches);

    let root = Root::new(files.workspace(), &path.unwrap_or_default());
    let name = quoted(root.path());
    let (path, metadata) =
        file::locate(files, root.path()).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if root.path().contains('*') => {
                ToolError::new(format!("{name} does not exist; give a pattern for files as `glob`"))
            }
            _ => file::failure(files, "search", root.path(), &error),
        })?;
    let root = Root::new(files.workspace(), &path);
    if metadata.kind == FileKind::Directory {
        let (found, skipped) = walk(files, &root, glob).await?;
        return search_all(files, found, skipped, search).await;
    }
    let bytes = file::load(files, root.path()).await?.bytes;
    file::check_text(&bytes)
        .map_err(|why| ToolError::new(format!("cannot search {name}: {why}")))?;
    let search = search.through(root.path().to_owned(), bytes).await?;
    Ok(search.finish(&Skipped::default()))
}

fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, ToolError> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(ToolError::new(format_args!(
            "`pattern` is longer than {MAX_PATTERN_BYTES} bytes; search for a part of it"
        )));
    }
    RegexBuilder::new(pattern).case_insensitive(ignore_case).build().map_err(|error| {
        ToolError::new(format_args!(
            "`pattern` is not a usable regular expression; \
             put `\\` before punctuation that stands for itself\n{}",
            keep_ends(&error.to_string(), 2000)
        ))
    })
}

async fn search_all(
    files: &Files,
    found: Vec<Found>,
    mut skipped: Skipped,
    mut search: Search,
) -> Result<String, ToolError> {
    let mut found = found.into_iter().peekable();
    let mut sizes = BATCHES.into_iter();
    let mut most = 0;
    while search.stop.is_none() && found.peek().is_some() {
        most = sizes.next().unwrap_or(most);
        let mut batch = Vec::new();
        let mut bytes = 0;
        while let Some(file) = found.next_if(|_| batch.len() < most && bytes < BATCH_BYTES) {
            bytes = file.metadata.size.saturating_add(bytes);
            batch.push((file.path, Ok(file.metadata)));
        }
        for (path, bytes) in file::read_all(files, batch, file::MAX_FILE_BYTES).await {
            match bytes.map(|bytes| (file::check_text(&bytes), bytes)) {
                _ if search.stop.is_some() => break,
                Ok((Ok(()), bytes)) => search = search.through(path, bytes).await?,
                Ok((Err(NotText::Binary), _)) => {}
                Ok((Err(why), _)) => skipped.add(&path, why),
                Err(error) => skipped.add(&path, error),
            }
        }
    }
    Ok(search.finish(&skipped))
}

/// A search under way, which takes one file after another.
struct Search {
    regex: Regex,
    context: usize,
    max_matches: usize,
    page: Page,
    files: usize,
    matches: usize,
    stop: Option<Stop>,
}

enum Stop {
    MoreMatches,
    PageFull,
}

impl From<Full> for Stop {
    fn from(_: Full) -> Self {
        Self::PageFull
    }
}

impl Search {
    fn new(regex: Regex, context: usize, max_matches: usize) -> Self {
        let page = Page::new(MAX_OUTPUT);
        Self { regex, context, max_matches, page, files: 0, matches: 0, stop: None }
    }

    async fn through(mut self, path: String, bytes: Vec<u8>) -> Result<Self, ToolError> {
        offload(move || {
            self.files += 1;
            self.stop = self.scan(&listed(&path), &file::text(&bytes)).err();
            self
        })
        .await
    }

    fn scan(&mut self, path: &str, text: &str) -> Result<(), Stop> {
        let row = |mark: char, number: usize, line: &str, focus: usize| {
            format!("{path}{mark}{number}{mark}{}", shorten(line, focus, MAX_LINE_BYTES))
        };
        let mut before = VecDeque::new();
        let mut last_match = None;
        for (number, line) in (1..).zip(text.lines()) {
            let distance = last_match.map_or(usize::MAX, |last| number - last);
            if let Some(found) = self.regex.find(line) {
                if self.matches == self.max_matches {
                    return Err(Stop::MoreMatches);
                }
                if self.context > 0 && self.matches > 0 && distance > 2 * self.context + 1 {
                    self.page.push("--".to_owned())?;
                }
                for (number, line) in before.drain(..) {
                    self.page.push(row('-', number, line, 0))?;
                }
                self.page.push(row(':', number, line, found.start()))?;
                self.matches += 1;
                last_match = Some(number);
            } else if distance <= self.context {
                self.page.push(row('-', number, line, 0))?;
            } else {
                before.push_back((number, line));
                if before.len() > self.context {
                    before.pop_front();
                }
            }
        }
        Ok(())
    }

    /// The likely reason for finding nothing, if there is one.
    fn hint(&self) -> &'static str {
        let pattern = self.regex.as_str().replace(r"\\", "");
        if self.files == 0 {
            "; check `path` and `glob`"
        } else if pattern.contains('\n') || pattern.contains(r"\n") {
            "; `pattern` is matched against one line at a time, without its end"
        } else if pattern.contains(r"\|") {
            r"; `\|` is the character itself, so write `|` between alternatives"
        } else {
            ""
        }
    }

    fn finish(mut self, skipped: &Skipped) -> String {
        let shown = counted(self.matches, "matching line");
        match self.stop {
            Some(Stop::MoreMatches) => self.page.note(format_args!(
                "there are more than {shown}; raise `max_matches`, or narrow the search"
            )),
            Some(Stop::PageFull) => self.page.note(format_args!(
                "the output is full after {shown}, and there may be more; narrow the search"
            )),
            None if self.matches == 0 => {
                let searched = counted(self.files, "text file");
                let hint = self.hint();
                self.page.note(format_args!("no match in {searched}{hint}"));
            }
            None => {}
        }
        skipped.report(&mut self.page);
        self.page.into_text()
    }
}
