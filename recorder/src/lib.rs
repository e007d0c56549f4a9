//! `libotrace.so`.
