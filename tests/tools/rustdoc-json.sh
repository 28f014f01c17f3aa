#!/usr/bin/env bash
# Stands in for rustdoc, whose JSON is not stable yet. Setting the variable for cargo would rebuild
# every dependency.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
