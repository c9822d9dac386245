//! A replay finds what is there, and nothing else.
