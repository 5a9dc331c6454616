//! Aligned columns of text that may come from anyone.

use unicode_width::UnicodeWidthStr;

use crate::ui::screen::{Screen, Text, Tone, clip};

/// Stands for a value that is unknown or does not apply.
pub const NOTHING: &str = "-";
const GAP: usize = 2;
/// The last column is folded, but other columns are clipped before it gets narrower than this.
const NARROWEST_FOLD: usize = 24;
/// A column that may be left out goes before others are clipped to less than this.
const READABLE_CLIP: usize = 12;
const NARROWEST_CLIP: usize = 5;

pub fn or_nothing(value: Option<impl ToString>) -> String {
    value.map_or(NOTHING.to_owned(), |value| value.to_string())
}

pub struct Table {
    /// The headings come first.
    rows: Vec<Row>,
    /// The width of the widest cell in each column.
    widest: Vec<usize>,
    /// The headings of the columns that may be cut short.
    clipped: &'static [&'static str],
    /// The headings of the columns that are left out, in this order, if clipping is not enough.
    dropped: &'static [&'static str],
}

struct Row {
    cells: Vec<Text>,
    remarks: Vec<Text>,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self {
            rows: Vec::new(),
            widest: Vec::new(),
            clipped: &[],
            dropped: &[],
        };
        table.row(headings.into_iter().map(|it| Tone::Strong.of(it)));
        table
    }

    pub fn clipping(self, clipped: &'static [&'static str]) -> Self {
        Self { clipped, ..self }
    }

    pub fn dropping(self, dropped: &'static [&'static str]) -> Self {
        Self { dropped, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Text>>) {
        let cells: Vec<Text> = cells.into_iter().map(Into::into).collect();
        self.make_room_for(&cells);
        let remarks = Vec::new();
        self.rows.push(Row { cells, remarks });
    }

    /// Widens the columns for a row that is not kept, in a table too long to hold in memory.
    pub fn make_room_for(&mut self, cells: &[Text]) {
        self.widest.resize(self.widest.len().max(cells.len()), 0);
        for (width, cell) in self.widest.iter_mut().zip(cells) {
            *width = cell.as_str().width().max(*width);
        }
    }

    /// Renders rows that the table has made room for, one at a time.
    pub fn row_renderer(&self, screen: Screen) -> impl Fn(&[Text]) -> String {
        let widths = self.widths(screen);
        move |cells| render_cells(cells, &widths, screen)
    }

    /// A row that is empty but for its last column.
    pub fn continue_row(&mut self, text: Text) {
        let blanks = (1..self.rows[0].cells.len()).map(|_| Text::from(""));
        self.row(blanks.chain([text]));
    }

    /// An indented line under the last row, for text too long for a column.
    pub fn remark(&mut self, text: impl Into<Text>) {
        if let Some(row) = self.rows.last_mut() {
            row.remarks.push(text.into());
        }
    }

    pub fn render(&self, screen: Screen) -> String {
        let widths = self.widths(screen);
        let mut text = String::new();
        for row in &self.rows {
            text += &render_cells(&row.cells, &widths, screen);
            for remark in &row.remarks {
                let lines = screen.fold(remark, GAP).into_iter();
                text.extend(lines.map(|line| format!("{:GAP$}{line}\n", "")));
            }
        }
        text
    }

    /// The width of each column but the last, or None for a column that is left out.
    fn widths(&self, screen: Screen) -> Vec<Option<usize>> {
        for count in 0..self.dropped.len() {
            if let (widths, true) = self.fit(&self.dropped[..count], READABLE_CLIP, screen) {
                return widths;
            }
        }
        self.fit(self.dropped, NARROWEST_CLIP, screen).0
    }

    /// Narrows the widest of the clipped columns until the table fits, and says whether it does.
    fn fit(
        &self,
        dropped: &[&str],
        narrowest: usize,
        screen: Screen,
    ) -> (Vec<Option<usize>>, bool) {
        let headings = &self.rows[0].cells;
        let shown =
            |(heading, &width): (&Text, _)| (!dropped.contains(&heading.as_str())).then_some(width);
        let mut widths: Vec<Option<usize>> = headings.iter().zip(&self.widest).map(shown).collect();
        let last = widths.pop().flatten().unwrap_or(0).min(NARROWEST_FOLD);
        let needed = last
            + widths
                .iter()
                .flatten()
                .map(|width| width + GAP)
                .sum::<usize>();
        for _ in screen.columns.unwrap_or(needed)..needed {
            let clipped = widths.iter_mut().zip(headings);
            let clipped = clipped.filter(|(_, heading)| self.clipped.contains(&heading.as_str()));
            match clipped.flat_map(|(width, _)| width).max() {
                Some(widest) if *widest > narrowest => *widest -= 1,
                _ => return (widths, false),
            }
        }
        (widths, true)
    }
}

fn render_cells(cells: &[Text], widths: &[Option<usize>], screen: Screen) -> String {
    let Some((last, others)) = cells.split_last() else {
        return String::new();
    };
    let (mut line, mut indent) = (String::new(), 0);
    for (cell, &width) in others.iter().zip(widths) {
        let Some(width) = width else { continue };
        let shown = clip(cell.as_str(), width);
        line += &screen.paint(&shown, cell.tone);
        line += &" ".repeat((width + GAP).saturating_sub(shown.width()));
        indent += width + GAP;
    }
    line += &screen.fold(last, indent).join(&format!("\n{:indent$}", ""));
    format!("{}\n", line.trim_end())
}
