//! Tells which files can go to a model as images.
//!
//! An image that a service refuses stays in the thread and fails every later request. So a file's
//! structure is followed to its end, though its pixels are not decoded.

use bstr::ByteSlice;
use imagesize::{ImageSize, ImageType};

use crate::types::message::{MAX_IMAGE_BYTES, Media};

/// The longest side that Anthropic and Bedrock take.
const MAX_SIDE: usize = 8000;

pub(crate) enum ImageCheck {
    Sendable(Media),
    /// A sound image that a service would refuse, with the reason and the remedy.
    Unsendable(String),
    /// It only starts like an image.
    Damaged,
    NoImage,
}

pub(crate) fn check(bytes: &[u8]) -> ImageCheck {
    let (media_type, frames) = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => ("image/png", whole_png(bytes).map(|()| 1)),
        Ok(ImageType::Jpeg) => ("image/jpeg", whole_jpeg(bytes).map(|()| 1)),
        Ok(ImageType::Webp) => ("image/webp", whole_webp(bytes).map(|()| 1)),
        Ok(ImageType::Gif) => ("image/gif", gif_frames(bytes)),
        _ => return ImageCheck::NoImage,
    };
    let (Some(frames @ 1..), Ok(ImageSize { width: width @ 1.., height: height @ 1.. })) =
        (frames, imagesize::blob_size(bytes))
    else {
        return ImageCheck::Damaged;
    };
    if bytes.len() > MAX_IMAGE_BYTES || width.max(height) > MAX_SIDE {
        return ImageCheck::Unsendable(format!(
            "the image has {width}x{height} pixels and {} bytes; \
             read a copy of at most {MAX_SIDE}x{MAX_SIDE} pixels and {MAX_IMAGE_BYTES} bytes",
            bytes.len()
        ));
    }
    // OpenAI takes only a GIF that is not animated.
    if frames > 1 {
        return ImageCheck::Unsendable(
            "the GIF is animated; save one frame and read that".to_owned(),
        );
    }
    ImageCheck::Sendable(Media::new(media_type, bytes))
}

/// Chunks (length, name, data, checksum) from `IHDR` through some `IDAT` to `IEND`.
fn whole_png(bytes: &[u8]) -> Option<()> {
    let mut rest = bytes.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
    rest.strip_prefix(b"\0\0\0\x0dIHDR")?;
    let mut has_pixels = false;
    loop {
        let (length, chunk) = rest.split_first_chunk()?;
        let (name, data) = chunk.split_first_chunk()?;
        rest = data.get(u32::from_be_bytes(*length) as usize..)?.get(4..)?;
        match name {
            b"IDAT" => has_pixels = true,
            b"IEND" => return has_pixels.then_some(()),
            _ => {}
        }
    }
}

/// Segments up to the first scan, and an end marker after it. One before it is a thumbnail's.
fn whole_jpeg(bytes: &[u8]) -> Option<()> {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = bytes.strip_prefix(b"\xff\xd8")?;
    loop {
        let &[0xff, marker, high, low] = rest.first_chunk()? else { return None };
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?;
        if marker == START_OF_SCAN {
            return rest.contains_str(b"\xff\xd9").then_some(());
        }
    }
}

/// Chunks (name, length, data, padding) that fill the stated length, with pixels in one of them.
fn whole_webp(bytes: &[u8]) -> Option<()> {
    let (length, riff) = bytes.strip_prefix(b"RIFF")?.split_first_chunk()?;
    let mut rest = riff.get(..u32::from_le_bytes(*length) as usize)?.strip_prefix(b"WEBP")?;
    let mut has_pixels = false;
    while let Some((name, chunk)) = rest.split_first_chunk() {
        let (length, data) = chunk.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        rest = data.get(length..)?.get(length % 2..)?;
        has_pixels |= matches!(name, b"VP8 " | b"VP8L" | b"ANMF");
    }
    has_pixels.then_some(())
}

/// The number of frames, if the blocks lead to the trailer.
fn gif_frames(bytes: &[u8]) -> Option<usize> {
    let palette_bytes = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let screen = bytes.strip_prefix(b"GIF87a").or_else(|| bytes.strip_prefix(b"GIF89a"))?;
    let mut rest = screen.get(7 + palette_bytes(*screen.get(4)?)..)?;
    let mut frames = 0;
    loop {
        let header_bytes = match rest.first()? {
            b';' => return Some(frames),
            b'!' => 2,
            b',' => {
                frames += 1;
                11 + palette_bytes(*rest.get(9)?)
            }
            _ => return None,
        };
        rest = rest.get(header_bytes..)?;
        while let length @ 1.. = rest.split_off_first()? {
            rest = rest.get(usize::from(*length)..)?;
        }
    }
}
