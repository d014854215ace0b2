//! A table as a picture: a panel of bars for each column, each from zero.

use std::fmt::Write;

use super::Table;

const NAMES_WIDTH: usize = 140;
const PANEL_WIDTH: usize = 170;
const LONGEST_BAR: f64 = 100.0;
const LINE_HEIGHT: usize = 20;
const STYLE: &str = "text{font:11px sans-serif;fill:#1b2230}.title{font-weight:bold}\
    .ours{fill:#1f5fd1}.peer{fill:#98a3b5}";

/// An SVG image of `table`. Peers are grey.
pub fn chart(table: &Table) -> String {
    let width = NAMES_WIDTH + PANEL_WIDTH * table.columns.len();
    let line = |row: usize| LINE_HEIGHT * (row + 2);
    let height = line(table.rows.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}'>\n\
         <style>{STYLE}</style><rect width='100%' height='100%' fill='#fff'/>\n"
    );
    for (position, row) in table.rows.iter().enumerate() {
        let name = row.broker.replace('&', "&amp;").replace('<', "&lt;");
        let x = NAMES_WIDTH - 10;
        _ = writeln!(svg, "<text x='{x}' y='{}' text-anchor='end'>{name}</text>", line(position));
    }
    for (index, column) in table.columns.iter().enumerate() {
        let x = NAMES_WIDTH + PANEL_WIDTH * index;
        _ = writeln!(svg, "<text class='title' x='{x}' y='{LINE_HEIGHT}'>{}</text>", column.title);
        let most =
            table.rows.iter().filter_map(|row| row.median(index)).fold(f64::MIN_POSITIVE, f64::max);
        for (position, row) in table.rows.iter().enumerate() {
            let Some(figure) = row.median(index) else { continue };
            let (y, length) = (line(position), figure / most * LONGEST_BAR);
            let class = if row.is_peer { "peer" } else { "ours" };
            _ = writeln!(
                svg,
                "<rect class='{class}' x='{x}' y='{}' width='{length:.1}' height='12'/>\
                 <text x='{:.0}' y='{y}'>{}</text>",
                y - 10,
                x as f64 + length + 4.0,
                column.unit.show(figure),
            );
        }
    }
    svg + "</svg>\n"
}
