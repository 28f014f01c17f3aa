use zeitlich::prelude::*;

#[tool]
async fn save(text: String, files: &Files) -> std::io::Result<()> {
    files.write("notes", text).await
}

fn main() {}
