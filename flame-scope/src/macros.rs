//! The ways to begin and end a scope. They are macros so that under `off` no name is evaluated.

/// Times the rest of the enclosing block.
///
/// ```
/// # use flame_scope::{Recorder, scope};
/// # let (id, table) = (7, String::from("users"));
/// scope!(); // under the function's name
/// scope!("parse");
/// scope!("request {id}"); // as in `format!`
/// scope!(table); // any `AsRef<str>`, which is only borrowed
///
/// let recorder = Recorder::new();
/// scope!(in recorder);
/// scope!(in recorder, "parse");
/// ```
#[macro_export]
macro_rules! scope {
    ($($arguments:tt)*) => {
        let _guard = $crate::guard!($($arguments)*);
    };
}

/// Like [`scope!`], but returns the [`Guard`](crate::Guard), so that it can be dropped early.
#[macro_export]
macro_rules! guard {
    (in $recorder:expr $(, $($name:tt)*)?) => {
        match $recorder.__itself() {
            recorder => recorder.__guard($crate::__begin!(recorder, Guard, $($($name)*)?)),
        }
    };
    ($($name:tt)*) => {
        $crate::guard!(in $crate::GLOBAL, $($name)*)
    };
}

/// Begins a scope that lasts until this thread's matching [`end!`]. Takes what [`scope!`] takes.
#[macro_export]
macro_rules! begin {
    (in $recorder:expr $(, $($name:tt)*)?) => {
        match $recorder.__itself() {
            recorder => _ = $crate::__begin!(recorder, Call, $($($name)*)?),
        }
    };
    ($($name:tt)*) => {
        $crate::begin!(in $crate::GLOBAL, $($name)*)
    };
}

/// Ends this thread's innermost scope, if [`begin!`] began it. Otherwise it only counts a
/// [mismatch](crate::Losses::mismatches). For a separate recorder, write `end!(in recorder)`.
#[macro_export]
macro_rules! end {
    (in $recorder:expr) => {
        if $crate::ENABLED {
            $recorder.__end();
        }
    };
    () => {
        $crate::end!(in $crate::GLOBAL)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __begin {
    ($recorder:ident, $ended_by:ident, $($name:tt)*) => {
        if $crate::ENABLED {
            match (&$crate::__name!($($name)*), $crate::__EndedBy::$ended_by) {
                (name, ended_by) => match $recorder.__begin_again(name, ended_by) {
                    ::core::option::Option::Some(ticket) => ticket,
                    _ => $recorder.__begin(&name.text, name.is_static, ended_by),
                },
            }
        } else {
            0
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __name {
    () => {{
        fn here() {}
        $crate::__Name::of_function_around(::core::any::type_name_of_val(&here))
    }};
    ($format:literal $(, $($arguments:tt)*)?) => {
        $crate::__Name::formatted(::core::format_args!($format $(, $($arguments)*)?))
    };
    ($text:expr $(,)?) => {
        $crate::__Name::borrowed(::core::convert::AsRef::<str>::as_ref(&$text))
    };
}
