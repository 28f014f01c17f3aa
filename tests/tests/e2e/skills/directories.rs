//! Loading skills from a disk.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use zeitlich::skill::{Skill, Skills};
use zeitlich_tests::World;

use super::{assert_refused, manifest, write};

#[test]
fn skills_are_found_at_any_level_with_their_visible_files() {
    let world = World::new();
    write(world.path("all/README.md"), "Not a skill.");
    write(world.path("all/.hidden/SKILL.md"), manifest("hidden"));
    write(world.path("all/drinks/folder/skill.MD"), manifest("tea"));
    for file in [".env", ".git/config", "a b.md", "more/SKILL.md"] {
        write(world.path("all/drinks/folder").join(file), file);
    }
    symlink("a b.md", world.path("all/drinks/folder/link")).unwrap();
    write(world.path("elsewhere/SKILL.md"), manifest("linked"));
    symlink("../elsewhere", world.path("all/one")).unwrap();
    symlink("../elsewhere", world.path("all/two")).unwrap();
    symlink(".", world.path("all/loop")).unwrap();

    let skills = Skills::load(world.path("all")).unwrap();
    assert_eq!(skills.iter().map(Skill::name).collect::<Vec<_>>(), ["linked", "tea"]);
    let resources: Vec<_> = skills.get("TEA").unwrap().resources().collect();
    let expected = [("a b.md", "a b.md"), ("link", "a b.md"), ("more/SKILL.md", "more/SKILL.md")];
    assert_eq!(resources, expected.map(|(path, text)| (path, text.as_bytes())));
    assert_eq!(Skills::load(world.path("elsewhere")).unwrap().iter().len(), 1);
}

#[test]
fn files_that_are_linked_one_by_one_load_but_reach_no_further_than_their_skill() {
    let world = World::new();
    write(world.path("dotfiles/tea/SKILL.md"), manifest("tea"));
    write(world.path("dotfiles/coffee.md"), manifest("coffee"));
    for file in ["dotfiles/tea/menu.md", "dotfiles/tea/.env", "dotfiles/key"] {
        write(world.path(file), "text");
    }
    let link = |target: &str, name: &str| {
        fs::create_dir_all(world.path(name).parent().unwrap()).unwrap();
        symlink(world.path(target), world.path(name)).unwrap();
    };
    link("dotfiles/tea/SKILL.md", "all/tea/SKILL.md");
    link("dotfiles/tea/menu.md", "all/tea/menu.md");
    link("dotfiles/coffee.md", "all/coffee/SKILL.md");

    let skills = Skills::load(world.path("all")).unwrap();
    assert_eq!(skills.iter().map(Skill::name).collect::<Vec<_>>(), ["coffee", "tea"]);
    assert!(skills.get("tea").unwrap().resources().eq([("menu.md", &b"text"[..])]));

    for (target, name, says) in [
        ("dotfiles/tea/.env", "all/tea/env", "leads out"),
        ("dotfiles/key", "all/tea/key", "leads out"),
        ("dotfiles/key", "all/coffee/key", "leads out"),
        ("dotfiles/key", "all/key/SKILL.md", "no front matter"),
    ] {
        link(target, name);
        assert_refused(Skills::load(world.path("all")), &[name, says]);
        fs::remove_file(world.path(name)).unwrap();
    }
}

#[test]
fn a_fault_is_refused_with_its_path() {
    type Damage = fn(&World);
    let cases: [(Damage, &[&str]); 10] = [
        (|it| write(it.path("all/b/SKILL.md"), manifest("A")), &["a/SKILL.md", "b/SKILL.md"]),
        (|it| write(it.path("all/b/SKILL.md"), "Hello"), &["b/SKILL.md", "no front matter"]),
        (|it| write(it.path("all/b/SKILL.md"), b"\xff\xfe-\0"), &["b/SKILL.md", "UTF-8"]),
        (|it| write(it.path("all/a/skill.md"), ""), &["all/a", "twice"]),
        (|it| symlink("../../outside", it.path("all/a/key")).unwrap(), &["a/key", "leads out"]),
        (|it| symlink("nowhere", it.path("all/gone")).unwrap(), &["all/gone", "No such file"]),
        (|it| symlink(".", it.path("all/a/loop")).unwrap(), &["a/loop", "form a loop"]),
        (|it| drop(UnixListener::bind(it.path("all/a/s")).unwrap()), &["a/s", "regular file"]),
        (
            |it| fs::File::create(it.path("all/a/big")).unwrap().set_len(1 << 36).unwrap(),
            &["a/big", "64 MiB"],
        ),
        (
            |it| (0..10_000).for_each(|n| fs::write(it.path(&format!("all/a/{n}")), "").unwrap()),
            &["all/a", "10000 files"],
        ),
    ];
    for (damage, parts) in cases {
        let world = World::new();
        write(world.path("outside"), "Not the skill's.");
        write(world.path("all/a/SKILL.md"), manifest("a"));
        damage(&world);
        assert_refused(Skills::load(world.path("all")), parts);
    }
    let world = World::new();
    assert_refused(Skills::load(world.path("missing")), &["missing", "No such file"]);
    assert_refused(Skills::load(world.path("")), &["no SKILL.md"]);
}
