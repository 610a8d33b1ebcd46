//! Defines what farm stores under `.farm/`. Every later release must be able to read it.
//!
//! The types here are built only from each other and from plain values, so that no change to a type
//! in memory can change a file.

pub mod forwarded;
pub mod journal;
pub mod model;
pub mod notes;
pub mod output;
pub mod plan;
pub mod table;

/// Converts both ways between a type in memory and its stored form, given every field or variant.
/// One that is missing on either side fails to compile. After a renaming, write `new as stored`.
macro_rules! stored_as {
    (struct $memory:ident = $stored:ty { $($field:ident $(as $key:ident)?),* $(,)? }) => {
        impl From<$memory> for $stored {
            fn from($memory { $($field),* }: $memory) -> Self {
                $(let $field = $field.into();)*
                Self { $($($key:)? $field),* }
            }
        }
        impl From<$stored> for $memory {
            fn from(stored: $stored) -> Self {
                type Stored = $stored;
                let Stored { $($($key:)? $field),* } = stored;
                Self { $($field: $field.into()),* }
            }
        }
    };
    (enum $memory:ident = $stored:ty {
        $($variant:ident $(($($value:ident),*))? $({ $($field:ident),* })? $(as $key:ident)?),* $(,)?
    }) => {
        impl From<$memory> for $stored {
            fn from(memory: $memory) -> Self {
                match memory {
                    $($memory::$variant $(($($value),*))? $({ $($field),* })? =>
                        stored_as!(Self::[$($key)? $variant] $(($($value.into()),*))? $({ $($field),* })?),)*
                }
            }
        }
        impl From<$stored> for $memory {
            fn from(stored: $stored) -> Self {
                type Stored = $stored;
                match stored {
                    $(stored_as!(Stored::[$($key)? $variant] $(($($value),*))? $({ $($field),* })?) =>
                        Self::$variant $(($($value.into()),*))? $({ $($field),* })?,)*
                }
            }
        }
    };
    // Names a stored variant by the first of the names in the brackets.
    ($stored:ident::[$name:ident $($other:ident)?] $($data:tt)?) => { $stored::$name $($data)? };
}
pub(crate) use stored_as;
