//! Recognizes a row of totals by its numbers, in case its label is not a known word for "total".

use rust_decimal::Decimal;

use super::{
    amount,
    header::Header,
    records::{self, Record},
};

/// Returns the line number of the first or the last data row, if that row adds up the other rows.
///
/// Real data can add up by chance, as 100, 100 and 200 do. So the row's id cell must also stand
/// out: it must be the number of other rows, or use different kinds of characters from every other
/// id, like `ALL` among `u1` and `u2`.
pub fn find(text: &str, header: &Header) -> Option<u64> {
    let id_at = header.positions[0].filter(|_| header.names.len() > 1)?;
    let rows = || {
        let all = records::read(text, header.separator).flatten();
        all.filter(|row| row.line > header.line && !header.is(row))
    };
    let mut ids_by_style = [0_usize; 8];
    let last = rows().inspect(|row| ids_by_style[style(row.cell(id_at))] += 1).last();
    let others = ids_by_style.iter().sum::<usize>().saturating_sub(1);
    let mut ends = rows().next().into_iter().chain(last);
    let found = ends.find(|row| {
        let id = row.cell(id_at);
        let stands_out = ids_by_style[style(id)] == 1 || id == others.to_string();
        stands_out && is_sum(row, rows().filter(|it| it.line != row.line), id_at, header)
    });
    found.map(|row| row.line)
}

/// Classifies an id with three bits: whether it has digits, ASCII letters and non-ASCII characters.
fn style(id: &str) -> usize {
    let has = |test: fn(char) -> bool| usize::from(id.contains(test));
    4 * has(|it| it.is_ascii_digit())
        + 2 * has(|it| it.is_ascii_alphabetic())
        + has(|it| !it.is_ascii())
}

/// True if each number in `row` is the sum of its column in `others`, and at least one is a sum of
/// two or more numbers. A column is ignored if `others` have no numbers in it, or if all its
/// non-zero numbers are 1, as in a yes-or-no column.
fn is_sum<'a>(
    row: &Record,
    others: impl Iterator<Item = Record<'a>>,
    id_at: usize,
    header: &Header,
) -> bool {
    let figure = |row: &Record, at: usize| {
        let read = amount::read(row.cell(at), header.has_decimal_comma(), None);
        read.ok().filter(|it| at != id_at && !it.is_zero())
    };
    // For each figure in `row`, track its column, the remainder after subtracting the other rows'
    // figures, and how many figures were subtracted.
    let figures = (0..header.names.len()).filter_map(|at| Some((at, figure(row, at)?, 0)));
    let mut figures: Vec<(usize, Decimal, usize)> = figures.collect();
    for other in others {
        for (at, left, terms) in &mut figures {
            if let Some(term) = figure(&other, *at) {
                (*left, *terms) = (*left - term, *terms + 1);
            }
        }
    }
    let is_flag = |left: Decimal, terms: usize| left + Decimal::from(terms) == Decimal::ONE;
    figures.iter().all(|&(_, left, terms)| left.is_zero() || terms == 0 || is_flag(left, terms))
        && figures.iter().any(|&(_, left, terms)| left.is_zero() && terms > 1)
}
