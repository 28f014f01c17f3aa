use fastrand::Rng;
use serde_json::json;
use zeitlich::tool::builtin::FileEdit;

use super::project::Project;

fn pieces(random: &mut Rng, from: &[&str], most: usize) -> String {
    (0..random.usize(..=most)).map(|_| from[random.usize(..from.len())]).collect()
}

/// Bytes that hold no `<`, with every kind of line end and some that are not UTF-8.
fn noise(random: &mut Rng) -> Vec<u8> {
    let from: [&[u8]; 8] =
        [b"a", b" ", b"\n", b"\r\n", b"\r", b"\xe9", b"\xf0\x9f", b"\xef\xbb\xbf"];
    (0..random.usize(..12)).flat_map(|_| from[random.usize(..from.len())]).copied().collect()
}

#[tokio::test]
async fn an_edit_keeps_every_byte_outside_the_match() {
    const INSIDE: [&str; 6] = ["a", "é", "è", "$1", "\n", "\r\n"];
    let (project, mut random) = (Project::empty().await, Rng::with_seed(1));
    for _ in 0..1000 {
        let matched = format!("<{}>", pieces(&mut random, &INSIDE, 5));
        let old = matched.replace("\r\n", "\n");
        let new =
            [pieces(&mut random, &INSIDE, 5), format!("<{}", pieces(&mut random, &INSIDE, 5))];
        let new = &new[random.usize(..2)];
        let (head, tail) = (noise(&mut random), noise(&mut random));
        // The first line keeps a lone CR from being the file's line end.
        let head = [b"\n", &*head].concat();
        let before = [&head, matched.as_bytes(), &tail].concat();
        project.put("f", &before).await;

        let edit = json!({"path": "f", "old_string": old, "new_string": new});
        let result = project.call(FileEdit {}, edit).await;

        let after = project.bytes("f").await;
        if let Err(error) = result {
            assert!(!new.is_ascii() && str::from_utf8(&before).is_err(), "{error}");
            assert_eq!(after, before);
            continue;
        }
        let middle = after.strip_prefix(&*head).and_then(|rest| rest.strip_suffix(&*tail));
        let middle = middle.map(|it| String::from_utf8_lossy(it).replace("\r\n", "\n"));
        assert_eq!(middle, Some(new.replace("\r\n", "\n")), "{}", before.escape_ascii());
    }
}

#[tokio::test]
async fn an_edit_is_a_plain_replacement_in_the_line_ends_of_the_file() {
    const LETTERS: [&str; 4] = ["a", "é", "è", "\n"];
    let (project, mut random) = (Project::empty().await, Rng::with_seed(2));
    let (mut made, mut refused) = (0, 0);
    for _ in 0..2000 {
        let text = pieces(&mut random, &LETTERS, 8) + "\n" + &pieces(&mut random, &LETTERS, 8);
        let (old, new) = (pieces(&mut random, &LETTERS, 3), pieces(&mut random, &LETTERS, 4));
        let (end, all) = (["\n", "\r\n", "\r"][random.usize(..3)], random.bool());
        project.put("f", text.replace('\n', end)).await;

        let call = json!({"path": "f", "old_string": old, "new_string": new, "replace_all": all});
        let result = project.call(FileEdit {}, call).await;

        let count = text.char_indices().filter(|&(at, _)| text[at..].starts_with(&old)).count();
        let valid = !old.is_empty() && old != new && (count == 1 || all && count > 1);
        let expected = if valid { text.replace(&old, &new) } else { text.clone() };
        let case = format!("{old:?} to {new:?} in {text:?}, with {end:?}");
        assert_eq!(result.is_ok(), valid, "{case}");
        assert_eq!(project.text("f").await, expected.replace('\n', end), "{case}");
        *(if valid { &mut made } else { &mut refused }) += 1;
    }
    assert!(made > 300 && refused > 300, "{made} made, {refused} refused");
}
