//! The cost per event as a bar chart.

use crate::recording::Cost;

const SERIES: [(&str, &str); 3] =
    [("the floor", "#b4b9c0"), ("otrace", "#1565c0"), ("libotf2", "#e08a2e")];
const LEFT: f64 = 90.0;
const WIDTH: f64 = 560.0;
const TOP: usize = 64;
const BAR: usize = 14;

pub fn draw(costs: &[Cost]) -> String {
    let (most, group) =
        (costs.iter().map(|cost| cost.libotf2.max(cost.otrace)).fold(1.0, f64::max), 4 * BAR);
    let text = |x: f64, y: usize, more: &str, text: &str| {
        format!("<text x='{x:.0}' y='{y}' {more}>{text}</text>\n")
    };
    let bar = |x: f64, y: usize, width: f64, colour: &str| {
        format!(
            "<rect x='{x:.0}' y='{y}' width='{width:.1}' height='{}' fill='{colour}'/>\n",
            BAR - 2
        )
    };

    let height = TOP + group * costs.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' font-family='sans-serif' font-size='12'>\n"
    );
    svg += "<rect width='100%' height='100%' fill='white'/>\n";
    svg += &text(
        LEFT,
        22,
        "font-size='15' font-weight='bold'",
        "CPU time an event, over an empty tool (ns; less is better)",
    );
    for (index, (name, colour)) in SERIES.into_iter().enumerate() {
        let x = LEFT + 110.0 * index as f64;
        svg += &(bar(x, 34, 12.0, colour) + &text(x + 17.0, 44, "", name));
    }
    for (row, cost) in costs.iter().enumerate() {
        svg +=
            &text(LEFT - 10.0, TOP + row * group + 2 * BAR - 4, "text-anchor='end'", &cost.storm);
        for (index, value) in [cost.floor, cost.otrace, cost.libotf2].into_iter().enumerate() {
            let (y, width) = (TOP + row * group + index * BAR, WIDTH * value.max(0.0) / most);
            svg += &(bar(LEFT, y, width, SERIES[index].1)
                + &text(LEFT + width + 5.0, y + BAR - 4, "", &format!("{value:.0}")));
        }
    }
    svg + "</svg>\n"
}
