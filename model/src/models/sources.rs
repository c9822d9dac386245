//! The software that the models were read from, and that their findings were seen on. spec/README.md
//! lists the same revisions.

pub(super) const LIBXMTP: &str = "xmtp/libxmtp at a53a97edf";
pub(super) const XMTPD: &str = "xmtp/xmtpd at 822ddc95";
pub(super) const XIP_83: &str = "the July 2026 text of XIP-83";
pub(super) const SDK: &str = "@xmtp/node-sdk 6.1.0-nightly.20260726.b649d1a";
pub(super) const LIBXMTP_REBUILT: &str = "xmtp/libxmtp at a53a97edf, with substituted dependencies";
pub(super) const XMTP_SPECS: &str = "the drafts of xmtp/libxmtp at 5c45d011, read and not run";
pub(super) const XMTP_BACKEND: &str = "the backend of xmtp/libxmtp at 0072bfe1, read and not run";
