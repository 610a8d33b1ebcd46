//! Draws the figures as SVG. No text of the user's goes into a chart.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanCount;
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figures::{BINS, Figures, Series};
use crate::inspect::usage::Usage;
use crate::time::Rounded;

// Colour-blind readers can tell these colours apart too. The page's legend repeats them.
const USEFUL: RGBColor = RGBColor(0x2a, 0x7a, 0xb9);
const FAILED: RGBColor = RGBColor(0xc8, 0x3c, 0x2e);
const KILLED: RGBColor = RGBColor(0xf0, 0xa8, 0x30);
const IDLE: RGBColor = RGBColor(0xd5, 0xd9, 0xde);
const INK: RGBColor = RGBColor(0x33, 0x3a, 0x42);
const FONT: (&str, u32) = ("sans-serif", 15);
const HALF_PAGE: (u32, u32) = (540, 240);
const BARS: usize = 40;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn draw(size: (u32, u32), paint: impl FnOnce(&Area) -> Result<()>) -> Result<Option<String>> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    paint(&area)?;
    area.present()?;
    drop(area);
    Ok(Some(svg))
}

/// Formats a number with about three significant digits.
pub fn amount(value: f64) -> String {
    match value {
        0.0 | 100.0.. => HumanCount(value.round() as u64).to_string(),
        _ => format!("{value:.*}", (2.0 - value.log10().floor()).min(6.0) as usize),
    }
}

/// Returns the length of the time axis and the name of its unit, unless no time has passed.
fn time_axis(figures: &Figures) -> Option<(f64, &'static str)> {
    let seconds = figures.span.as_secs_f64();
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let fitting = units.into_iter().find(|(unit, _)| seconds >= 3.0 * unit);
    let (unit, name) = fitting.unwrap_or((1.0, "seconds"));
    (seconds > 0.0).then_some((seconds / unit, name))
}

/// The style of a label, which has this side at the point where it is drawn.
fn anchored(side: HPos, height: VPos) -> TextStyle<'static> {
    FONT.into_font().color(&INK).pos(Pos::new(side, height))
}

/// Gives a chart of cases its horizontal lines, and its font.
fn ruled<'m, 'a, 'b, X: Ranged, Y: Ranged>(
    mesh: &'m mut MeshStyle<'a, 'b, X, Y, SVGBackend<'a>>,
) -> &'m mut MeshStyle<'a, 'b, X, Y, SVGBackend<'a>> {
    mesh.disable_x_mesh().max_light_lines(1).light_line_style(TRANSPARENT);
    mesh.bold_line_style(IDLE).label_style(FONT)
}

fn plain(value: &f64) -> String {
    format!("{}", *value as f32)
}

pub fn progress(figures: &Figures, total: u64) -> Result<Option<String>> {
    let Some((span, unit_name)) = time_axis(figures) else { return Ok(None) };
    draw(HALF_PAGE, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(72)
            .build_cartesian_2d(0.0..span, 0..total)?;
        ruled(&mut chart.configure_mesh())
            .x_labels(7)
            .y_labels(6)
            .x_desc(unit_name)
            .x_label_formatter(&plain)
            .y_label_formatter(&|cases| HumanCount(*cases).to_string())
            .draw()?;
        let [succeeded, failed] = &figures.endings;
        for (parts, colour) in [(&[succeeded, failed][..], FAILED), (&[succeeded][..], USEFUL)] {
            let so_far =
                |bins: usize| parts.iter().flat_map(|part| &part[..bins]).sum::<f64>() as u64;
            let points = (0..=BINS).map(|bins| (span * bins as f64 / BINS as f64, so_far(bins)));
            chart.draw_series(AreaSeries::new(points, 0, colour))?;
        }
        Ok(())
    })
}

pub fn runtimes(figures: &Figures, quantile: f64) -> Result<Option<String>> {
    let values = &figures.runtimes;
    let Some(cutoff) = values.get((quantile * values.len() as f64) as usize) else {
        return Ok(None);
    };
    let mut marks = vec![(f64::from(*cutoff), format!("cutoff: {}% fit", 100.0 * quantile))];
    marks.extend(figures.time_limit.map(|limit| (limit.as_secs_f64(), "time limit".into())));
    let ticks = [1e-3, 0.01, 0.1, 1.0, 3.0, 10.0, 30.0, 60.0, 180.0, 600.0, 1800.0];
    let ticks = [&ticks[..], &[1.0, 3.0, 10.0, 24.0, 72.0].map(|hours| hours * 3600.0)].concat();
    histogram(values, &marks, &ticks, |seconds| {
        Rounded(Duration::from_secs_f64(seconds)).to_string()
    })
}

pub fn memory(figures: &Figures) -> Result<Option<String>> {
    let marks =
        Vec::from_iter(figures.memory_asked.map(|megabytes| (megabytes, "asked for".into())));
    let ticks = Vec::from_iter((0..23).map(|power| 2_f64.powi(power)));
    histogram(&figures.peaks, &marks, &ticks, |megabytes| match megabytes {
        1024.0.. => format!("{:.1} GB", megabytes / 1024.0),
        ..10.0 => format!("{megabytes:.1} MB"),
        _ => format!("{megabytes:.0} MB"),
    })
}

