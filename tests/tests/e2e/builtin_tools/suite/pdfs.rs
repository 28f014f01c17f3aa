use std::fmt::Write as _;

use serde_json::json;
use zeitlich::message::{Content, Document};
use zeitlich::tool::builtin::{FileEdit, FileRead, Grep};

use super::project::{Project, assert_says};

/// A PDF in ASCII, whose second object is the root of its pages.
fn pdf(tree: &str, pages: usize) -> String {
    let mut objects = vec!["<< /Type /Catalog /Pages 2 0 R >>", tree];
    objects.resize(2 + pages, "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] >>");
    let size = objects.len() + 1;
    let (mut body, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        writeln!(table, "{:010} 00000 n ", body.len()).unwrap();
        writeln!(body, "{number} 0 obj\n{object}\nendobj").unwrap();
    }
    let trailer = format!("<< /Size {size} /Root 1 0 R >>\nstartxref\n{}", body.len());
    format!("{body}xref\n0 {size}\n{table}trailer\n{trailer}\n%%EOF\n")
}

fn blank(pages: usize) -> String {
    let kids = Vec::from_iter((3..3 + pages).map(|number| format!("{number} 0 R"))).join(" ");
    pdf(&format!("<< /Type /Pages /Kids [{kids}] /Count {pages} >>"), pages)
}

#[tokio::test]
async fn a_pdf_is_sent_as_a_document_and_never_as_text() {
    let project = Project::with(&[("in/invoice", &blank(100))]).await;
    let output = project.call(FileRead {}, json!({"path": "in/invoice"})).await.unwrap();
    let remark = Content::Text("[`in/invoice` is a PDF of 100 pages]".into());
    assert_eq!(output.content(), [remark, Content::Document(Document::pdf("invoice", blank(100)))]);

    let found = project.ok(Grep {}, json!({"pattern": "Page"})).await;
    assert_says(&found, &["[no match", "skipped `in/invoice`: it is a PDF"]);
    let edit = json!({"path": "in/invoice", "old_string": "Catalog", "new_string": "x"});
    assert_says(&project.error(FileEdit {}, edit).await, &["unchanged: it is a PDF"]);
}

#[tokio::test]
async fn a_pdf_that_a_service_would_refuse_is_not_sent() {
    let deep = format!("<< /Type /Pages /Kids {} >>", "[".repeat(200_000));
    for (bytes, says) in [
        (blank(101), "101 pages, and at most 100"),
        (blank(1).replace("%%EOF", ""), "cut short"),
        (blank(1).replace("/Root", "/Encrypt 9 0 R /Root"), "encrypted"),
        (blank(1) + &" ".repeat(16 << 20), "over 15 MiB"),
        ("%PDF-1.4\nnothing\n%%EOF".to_owned(), "damaged"),
        (pdf("<< /Type /Pages /Kids [2 0 R] /Count 1 >>", 0), "damaged"),
        (pdf(&deep, 0), "damaged"),
    ] {
        let project = Project::with(&[("f.pdf", &bytes)]).await;
        assert_says(&project.error(FileRead {}, json!({"path": "f.pdf"})).await, &[says]);
    }
}

#[tokio::test]
async fn text_about_pdfs_is_text() {
    let project = Project::with(&[("f.pdf", "magic = '%PDF-1.4'")]).await;
    assert_eq!(project.ok(FileRead {}, json!({"path": "f.pdf"})).await, "1\tmagic = '%PDF-1.4'");
}
