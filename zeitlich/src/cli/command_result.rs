//! What a person sees of a command's or a job's result: the end of its output, and how it ended.

use crate::util::text::excerpt;

pub(super) const TOOLS: [&str; 4] = ["Bash", "JobRead", "JobWait", "JobStop"];

/// How many lines of each stream are shown, and how many after a failure.
const LINES: usize = 5;
const LINES_AFTER_FAILURE: usize = 15;
const WIDTH: usize = 200;

/// The lines to show for `report`, which is the text that the model gets.
pub(super) fn lines(report: &str) -> Vec<String> {
    let (mut remarks, mut streams) = (Vec::new(), Vec::new());
    let mut lines = report.lines();
    while let Some(line) = lines.next() {
        let end = match line {
            "<stdout>" => "</stdout>",
            "<stderr>" => "</stderr>",
            "<output>" => "</output>",
            remark => {
                remarks.push(remark);
                continue;
            }
        };
        let stream = lines.by_ref().take_while(|line| *line != end);
        streams.push(Vec::from_iter(stream.filter_map(as_left_on_screen)));
    }
    let has_failed = remarks
        .first()
        .and_then(|it| it.split_once("exit code "))
        .is_some_and(|(_, code)| code != "0");
    let limit = if has_failed { LINES_AFTER_FAILURE } else { LINES };
    let mut shown = Vec::new();
    for stream in streams {
        let left_out = stream.len().saturating_sub(limit);
        shown.extend((left_out > 0).then(|| "| …".to_owned()));
        shown.extend(stream[left_out..].iter().map(|line| format!("| {}", excerpt(line, WIDTH))));
    }
    shown.extend(remarks.iter().take(limit).map(|remark| excerpt(remark, 3 * WIDTH).into_owned()));
    shown
}

/// A progress bar writes its line again and again. None for a blank line.
fn as_left_on_screen(line: &str) -> Option<&str> {
    line.rsplit('\r').map(str::trim_end).find(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stream_keeps_its_end_and_the_exit_code_comes_last() {
        let numbers: String = (1..=20).map(|number| format!("{number}\n")).collect();
        let report = |code| {
            format!(
                "exit code {code}\n<stdout>\n{numbers}</stdout>\n<stderr>\n1%\r99%\r\n\n</stderr>"
            )
        };
        let end = ["| …", "| 16", "| 17", "| 18", "| 19", "| 20", "| 99%", "exit code 0"];
        assert_eq!(lines(&report(0)), end);
        assert_eq!(lines(&report(101))[..2], ["| …", "| 6"]);
        assert_eq!(lines("exit code 137\n[killed]"), ["exit code 137", "[killed]"]);
    }
}