/// Draws `values`, which ascend, on a logarithmic axis, with a line at each of the `marks`.
fn histogram(
    values: &[f32],
    marks: &[(f64, String)],
    ticks: &[f64],
    label: fn(f64) -> String,
) -> Result<Option<String>> {
    let (Some(least), Some(most)) = (values.first(), values.last()) else { return Ok(None) };
    let place = |value: f64| value.max(1e-3).log10();
    let ends = marks.iter().map(|(at, _)| *at).chain([*least, *most].map(f64::from)).map(place);
    let (from, to) =
        ends.fold((f64::MAX, f64::MIN), |(from, to), at| (from.min(at - 0.1), to.max(at + 0.1)));
    let edge = |bar: usize| from + (to - from) * bar as f64 / BARS as f64;
    let below = |bar| values.partition_point(|value| place((*value).into()) < edge(bar)) as u64;
    let counts = Vec::from_iter((0..BARS).map(|bar| below(bar + 1) - below(bar)));
    let top = counts.iter().max().map_or(1, |most| most + most.div_ceil(4));
    draw(HALF_PAGE, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .margin_right(32)
            .x_label_area_size(28)
            .y_label_area_size(72)
            .build_cartesian_2d(from..to, 0..top)?;
        ruled(&mut chart.configure_mesh())
            .x_labels(0)
            .y_labels(5)
            .y_label_formatter(&|cases| HumanCount(*cases).to_string())
            .draw()?;
        let ticks = Vec::from_iter(ticks.iter().filter(|tick| (from..to).contains(&place(**tick))));
        for tick in ticks.iter().step_by(1 + ticks.len() / 7) {
            let (x, y) = chart.backend_coord(&(place(**tick), 0));

            area.draw(&PathElement::new([(x, y), (x, y + 6)], INK))?;
            area.draw_text(&label(**tick), &anchored(HPos::Center, VPos::Top), (x, y + 10))?;
        }
        let bar = |(bar, count): (usize, &u64)| {
            Rectangle::new([(edge(bar), 0), (edge(bar + 1), *count)], USEFUL.filled())
        };
        chart.draw_series(counts.iter().enumerate().filter(|(_, count)| **count > 0).map(bar))?;
        for ((value, name), line) in marks.iter().zip(0..) {
            let at = place(*value);
            let (side, offset) =
                if at > from.midpoint(to) { (HPos::Right, -5) } else { (HPos::Left, 5) };
            let text = format!("{name}, {}", label(*value));
            let text = Text::new(text, (offset, 2 + 16 * line), anchored(side, VPos::Top));
            chart.draw_series([PathElement::new([(at, 0), (at, top)], INK.stroke_width(2))])?;
            chart.draw_series([EmptyElement::at((at, top)) + text])?;
        }
        Ok(())
    })
}

/// A band for each row of workers, filled to the share of its CPUs that are in use.
pub fn timeline(figures: &Figures) -> Result<Option<String>> {
    let Some((span, unit_name)) = time_axis(figures) else { return Ok(None) };
    let rows = figures.rows.len();
    draw((2 * HALF_PAGE.0, 60 + rows as u32 * if rows > 8 { 18 } else { 34 }), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_left(140)
            .x_label_area_size(40)
            .build_cartesian_2d(0.0..span, 0.0..rows as f64)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .label_style(FONT)
            .x_desc(unit_name)
            .x_label_formatter(&plain)
            .draw()?;
        for (row, floor) in figures.rows.iter().zip((0..rows).rev().map(|floor| floor as f64)) {
            let most = row.held.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            let [useful, failed, killed] = &row.busy;
            let layers: [(&[&Series], _); 4] = [
                (&[&row.held], IDLE),
                (&[useful, failed, killed], KILLED),
                (&[useful, failed], FAILED),
                (&[useful], USEFUL),
            ];
            let is_drawn =
                |parts: &[&Series]| parts[parts.len() - 1].iter().any(|cpus| *cpus > 0.0);
            for (parts, colour) in layers.into_iter().filter(|(parts, _)| is_drawn(parts)) {
                let cpus = |bin: usize| parts.iter().map(|part| part[bin]).sum::<f64>();
                let height = |bin| floor + 0.85 * (cpus(bin) / most).min(1.0);
                let points = (0..BINS).flat_map(|bin| {
                    [bin, bin + 1].map(|edge| (span * edge as f64 / BINS as f64, height(bin)))
                });
                let outline = Vec::from_iter(points.chain([(span, floor), (0.0, floor)]));
                chart.draw_series([Polygon::new(outline, colour)])?;
            }
            let (x, y) = chart.backend_coord(&(0.0, floor + 0.42));
            area.draw_text(&row.label, &anchored(HPos::Right, VPos::Center), (x - 8, y))?;
        }
        Ok(())
    })
}

pub fn core_hours(usage: &Usage) -> Result<Option<String>> {
    let colours = [USEFUL, FAILED, KILLED, IDLE, RGBColor(0x9c, 0xc4, 0xe4)];
    let parts = Vec::from_iter(usage.parts().zip(colours));
    let held = usage.held();
    if held == 0.0 {
        return Ok(None);
    }
    draw(HALF_PAGE, |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(12)
            .margin_left(80)
            .margin_right(140)
            .build_cartesian_2d(0.0..held, 0.0..parts.len() as f64)?;
        let floors = (0..parts.len()).rev().map(|floor| floor as f64);
        for (((name, hours), colour), floor) in parts.iter().zip(floors) {
            let corners = [(0.0, floor + 0.15), (*hours, floor + 0.85)];
            chart.draw_series([Rectangle::new(corners, colour.filled())])?;
            let figure = format!("{} ({:.1}%)", amount(*hours), 100.0 * hours / held);
            for (text, at, side, offset) in
                [(*name, 0.0, HPos::Right, -8), (&figure, *hours, HPos::Left, 8)]
            {
                let (x, y) = chart.backend_coord(&(at, floor + 0.5));
                area.draw_text(text, &anchored(side, VPos::Center), (x + offset, y))?;
            }
        }
        Ok(())
    })
}
