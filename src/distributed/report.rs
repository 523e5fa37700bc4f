//! One rank's error, in a form that can be sent to the others.

use crate::error::{Error, ErrorKind};

/// The kind, the code, and the message padded with zeros. Its size is fixed, so that a rank which is
/// out of memory can receive it.
pub(super) struct Report(pub [u8; 4096]);

const TEXT: usize = 6;

impl Report {
    pub fn of(error: &Error) -> Self {
        let mut bytes = [0; _];
        (bytes[0], bytes[1]) = (error.kind() as u8, error.code().is_some().into());
        bytes[2..TEXT].copy_from_slice(&error.code().unwrap_or(0).to_le_bytes());
        let text = error.to_string();
        let len = text.floor_char_boundary(bytes.len() - TEXT);
        bytes[TEXT..][..len].copy_from_slice(&text.as_bytes()[..len]);
        Self(bytes)
    }

    /// Puts this in the place of a rank's `own` error, which keeps its rows and its state.
    pub fn replace(&self, own: Error, culprit: usize) -> Error {
        let [kind, has_code, a, b, c, d, ref text @ ..] = self.0;
        let code = (has_code == 1).then(|| i32::from_le_bytes([a, b, c, d]));
        let text = String::from_utf8_lossy(text);
        let message = format!("on rank {culprit}: {}", text.trim_end_matches('\0'));
        own.restated((kind_numbered(kind), code), Some(culprit), message)
    }
}

fn kind_numbered(number: u8) -> ErrorKind {
    macro_rules! among {
        ($($kind:ident)*) => {{
            // This does not compile if a kind is missing.
            let _ = |($(ErrorKind::$kind)|*): ErrorKind| ();
            [$(ErrorKind::$kind),*].into_iter().find(|&kind| kind as u8 == number)
        }};
    }
    let kind = among!(
        InvalidInput NotInitialized Callback InitCond TooMuchWork TooMuchAcc ErrFail ConvFail ConstrFail
        EventPileUp Unreliable Cancelled LimitExceeded OutOfMemory Unsupported RankPanicked Communication
        Other
    );
    kind.unwrap_or(ErrorKind::Other)
}
