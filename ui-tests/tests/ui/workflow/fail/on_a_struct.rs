use zeitlich::prelude::*;

#[workflow]
pub struct Settle;

fn main() {}
