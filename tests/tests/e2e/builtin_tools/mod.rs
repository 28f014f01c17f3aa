//! The built-in tools, called as a model calls them.

mod arguments;
mod bash;
mod edit;
mod edit_properties;
mod glob;
mod grep;
mod ignore_files;
mod images;
mod paths;
mod project;
mod read;
mod write;
