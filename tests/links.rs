//! Checks that the manual's links lead somewhere, and that the manual and the code name only each
//! other's real files.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const PAGES: [&str; 3] = ["README.md", "docs/*.md", "examples/*/README.md"];
/// The files outside the manual that may send a reader to one of its pages.
const SOURCES: [&str; 5] =
    ["src/**/*", "python/**/*.py", "templates/**/*", "config/**/*", "scripts/**/*"];

/// Returns a message for each reference in the tree at `root` that leads nowhere.
fn broken_references(root: &Path) -> Vec<String> {
    let mut broken = Vec::new();
    let mut check = |file: &Path, base: &Path, target: &str| {
        if let Err(problem) = follow(file, base, target) {
            let file = file.strip_prefix(root).unwrap().display();
            broken.push(format!("{file}: {target}: {problem}"));
        }
    };
    for page in files(root, &PAGES) {
        for event in parse(&read(&page)) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains(':') =>
                {
                    check(&page, page.parent().unwrap(), &dest_url)
                }
                Event::Code(code) if code.starts_with("src/") || code.starts_with("python/") => {
                    check(&page, root, &code)
                }
                _ => {}
            }
        }
    }
    for source in files(root, &SOURCES) {
        for target in mentioned_pages(&read(&source)) {
            check(&source, root, target);
        }
    }
    broken
}

/// Checks a `PATH#anchor` found in `file`. The path starts at `base`, and either part may be absent.
fn follow(file: &Path, base: &Path, target: &str) -> Result<(), &'static str> {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let path = if path.is_empty() { file.to_owned() } else { base.join(path) };
    if !path.exists() {
        return Err("no such file");
    }
    if anchor.is_empty() || path.is_file() && anchors(&read(&path)).iter().any(|a| a == anchor) {
        Ok(())
    } else {
        Err("no such heading")
    }
}

/// Returns the anchors that GitHub gives to a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in parse(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = heading.to_lowercase().replace(' ', "-");
                plain.retain(is_anchor_character);
                // A repeated heading is numbered, from 1.
                let (mut anchor, mut repeats) = (plain.clone(), 0);
                while anchors.contains(&anchor) {
                    repeats += 1;
                    anchor = format!("{plain}-{repeats}");
                }
                anchors.push(anchor);
            }
            _ => {}
        }
    }
    anchors
}

fn is_anchor_character(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

/// Returns each `docs/NAME.md` in a text, with its `#anchor` if it has one.
fn mentioned_pages(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_anchor_character(c) && !"/.#".contains(c))
        .filter_map(|word| word.find("docs/").map(|start| word[start..].trim_end_matches('.')))
        .filter(|word| word.ends_with(".md") || word.contains(".md#"))
}

fn parse(page: &str) -> Parser<'_> {
    Parser::new_ext(page, Options::ENABLE_TABLES)
}

fn files(root: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(root.to_str().unwrap());
    let paths = patterns.iter().flat_map(|end| glob::glob(&format!("{root}/{end}")).unwrap());
    paths.map(Result::unwrap).filter(|path| path.is_file()).collect()
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

#[test]
fn every_reference_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for pattern in PAGES.into_iter().chain(SOURCES) {
        assert!(!files(root, &[pattern]).is_empty(), "nothing matches {pattern}");
    }
    let broken = broken_references(root);
    assert!(broken.is_empty(), "broken references:\n{}", broken.join("\n"));
}

#[test]
fn each_kind_of_broken_reference_is_found() {
    let root = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write("README.md", "[a](docs/a.md#use) [b](docs/b.md) ![c](c.png) [d](https://example.org)");
    write(
        "docs/a.md",
        "# Use\n[a](#use) [b](#comment) `src/lib.rs` `src/gone.rs`\n```\n# Comment\n[c](c.md)\n```",
    );
    write("examples/one/README.md", "| a |\n|---|\n| [a](../../docs/a.md#moved) |");
    write("src/lib.rs", "//! See `docs/a.md#use`, docs/a.md#gone and docs/b.md.");

    assert_eq!(
        broken_references(root.path()),
        [
            "README.md: docs/b.md: no such file",
            "README.md: c.png: no such file",
            "docs/a.md: #comment: no such heading",
            "docs/a.md: src/gone.rs: no such file",
            "examples/one/README.md: ../../docs/a.md#moved: no such heading",
            "src/lib.rs: docs/a.md#gone: no such heading",
            "src/lib.rs: docs/b.md: no such file",
        ]
    );
}

#[test]
fn anchors_follow_the_rule_of_github() {
    let page = "# `single_case.sh`\n## `-auto`\n## What's *left*, and why?\n## Use\n## Use\n## Use";
    let expected = ["single_casesh", "-auto", "whats-left-and-why", "use", "use-1", "use-2"];
    assert_eq!(anchors(page), expected);
}
