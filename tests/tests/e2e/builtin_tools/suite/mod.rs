//! What holds on every sandbox. The parent module says which one, with its `sandbox()`.

mod arguments;
mod bash;
mod edit;
mod edit_properties;
mod glob;
mod grep;
mod ignore_files;
mod images;
mod look_alikes;
mod paths;
mod pdfs;
pub(super) mod project;
mod read;
mod write;
