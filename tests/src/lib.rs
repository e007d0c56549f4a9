//! The rig that the whole-product tests share.
