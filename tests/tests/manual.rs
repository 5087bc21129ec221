//! The links of the manual lead somewhere, and the README leads to each page.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use std::path::{Path, PathBuf};

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: Vec<String>,
}

fn read(path: &Path) -> Page {
    let text = std::fs::read_to_string(path).unwrap();
    let (mut page, mut heading) = (Page::default(), None);
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.into_string());
            }
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(words) | Event::Code(words) => {
                heading.iter_mut().for_each(|heading| heading.push_str(&words));
            }
            Event::End(TagEnd::Heading(_)) => page.anchors.extend(heading.take().map(anchor)),
            _ => {}
        }
    }
    page
}

/// As GitHub spells it.
fn anchor(heading: String) -> String {
    let is_kept = |it: char| it.is_alphanumeric() || " -_".contains(it);
    heading.to_lowercase().replace(|it| !is_kept(it), "").replace(' ', "-")
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = root().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn each_link_leads_to_a_file_and_to_one_heading() {
    let (mut broken, mut checked) = (Vec::new(), 0);
    for page in ["", "docs", "benches"].into_iter().flat_map(pages_in) {
        for link in read(&page).links.iter().filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let headings = || read(&target).anchors.iter().filter(|it| *it == wanted).count();
            if !target.exists() || !wanted.is_empty() && headings() != 1 {
                broken.push(format!("{}: {link}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 50 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_each_page() {
    let links = read(&root().join("README.md")).links;
    for page in pages_in("docs") {
        assert!(links.iter().any(|link| root().join(link) == page), "{}", page.display());
    }
}
