//! The farm directory: what the user wrote, and the rounds made from it.
