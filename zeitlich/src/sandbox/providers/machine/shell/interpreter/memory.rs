//! How much memory the interpreter's commands need for their input.
//!
//! They run in this process, where a failed allocation is the end, and many hold all of their input
//! several times over. The factors were measured on bashkit 0.20, with the worst input for each.

use super::awk;

/// What one command may need.
pub(super) const LIMIT: u64 = 512 << 20;
/// Less input than this is too little to pass the limit with any factor.
const LARGE: usize = 1 << 20;

/// The commands that [`need`] knows. The others work piece by piece, or count what they hold.
pub(super) const METERED: &[&str] = &[
    "awk", "base32", "base64", "basenc", "bc", "column", "comm", "csv", "cut", "diff", "expand",
    "factor", "fmt", "fold", "gawk", "head", "hexdump", "iconv", "join", "json", "less", "mawk",
    "nawk", "nl", "numfmt", "paste", "patch", "pr", "rev", "rg", "sed", "shuf", "sort", "split",
    "strings", "tac", "tail", "tomlq", "tsort", "unexpand", "uniq", "xargs", "xxd", "zip",
];

/// The size of a file or of standard input.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    /// As text, in which a byte that is not UTF-8 takes three.
    bytes: u64,
    lines: u64,
    /// At most, whatever separates them.
    fields: u64,
    longest_line: u64,
    most_fields: u64,
}

impl Size {
    pub(super) fn of(input: &[u8]) -> Self {
        let invalid: usize = input.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
        let mut size = Self { bytes: (input.len() + 2 * invalid) as u64, ..Self::default() };
        let mut length = 0;
        let mut fields = 0;
        for byte in input {
            length += 1;
            match byte {
                b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | 0x80.. => {}
                b'\n' | 0 => {
                    size.add_line(length, fields + 1);
                    length = 0;
                    fields = 0;
                }
                _ => fields += 1,
            }
        }
        size.add_line(length, fields + 1);
        size
    }

    pub(super) fn if_large(input: &[u8]) -> Option<Self> {
        (input.len() >= LARGE).then(|| Self::of(input))
    }

    fn add_line(&mut self, length: u64, fields: u64) {
        self.lines += 1;
        self.fields += fields;
        self.longest_line = self.longest_line.max(length);
        self.most_fields = self.most_fields.max(fields);
    }
}

/// The bytes that a command needs for one input.
pub(super) struct Need {
    /// Until the command ends.
    pub(super) kept: u64,
    /// Until it turns to its next input.
    pub(super) passing: u64,
}

pub(super) fn need(command: &str, arguments: &[String], size: Size) -> Need {
    let Size { bytes, lines, fields, longest_line, most_fields } = size;
    let number =
        |option| value(arguments, option).and_then(|it| it.parse::<u32>().ok().map(u64::from));
    let length = |option| value(arguments, option).map_or(0, |it| it.len() as u64);
    let (kept, passing) = match command {
        _ if awk::NAMES.contains(&command) => (0, 4 * bytes + 90 * most_fields),
        "rg" => (0, 4 * bytes + 70 * lines + 70 * longest_line),
        "head" | "tail" => {
            // A sign makes the count one of what is left out.
            let has_sign =
                |option| value(arguments, option).is_some_and(|it| it.starts_with(['+', '-']));
            let is_open = ["-n", "-c", "--lines=", "--bytes="].into_iter().any(has_sign)
                || arguments.iter().any(|argument| argument.starts_with('+'));
            let counts = arguments.iter().filter_map(|it| {
                it.trim_start_matches(|it: char| "-=".contains(it) || it.is_ascii_lowercase())
                    .parse::<u32>()
                    .ok()
            });
            let most = u64::from(counts.max().unwrap_or(10));
            let each = if value(arguments, "-c").is_some() { 1 } else { longest_line };
            (6 * if is_open { bytes } else { bytes.min(most * each) }, bytes)
        }
        "hexdump" | "xxd" => {
            let shown = number("-l").or(number("-n")).map_or(bytes, |most| most.min(bytes));
            (110 * shown, bytes + 1000 * number("-c").unwrap_or(0))
        }
        "sed" | "cut" | "fold" => (7 * bytes + 45 * lines, 50 * longest_line),
        "nl" => (7 * bytes + lines * (50 + 4 * (number("-w").unwrap_or(0) + length("-s"))), 0),
        // Each line is padded to the widest field of each column.
        "column" => {
            let width = bytes.min(longest_line * most_fields) + most_fields * length("-o");
            (8 * bytes + 70 * fields + (4 * lines).saturating_mul(width).min(LIMIT), 0)
        }
        "bc" | "csv" | "fmt" | "json" | "tomlq" | "tsort" | "xargs" => {
            (8 * bytes + 200 * fields, 0)
        }
        "comm" | "diff" | "join" | "paste" | "pr" | "sort" => (7 * bytes + 180 * lines, 0),
        "base32" | "base64" | "basenc" => (10 * bytes, 0),
        _ => (7 * bytes + 45 * lines, 0),
    };
    Need { kept, passing }
}

/// The same for a command that must run in the script's own shell, where its standard input cannot
/// be seen. The file that was read just before it stands for that.
pub(super) fn need_in_place(command: &str, arguments: &[String], last_read: Option<Size>) -> u64 {
    let Size { lines, most_fields, .. } = last_read.unwrap_or_default();
    match command {
        "mapfile" | "readarray" => 210 * lines,
        "read" => 200 * most_fields,
        // The format is used again until the arguments run out.
        "printf" => {
            let formats = arguments.iter().find(|argument| argument.contains('%'));
            let once = formats.map_or(0, |it| it.len() as u64 + widths(it));
            let taken = formats.map_or(0, |it| it.replace("%%", "").matches('%').count());
            (4 * once).saturating_mul(arguments.len().div_ceil(taken.max(1)) as u64)
        }
        "find" => 8 * value(arguments, "-printf").map_or(0, widths),
        _ => 0,
    }
}

/// What follows an option, in its argument or in the next.
fn value<'a>(arguments: &'a [String], option: &str) -> Option<&'a str> {
    let at = arguments.iter().rposition(|argument| argument.starts_with(option))?;
    match &arguments[at][option.len()..] {
        "" => arguments.get(at + 1).map(String::as_str),
        attached => Some(attached),
    }
}

/// The sum of the widths and precisions in a format.
fn widths(format: &str) -> u64 {
    // The most that `printf` takes from an argument.
    const STAR: u64 = 10_000;
    let directives = format.split('%').skip(1);
    let flags =
        directives.filter_map(|it| it.split(|it: char| !"0123456789-+ #.*".contains(it)).next());
    let numbers = flags.flat_map(|it| it.split(|it: char| "-+ #.".contains(it)));
    let width = |number: &str| match number {
        "" => 0,
        "*" => STAR,
        _ => number.parse::<u32>().map_or(LIMIT, u64::from),
    };
    numbers.map(width).sum()
}

pub(super) fn refusal(command: &str) -> String {
    format!(
        "{command}: this needs more than the {} MiB of memory that a command has in the virtual \
         shell; give it less at a time, or use the isolated shell\n",
        LIMIT >> 20
    )
}
