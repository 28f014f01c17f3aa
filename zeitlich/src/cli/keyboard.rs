//! Reading what a person types at the terminal.

use std::io::{self, BufRead, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use super::terminal;

/// Linux's terminal drops what is typed on a line beyond this.
const MAX_LINE_BYTES: usize = 4095;

/// Whether a Ctrl-D came right behind a message.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_there() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The first line with text that is typed after the prompt. None at the end of the input.
pub(super) async fn answer(prompt: &str) -> Option<String> {
    loop {
        // What was typed earlier is no answer to what the user had not seen.
        #[cfg(unix)]
        rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush).ok()?;
        terminal::note(prompt);
        if let Some(text) = checked(read(line).await?) {
            return Some(text);
        }
    }
}

/// The next text that is typed or pasted, of one line or several. None at the end of the input.
pub(super) async fn message(prompt: &str) -> Option<String> {
    loop {
        terminal::note(prompt);
        if let Some(text) = checked(read(lines).await?) {
            return Some(text);
        }
    }
}

/// What was read, and whether the terminal has cut a line of it.
struct Typed {
    text: String,
    was_cut: bool,
}

/// None if it has to be typed again.
fn checked(Typed { text, was_cut }: Typed) -> Option<String> {
    if was_cut {
        terminal::note(
            "the terminal cut off a line at 4 KiB, so nothing was sent; put long text in a file\n",
        );
    }
    (!was_cut && !text.trim().is_empty()).then(|| text.trim_end().to_owned())
}

async fn read(how: fn() -> Option<Typed>) -> Option<Typed> {
    let typed = tokio::task::spawn_blocking(how).await.ok().flatten();
    if typed.is_none() {
        terminal::note("\n");
    }
    typed
}

fn line() -> Option<Typed> {
    if HAS_ENDED.load(Ordering::Relaxed) {
        return None;
    }
    let mut bytes = Vec::new();
    let length = io::stdin().lock().read_until(b'\n', &mut bytes).ok().filter(|it| *it > 0)?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Some(Typed { text, was_cut: length > MAX_LINE_BYTES })
}

/// Goes on after a line that ends in `\`, and to the end of a paste and the Enter after it.
fn lines() -> Option<Typed> {
    let mut all = Typed { text: String::new(), was_cut: false };
    while !all.text.ends_with('\n') || all.text.ends_with("\\\n") {
        let next = line()?;
        all.text += &(next.text + &rest_of_paste().unwrap_or_default());
        all.was_cut |= next.was_cut;
    }
    Some(Typed { text: all.text.replace("\\\n", "\n"), ..all })
}

/// What arrives without a pause. A terminal that reads by lines would hold back the last of them.
#[cfg(unix)]
fn rest_of_paste() -> io::Result<String> {
    use std::io::Read;

    use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

    let by_lines = tcgetattr(io::stdin())?;
    let mut at_once = by_lines.clone();
    at_once.local_modes -= LocalModes::ICANON;
    // A read then ends with nothing after a tenth of a second.
    at_once.special_codes[SpecialCodeIndex::VMIN] = 0;
    at_once.special_codes[SpecialCodeIndex::VTIME] = 1;
    tcsetattr(io::stdin(), OptionalActions::Now, &at_once)?;
    let mut bytes = Vec::new();
    let read = io::stdin().read_to_end(&mut bytes);
    tcsetattr(io::stdin(), OptionalActions::Now, &by_lines)?;
    read?;
    // One that was typed while the terminal read by lines arrives as a NUL.
    let end = bytes.iter().position(|byte| matches!(byte, 0 | 4));
    HAS_ENDED.store(end.is_some(), Ordering::Relaxed);
    bytes.truncate(end.unwrap_or(bytes.len()));
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(not(unix))]
fn rest_of_paste() -> io::Result<String> {
    Ok(String::new())
}
