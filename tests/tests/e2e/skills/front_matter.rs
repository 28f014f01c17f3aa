//! `SKILL.md` as people write it, and skills that an application makes.

use serde_json::json;
use zeitlich::skill::{Skill, Skills};

use super::assert_refused;

fn parse(fields: &str) -> Result<Skill, zeitlich::skill::SkillError> {
    Skill::parse(&format!("---\n{fields}\n---\nBody"))
}

#[test]
fn every_way_to_save_a_file_gives_the_same_skill() {
    let plain = "---\nname: tea\ndescription: Brews.\nlicense: MIT\ncompatibility: [kettle, cup]\n\
        metadata:\n  by: {team: [a, b]}\nother: [1]\n---\n\n  Boil.\n\n---\n\nSteep.\n";
    let skill = Skill::parse(plain).unwrap();
    assert_eq!((skill.name(), skill.description()), ("tea", "Brews."));
    assert_eq!(skill.instructions(), "  Boil.\n\n---\n\nSteep.");
    assert_eq!((skill.license(), skill.compatibility()), (Some("MIT"), Some("kettle, cup")));
    assert_eq!(skill.metadata(), &json!({"by": {"team": ["a", "b"]}}));
    for saved in [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace("description: ", "description:\u{a0}"),
        format!("\u{feff}{plain}"),
        format!("\n \n{plain}\n\n"),
        plain.replacen("---", "--- \t", 2),
        plain.replace("name", "Name").replace("description", "DESCRIPTION"),
        plain.replace("name: tea", "# A remark\n\"name\" : 'tea' # another\n"),
    ] {
        assert_eq!(Skill::parse(&saved).unwrap(), skill, "{saved:?}");
    }
}

#[test]
fn a_description_is_read_as_its_author_meant_it() {
    for (written, meant) in [
        (">\n  Use when:\n  it rains.", "Use when: it rains."),
        ("|\n  One\n  ---\n  two", "One\n---\ntwo"),
        ("\n  Starts below\n  and wraps.", "Starts below and wraps."),
        ("Use when: (1) it \"rains\"", "Use when: (1) it \"rains\""),
        ("Use when: it rains,\n  or: snows", "Use when: it rains, or: snows"),
        ("`In ticks`", "`In ticks`"),
        ("**Bold** start", "**Bold** start"),
        ("[Beta] Brews", "[Beta] Brews"),
        ("1.10", "1.10"),
    ] {
        let skill = parse(&format!("description: {written}\nname: 2048")).unwrap();
        assert_eq!((skill.name(), skill.description()), ("2048", meant));
    }
}

#[test]
fn allowed_tools_are_a_list_however_they_are_written() {
    for written in [
        "Bash(git add:*) Read",
        "Bash(git add:*), Read",
        "['Bash(git add:*)', Read]",
        "\n- Bash(git add:*)\n- Read",
    ] {
        let skill = parse(&format!("name: a\ndescription: b\nallowed-tools: {written}")).unwrap();
        assert_eq!(skill.allowed_tools(), ["Bash(git add:*)", "Read"]);
    }
}

#[test]
fn a_mistake_is_named() {
    assert_refused(Skill::parse(""), &["no front matter"]);
    assert_refused(Skill::parse("# Title\n---\nname: a\n---"), &["no front matter"]);
    assert_refused(Skill::parse("---\nname: a"), &["does not end"]);
    let aliases = format!("metadata: [&a x{}]", ", *a".repeat(17));
    for (fields, part) in [
        ("description: b", "no `name`"),
        ("name: a", "needs a description"),
        ("name: a\ndescription:", "needs a description"),
        ("name: ../a\ndescription: b", "needs a name"),
        ("name: a\nNAME: b\ndescription: c", "`NAME` is there twice"),
        ("name: a\ndescription: [b]", "line 3"),
        ("name: a\ndescription: b\nmetadata: {c: d: e}", "line 4"),
        (&format!("name: a\ndescription: {}", "b".repeat(4097)), "4096 bytes"),
        (&"# a\n".repeat(5000), "16 KiB"),
        (&aliases, "16 aliases"),
    ] {
        assert_refused(parse(fields), &[part]);
    }
}

#[test]
fn no_text_makes_it_panic_and_what_it_accepts_is_valid() {
    let pieces = ["---\n", "\n", "\r", " ", ": ", "name", "é", "&a ", "*a", "[", "\"", "|", "\t"];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let noise = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]);
        if let Ok(skill) = parse(&format!("name: a\ndescription: {}", noise.collect::<String>())) {
            assert_eq!(Skills::new([skill]).unwrap().iter().next().unwrap().name(), "a");
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}

#[test]
fn an_applications_skills_are_checked_too() {
    let skill = |name: &str| Skill::new(name, "About it.", "Do it.");
    for path in ["", "/a", "../a", "a/./b", "a//b", "a\\b", "a\nb", &"a".repeat(256)] {
        assert_refused(Skills::new([skill("a").resource(path, "")]), &["relative"]);
    }
    assert_refused(Skills::new([skill("a").resource("b", "").resource("b/c", "")]), &["is a file"]);
    assert_refused(Skills::new([skill("tea"), skill("Tea")]), &["two skills are named `Tea`"]);
    assert_refused(Skills::new([skill("..")]), &["needs a name"]);
    assert_refused(Skills::new([Skill::new("a", "b", "c".repeat((1 << 20) + 1))]), &["1 MiB"]);
    assert_refused(Skills::new((0..).map(|it| skill(&it.to_string()))), &["500 skills"]);
    assert_refused(Skills::new([skill("a").resource("b", vec![0; 65 << 20])]), &["64 MiB"]);
}
