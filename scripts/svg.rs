//! Draws the coloured text on standard input as an SVG, for `scripts/picture`.

fn main() -> std::io::Result<()> {
    let text = std::io::read_to_string(std::io::stdin())?;
    println!("{}", anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).render_svg(&text));
    Ok(())
}
