//! The wire format: requests in, replies out, and numbers as text. Nothing here knows of keys.
