//! The pictures are plain rectangles, encoded with Pillow.

use serde_json::json;
use zeitlich::message::{Content, Media};
use zeitlich::tool::builtin::FileRead;
use zeitlich::tool::{ToolError, ToolOutput};

use super::project::{Project, assert_says};

const PNG: &[u8] = include_bytes!("images/still.png");
const JPEG: &[u8] = include_bytes!("images/still.jpg");
const IMAGES: [(&str, &[u8]); 6] = [
    ("image/png", PNG),
    ("image/jpeg", JPEG),
    ("image/jpeg", include_bytes!("images/progressive.jpg")),
    ("image/gif", include_bytes!("images/still.gif")),
    ("image/webp", include_bytes!("images/still.webp")),
    ("image/webp", include_bytes!("images/lossless.webp")),
];

async fn read(project: &Project, bytes: &[u8]) -> Result<ToolOutput, ToolError> {
    project.put("picture.png", bytes).await;
    project.call(FileRead {}, json!({"path": "picture.png"})).await
}

#[tokio::test]
async fn the_content_decides_the_type_and_not_the_name() {
    let project = Project::empty().await;
    for (media_type, bytes) in IMAGES {
        let output = read(&project, bytes).await.unwrap();
        assert_eq!(output.content(), [Content::Image(Media::new(media_type, bytes))]);
    }
    let text = read(&project, b"GIF89a is a format from 1989").await.unwrap();
    assert_eq!(text.to_text(), "1\tGIF89a is a format from 1989");
}

#[tokio::test]
async fn an_image_that_is_cut_short_never_reaches_the_model() {
    let project = Project::empty().await;
    for (media_type, bytes) in IMAGES {
        for length in 0..bytes.len() {
            let output = read(&project, &bytes[..length]).await.unwrap();
            assert!(matches!(output.content(), [Content::Text(_)]), "{media_type}, {length}");
        }
    }
    let half = read(&project, &PNG[..40]).await.unwrap().to_text();
    assert_eq!(half, "[`picture.png` is a damaged or incomplete image of 40 bytes]");
}

#[tokio::test]
async fn a_damaged_image_never_stops_the_tool() {
    let (project, mut random) = (Project::empty().await, fastrand::Rng::with_seed(1));
    for (_, bytes) in IMAGES.iter().cycle().take(1500) {
        let mut bytes = bytes.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        if let Err(error) = read(&project, &bytes).await {
            assert!(error.to_string().starts_with("cannot show"), "{error}: {bytes:?}");
        }
    }
}

#[tokio::test]
async fn an_image_that_a_service_would_refuse_is_an_error_with_a_remedy() {
    let project = Project::empty().await;
    let heavy = [JPEG, &vec![0; 3_750_000]].concat();
    for (bytes, says) in [
        (&include_bytes!("images/wide.png")[..], ["8001x1 pixels", "at most 8000x8000"]),
        (include_bytes!("images/animated.gif"), ["animated", "save one frame"]),
        (&heavy, ["3x2 pixels", "3750000 bytes"]),
    ] {
        assert_says(&read(&project, bytes).await.unwrap_err().to_string(), &says);
    }
}
