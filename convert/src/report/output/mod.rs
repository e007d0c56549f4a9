//! A report as text, JSON, CSV or folded stacks.

pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod page;
pub(crate) mod stacks;
pub(crate) mod text;

/// What a reader must know about the trace before trusting its figures.
pub(crate) struct Caveats {
    pub(crate) complete: bool,
    pub(crate) warnings: Vec<String>,
}

/// As in `67%` and `2.5%`.
pub(crate) fn percent(part: f64) -> String {
    let decimals = usize::from(part.abs() < 0.0995 || (0.995..0.9995).contains(&part));
    format!("{:.decimals$}%", part * 100.0)
}
